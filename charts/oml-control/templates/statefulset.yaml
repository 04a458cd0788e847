{{- define "oml-control.process" -}}
component: control
command: [oml-control, serve]
ports: {control: 7420}
mounts:
  - {name: data, path: /var/lib/oml}
env:
  {{- /* Not the volume's root, which may hold lost+found: a restore wants an empty folder. */}}
  - {name: OML_CONTROL_DIR, value: /var/lib/oml/control}
  - {name: OML_CONTROL_LISTEN, value: "{{ .Values.bindAddress }}:7420"}
  - {name: OML_CONTROL_PEERS, value: {{ include "oml-control.peers" . | quote }}}
  {{- include "oml.secretEnv" (list "OML_CLUSTER_TOKEN" .Values.cluster.existingSecret) | nindent 2 }}
  {{- include "oml.secretEnv" (list "OML_CONTROL_SECRET" .Values.existingSecret) | nindent 2 }}
  {{- include "oml.secretEnv" (list "OML_CONTROL_OPERATOR" .Values.existingSecret) | nindent 2 }}
{{- end }}

{{- $id := list . "control" }}
{{- if and (not .Values.peers) (not (mod .Values.replicas 2)) }}
{{- fail "an even number of voters survives no more losses than one fewer: set replicas to 1, 3 or 5" }}
{{- end -}}
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "oml.metadata" $id | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  serviceName: {{ include "oml.name" $id }}
  # No node is ready before it has a leader, and there is no first leader before all have started.
  podManagementPolicy: Parallel
  minReadySeconds: 10
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Retain, whenScaled: Retain}
  selector:
    matchLabels: {{- include "oml.selector" $id | nindent 6 }}
  template: {{- include "oml.pod" (list . .Values "oml-control.process") | nindent 4 }}
  volumeClaimTemplates: {{- include "oml.claim" .Values.persistence | nindent 4 }}
---
{{ include "oml.serviceAccount" (append $id dict) }}
---
# A node that is catching up still votes, so it is not evicted while another is down.
{{ include "oml.disruptionBudget" (append $id "IfHealthyBudget") }}
