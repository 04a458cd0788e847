{{- define "oml-router.traffic" -}}
ingress:
  - ports: [{port: 7410}]
    {{- with .Values.networkPolicy.clients }}
    from: {{ toJson . }}
    {{- end }}
egress:
  - to: {{- include "oml.peers" (list . "control") | nindent 6 }}
    ports: [{port: 7420}]
  - to: {{- include "oml.peers" (list . "server") | nindent 6 }}
    ports: [{port: 7430}]
{{- end }}

{{- include "oml.networkPolicy" (list . "router" "oml-router.traffic") }}
