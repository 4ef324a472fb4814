# A trace collector: it joins, samples and prices the domains that its consumer group gives it. Run two or more.
# It needs no lasting disk. See docs/collectors.md.
#   KAFKA_BROKERS=... otelcol-gputoll --config examples/otelcol-kafka-trace.yaml
extensions:
  health_check:
    endpoint: ${env:HEALTH:-127.0.0.1:13134}

receivers:
  llm_kafka:
    brokers: ${env:KAFKA_BROKERS} # host:port, separated by commas
    tls:
      insecure: ${env:KAFKA_PLAINTEXT:-false}
    # sasl: {mechanism: SCRAM-SHA-512, username: gputoll, password: ...}

processors:
  llm_correlate: # its limits are for each domain
    directory: ${env:DATA_DIR:-./otelcol-trace-data}/correlate
    sampler_follows: true
  llm_tail_sampling:
    baseline: ${env:BASELINE:-0.1}
  llm_cost:
    endpoint: ${env:GPUTOLL_URL:-http://127.0.0.1:4380}
    token: ${env:GPUTOLL_TOKEN:-}
    directory: ${env:DATA_DIR:-./otelcol-trace-data}/rates
  llm_checkpoint: {}

exporters:
  langfuse:
    host: ${env:LANGFUSE_HOST}
    public_key: ${env:LANGFUSE_PUBLIC_KEY}
    secret_key: ${env:LANGFUSE_SECRET_KEY}
    directory: ${env:DATA_DIR:-./otelcol-trace-data}/dead-letters
    # Kafka is the queue. One here would be committed as delivered, and be lost with this machine.
    sending_queue: {enabled: false}

service:
  extensions: [health_check]
  pipelines:
    traces:
      receivers: [llm_kafka]
      processors: [llm_correlate, llm_tail_sampling, llm_cost, llm_checkpoint]
      exporters: [langfuse]
  telemetry:
    metrics:
      readers:
        - pull:
            exporter:
              prometheus:
                host: ${env:METRICS_HOST:-127.0.0.1}
                port: ${env:METRICS_PORT:-8889}
                without_scope_info: true
                without_type_suffix: true
                without_units: true
