display_name: LLM Checkpoint Processor
type: llm_checkpoint

status:
  class: processor
  disable_codecov_badge: true
  stability:
    beta: [traces]
