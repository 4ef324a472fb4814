# Every figure is made up. The demo adds addresses, dates and a temporary data_dir.
usd_rate: 1.10
log_level: error
sampling: {baseline: 1}
correlate: {grace: 2s, max_call_duration: 2s} # the recording is played all at once
alerts: {interval: 1s, for: 0s}
statements: {settling: 0s} # so that last month closes on the first too
teams:
  sim-support: {budget: 5000}
  sim-coding: {budget: 2500} # too little, so that an alert outlasts those of the recording
cost_centres:
  teams:
    - {team: sim-support, cost_centre: 4100 Customer care}
    - {team: sim-moderation, cost_centre: 4100 Customer care}
    - {team: sim-marketing, cost_centre: 4300 Marketing}
    - {team: sim-coding, cost_centre: 5200 Software}
    - {team: sim-review, cost_centre: 5200 Software}
    - {team: sim-research, cost_centre: 5400 Research}
    - {team: sim-documents, cost_centre: 7000 Administration}
    - {team: sim-legal, cost_centre: 7000 Administration}
    - {team: team-search, cost_centre: 9000 Recording}
    - {team: team-support, cost_centre: 9000 Recording}
pools:
  # The company sends far fewer calls than would fill these GPUs. Low throughputs and a low utilization make up for that in the bill.
  - name: sim-large
    from: COMPANY_START
    gpus: 6
    gpus_per_replica: 2
    cost_per_gpu_hour: 2.40
    models: ["sim/chat-70b"]
    services: ["sim-large"]
    input_tokens_per_second: 10
    output_tokens_per_second: 2.5
    utilization: 0.45
  - name: sim-coder # measured
    from: COMPANY_START
    gpus: 4
    cost_per_gpu_hour: 2.40
    models: ["sim/coder-70b"]
    services: ["sim-coder"]
    kv_cache_tokens: 460800
    utilization: 0.0016
  - name: sim-small
    from: COMPANY_START
    gpus: 1
    cost_per_gpu_hour: 0.80
    models: ["sim/chat-8b"]
    services: ["sim-small"]
    input_tokens_per_second: 6
    output_tokens_per_second: 1
    utilization: 0.45
  # These two served the recording.
  - name: h100
    from: RECORDING_START
    gpus: 4
    cost_per_gpu_hour: 2.40
    models: ["acme/chat-large"]
    services: ["vllm-a"]
    input_tokens_per_second: 8600
    output_tokens_per_second: 3000
    utilization: 0.6
  - name: l4
    from: RECORDING_START
    gpus: 1
    cost_per_gpu_hour: 0.80
    models: ["acme/chat-small", "acme/embed"]
    services: ["vllm", "vllm-embed"]
    input_tokens_per_second: 6000
    output_tokens_per_second: 900
    utilization: 0.5
  - name: simulated # measured, since it has neither throughputs nor prices
    from: SIMULATION_START
    until: COMPANY_START
    gpus: 8
    cost_per_gpu_hour: 2.40
    services: ["simulated"]
    models: ["simulated"]
    kv_cache_tokens: 460800 # a real engine's metrics would give it
