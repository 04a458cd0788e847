replicas: 3
# With OML_CONTROL_SECRET and OML_CONTROL_OPERATOR.
existingSecret: oml-control
# The founders' URLs, if the control plane spans clusters: the same list in every release. By default, this one's pods.
peers: []
# A Service for each pod in order, by which other clusters reach it: {type, annotations, loadBalancerClass, …}.
nodeServices: []

persistence:
  # Each Raft entry waits for this disk. Neither value can be changed by an upgrade.
  storageClass: ""
  size: 10Gi

resources:
  requests: {cpu: 250m, memory: 512Mi}
  limits: {cpu: "2", memory: 1Gi}
extraEnv: []

# One dashboard for all the parts, as a ConfigMap for Grafana's sidecar.
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}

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
