{{- define "oml-control.alerts" -}}
{{- $scope := include "oml.scope" . -}}
{{ include "oml.absenceAlert" (list . "control" "OmlControlAbsent" "critical") }}
- alert: OmlControlQuorumLost
  expr: max(oml_control_quorum_margin{ {{- $scope }}}) < 0
  for: 2m
  labels: {severity: critical}
  annotations:
    summary: These control nodes reach no quorum.
    description: Known tenants are served, but a frozen one waits and nothing is witnessed. Run `oml control status`.
{{- if contains "," (include "oml-control.peers" .) }}
- alert: OmlControlQuorumAtRisk
  expr: max(oml_control_quorum_margin{ {{- $scope }}}) == 0
  for: 15m
  labels: {severity: warning}
  annotations:
    summary: The loss of one more control node would end the quorum.
    description: Run `oml control status`. A node that has lost its disk needs `oml control add`.
{{- end }}
{{- /* With peers elsewhere, the leader may be out of this Prometheus's sight. */}}
{{- if not .Values.peers }}
- alert: OmlControlLeaderless
  expr: max(oml_control_leader{ {{- $scope }}}) == 0
  for: 5m
  labels: {severity: critical}
  annotations:
    summary: The control plane has no leader.
    description: Run `oml control status`, and see that the nodes reach and trust each other.
{{- end }}
- alert: OmlCellDown
  expr: max by (cell) (oml_control_cell_up{ {{- $scope }}}) == 0
  for: 2m
  labels: {severity: critical}
  annotations:
    summary: The control plane cannot reach a cell.
    description: Run `oml cell status`. If its region is lost, `oml cell failover` shows what a failover would cost.
- alert: OmlTenantsFenced
  expr: max by (cell) (oml_control_tenants_fenced{ {{- $scope }}}) > 0
  for: 1m
  labels: {severity: critical}
  annotations:
    summary: A journal no longer extends what the witness saw, and its tenant is refused.
    description: Find out whether the database was restored or altered, and only then run `oml tenant acknowledge`.
- alert: OmlTenantsFrozen
  expr: max by (cell) (oml_control_tenants_frozen{ {{- $scope }}}) > 0
  for: 5m
  labels: {severity: critical}
  annotations:
    summary: A tenant stays frozen in a move.
    description: Run `oml cell status`. It thaws once there is a quorum and its cell can be reached.
{{- end }}

{{- include "oml.monitoring" (list . "oml-control.alerts") }}
