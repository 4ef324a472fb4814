# The trace collector: it joins, samples and prices what the edges forward. Run one for a gateway and its engines.
# Superseded by otelcol-kafka-trace.yaml, which has failover.
# Only edges may send to it, because it neither meters nor redacts. See docs/collectors.md.
#   TRACE_TOKEN=... otelcol-gputoll --config examples/otelcol-trace.yaml
extensions:
  health_check:
    endpoint: ${env:HEALTH:-127.0.0.1:13134}
  llm_edges: {}
  llm_ingest:
    tokens: ["${env:TRACE_TOKEN}"]
  llm_storage:
    directory: ${env:DATA_DIR:-./otelcol-trace-data}/queues

receivers:
  otlp:
    protocols:
      http:
        endpoint: ${env:OTLP_HTTP:-127.0.0.1:4319}
        max_request_body_size: 67108864
        compression_algorithms: [] # llm_ingest decompresses, within its memory budget
        auth: {authenticator: llm_ingest}
        middlewares: [{id: llm_ingest}, {id: llm_edges}]

processors:
  # What it refuses waits in the edges' queues.
  memory_limiter:
    check_interval: 1s
    limit_mib: ${env:MEMORY_LIMIT_MIB:-1536}
  llm_correlate:
    directory: ${env:DATA_DIR:-./otelcol-trace-data}/correlate
    edges: llm_edges
    sampler_follows: true
    min_free_bytes: 134217728
  llm_tail_sampling:
    directory: ${env:DATA_DIR:-./otelcol-trace-data}/sampling
    baseline: ${env:BASELINE:-0.1}
  llm_cost:
    endpoint: ${env:GPUTOLL_URL:-http://127.0.0.1:4380}
    token: ${env:GPUTOLL_TOKEN:-}
    directory: ${env:DATA_DIR:-./otelcol-trace-data}/rates

exporters:
  langfuse:
    host: ${env:LANGFUSE_HOST}
    public_key: ${env:LANGFUSE_PUBLIC_KEY}
    secret_key: ${env:LANGFUSE_SECRET_KEY}
    directory: ${env:DATA_DIR:-./otelcol-trace-data}/dead-letters
    min_free_bytes: 134217728
    sending_queue: {storage: llm_storage}

service:
  extensions: [llm_storage, llm_ingest, llm_edges, health_check]
  pipelines:
    traces:
      receivers: [otlp]
      processors: [memory_limiter, llm_correlate, llm_tail_sampling, llm_cost]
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
