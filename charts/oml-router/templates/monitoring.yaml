{{/* (list $ WINDOW): the share of requests that failed. */}}
{{- define "oml-router.failures" -}}
{{- $scope := include "oml.scope" (index . 0) -}}
sum(rate(oml_requests_total{ {{- $scope }}, status=~"5.."}[{{ index . 1 }}])) / sum(rate(oml_requests_total{ {{- $scope }}}[{{ index . 1 }}]))
{{- end }}

{{- define "oml-router.alerts" -}}
{{- $scope := include "oml.scope" . }}{{ $budget := printf "(1 - %v)" .Values.metrics.alerts.availability -}}
{{ include "oml.absenceAlert" (list . "router" "OmlRouterAbsent" "critical") }}
{{- /* The long window shows that it matters, and the short one that it still goes on. */}}
- alert: OmlErrorBudgetBurningFast
  expr: >-
    {{ include "oml-router.failures" (list . "1h") }} > 14.4 * {{ $budget }}
    and {{ include "oml-router.failures" (list . "5m") }} > 14.4 * {{ $budget }}
  for: 2m
  labels: {severity: critical}
  annotations:
    summary: An hour's failed requests have used 2% of the budget for 30 days.
    description: Run `oml cell status`. The dashboard shows the failures by cell.
- alert: OmlErrorBudgetBurning
  expr: >-
    {{ include "oml-router.failures" (list . "6h") }} > 6 * {{ $budget }}
    and {{ include "oml-router.failures" (list . "30m") }} > 6 * {{ $budget }}
  for: 15m
  labels: {severity: warning}
  annotations:
    summary: Six hours' failed requests have used 5% of the budget for 30 days.
    description: Run `oml cell status`. The dashboard shows the failures by cell.
- alert: OmlCellFailing
  expr: >-
    sum by (cell) (rate(oml_router_forwarded_total{ {{- $scope }}, outcome!="answered"}[5m]))
    / sum by (cell) (rate(oml_router_forwarded_total{ {{- $scope }}}[5m])) > 0.05
  for: 5m
  labels: {severity: critical}
  annotations:
    summary: Over 5% of the requests for one cell fail.
    description: The outcome `unreachable` points to the network or TLS, and `failed` to the cell's own logs.
- alert: OmlRouterMapStale
  expr: oml_router_following{ {{- $scope }}} == 0
  for: 10m
  labels: {severity: warning}
  annotations:
    summary: A router does not hear from the control plane.
    description: It serves the tenants that it knows, and learns of no new one or move. Run `oml control status`.
{{- end }}

{{- include "oml.monitoring" (list . "oml-router.alerts") }}
