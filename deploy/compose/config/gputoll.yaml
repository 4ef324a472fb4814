# docs/configuration.md lists every key. After a change: docker compose kill --signal HUP gputoll
currency: EUR
timezone: UTC
pools: [] # such as [{name: main, from: 2026-09-01, gpus: 4, cost_per_gpu_hour: 2.40}], whose prices are measured

data_dir: /var/lib/gputoll
listen: {otlp_grpc: "0.0.0.0:4317", otlp_http: "0.0.0.0:4318", http: "0.0.0.0:4380"}
auth:
  ingest: ${env:INGEST_TOKEN}
  read: ${env:READ_TOKEN}
  close: ${env:CLOSE_TOKEN}
storage:
  clickhouse: clickhouse://gputoll:${env:CLICKHOUSE_PASSWORD}@clickhouse:9000/gputoll
  postgres: postgres://gputoll:${env:POSTGRES_PASSWORD}@postgres:5432/gputoll?sslmode=disable
langfuse:
  host: ${env:LANGFUSE_HOST}
  public_key: ${env:LANGFUSE_PUBLIC_KEY}
  secret_key: ${env:LANGFUSE_SECRET_KEY}
alerts:
  alertmanagers: ["http://alertmanager:9093"]
  # collectors: ["dns+http://collectors:8888/metrics"] # with compose.kafka.yaml
