# Of the buckets and the KMS.
region: us-east-1

s3:
  # s3://BUCKET/PREFIX, each a prefix that nothing else uses.
  objects: ""
  lake: ""
  # For a store other than AWS's.
  endpoint: ""

rootKey:
  # The id, alias or ARN of a key in AWS KMS.
  kms: ""
  # Otherwise a Secret with root.key. By default, RELEASE-root-key.
  existingSecret: ""
# While the root key is changed: each is {kms: …} or {existingSecret: …}.
oldRootKeys: []

signingKey:
  # With signing.key. By default, RELEASE-signing-key.
  existingSecret: ""

# An OpenAI-compatible endpoint in place of the image's model. Changing it embeds everything again.
embedder:
  url: ""
  model: ""
  # With OML_EMBEDDER_KEY.
  existingSecret: ""

# Each workload's existingSecret is by default RELEASE-WORKLOAD. It has OML_DATABASE_URL, and also AWS_ACCESS_KEY_ID and
# AWS_SECRET_ACCESS_KEY unless its service account has a role. The processes size their thread pools by the CPU limit.
server:
  replicas: 2
  existingSecret: ""
  serviceAccountAnnotations: {}
  searchMemoryMiB: 1024
  # For each replica.
  databaseConnections: 16
  maxRequests: 4096
  # Requests a second, for each tenant and replica. 0 is any number.
  rateLimit: 5000
  readRetentionDays: 400
  drainSeconds: 5
  # The NetworkPolicy must allow them too.
  webhookOrigins: []
  allowedOrigins: []
  # Beside the search memory and the models, each file that is being parsed may take 1Gi.
  resources:
    requests: {cpu: "1", memory: 2Gi}
    limits: {cpu: "4", memory: 4Gi}
  extraEnv: []

indexer:
  replicas: 1
  existingSecret: ""
  serviceAccountAnnotations: {}
  resources:
    requests: {cpu: 500m, memory: 512Mi}
    limits: {cpu: "2", memory: 2Gi}
  extraEnv: []

lakewriter:
  # One leads, and the others wait to take over.
  replicas: 1
  existingSecret: ""
  serviceAccountAnnotations: {}
  resources:
    requests: {cpu: 250m, memory: 512Mi}
    limits: {cpu: "2", memory: 2Gi}
  extraEnv: []

reconciler:
  # In UTC.
  schedule: "17 */6 * * *"
  suspend: false
  deadlineSeconds: 14400
  # How long without a success raises an alert.
  overdueSeconds: 86400
  # Has a wrong lake built again. For that it is given the cluster's token.
  repair: false
  # A PersistentVolumeClaim for its folds, so that a run reads only what is new.
  existingClaim: ""
  existingSecret: ""
  serviceAccountAnnotations: {}
  resources:
    requests: {cpu: 250m, memory: 512Mi}
    limits: {cpu: "2", memory: 2Gi}
  extraEnv: []

migrate:
  # Off for a standby, whose database cannot be written.
  enabled: true
  # Its login owns the schema, and creates the other four.
  existingSecret: ""
  deadlineSeconds: 1800
  resources:
    requests: {cpu: 50m, memory: 64Mi}
    limits: {cpu: "1", memory: 256Mi}
  extraEnv: []

# The servers' Service. Make it a private load balancer if there are other clusters.
service:
  type: ClusterIP
  annotations: {}
  loadBalancerClass: ""
  loadBalancerSourceRanges: []

# For one machine: neither has a replica, a backup or TLS. The chart makes their passwords.
postgres:
  enabled: false
  image: pgvector/pgvector:pg18
  persistence: {storageClass: "", size: 10Gi}
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {cpu: "2", memory: 1Gi}
minio:
  enabled: false
  image: minio/minio:RELEASE.2025-04-22T22-12-26Z
  persistence: {storageClass: "", size: 10Gi}
  resources:
    requests: {cpu: 50m, memory: 256Mi}
    limits: {cpu: "1", memory: 1Gi}

image:
  # No image is published: build the Dockerfile, and name your own repository.
  repository: oml
  # By default, the chart's appVersion.
  tag: ""
  # sha256:…, which is then used in place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

cluster:
  # With OML_CLUSTER_TOKEN and OML_CONTROL_KEY, the same in every region.
  existingSecret: oml-cluster

tls:
  enabled: true
  # With tls.crt and tls.key. By default, RELEASE-tls. A renewal needs no restart.
  existingSecret: ""
  # Has cert-manager fill that Secret.
  certManager:
    enabled: false
    issuerRef: {kind: ClusterIssuer, name: oml}
    # The names by which it is called from outside the cluster.
    dnsNames: []

trust:
  # Certificates in PEM to trust beside the system's: the CA of the other parts, and that of PostgreSQL or S3.
  existingConfigMap: ""

# "[::]" in an IPv6 cluster.
bindAddress: 0.0.0.0
log: info

tracing:
  # An OTLP/HTTP collector, which networkPolicy.extraEgress must allow. Without one there are no traces.
  endpoint: ""
  sampleRatio: 0.01

# DoNotSchedule or ScheduleAnyway, for a replica that would be spread unevenly.
spread:
  zones: ScheduleAnyway
  nodes: ScheduleAnyway
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
podLabels: {}
podAnnotations: {}

metrics:
  # With OML_METRICS_TOKEN. Without it there are no metrics.
  existingSecret: ""
  # By which your Prometheus selects ServiceMonitors and PrometheusRules.
  labels: {}
  serviceMonitor:
    enabled: false
    interval: 30s
  alerts:
    enabled: false
    # Added to each alert.
    labels: {}
    # The names of those to leave out.
    disabled: []

networkPolicy:
  enabled: true
  # Other namespaces of this cluster that hold routers, control nodes or cells.
  namespaces: []
  # The addresses of those in other clusters, and of the load balancers between.
  remoteCidrs: []
  # Peers that may scrape.
  monitoring:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: monitoring}
  # Peers that resolve names. A cache on each node needs its ipBlock here.
  dns:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: kube-system}
  # Further rules, for every pod of the release.
  extraEgress: []
  # Egress rules for PostgreSQL, and for S3, KMS and STS.
  database: []
  cloud: []
