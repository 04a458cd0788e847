{{- define "oml-cell.minio.traffic" -}}
ingress:
  - from: {{- include "oml-cell.own" (list . "server" "lakewriter" "reconciler") | nindent 6 }}
    ports: [{port: 9000}]
{{- end }}

{{- if .Values.minio.enabled }}
{{- $id := list . "minio" }}{{ $name := include "oml.name" $id -}}
apiVersion: v1
kind: Secret
metadata: {{- include "oml.metadata" $id | nindent 2 }}
data:
  AWS_ACCESS_KEY_ID: {{ b64enc "oml" }}
  AWS_SECRET_ACCESS_KEY: {{ include "oml-cell.password" (list . $name "AWS_SECRET_ACCESS_KEY") | b64enc }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "oml.metadata" $id | nindent 2 }}
spec:
  replicas: 1
  serviceName: {{ $name }}
  selector:
    matchLabels: {{- include "oml.selector" $id | nindent 6 }}
  template:
    {{- include "oml.podHead" (append $id 65532) | nindent 4 }}
      initContainers:
        # On a single drive, MinIO takes a folder for a bucket.
        - name: bucket
          image: {{ include "oml.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [mkdir, -p, /data/s3/oml]
          securityContext: {{- include "oml.containerSecurity" . | nindent 12 }}
          resources: {{- toYaml .Values.minio.resources | nindent 12 }}
          volumeMounts:
            - {name: data, mountPath: /data}
      containers:
        - name: minio
          image: {{ .Values.minio.image | quote }}
          command: [minio, server, --address, "{{ .Values.bindAddress }}:9000", --certs-dir, /tmp/certs, /data/s3]
          securityContext: {{- include "oml.containerSecurity" . | nindent 12 }}
          resources: {{- toYaml .Values.minio.resources | nindent 12 }}
          env:
            - {name: HOME, value: /tmp}
            - {name: MINIO_UPDATE, value: "off"}
            - {name: MINIO_BROWSER, value: "off"}
            - name: MINIO_ROOT_USER
              valueFrom:
                secretKeyRef: {name: {{ $name }}, key: AWS_ACCESS_KEY_ID}
            - name: MINIO_ROOT_PASSWORD
              valueFrom:
                secretKeyRef: {name: {{ $name }}, key: AWS_SECRET_ACCESS_KEY}
          ports:
            - {name: store, containerPort: 9000}
          startupProbe:
            httpGet: {path: /minio/health/live, port: store}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /minio/health/live, port: store}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /minio/health/cluster, port: store}
            timeoutSeconds: 5
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {sizeLimit: 1Gi}}
  volumeClaimTemplates: {{- include "oml.claim" .Values.minio.persistence | nindent 4 }}
---
{{ include "oml-cell.store" (append $id 9000) }}
{{- end }}
