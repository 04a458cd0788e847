# For one machine, with an image that was built there. The parts speak plain HTTP.
image:
  repository: oml
  tag: local
  pullPolicy: Never
tls:
  enabled: false

replicas: 1
controlUrls: [http://oml-control-0.oml-control.oml.svc:7420]
service:
  port: 7410
persistence:
  enabled: false
resources:
  requests: {cpu: 50m, memory: 64Mi}
