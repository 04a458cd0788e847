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
controlUrls:
  - https://oml-control-0.oml-control.oml.svc:7420
  - https://oml-control-1.oml-control.oml.svc:7420
  - https://oml-control-2.oml-control.oml.svc:7420
drainSeconds: 30
service:
  type: LoadBalancer
tls:
  certManager:
    enabled: true
    # One that clients trust.
    issuerRef: {name: public}
    dnsNames: [memory.example.com]
resources:
  requests: {memory: 1Gi}
