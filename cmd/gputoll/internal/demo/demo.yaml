# The pools that served the recording, with made-up figures, and that of a simulated fleet. The demo adds addresses, dates and a temporary data_dir.
usd_rate: 1.10
log_level: error
sampling: {baseline: 1}
correlate: {grace: 2s, max_call_duration: 2s} # the recording is played all at once
alerts: {interval: 1s, for: 0s}
teams:
  sample-coding: {budget: 750} # too little, so that an alert outlasts those of the recording
pools:
  - name: h100
    from: HISTORY_START
    gpus: 4
    cost_per_gpu_hour: 2.40
    models: ["acme/chat-large"]
    services: ["vllm-a"]
    input_tokens_per_second: 8600
    output_tokens_per_second: 3000
    utilization: 0.6
  - name: l4
    from: HISTORY_START
    gpus: 1
    cost_per_gpu_hour: 0.80
    models: ["acme/chat-small", "acme/embed"]
    services: ["vllm", "vllm-embed"]
    input_tokens_per_second: 6000
    output_tokens_per_second: 900
    utilization: 0.5
  - name: simulated # measured, since it has neither throughputs nor prices
    from: SIMULATION_START
    until: SIMULATION_END
    gpus: 8
    cost_per_gpu_hour: 2.40
    services: ["simulated"]
    models: ["simulated"]
    kv_cache_tokens: 460800 # a real engine's metrics would give it
