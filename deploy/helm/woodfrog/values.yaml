# One release to a namespace. docs/operations/helm.md explains each part.

image:
  # Where you pushed woodfrog-memory, woodfrog-embedder and woodfrog-supervisor.
  registry: ""
  # By default, the chart's appVersion.
  tag: ""
  pullPolicy: ""
  # Names of Secrets.
  pullSecrets: []

# Any setting of docs/reference/settings.md that is no secret and has no value of its own below,
# such as `model`, `quotas` or `extractor_url`.
settings: {}
#  quotas:
#    acme: {memories: 1000000, bytes: 2GB, requests_per_second: 200}
#    "users/*": {memories: 10000}
# A Secret of settings that are secret, with keys such as WOODFROG_PROVIDER_KEY.
settingsSecret: ""

access:
  # A Secret with the keys tokens.toml and service-token. Without it, the first install makes the
  # Secret `access`, which also has an admin-token, and no upgrade, rollback or uninstall touches it.
  existingSecret: ""

postgres:
  # Keep the ledger in a PostgreSQL that you run, and not in SQLite on a volume.
  enabled: false
  # A Secret with the key ledger-url, and optionally backup-url, qdrant-url and qdrant-api-key.
  existingSecret: stores

# embedded, or with PostgreSQL an index that the replicas share: pgvector or qdrant.
vectorIndex: embedded

backup:
  # Back up on a schedule: SQLite to a volume, and PostgreSQL to its Secret's backup-url, if any.
  enabled: true
  # By default, 6h.
  interval: ""
  volume: {size: 20Gi, storageClass: "", existingClaim: ""}

memory:
  # More than one needs PostgreSQL.
  replicas: 1
  # SQLite's data folder.
  volume: {size: 20Gi, storageClass: "", existingClaim: ""}
  resources:
    requests: {cpu: 500m, memory: 1Gi}
    limits: {memory: 4Gi}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

embedder:
  replicas: 1
  # The model cache. Kubernetes refuses to change it after the install.
  volume: {size: 5Gi, storageClass: ""}
  # Within its requests, a pod is the last that a node short of memory evicts. The thread count
  # follows the CPU limit.
  resources:
    requests: {cpu: "1", memory: 2Gi}
    limits: {cpu: "2", memory: 2Gi}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

supervisor:
  resources:
    requests: {cpu: 50m, memory: 192Mi}
    limits: {memory: 512Mi}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

tls:
  enabled: false
  # A Secret with the keys ca.crt, tls.crt and tls.key.
  existingSecret: tls
  # Callers, an ingress controller among them, need a certificate from that authority.
  requireClientCert: true

http:
  # Serve the HTTP API and the inspector on port 7454 of the Service `memory`.
  enabled: false
  ingress:
    enabled: false
    host: ""
    className: ""
    annotations: {}
    # The Secret with the certificate for that host. Without it, tokens travel in the clear.
    tlsSecret: ""

networkPolicy:
  # Let in only the namespaces labelled woodfrog-client=true or woodfrog-metrics=true.
  enabled: true
  # Further callers, such as an ingress controller, each written as a NetworkPolicy's peer.
  clients: []

monitoring:
  # A PodMonitor and a PrometheusRule, for the Prometheus Operator.
  enabled: false
  # The labels by which your Prometheus selects them.
  labels: {}
  # A ConfigMap with the dashboard, labelled for Grafana's sidecar.
  dashboard: false

webhook:
  # Put `kubectl delete pod` and evictions of an embedder to the restart policy.
  enabled: false
  # A TLS Secret for webhook.NAMESPACE.svc. Without it, the chart makes a certificate, and keeps it.
  existingSecret: ""
  # With that Secret, give its authority as PEM, or an annotation that has cert-manager inject it.
  caBundle: ""
  annotations: {}
