# For production, with cert-manager and the Prometheus Operator. Replace each example with your own.
image:
  repository: example.invalid/oml
trust:
  existingConfigMap: oml-ca
spread:
  zones: DoNotSchedule
metrics:
  existingSecret: oml-metrics
  serviceMonitor:
    enabled: true
  alerts:
    enabled: true

replicas: 3
tls:
  certManager:
    enabled: true
resources:
  requests: {memory: 1Gi}
dashboard:
  enabled: true
