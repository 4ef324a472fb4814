display_name: LLM Tail Sampling Processor
type: llm_tail_sampling

status:
  class: processor
  disable_codecov_badge: true
  stability:
    beta: [traces]

attributes:
  decision:
    description: Why the spans were kept, or why not, which is "dropped" or "background".
    type: string
    enum: [failed, retried, duration, time_to_first_token, time_per_output_token, queue, experiment, baseline, trace_kept, dropped, background]

telemetry:
  metrics:
    llm_tail_sampling_calls:
      enabled: true
      stability: beta
      description: Calls, by decision.
      unit: "{call}"
      attributes: [decision]
      sum: {value_type: int, monotonic: true}
    llm_tail_sampling_spans:
      enabled: true
      stability: beta
      description: Spans, by decision.
      unit: "{span}"
      attributes: [decision]
      sum: {value_type: int, monotonic: true}

# The generated lifecycle test expects every batch to pass straight through.
tests:
  skip_lifecycle: true
