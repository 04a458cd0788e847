{{- define "oml-cell.reconciler.process" -}}
{{- $own := .Values.reconciler -}}
component: reconciler
command: [oml-reconciler]
isJob: true
{{- with $own.existingClaim }}
mounts:
  - name: data
    path: /var/lib/oml
    volume:
      persistentVolumeClaim: {claimName: {{ quote . }}}
{{- end }}
env:
  - {name: OML_LAKE, value: {{ include "oml-cell.place" (list . "lake") | quote }}}
  {{- include "oml-cell.credentials" (list . "reconciler") | nindent 2 }}
  {{- if $own.existingClaim }}
  - {name: OML_RECONCILER_STATE_DIR, value: /var/lib/oml/folds}
  {{- end }}
  {{- if $own.repair }}
  - {name: OML_REPAIR_URL, value: "{{ include "oml.scheme" . }}://{{ include "oml.host" (list . "server") }}:7431"}
  {{- include "oml.secretEnv" (list "OML_CLUSTER_TOKEN" .Values.cluster.existingSecret) | nindent 2 }}
  {{- end }}
{{- end }}

{{- define "oml-cell.reconciler.traffic" -}}
egress:
  {{- include "oml-cell.toStores" . | nindent 2 }}
  {{- if .Values.reconciler.repair }}
  - to: {{- include "oml-cell.own" (list . "server") | nindent 6 }}
    ports: [{port: 7431}]
  {{- end }}
{{- end }}

{{- $id := list . "reconciler" }}{{ $own := .Values.reconciler -}}
apiVersion: batch/v1
kind: CronJob
metadata: {{- include "oml.metadata" $id | nindent 2 }}
spec:
  schedule: {{ $own.schedule | quote }}
  timeZone: Etc/UTC
  suspend: {{ $own.suspend }}
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 3600
  successfulJobsHistoryLimit: 1
  failedJobsHistoryLimit: 3
  jobTemplate:
    metadata:
      labels: {{- include "oml.labels" $id | nindent 8 }}
    spec:
      backoffLimit: 2
      activeDeadlineSeconds: {{ int $own.deadlineSeconds }}
      ttlSecondsAfterFinished: 86400
      podFailurePolicy:
        rules:
          - action: Ignore
            onPodConditions: [{type: DisruptionTarget, status: "True"}]
          # Another try mends neither a bad option nor a lake that is wrong.
          - action: FailJob
            onExitCodes: {containerName: reconciler, operator: In, values: [2, 3]}
      template: {{- include "oml.pod" (list . $own "oml-cell.reconciler.process") | nindent 8 }}
---
{{ include "oml.serviceAccount" (append $id $own.serviceAccountAnnotations) }}
---
{{ include "oml.networkPolicy" (append $id "oml-cell.reconciler.traffic") }}
