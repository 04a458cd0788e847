{{- define "oml-cell.postgres.traffic" -}}
ingress:
  - from: {{- include "oml-cell.own" (list . "migrate" "server" "indexer" "lakewriter" "reconciler") | nindent 6 }}
    ports: [{port: 5432}]
{{- end }}

{{- if .Values.postgres.enabled }}
{{- $id := list . "postgres" }}
{{- range $component := list "migrate" "server" "indexer" "lakewriter" "reconciler" }}
{{- if (get $.Values $component).existingSecret }}
{{- fail (printf "with postgres.enabled the chart makes the logins, so unset %s.existingSecret" $component) }}
{{- end }}
{{- $password := include "oml-cell.password" (list $ (include "oml.name" (list $ $component)) "password") }}
{{- $url := printf "postgres://%s:%s@%s:5432/oml" (replace "migrate" "postgres" $component) $password (include "oml.host" $id) }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "oml.metadata" (list $ $component) | nindent 2 }}
  # The volume outlives the release, and would be of no use without its passwords.
  annotations: {helm.sh/resource-policy: keep}
data:
  password: {{ b64enc $password }}
  OML_DATABASE_URL: {{ b64enc $url }}
{{- end }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "oml.metadata" $id | nindent 2 }}
spec:
  replicas: 1
  serviceName: {{ include "oml.name" $id }}
  selector:
    matchLabels: {{- include "oml.selector" $id | nindent 6 }}
  template:
    {{- include "oml.podHead" (append $id 999) | nindent 4 }}
      terminationGracePeriodSeconds: 60
      containers:
        - name: postgres
          image: {{ .Values.postgres.image | quote }}
          # Statements and the details of errors can quote what users stored.
          args: [postgres, -c, log_min_error_statement=panic, -c, log_error_verbosity=terse, -c, max_connections=200]
          securityContext: {{- include "oml.containerSecurity" . | nindent 12 }}
          resources: {{- toYaml .Values.postgres.resources | nindent 12 }}
          env:
            - {name: PGDATA, value: /var/lib/postgresql/pgdata}
            - {name: POSTGRES_DB, value: oml}
            - name: POSTGRES_PASSWORD
              valueFrom:
                secretKeyRef: {name: {{ include "oml.name" (list . "migrate") }}, key: password}
          ports:
            - {name: store, containerPort: 5432}
          startupProbe:
            exec: {command: [pg_isready, -U, postgres, -h, 127.0.0.1]}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 300
          livenessProbe:
            tcpSocket: {port: store}
            failureThreshold: 6
          readinessProbe:
            exec: {command: [pg_isready, -U, postgres, -h, 127.0.0.1]}
            timeoutSeconds: 5
          volumeMounts:
            - {name: data, mountPath: /var/lib/postgresql}
            - {name: run, mountPath: /var/run/postgresql}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: run, emptyDir: {sizeLimit: 16Mi}}
        - {name: tmp, emptyDir: {sizeLimit: 1Gi}}
  volumeClaimTemplates: {{- include "oml.claim" .Values.postgres.persistence | nindent 4 }}
---
{{ include "oml-cell.store" (append $id 5432) }}
{{- end }}
