display_name: LLM Correlate Processor
type: llm_correlate

status:
  class: processor
  disable_codecov_badge: true
  stability:
    beta: [traces]

attributes:
  outcome:
    description: What became of the spans.
    type: string
    enum: [released, repeated, merged, shed, handed_over]
  rule:
    description: The rule that matched the engine spans, or why none did.
    type: string
    enum: [response_id, trace, tokens, ambiguous, alone]

telemetry:
  metrics:
    llm_correlate_damaged_records:
      enabled: true
      stability: beta
      description: Stretches of the log that could not be read at start-up.
      unit: "{record}"
      sum: {value_type: int, monotonic: true}
    llm_correlate_early_traces:
      enabled: true
      stability: beta
      description: Traces released before their time because max_bytes or max_memory_bytes was reached.
      unit: "{trace}"
      sum: {value_type: int, monotonic: true}
    llm_correlate_engine_spans:
      enabled: true
      stability: beta
      description: Engine spans released, by matching rule.
      unit: "{span}"
      attributes: [rule]
      sum: {value_type: int, monotonic: true}
    llm_correlate_forgotten_calls:
      enabled: true
      stability: beta
      description: Released calls forgotten before max_call_duration because max_memory_bytes was reached.
      unit: "{call}"
      sum: {value_type: int, monotonic: true}
    llm_correlate_held_size:
      enabled: true
      stability: beta
      description: Size of the spans that wait in the log.
      unit: By
      gauge: {value_type: int}
    llm_correlate_held_spans:
      enabled: true
      stability: beta
      description: Spans that wait in the log.
      unit: "{span}"
      gauge: {value_type: int}
    llm_correlate_received_spans:
      enabled: true
      stability: beta
      description: Spans received, or recovered from the log. Equals the sum of all outcomes and the held spans.
      unit: "{span}"
      sum: {value_type: int, monotonic: true}
    llm_correlate_spans:
      enabled: true
      stability: beta
      description: Spans that have left, by outcome.
      unit: "{span}"
      attributes: [outcome]
      sum: {value_type: int, monotonic: true}

# The generated lifecycle test expects every batch to pass straight through.
tests:
  skip_lifecycle: true
