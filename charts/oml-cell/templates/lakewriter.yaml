{{- define "oml-cell.lakewriter.process" -}}
component: lakewriter
command: [oml-lakewriter]
env:
  - {name: OML_LAKE, value: {{ include "oml-cell.place" (list . "lake") | quote }}}
  {{- include "oml-cell.credentials" (list . "lakewriter") | nindent 2 }}
{{- end }}

{{- define "oml-cell.lakewriter.traffic" -}}
egress: {{- include "oml-cell.toStores" . | nindent 2 }}
{{- end }}

{{- include "oml-cell.deployment" (list . "lakewriter") }}
