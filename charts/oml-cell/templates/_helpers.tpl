{{/* What a cell's processes are given. Each template takes $, or (list $ COMPONENT). */}}

{{/* The Secret with a component's own credentials. */}}
{{- define "oml-cell.secret" -}}
{{ (get (index . 0).Values (index . 1)).existingSecret | default (include "oml.name" .) }}
{{- end }}

{{/* Its database login, and its way into S3 and KMS: the keys in its Secret, or else its service account. */}}
{{- define "oml-cell.credentials" -}}
{{- $root := index . 0 }}{{ $secret := include "oml-cell.secret" . -}}
{{ include "oml.secretEnv" (list "OML_DATABASE_URL" $secret) }}
- {name: AWS_REGION, value: {{ $root.Values.region | quote }}}
- {name: AWS_EC2_METADATA_DISABLED, value: "true"}
{{- range $key := list "AWS_ACCESS_KEY_ID" "AWS_SECRET_ACCESS_KEY" }}
{{- if not $root.Values.minio.enabled }}
- name: {{ $key }}
  valueFrom:
    secretKeyRef: {name: {{ $secret | quote }}, key: {{ $key }}, optional: true}
{{- else if ne (index $ 1) "indexer" }}
{{ include "oml.secretEnv" (list $key (include "oml.name" (list $root "minio"))) }}
{{- end }}
{{- end }}
{{- end }}

{{/* (list $ "objects") or (list $ "lake") */}}
{{- define "oml-cell.place" -}}
{{- $root := index . 0 }}{{ $part := index . 1 }}{{ $s3 := $root.Values.s3 }}
{{- if $root.Values.minio.enabled -}}
s3://oml/{{ $part }}?endpoint=http://{{ include "oml.host" (list $root "minio") }}:9000
{{- else }}
{{- if and $s3.lake (eq (trimSuffix "/" $s3.objects) (trimSuffix "/" $s3.lake)) }}
{{- fail "s3.objects and s3.lake each need a prefix of their own" }}
{{- end }}
{{- get $s3 $part | required (printf "set s3.%s, or minio.enabled" $part) }}{{ with $s3.endpoint }}?endpoint={{ . }}{{ end }}
{{- end }}
{{- end }}

{{- define "oml-cell.rootKeyEnv" -}}
{{- $old := list }}
{{- range $number, $key := .Values.oldRootKeys }}
{{- $old = append $old (ternary (printf "/etc/oml/old-root-key-%d/root.key" $number) (print "aws-kms:" $key.kms) (empty $key.kms)) }}
{{- end -}}
- name: OML_ROOT_KEY
  value: {{ with .Values.rootKey.kms }}{{ print "aws-kms:" . | quote }}{{ else }}/etc/oml/root-key/root.key{{ end }}
{{- with $old }}
- {name: OML_OLD_ROOT_KEYS, value: {{ join "," . | quote }}}
{{- end }}
{{- end }}

{{- define "oml-cell.rootKeyMounts" -}}
{{- if not .Values.rootKey.kms }}
- name: root-key
  path: /etc/oml/root-key
  secret: {{ .Values.rootKey.existingSecret | default (print .Release.Name "-root-key") | quote }}
{{- else if .Values.rootKey.existingSecret }}
{{- fail "set rootKey.kms or rootKey.existingSecret, not both" }}
{{- end }}
{{- range $number, $key := .Values.oldRootKeys }}
{{- with $key.existingSecret }}
- {name: old-root-key-{{ $number }}, path: /etc/oml/old-root-key-{{ $number }}, secret: {{ quote . }}}
{{- end }}
{{- end }}
{{- end }}

{{/* Servers and indexers must embed alike. */}}
{{- define "oml-cell.embedderEnv" -}}
{{- with .Values.embedder }}
{{- if .url -}}
- {name: OML_EMBEDDER_URL, value: {{ quote .url }}}
- {name: OML_EMBEDDER_MODEL, value: {{ required "embedder.url needs embedder.model" .model | quote }}}
{{- with .existingSecret }}
{{ include "oml.secretEnv" (list "OML_EMBEDDER_KEY" .) }}
{{- end }}
{{- else -}}
- {name: OML_MODEL_DIR, value: /usr/share/oml/models/embedder}
{{- end }}
{{- end }}
{{- end }}

{{/* The Deployment of a long-running component, with its account, budget and policy. */}}
{{- define "oml-cell.deployment" -}}
{{- $root := index . 0 }}{{ $component := index . 1 }}{{ $own := get $root.Values $component -}}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "oml.metadata" . | nindent 2 }}
spec:
  replicas: {{ $own.replicas }}
  minReadySeconds: 10
  revisionHistoryLimit: 5
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {{- include "oml.selector" . | nindent 6 }}
  template: {{- include "oml.pod" (list $root $own (printf "oml-cell.%s.process" $component)) | nindent 4 }}
---
{{ include "oml.serviceAccount" (append . $own.serviceAccountAnnotations) }}
---
{{ include "oml.disruptionBudget" (append . "AlwaysAllow") }}
---
{{ include "oml.networkPolicy" (append . (printf "oml-cell.%s.traffic" $component)) }}
{{- end }}
