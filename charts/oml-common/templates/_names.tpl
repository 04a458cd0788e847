{{/* Names, labels and addresses. A template that concerns one component takes (list $ COMPONENT …). */}}

{{/* A release of one component gives it its own name. */}}
{{- define "oml.name" -}}
{{- $root := index . 0 }}{{ $component := index . 1 }}
{{- if not (regexMatch "^[a-z][-a-z0-9]{0,39}$" $root.Release.Name) }}
{{- fail "the release's name starts those of Services and CronJobs: use up to 40 of a-z, 0-9 and -, a letter first" }}
{{- end }}
{{- $root.Release.Name }}{{ if ne $root.Chart.Name (print "oml-" $component) }}-{{ $component }}{{ end }}
{{- end }}

{{- define "oml.host" -}}
{{ include "oml.name" . }}.{{ (index . 0).Release.Namespace }}.svc
{{- end }}

{{- define "oml.scheme" -}}
{{ ternary "https" "http" .Values.tls.enabled }}
{{- end }}

{{- define "oml.selector" -}}
app.kubernetes.io/name: {{ (index . 0).Chart.Name }}
app.kubernetes.io/instance: {{ (index . 0).Release.Name | quote }}
app.kubernetes.io/component: {{ index . 1 }}
{{- end }}

{{- define "oml.labels" -}}
{{- $root := index . 0 -}}
{{ include "oml.selector" . }}
app.kubernetes.io/part-of: oml
app.kubernetes.io/version: {{ $root.Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ $root.Release.Service }}
{{- end }}

{{- define "oml.metadata" -}}
name: {{ include "oml.name" . }}
namespace: {{ (index . 0).Release.Namespace | quote }}
labels: {{- include "oml.labels" . | nindent 2 }}
{{- end }}

{{- define "oml.image" -}}
{{- with .Values.image -}}
{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end }}
{{- end }}
