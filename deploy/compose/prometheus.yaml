global: {scrape_interval: 15s, evaluation_interval: 15s}
rule_files: [/etc/prometheus/rules.yaml]

alerting:
  alertmanagers:
    - static_configs: [{targets: ["alertmanager:9093"]}]
  # gputoll pushes these itself, with their figures and what to change.
  alert_relabel_configs:
    - {source_labels: [alertname], regex: GputollAlert, action: drop}

# For the engine and gateway panels, add the jobs for the engines and LiteLLM from docs/dashboards.md.
scrape_configs:
  - job_name: gputoll
    authorization: {credentials_file: /run/secrets/read_token}
    static_configs: [{targets: ["gputoll:4380"]}]
  # With compose.kafka.yaml:
  # - {job_name: collectors, dns_sd_configs: [{names: [collectors], type: A, port: 8888}]}
