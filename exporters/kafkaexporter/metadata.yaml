display_name: LLM Kafka Exporter
type: llm_kafka

status:
  class: exporter
  disable_codecov_badge: true
  stability:
    beta: [traces]

sending_queue:
  support: has_overrides
  overrides:
    enabled: true
    sizer: bytes
    queue_size: 1073741824
    num_consumers: 1
    batch:
      enabled: true
      sizer: bytes
      min_size: 524288
      flush_timeout: 200ms

attributes:
  reason:
    description: Why the spans were dropped.
    type: string
    enum: [queue_full, disk_low, not_queued, too_large, damaged]

telemetry:
  metrics:
    llm_kafka_dropped_spans:
      enabled: true
      stability: beta
      description: Spans that will not reach Kafka. Their usage is not affected.
      unit: "{span}"
      attributes: [reason]
      sum: {value_type: int, monotonic: true}
    llm_kafka_shortened_spans:
      enabled: true
      stability: beta
      description: Spans whose longest values were cut to fit a message.
      unit: "{span}"
      sum: {value_type: int, monotonic: true}

tests:
  # Starting needs a storage extension, which the package's own tests give it.
  skip_lifecycle: true
