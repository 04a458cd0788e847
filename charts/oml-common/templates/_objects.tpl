{{/* The objects that go with a workload. */}}

{{/* (list $ COMPONENT ANNOTATIONS). It has no rights: it is only an identity for the cloud. */}}
{{- define "oml.serviceAccount" -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "oml.metadata" . | nindent 2 }}
  {{- with index . 2 }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
automountServiceAccountToken: false
{{- end }}

{{/* (list $ COMPONENT POLICY_FOR_UNREADY_PODS) */}}
{{- define "oml.disruptionBudget" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "oml.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: {{ index . 2 }}
  selector:
    matchLabels: {{- include "oml.selector" . | nindent 6 }}
{{- end }}

{{/* The part of a Service's spec that the values choose. */}}
{{- define "oml.exposure" -}}
type: {{ .type }}
{{- with .loadBalancerClass }}
loadBalancerClass: {{ . | quote }}
{{- end }}
{{- with .loadBalancerSourceRanges }}
loadBalancerSourceRanges: {{ toJson . }}
{{- end }}
{{- end }}

{{/* A StatefulSet's claim, which cannot change, and so has no version among its labels. */}}
{{- define "oml.claim" -}}
- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata: {name: data}
  spec:
    accessModes: [ReadWriteOnce]
    {{- with .storageClass }}
    storageClassName: {{ . | quote }}
    {{- end }}
    resources:
      requests: {storage: {{ .size | quote }}}
{{- end }}

{{- define "oml.tlsSecret" -}}
{{ .Values.tls.existingSecret | default (print .Release.Name "-tls") }}
{{- end }}

{{/* (list $ COMPONENT NAMES_IN_THE_CLUSTER) */}}
{{- define "oml.certificate" -}}
{{- $root := index . 0 }}{{ $tls := $root.Values.tls }}
{{- if and $tls.enabled $tls.certManager.enabled -}}
{{- $names := concat (index . 2) $tls.certManager.dnsNames }}
{{- if not $names }}{{ fail "tls.certManager.dnsNames needs the name that clients call" }}{{ end -}}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {{- include "oml.metadata" . | nindent 2 }}
spec:
  secretName: {{ include "oml.tlsSecret" $root }}
  issuerRef: {{- toYaml $tls.certManager.issuerRef | nindent 4 }}
  dnsNames: {{- toYaml $names | nindent 4 }}
  usages: [digital signature, server auth]
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Always}
{{- end }}
{{- end }}
