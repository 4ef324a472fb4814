display_name: LLM Ingest Extension
type: llm_ingest

status:
  class: extension
  disable_codecov_badge: true
  stability:
    beta: [extension]

attributes:
  kind:
    description: The part of the API. Current SDKs post scores to ingestion, and those from before OTLP their traces too.
    type: string
    enum: [prompts, scores, media, ingestion, datasets, projects, other]
  reason:
    description: Why. Senders retry busy, and not the others.
    type: string
    enum: [too_large, malformed, busy]

telemetry:
  metrics:
    llm_ingest_refused_requests:
      enabled: true
      stability: beta
      description: Exports that were refused.
      unit: "{request}"
      attributes: [reason]
      sum: {value_type: int, monotonic: true}
    llm_ingest_unserved_requests:
      enabled: true
      stability: beta
      description: Requests for Langfuse's API, other than OTLP, that were answered with 404.
      unit: "{request}"
      attributes: [kind]
      sum: {value_type: int, monotonic: true}
