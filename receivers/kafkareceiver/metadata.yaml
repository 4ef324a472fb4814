display_name: LLM Kafka Receiver
type: llm_kafka

status:
  class: receiver
  disable_codecov_badge: true
  stability:
    beta: [traces]

attributes:
  domain:
    description: The topic's name without its prefix.
    type: string
  reason:
    description: Why the records were not read.
    type: string
    enum: [expired, unreadable]

telemetry:
  metrics:
    llm_kafka_group_member:
      enabled: true
      stability: beta
      description: 1 while this collector is in the consumer group, and else 0.
      unit: "1"
      gauge: {value_type: int, async: true}
    llm_kafka_lag:
      enabled: true
      stability: beta
      description: Age of the committed watermark of each domain that this collector owns. Calls that were due by then have been delivered.
      unit: s
      attributes: [domain]
      gauge: {value_type: int, async: true}
    llm_kafka_lost_records:
      enabled: true
      stability: beta
      description: Records whose spans will not be exported. Their usage is not affected.
      unit: "{record}"
      attributes: [reason]
      sum: {value_type: int, monotonic: true}
    llm_kafka_replayed_spans:
      enabled: true
      stability: beta
      description: Spans that were read again to take a domain over.
      unit: "{span}"
      sum: {value_type: int, monotonic: true}
    llm_kafka_unread_records:
      enabled: true
      stability: beta
      description: Records of each owned domain that were still to be read at the last fetch.
      unit: "{record}"
      attributes: [domain]
      gauge: {value_type: int, async: true}

tests:
  # Starting needs a pipeline, which the package's own tests give it.
  skip_lifecycle: true
