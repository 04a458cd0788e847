# For one machine, with an image that was built there. The parts speak plain HTTP.
image:
  repository: oml
  tag: local
  pullPolicy: Never
tls:
  enabled: false

postgres:
  enabled: true
minio:
  enabled: true

server:
  replicas: 1
  searchMemoryMiB: 256
  resources:
    requests: {cpu: 100m, memory: 512Mi}
    limits: {memory: 2Gi}
indexer:
  resources:
    requests: {cpu: 50m, memory: 256Mi}
lakewriter:
  resources:
    requests: {cpu: 50m, memory: 128Mi}
reconciler:
  repair: true
  resources:
    requests: {cpu: 50m, memory: 128Mi}
