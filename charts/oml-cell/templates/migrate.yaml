{{/*
With a database of its own the migration is no hook, but a Job of each revision. Before the install there would be no
database, and after it is too late for `--wait`, since no server is ready without the schema.
*/}}

{{/* (list $ WEIGHT) */}}
{{- define "oml-cell.migrate.hook" -}}
{{- if not (index . 0).Values.postgres.enabled -}}
helm.sh/hook: pre-install,pre-upgrade
helm.sh/hook-weight: {{ index . 1 | quote }}
helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}
{{- end }}

{{- define "oml-cell.migrate.process" -}}
component: migrate
command: [oml-server, migrate]
isJob: true
env:
  {{- range $component := list "migrate" "server" "indexer" "lakewriter" "reconciler" }}
  - name: OML_{{ replace "migrate" "owner" $component | upper }}_DATABASE_URL
    valueFrom:
      secretKeyRef: {name: {{ include "oml-cell.secret" (list $ $component) | quote }}, key: OML_DATABASE_URL}
  {{- end }}
{{- if .Values.postgres.enabled }}
initContainers:
  - name: await-database
    image: {{ .Values.postgres.image | quote }}
    command: [sh, -c, 'until pg_isready -U postgres -h "$0"; do sleep 1; done', {{ include "oml.host" (list . "postgres") }}]
    securityContext: {{- include "oml.containerSecurity" . | nindent 6 }}
    resources: {{- toYaml .Values.migrate.resources | nindent 6 }}
{{- end }}
{{- end }}

{{- define "oml-cell.migrate.traffic" -}}
annotations: {{- include "oml-cell.migrate.hook" (list . -1) | nindent 2 }}
egress: {{- include "oml-cell.toDatabase" . | nindent 2 }}
{{- end }}

{{- $id := list . "migrate" }}
{{- if .Values.migrate.enabled -}}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "oml.name" $id }}{{ if .Values.postgres.enabled }}-{{ .Release.Revision }}{{ end }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "oml.labels" $id | nindent 4 }}
  {{- with include "oml-cell.migrate.hook" (list . 0) }}
  annotations: {{- . | nindent 4 }}
  {{- end }}
spec:
  backoffLimit: 3
  activeDeadlineSeconds: {{ int .Values.migrate.deadlineSeconds }}
  template: {{- include "oml.pod" (list . .Values.migrate "oml-cell.migrate.process") | nindent 4 }}
---
{{ include "oml.serviceAccount" (append $id (include "oml-cell.migrate.hook" (list . -1) | fromYaml)) }}
---
{{ include "oml.networkPolicy" (append $id "oml-cell.migrate.traffic") }}
{{- end }}
