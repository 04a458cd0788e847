{{/* The pod that every process runs in. */}}

{{- define "oml.containerSecurity" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: {drop: [ALL]}
{{- end }}

{{/* (list $ COMPONENT USER_ID): the start of a pod's template, up to its containers. */}}
{{- define "oml.podHead" -}}
{{- $values := (index . 0).Values }}{{ $user := index . 2 -}}
metadata:
  labels: {{- merge (include "oml.labels" . | fromYaml) $values.podLabels | toYaml | nindent 4 }}
  {{- with $values.podAnnotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  serviceAccountName: {{ include "oml.name" . }}
  automountServiceAccountToken: false
  {{- /* A Service named oml-… would otherwise set OML_… variables. */}}
  enableServiceLinks: false
  securityContext:
    runAsNonRoot: true
    runAsUser: {{ $user }}
    runAsGroup: {{ $user }}
    fsGroup: {{ $user }}
    fsGroupChangePolicy: OnRootMismatch
    seccompProfile: {type: RuntimeDefault}
  {{- range $key := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
  {{- with get $values $key }}
  {{ $key }}: {{ toJson . }}
  {{- end }}
  {{- end }}
{{- end }}

{{/*
(list $ VALUES TEMPLATE): a pod's template. VALUES has `resources` and `extraEnv`. TEMPLATE names one that gives:
  component, command, env
  ports           by name. A process with any also serves TLS, if that is on
  mounts          each with a name and a path, and a `secret`, a `volume`, or neither for a StatefulSet's claim
  isJob           it then has no probes or metrics
  initContainers
*/}}
{{- define "oml.pod" -}}
{{- $root := index . 0 }}{{ $own := index . 1 }}{{ $values := $root.Values }}
{{- $process := include (index . 2) $root | fromYaml }}
{{- with $process.Error }}{{ fail . }}{{ end }}
{{- $id := list $root $process.component }}
{{- $servesTls := and $values.tls.enabled $process.ports }}
{{- $mounts := $process.mounts | default list }}
{{- $mounts = append $mounts (dict "name" "tmp" "path" "/tmp" "volume" (dict "emptyDir" (dict "sizeLimit" "1Gi"))) }}
{{- if $servesTls }}
{{- $mounts = append $mounts (dict "name" "tls" "path" "/etc/oml/tls" "secret" (include "oml.tlsSecret" $root)) }}
{{- end }}
{{- with $values.trust.existingConfigMap }}
{{- $mounts = append $mounts (dict "name" "ca" "path" "/etc/oml/ca" "volume" (dict "configMap" (dict "name" .))) }}
{{- end -}}
{{ include "oml.podHead" (append $id 65532) }}
  {{- if $process.isJob }}
  restartPolicy: Never
  {{- else }}
  {{- /* The drain, a last second, 20 s for requests under way, and the last traces. */}}
  terminationGracePeriodSeconds: {{ add ($own.drainSeconds | default 0) 30 }}
  topologySpreadConstraints:
    {{- range $key, $rule := dict "topology.kubernetes.io/zone" $values.spread.zones "kubernetes.io/hostname" $values.spread.nodes }}
    - topologyKey: {{ $key }}
      maxSkew: 1
      whenUnsatisfiable: {{ $rule }}
      nodeTaintsPolicy: Honor
      {{- /* Only a Deployment's pods have it. Without it, the pods that a rollout replaces would count. */}}
      matchLabelKeys: [pod-template-hash]
      labelSelector:
        matchLabels: {{- include "oml.selector" $id | nindent 10 }}
    {{- end }}
  {{- end }}
  {{- with $process.initContainers }}
  initContainers: {{- toYaml . | nindent 4 }}
  {{- end }}
  containers:
    - name: {{ $process.component }}
      image: {{ include "oml.image" $root | quote }}
      imagePullPolicy: {{ $values.image.pullPolicy }}
      command: {{ toJson $process.command }}
      terminationMessagePolicy: FallbackToLogsOnError
      securityContext: {{- include "oml.containerSecurity" . | nindent 8 }}
      resources: {{- toYaml $own.resources | nindent 8 }}
      env:
        {{- toYaml $process.env | nindent 8 }}
        - {name: OML_LOG, value: {{ $values.log | quote }}}
        {{- if $servesTls }}
        - {name: OML_TLS_CERT, value: /etc/oml/tls/tls.crt}
        - {name: OML_TLS_KEY, value: /etc/oml/tls/tls.key}
        {{- end }}
        {{- if $values.trust.existingConfigMap }}
        - {name: SSL_CERT_DIR, value: "/etc/ssl/certs:/etc/oml/ca"}
        {{- end }}
        {{- if not $process.isJob }}
        - {name: OML_OPS_LISTEN, value: "{{ $values.bindAddress }}:7400"}
        {{- with $values.metrics.existingSecret }}
        {{- include "oml.secretEnv" (list "OML_METRICS_TOKEN" .) | nindent 8 }}
        {{- end }}
        {{- with include "oml.tracingEnv" $id | trim }}{{ . | nindent 8 }}{{ end }}
        {{- end }}
        {{- with $own.extraEnv }}{{ toYaml . | nindent 8 }}{{ end }}
      {{- if not $process.isJob }}
      ports:
        - {name: ops, containerPort: 7400}
        {{- range $name, $port := $process.ports }}
        - {name: {{ $name }}, containerPort: {{ $port }}}
        {{- end }}
      startupProbe:
        httpGet: {path: /healthz, port: ops}
        periodSeconds: 2
        failureThreshold: 60
      {{- /* It asks nothing of a database or a leader, whose loss a restart would not mend. */}}
      livenessProbe:
        httpGet: {path: /healthz, port: ops}
        periodSeconds: 10
        timeoutSeconds: 5
        failureThreshold: 6
      readinessProbe:
        httpGet: {path: /readyz, port: ops}
        periodSeconds: 5
        timeoutSeconds: 3
        failureThreshold: 3
      {{- end }}
      volumeMounts:
        {{- range $mounts }}
        - {name: {{ .name }}, mountPath: {{ .path }}{{ if .secret }}, readOnly: true{{ end }}}
        {{- end }}
  volumes:
    {{- range $mounts }}
    {{- if .secret }}
    - name: {{ .name }}
      {{- /* 0440 */}}
      secret: {secretName: {{ .secret | quote }}, defaultMode: 288}
    {{- else if .volume }}
    - name: {{ .name }}
      {{- toYaml .volume | nindent 6 }}
    {{- end }}
    {{- end }}
{{- end }}
