{{- define "oml-cell.server.process" -}}
{{- $own := .Values.server -}}
component: server
command: [oml-server, serve]
ports: {public: 7430, internal: 7431}
mounts:
  - name: signing-key
    path: /etc/oml/signing-key
    secret: {{ .Values.signingKey.existingSecret | default (print .Release.Name "-signing-key") | quote }}
  {{- include "oml-cell.rootKeyMounts" . | nindent 2 }}
env:
  - {name: OML_LISTEN, value: "{{ .Values.bindAddress }}:7430"}
  - {name: OML_INTERNAL_LISTEN, value: "{{ .Values.bindAddress }}:7431"}
  - {name: OML_SIGNING_KEY_FILE, value: /etc/oml/signing-key/signing.key}
  - {name: OML_OBJECTS, value: {{ include "oml-cell.place" (list . "objects") | quote }}}
  - {name: OML_RERANKER_DIR, value: /usr/share/oml/models/reranker}
  - {name: OML_SEARCH_MEMORY, value: {{ int $own.searchMemoryMiB | quote }}}
  - {name: OML_DATABASE_CONNECTIONS, value: {{ int $own.databaseConnections | quote }}}
  - {name: OML_MAX_REQUESTS, value: {{ int $own.maxRequests | quote }}}
  - {name: OML_RATE_LIMIT, value: {{ int $own.rateLimit | quote }}}
  - {name: OML_READ_RETENTION_DAYS, value: {{ int $own.readRetentionDays | quote }}}
  - {name: OML_DRAIN_SECONDS, value: {{ int $own.drainSeconds | quote }}}
  {{- with $own.webhookOrigins }}
  - {name: OML_WEBHOOK_ORIGINS, value: {{ join "," . | quote }}}
  {{- end }}
  {{- with $own.allowedOrigins }}
  - {name: OML_ALLOWED_ORIGINS, value: {{ join "," . | quote }}}
  {{- end }}
  {{- include "oml.clusterEnv" . | nindent 2 }}
  {{- include "oml-cell.credentials" (list . "server") | nindent 2 }}
  {{- include "oml-cell.rootKeyEnv" . | nindent 2 }}
  {{- include "oml-cell.embedderEnv" . | nindent 2 }}
{{- end }}

{{- define "oml-cell.server.traffic" -}}
ingress:
  - from: {{- include "oml.peers" (list . "router") | nindent 6 }}
    ports: [{port: 7430}]
  - from:
      {{- include "oml.peers" (list . "control" "server") | nindent 6 }}
      {{- if .Values.reconciler.repair }}{{ include "oml-cell.own" (list . "reconciler") | nindent 6 }}{{ end }}
    ports: [{port: 7431}]
egress:
  {{- /* The target of a move fetches the tenant from its source. */}}
  - to: {{- include "oml.peers" (list . "server") | nindent 6 }}
    ports: [{port: 7431}]
  {{- include "oml-cell.toStores" . | nindent 2 }}
{{- end }}

{{- $id := list . "server" }}{{ $limit := toString .Values.server.resources.limits.memory }}
{{- $limitMiB := mulf (regexFind "^[0-9.]+" $limit) (ternary 1024 1 (hasSuffix "Gi" $limit)) }}
{{- if lt $limitMiB (addf .Values.server.searchMemoryMiB 1024) }}
{{- fail "server.resources.limits.memory must be at least 1Gi above server.searchMemoryMiB, for the models and requests" }}
{{- end -}}
{{ include "oml-cell.deployment" $id }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "oml.metadata" $id | nindent 2 }}
  {{- with .Values.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- include "oml.exposure" .Values.service | nindent 2 }}
  selector: {{- include "oml.selector" $id | nindent 4 }}
  ports:
    - {name: public, port: 7430, targetPort: public}
    - {name: internal, port: 7431, targetPort: internal}
---
{{ include "oml.certificate" (append $id (list (include "oml.host" $id))) }}
