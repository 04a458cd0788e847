{{/* The founders' URLs, with commas between them. */}}
{{- define "oml-control.peers" -}}
{{- $urls := list }}
{{- range until (int .Values.replicas) }}
{{- $urls = append $urls (printf "%s://%s-%d.%s:7420" (include "oml.scheme" $) $.Release.Name . (include "oml.host" (list $ "control"))) }}
{{- end }}
{{- .Values.peers | default $urls | join "," }}
{{- end }}
