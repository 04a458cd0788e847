{{- define "oml-cell.indexer.process" -}}
component: indexer
command: [oml-indexer]
mounts: {{- include "oml-cell.rootKeyMounts" . | nindent 2 }}
env:
  {{- include "oml-cell.credentials" (list . "indexer") | nindent 2 }}
  {{- include "oml-cell.rootKeyEnv" . | nindent 2 }}
  {{- include "oml-cell.embedderEnv" . | nindent 2 }}
{{- end }}

{{- define "oml-cell.indexer.traffic" -}}
egress:
  {{- include "oml-cell.toDatabase" . | nindent 2 }}
  {{- include "oml-cell.toCloud" . | nindent 2 }}
{{- end }}

{{- include "oml-cell.deployment" (list . "indexer") }}
