{{/* What the PostgreSQL and the MinIO of a one-machine cell share. */}}

{{/* (list $ SECRET KEY): a password that is made once, and then read back from the cluster. */}}
{{- define "oml-cell.password" -}}
{{- $found := lookup "v1" "Secret" (index . 0).Release.Namespace (index . 1) }}
{{- dig "data" (index . 2) "" $found | b64dec | default (randAlphaNum 32) }}
{{- end }}

{{/* (list $ COMPONENT PORT) */}}
{{- define "oml-cell.store" -}}
apiVersion: v1
kind: Service
metadata: {{- include "oml.metadata" . | nindent 2 }}
spec:
  selector: {{- include "oml.selector" . | nindent 4 }}
  ports:
    - {name: store, port: {{ index . 2 }}, targetPort: store}
---
{{ include "oml.serviceAccount" (list (index . 0) (index . 1) dict) }}
---
{{ include "oml.networkPolicy" (list (index . 0) (index . 1) (printf "oml-cell.%s.traffic" (index . 1))) }}
{{- end }}
