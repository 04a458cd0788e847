{{- define "oml-router.process" -}}
component: router
command: [oml-router]
ports: {clients: 7410}
mounts:
  - name: data
    path: /var/lib/oml
    {{- if not .Values.persistence.enabled }}
    volume:
      emptyDir: {sizeLimit: {{ .Values.persistence.size | quote }}}
    {{- end }}
env:
  - {name: OML_ROUTER_LISTEN, value: "{{ .Values.bindAddress }}:7410"}
  - {name: OML_ROUTER_STATE_DIR, value: /var/lib/oml/router}
  - {name: OML_CONTROL_URLS, value: {{ join "," .Values.controlUrls | required "set controlUrls, which oml-control's notes print" | quote }}}
  - {name: OML_REQUESTS_PER_CELL, value: {{ int .Values.requestsPerCell | quote }}}
  - {name: OML_DRAIN_SECONDS, value: {{ int .Values.drainSeconds | quote }}}
  {{- include "oml.clusterEnv" . | nindent 2 }}
{{- end }}

{{- $id := list . "router" -}}
# Not a Deployment, so that a new pod finds its copy of the map, and can start while the control plane is down.
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "oml.metadata" $id | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  serviceName: {{ include "oml.name" $id }}
  podManagementPolicy: Parallel
  minReadySeconds: 10
  selector:
    matchLabels: {{- include "oml.selector" $id | nindent 6 }}
  template: {{- include "oml.pod" (list . .Values "oml-router.process") | nindent 4 }}
  {{- if .Values.persistence.enabled }}
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete, whenScaled: Delete}
  volumeClaimTemplates: {{- include "oml.claim" .Values.persistence | nindent 4 }}
  {{- end }}
---
{{ include "oml.serviceAccount" (append $id dict) }}
---
{{ include "oml.disruptionBudget" (append $id "AlwaysAllow") }}
