# For one machine, with an image that was built there. The parts speak plain HTTP.
image:
  repository: oml
  tag: local
  pullPolicy: Never
tls:
  enabled: false

replicas: 1
persistence:
  size: 1Gi
resources:
  requests: {cpu: 50m, memory: 64Mi}
