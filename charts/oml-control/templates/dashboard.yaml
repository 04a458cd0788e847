{{- if .Values.dashboard.enabled -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "oml.name" (list . "dashboard") }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge (include "oml.labels" (list . "dashboard") | fromYaml) .Values.dashboard.labels | toYaml | nindent 4 }}
data:
  oml.json: {{ .Files.Get "dashboard.json" | quote }}
{{- end }}
