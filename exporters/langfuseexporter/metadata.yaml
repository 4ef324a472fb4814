display_name: Langfuse Exporter
type: langfuse

sending_queue:
  support: has_overrides
  overrides:
    enabled: true
    sizer: bytes
    queue_size: 1073741824
    num_consumers: 4
    # No max_size: the batcher would drop any span above it. The exporter bounds each queue item instead.
    batch:
      enabled: true
      sizer: bytes
      min_size: 1048576
      flush_timeout: 1s

status:
  class: exporter
  disable_codecov_badge: true
  stability:
    beta: [traces]

tests:
  config:
    host: http://127.0.0.1:0
    public_key: pk
    secret_key: sk

attributes:
  cause:
    description: Why the dead letters were dropped.
    type: string
    enum: [store_full, disk_low]
  class:
    description: Whether the trace was kept only as baseline.
    type: string
    enum: [healthy, priority]
  project:
    description: The name of the project, or "default" for the main one.
    type: string
  reason:
    description: Why the spans were given up.
    type: string
    enum: [missing_id, too_large, bad_request, queue_full, not_queued, queue_reserved, disk_low, always_fails, partial_success]
  status:
    description: The class of the answer.
    type: string
    enum: [ok, bad_request, unauthorized, wrong_endpoint, too_large, throttled, server_error, unreachable, other]

telemetry:
  metrics:
    langfuse_dead_letters:
      enabled: true
      stability: beta
      description: Refused spans that were stored as dead letters.
      unit: "{span}"
      attributes: [project]
      sum: {value_type: int, monotonic: true}
    langfuse_delivered_spans:
      enabled: true
      stability: beta
      description: Spans that Langfuse accepted.
      unit: "{span}"
      attributes: [project]
      sum: {value_type: int, monotonic: true}
    langfuse_dropped_dead_letters:
      enabled: true
      stability: beta
      description: Dead letters that made way for newer ones, or found no room.
      unit: "{span}"
      attributes: [cause]
      sum: {value_type: int, monotonic: true}
    langfuse_refused_spans:
      enabled: true
      stability: beta
      description: Spans that were shed or refused, by reason and class. Dead letters are among them.
      unit: "{span}"
      attributes: [project, reason, class]
      sum: {value_type: int, monotonic: true}
    langfuse_responses:
      enabled: true
      stability: beta
      description: Requests to Langfuse, by the class of the answer.
      unit: "{response}"
      attributes: [project, status]
      sum: {value_type: int, monotonic: true}
    langfuse_shortened_spans:
      enabled: true
      stability: beta
      description: Spans whose values were cut to fit a size limit.
      unit: "{span}"
      attributes: [project]
      sum: {value_type: int, monotonic: true}
