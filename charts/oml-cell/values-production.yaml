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

region: eu-west-1
s3:
  objects: s3://example-oml-objects/eu-1
  lake: s3://example-oml-lake/eu-1
rootKey:
  kms: arn:aws:kms:eu-west-1:111122223333:key/1234abcd-12ab-34cd-56ef-1234567890ab
tls:
  certManager:
    enabled: true

server:
  replicas: 3
  searchMemoryMiB: 4096
  serviceAccountAnnotations:
    eks.amazonaws.com/role-arn: arn:aws:iam::111122223333:role/oml-eu-1-server
  resources:
    requests: {cpu: "2", memory: 8Gi}
    limits: {cpu: "4", memory: 8Gi}
indexer:
  serviceAccountAnnotations:
    eks.amazonaws.com/role-arn: arn:aws:iam::111122223333:role/oml-eu-1-indexer
lakewriter:
  replicas: 2
  serviceAccountAnnotations:
    eks.amazonaws.com/role-arn: arn:aws:iam::111122223333:role/oml-eu-1-lakewriter
reconciler:
  serviceAccountAnnotations:
    eks.amazonaws.com/role-arn: arn:aws:iam::111122223333:role/oml-eu-1-reconciler

networkPolicy:
  database:
    - to: [{ipBlock: {cidr: 10.0.128.0/20}}]
      ports: [{port: 5432}]
  # With VPC endpoints for S3, KMS and STS, name only those.
  cloud:
    - to: [{ipBlock: {cidr: 0.0.0.0/0}}]
      ports: [{port: 443}]
