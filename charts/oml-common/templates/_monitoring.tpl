{{/* Scraping and alerts, for the Prometheus Operator. */}}

{{/* The labels of this release's series. */}}
{{- define "oml.scope" -}}
namespace="{{ .Release.Namespace }}", job="{{ .Release.Name }}-metrics"
{{- end }}

{{/* (list $ TEMPLATE): TEMPLATE names one that gives the chart's own rules. */}}
{{- define "oml.monitoring" -}}
{{- $root := index . 0 }}{{ $metrics := $root.Values.metrics }}{{ $id := list $root "metrics" }}
{{- $scope := include "oml.scope" $root }}
{{- $labels := merge (include "oml.labels" $id | fromYaml) $metrics.labels }}
{{- if $metrics.serviceMonitor.enabled }}
---
apiVersion: v1
kind: Service
metadata: {{- include "oml.metadata" $id | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: {{ $root.Chart.Name }}
    app.kubernetes.io/instance: {{ $root.Release.Name | quote }}
  ports:
    - {name: ops, port: 7400, targetPort: ops}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "oml.name" $id }}
  namespace: {{ $root.Release.Namespace | quote }}
  labels: {{- toYaml $labels | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "oml.selector" $id | nindent 6 }}
  endpoints:
    - port: ops
      interval: {{ $metrics.serviceMonitor.interval }}
      authorization:
        credentials:
          name: {{ required "a ServiceMonitor needs metrics.existingSecret" $metrics.existingSecret | quote }}
          key: OML_METRICS_TOKEN
{{- end }}
{{- if $metrics.alerts.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "oml.name" $id }}
  namespace: {{ $root.Release.Namespace | quote }}
  labels: {{- toYaml $labels | nindent 4 }}
spec:
  groups:
    - name: {{ $root.Release.Namespace }}/{{ $root.Release.Name }}
      rules:
        {{- $rules := print (include "oml.sharedAlerts" $scope) "\n" (include (index . 1) $root) | fromYamlArray }}
        {{- range $rules }}
        {{- if not (has .alert $metrics.alerts.disabled) }}
        {{- $_ := set . "labels" (merge .labels (dict "namespace" $root.Release.Namespace "release" $root.Release.Name) $metrics.alerts.labels) }}
        {{- list . | toYaml | nindent 8 }}
        {{- end }}
        {{- end }}
{{- end }}
{{- end }}

{{- define "oml.sharedAlerts" -}}
- alert: OmlPodDown
  expr: up{ {{- . }}} == 0
  for: 10m
  labels: {severity: warning}
  annotations:
    summary: A pod does not answer scrapes.
    description: See its events and last log lines, and that Prometheus has the metrics token and may reach it.
- alert: OmlErrorsLogged
  expr: sum by (container) (rate(oml_log_events_total{ {{- . }}, level="error"}[5m])) > 0
  for: 15m
  labels: {severity: warning}
  annotations:
    summary: A service keeps logging errors.
    description: Read its lines of level ERROR. Those of a request name its id and tenant.
{{- end }}

{{/* (list $ CONTAINER ALERT SEVERITY) */}}
{{- define "oml.absenceAlert" -}}
- alert: {{ index . 2 }}
  expr: absent(up{ {{- include "oml.scope" (index . 0) }}, container="{{ index . 1 }}"} == 1)
  for: 5m
  labels: {severity: {{ index . 3 }}}
  annotations:
    summary: No {{ index . 1 }} pod of this release answers.
    description: See the pods' events and last log lines. A process that cannot start says why.
{{- end }}
