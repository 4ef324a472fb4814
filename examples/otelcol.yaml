# The pipeline of `gputoll run`, for otelcol-gputoll beside `gputoll serve`:
#   otelcol-gputoll --config examples/otelcol.yaml
extensions:
  llm_ingest: {} # limits exports and serves Langfuse's OTLP path; give it tokens and name it under `auth` to listen beyond loopback
  llm_storage:
    directory: ${env:DATA_DIR:-./otelcol-data}/queues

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
  llm_normalize: {}
  llm_service_name: {}
  llm_redact:
    content: drop
  llm_correlate:
    directory: ${env:DATA_DIR:-./otelcol-data}/correlate
    sampler_follows: true
    min_free_bytes: 134217728
  llm_tail_sampling:
    directory: ${env:DATA_DIR:-./otelcol-data}/sampling
    baseline: ${env:BASELINE:-0.1}
  llm_cost:
    endpoint: ${env:GPUTOLL_URL:-http://127.0.0.1:4380}
    token: ${env:GPUTOLL_TOKEN:-}
    directory: ${env:DATA_DIR:-./otelcol-data}/rates

exporters:
  llm_usage:
    endpoint: ${env:GPUTOLL_URL:-http://127.0.0.1:4380}
    token: ${env:GPUTOLL_TOKEN:-}
    sending_queue: {storage: llm_storage}
  langfuse:
    host: ${env:LANGFUSE_HOST}
    public_key: ${env:LANGFUSE_PUBLIC_KEY}
    secret_key: ${env:LANGFUSE_SECRET_KEY}
    directory: ${env:DATA_DIR:-./otelcol-data}/dead-letters
    min_free_bytes: 134217728
    sending_queue: {storage: llm_storage}

connectors:
  forward: {}

service:
  extensions: [llm_storage, llm_ingest]
  pipelines:
    # Metering comes before sampling, and llm_redact before anything that writes to disk.
    traces/intake:
      receivers: [otlp]
      processors: [llm_normalize, llm_service_name, llm_redact]
      exporters: [llm_usage, forward]
    traces/langfuse:
      receivers: [forward]
      processors: [llm_correlate, llm_tail_sampling, llm_cost]
      exporters: [langfuse]
