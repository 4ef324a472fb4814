# An edge collector: it meters, redacts and writes spans to Kafka. Run any number. See docs/collectors.md.
#   KAFKA_BROKERS=... otelcol-gputoll --config examples/otelcol-kafka-edge.yaml
extensions:
  health_check:
    endpoint: ${env:HEALTH:-127.0.0.1:13133}
  llm_ingest: {} # limits exports and serves Langfuse's OTLP path; give it tokens and name it under `auth` to listen beyond loopback
  llm_storage:
    directory: ${env:DATA_DIR:-./otelcol-edge-data}/queues

receivers:
  otlp:
    protocols:
      grpc:
        endpoint: ${env:OTLP_GRPC:-127.0.0.1:4317}
        max_recv_msg_size_mib: 128
        middlewares: [{id: llm_ingest}]
      http:
        endpoint: ${env:OTLP_HTTP:-127.0.0.1:4318}
        max_request_body_size: 134217728
        compression_algorithms: [] # llm_ingest decompresses, within its memory budget
        middlewares: [{id: llm_ingest}]

processors:
  # The queues are on disk, so only a flood of large requests gets here. Senders retry what it refuses.
  memory_limiter:
    check_interval: 1s
    limit_mib: ${env:MEMORY_LIMIT_MIB:-1024}
  llm_normalize: {}
  llm_service_name: {} # here, because only the edge sees the sender's address
  llm_redact:
    content: drop

exporters:
  llm_usage:
    endpoint: ${env:GPUTOLL_URL:-http://127.0.0.1:4380}
    token: ${env:GPUTOLL_TOKEN:-}
    sending_queue: {storage: llm_storage}
  llm_kafka:
    brokers: ${env:KAFKA_BROKERS} # host:port, separated by commas
    tls:
      insecure: ${env:KAFKA_PLAINTEXT:-false}
    # sasl: {mechanism: SCRAM-SHA-512, username: gputoll, password: ...}
    domains: ["${env:DOMAIN:-default}"]
    directory: ${env:DATA_DIR:-./otelcol-edge-data}/queues
    min_free_bytes: 134217728
    sending_queue: {storage: llm_storage}

service:
  extensions: [llm_storage, llm_ingest, health_check]
  pipelines:
    traces:
      receivers: [otlp]
      processors: [memory_limiter, llm_normalize, llm_service_name, llm_redact]
      exporters: [llm_usage, llm_kafka]
  telemetry:
    metrics:
      readers:
        - pull:
            exporter:
              prometheus:
                host: ${env:METRICS_HOST:-127.0.0.1}
                port: ${env:METRICS_PORT:-8888}
                without_scope_info: true
                without_type_suffix: true
                without_units: true
