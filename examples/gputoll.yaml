# gputoll run --config examples/gputoll.yaml
# docs/configuration.md lists every key.
data_dir: ./gputoll-data
currency: EUR
timezone: Europe/Madrid
usd_rate: 1.10 # Langfuse knows only USD

content: drop # keep: prompts and completions reach Langfuse
langfuse:
  host: ${env:LANGFUSE_HOST}
  public_key: ${env:LANGFUSE_PUBLIC_KEY}
  secret_key: ${env:LANGFUSE_SECRET_KEY}
sampling:
  baseline: 0.1 # failed and slow calls are always kept
  slow: {duration: 60s, time_to_first_token: 2s, time_per_output_token: 100ms, queue: 1s}

pools:
  - name: h100 # its prices are measured from its engines' spans: see docs/measured-prices.md
    from: 2026-09-01
    gpus: 4
    cost_per_gpu_hour: 2.40
    models: ["acme/chat-*"]
    services: ["vllm-a"]
    utilization: 0.6 # so a GPU-hour of requests is charged at 4.00
    changes:
      - {from: 2026-11-15, cost_per_gpu_hour: 2.20}
  - name: embeddings
    from: 2026-09-01
    gpus: 0.5
    cost_per_gpu_hour: 0.90
    models: ["acme/embed"]
    price_per_million: {input: 0.02, output: 0} # set, in place of measured prices
