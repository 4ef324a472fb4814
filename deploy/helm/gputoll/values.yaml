# docs/deploy.md has the steps.

# small: one `gputoll run`, with the ledger on its volume.
# fleet: `gputoll serve` replicas on your ClickHouse and PostgreSQL, behind edge and trace collectors.
mode: small

image:
  repository: "" # required: no image is published, so build one and push it to your registry
  tag: "" # default: the chart's appVersion
  pullPolicy: IfNotPresent
imagePullSecrets: []
fullnameOverride: ""

# gputoll's configuration (docs/configuration.md), except data_dir, listen and tls, which the chart sets.
# In a fleet, the keys about traces and queues are handed on to the collectors.
# Quote what only looks like a number, such as the cost centre "007".
config:
  auth: # a second token in a list lets you rotate
    ingest: ["${env:INGEST_TOKEN}"]
    read: ["${env:READ_TOKEN}"]
    close: ["${env:CLOSE_TOKEN}"]
  # pools: [{name: main, from: 2026-09-01, gpus: 4, cost_per_gpu_hour: 2.40}]   # its prices are measured
  # langfuse: {host: "http://langfuse-web:3000"}   # the keys default to the variables below
  # alerts: {slack: [{url: "${env:SLACK_URL}"}]}   # name its Secret under secretEnv; labels.namespace defaults to the release's
  # storage: {cluster: default}                    # in a fleet, so do the connection strings

# The existing Secret behind each ${env:NAME}. Add your own. A pod gets only those that its configuration names.
secretEnv:
  INGEST_TOKEN: {name: gputoll, key: ingest-token}
  READ_TOKEN: {name: gputoll, key: read-token}
  CLOSE_TOKEN: {name: gputoll, key: close-token}
  TRACE_TOKEN: {name: gputoll, key: trace-token} # from the edges to the trace collector, without Kafka
  KAFKA_PASSWORD: {name: gputoll, key: kafka-password}
  LANGFUSE_PUBLIC_KEY: {name: gputoll, key: langfuse-public-key}
  LANGFUSE_SECRET_KEY: {name: gputoll, key: langfuse-secret-key}
  CLICKHOUSE_DSN: {name: gputoll, key: clickhouse-dsn}
  POSTGRES_DSN: {name: gputoll, key: postgres-dsn}

# The text of the cost centres' CSV, in UTF-8: --set-file costCentres=cost-centres.csv
costCentres: ""

tls:
  # A kubernetes.io/tls Secret for the API and for OTLP. Its certificate must cover SERVICE.NAMESPACE.svc for each Service.
  secret: ""
  # Also where senders reach OTLP over gRPC. Off, because vLLM's gRPC is always plaintext.
  grpc: false
  # Certificate authorities to trust besides the system's, such as that of the certificate above:
  # {configMap: {name: NAME, key: ca.crt}}, or the same under `secret`.
  ca: {}

# `gputoll run` or `gputoll serve`.
server:
  replicas: null # default: 1, or 2 in a fleet
  resources:
    requests: {cpu: 500m, memory: 1Gi}
    limits: {memory: 1Gi} # GOMEMLIMIT is 80% of this
  # Not in a fleet. The queues can take twice their budgets: 20 GiB by default. docs/storage.md says how fast the ledger grows.
  persistence: {size: 50Gi, storageClass: ""}

# In a fleet, each name gets edge collectors, for the gateways and engines that can serve each other: a domain.
# Renaming one leaves its queues behind.
gateways: [main]

# Your Kafka, between the edges and a group of trace collectors that take over from each other. See docs/collectors.md.
# Without brokers, each domain has one trace collector and no failover.
kafka:
  brokers: [] # host:port
  topic_prefix: gputoll.spans. # releases that share brokers need their own prefix and group
  group: gputoll
  tls: {} # on, and trusts tls.ca. {insecure: true} is plaintext
  sasl: {} # {mechanism: SCRAM-SHA-512, username: gputoll, password: "${env:KAFKA_PASSWORD}"}

# They meter and redact.
edge:
  replicas: 2
  resources:
    requests: {cpu: 250m, memory: 1Gi}
    limits: {memory: 1Gi}
  persistence: {size: 20Gi, storageClass: ""}
  config: {} # merged over examples/otelcol-kafka-edge.yaml or otelcol-edge.yaml, last

# It joins, samples and sends to Langfuse.
trace:
  replicas: null # only with Kafka: 2 by default, without volumes. Each domain takes up to correlate.max_memory_bytes on its owner
  resources:
    requests: {cpu: 500m, memory: 1Gi}
    limits: {memory: 1Gi}
  persistence: {size: 20Gi, storageClass: ""}
  config: {} # merged over examples/otelcol-kafka-trace.yaml or otelcol-trace.yaml, last

# For every pod. server.pod, edge.pod and trace.pod replace single keys of it.
pod:
  annotations: {}
  labels: {}
  env: []
  volumes: [] # with volumeMounts, for ${file:PATH}; a collector keeps a final newline
  volumeMounts: []
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""
  terminationGracePeriodSeconds: 60
  securityContext:
    runAsNonRoot: true
    runAsUser: 65532
    runAsGroup: 65532
    fsGroup: 65532
    fsGroupChangePolicy: OnRootMismatch
    seccompProfile: {type: RuntimeDefault}
  containerSecurityContext:
    allowPrivilegeEscalation: false
    readOnlyRootFilesystem: true
    capabilities: {drop: [ALL]}

# For whatever has several replicas.
podDisruptionBudget: {enabled: true}

# These two need the Prometheus Operator. The labels are those by which your Prometheus selects them.
serviceMonitor: {enabled: false, interval: 15s, labels: {}}
prometheusRule: {enabled: false, labels: {}}

# ConfigMaps for Grafana's sidecar.
dashboards:
  enabled: false
  labels: {grafana_dashboard: "1"}
  annotations: {}
