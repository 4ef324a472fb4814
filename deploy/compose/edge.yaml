# Merged over examples/otelcol-kafka-edge.yaml by compose.kafka.yaml. `content` and service names go here too.
extensions:
  llm_ingest:
    tokens: ["${env:GPUTOLL_TOKEN}"]
receivers:
  otlp:
    protocols:
      grpc: {endpoint: "0.0.0.0:4317", auth: {authenticator: llm_ingest}}
      http: {endpoint: "0.0.0.0:4318", auth: {authenticator: llm_ingest}}
