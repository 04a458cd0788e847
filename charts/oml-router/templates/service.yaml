{{- $id := list . "router" -}}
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
    - {name: clients, port: {{ .Values.service.port }}, targetPort: clients, appProtocol: {{ include "oml.scheme" . }}}
