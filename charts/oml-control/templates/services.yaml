{{- $id := list . "control" -}}
apiVersion: v1
kind: Service
metadata: {{- include "oml.metadata" $id | nindent 2 }}
spec:
  clusterIP: None
  # The nodes must find each other to become ready.
  publishNotReadyAddresses: true
  selector: {{- include "oml.selector" $id | nindent 4 }}
  ports:
    - {name: control, port: 7420, targetPort: control}
{{- if gt (len .Values.nodeServices) (int .Values.replicas) }}
{{- fail "nodeServices has more entries than there are replicas" }}
{{- end }}
{{- range $ordinal, $service := .Values.nodeServices }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $.Release.Name }}-{{ $ordinal }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "oml.labels" $id | nindent 4 }}
  {{- with $service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- include "oml.exposure" $service | nindent 2 }}
  publishNotReadyAddresses: true
  selector:
    {{- include "oml.selector" $id | nindent 4 }}
    statefulset.kubernetes.io/pod-name: {{ $.Release.Name }}-{{ $ordinal }}
  ports:
    - {name: control, port: 7420, targetPort: control}
{{- end }}
