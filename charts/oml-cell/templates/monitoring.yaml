{{- define "oml-cell.alerts" -}}
{{- $scope := include "oml.scope" . }}{{ $reconciler := include "oml.name" (list . "reconciler") -}}
{{ include "oml.absenceAlert" (list . "server" "OmlServerAbsent" "critical") }}
{{- if .Values.indexer.replicas }}
{{ include "oml.absenceAlert" (list . "indexer" "OmlIndexerAbsent" "warning") }}
{{- end }}
- alert: OmlServerShedding
  expr: sum(rate(oml_requests_shed_total{ {{- $scope }}}[5m])) > 0
  for: 10m
  labels: {severity: warning}
  annotations:
    summary: Servers refuse requests because too many are under way.
    description: If the database keeps up, raise server.replicas. Otherwise move tenants to another cell.
- alert: OmlCommitsSlow
  expr: histogram_quantile(0.99, sum by (le) (rate(oml_transaction_seconds_bucket{ {{- $scope }}}[5m]))) > 1
  for: 15m
  labels: {severity: warning}
  annotations:
    summary: One commit in a hundred takes over a second.
    description: See the database's disk and CPU, and its synchronous standby.
- alert: OmlDatabasePoolExhausted
  expr: histogram_quantile(0.99, sum by (le, container) (rate(oml_database_wait_seconds_bucket{ {{- $scope }}}[5m]))) > 0.5
  for: 10m
  labels: {severity: warning}
  annotations:
    summary: Work waits for a database connection.
    description: If the database has room, raise server.databaseConnections.
- alert: OmlSearchMemoryFull
  expr: oml_search_memory_fill{ {{- $scope }}} > 0.9
  for: 1h
  labels: {severity: warning}
  annotations:
    summary: A server's search indexes fill its memory for them, so recalls may wait for one to load.
    description: Raise server.searchMemoryMiB and the memory limit, or move tenants to another cell.
- alert: OmlRecallsDegraded
  expr: sum(rate(oml_recalls_degraded_total{ {{- $scope }}}[5m])) > 0
  for: 30m
  labels: {severity: warning}
  annotations:
    summary: Recalls keep being answered as degraded.
    description: See the indexer and the embedder.
- alert: OmlIndexerStalled
  expr: >-
    (max(oml_indexer_waiting_tenants{ {{- $scope }}}) > 0
    unless sum(rate(oml_indexer_passages_total{ {{- $scope }}}[10m])) > 0)
    or sum(rate(oml_indexer_rounds_total{ {{- $scope }}}[10m])) == 0
  for: 15m
  labels: {severity: warning}
  annotations:
    summary: The indexer stands still, or embeds none of the passages that wait.
    description: New memories are found by their words alone. See the indexer's log, its root key and its embedder.
{{- if .Values.lakewriter.replicas }}
- alert: OmlLakeStalled
  expr: absent(sum(rate(oml_lake_rounds_total{ {{- $scope }}}[10m])) > 0)
  for: 15m
  labels: {severity: warning}
  annotations:
    summary: No lakewriter completes a round, so erasures do not reach the lake.
    description: See the lakewriters' logs, and their access to the bucket.
{{- end }}
- alert: OmlLakeTenantsFailing
  expr: max(oml_lake_failing_tenants{ {{- $scope }}}) > 0
  for: 30m
  labels: {severity: warning}
  annotations:
    summary: The lake of some tenants cannot be written.
    description: The leading lakewriter's log names them.
{{- if not .Values.reconciler.suspend }}
{{- /* A job is gone before it could be scraped, so these ask kube-state-metrics. */}}
{{- $cron := printf `{namespace="%s", cronjob="%s"}` .Release.Namespace $reconciler }}
- alert: OmlReconcilerFailed
  expr: kube_job_failed{namespace="{{ .Release.Namespace }}", job_name=~"{{ $reconciler }}-[0-9]+", condition="true"} == 1
  labels: {severity: warning}
  annotations:
    summary: The lake is wrong (exit code 3), or could not be checked (1).
    description: Read the Job's log, and then delete the Job. With reconciler.repair, a wrong lake is built again.
- alert: OmlReconcilerOverdue
  expr: >-
    time() - (max(kube_cronjob_status_last_successful_time{{ $cron }}) or max(kube_cronjob_created{{ $cron }}))
    > {{ int .Values.reconciler.overdueSeconds }}
  labels: {severity: warning}
  annotations:
    summary: The lake has not been found right for too long.
    description: See the CronJob's events and its last Jobs.
{{- end }}
{{- end }}

{{- include "oml.monitoring" (list . "oml-cell.alerts") }}
