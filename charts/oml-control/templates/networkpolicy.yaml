{{- define "oml-control.traffic" -}}
ingress:
  - from: {{- include "oml.peers" (list . "control" "router") | nindent 6 }}
    ports: [{port: 7420}]
egress:
  - to: {{- include "oml.peers" (list . "control") | nindent 6 }}
    ports: [{port: 7420}]
  - to: {{- include "oml.peers" (list . "server") | nindent 6 }}
    ports: [{port: 7431}]
{{- end }}

{{- include "oml.networkPolicy" (list . "control" "oml-control.traffic") }}
