{{/* Rules for the stores that a cell's processes call. */}}

{{/* (list $ COMPONENT…): the peers that are these components of this release. */}}
{{- define "oml-cell.own" -}}
{{- range rest . }}
- podSelector:
    matchLabels: {{- include "oml.selector" (list (first $) .) | nindent 6 }}
{{- end }}
{{- end }}

{{- define "oml-cell.toDatabase" -}}
{{- if .Values.postgres.enabled -}}
- to: {{- include "oml-cell.own" (list . "postgres") | trim | nindent 4 }}
  ports: [{port: 5432}]
{{- else if .Values.networkPolicy.database }}
{{- toYaml .Values.networkPolicy.database }}
{{- else }}
{{- fail "set networkPolicy.database, or no pod could reach PostgreSQL" }}
{{- end }}
{{- end }}

{{- define "oml-cell.toCloud" -}}
{{- with .Values.networkPolicy.cloud }}
{{- toYaml . }}
{{- else }}
{{- if or .Values.rootKey.kms (not .Values.minio.enabled) }}
{{- fail "set networkPolicy.cloud, or no pod could reach S3 or KMS" }}
{{- end }}
{{- end }}
{{- end }}

{{- define "oml-cell.toStores" -}}
{{ include "oml-cell.toDatabase" . }}
{{ include "oml-cell.toCloud" . }}
{{- if .Values.minio.enabled }}
- to: {{- include "oml-cell.own" (list . "minio") | trim | nindent 4 }}
  ports: [{port: 9000}]
{{- end }}
{{- end }}
