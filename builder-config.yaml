# The ocb manifest of otelcol-gputoll. After a change, run `make generate`.
dist:
  module: github.com/gputoll/gputoll/cmd/otelcol-gputoll
  name: otelcol-gputoll
  description: OpenTelemetry Collector for LiteLLM, vLLM and Langfuse
  version: 0.1.0
  output_path: ./cmd/otelcol-gputoll

receivers:
  - gomod: go.opentelemetry.io/collector/receiver/otlpreceiver v0.165.0
  - gomod: github.com/gputoll/gputoll v0.0.0
    import: github.com/gputoll/gputoll/receivers/kafkareceiver

processors:
  - gomod: go.opentelemetry.io/collector/processor/memorylimiterprocessor v0.165.0
  - gomod: github.com/open-telemetry/opentelemetry-collector-contrib/processor/filterprocessor v0.165.0
  - gomod: github.com/open-telemetry/opentelemetry-collector-contrib/processor/transformprocessor v0.165.0
  - gomod: github.com/gputoll/gputoll v0.0.0
    import: github.com/gputoll/gputoll/processors/normalizeprocessor
  - gomod: github.com/gputoll/gputoll v0.0.0
    import: github.com/gputoll/gputoll/processors/servicenameprocessor
  - gomod: github.com/gputoll/gputoll v0.0.0
    import: github.com/gputoll/gputoll/processors/redactprocessor
  - gomod: github.com/gputoll/gputoll v0.0.0
    import: github.com/gputoll/gputoll/processors/correlateprocessor
  - gomod: github.com/gputoll/gputoll v0.0.0
    import: github.com/gputoll/gputoll/processors/samplingprocessor
  - gomod: github.com/gputoll/gputoll v0.0.0
    import: github.com/gputoll/gputoll/processors/costprocessor
  - gomod: github.com/gputoll/gputoll v0.0.0
    import: github.com/gputoll/gputoll/processors/checkpointprocessor

exporters:
  - gomod: go.opentelemetry.io/collector/exporter/debugexporter v0.165.0
  - gomod: go.opentelemetry.io/collector/exporter/otlpexporter v0.165.0
  - gomod: go.opentelemetry.io/collector/exporter/otlphttpexporter v0.165.0
  - gomod: github.com/gputoll/gputoll v0.0.0
    import: github.com/gputoll/gputoll/exporters/langfuseexporter
  - gomod: github.com/gputoll/gputoll v0.0.0
    import: github.com/gputoll/gputoll/exporters/usageexporter
  - gomod: github.com/gputoll/gputoll v0.0.0
    import: github.com/gputoll/gputoll/exporters/forwardexporter
  - gomod: github.com/gputoll/gputoll v0.0.0
    import: github.com/gputoll/gputoll/exporters/kafkaexporter

extensions:
  - gomod: github.com/open-telemetry/opentelemetry-collector-contrib/extension/storage/filestorage v0.165.0
  - gomod: github.com/open-telemetry/opentelemetry-collector-contrib/extension/bearertokenauthextension v0.165.0
  - gomod: github.com/open-telemetry/opentelemetry-collector-contrib/extension/basicauthextension v0.165.0
  - gomod: github.com/open-telemetry/opentelemetry-collector-contrib/extension/healthcheckextension v0.165.0
  - gomod: github.com/gputoll/gputoll v0.0.0
    import: github.com/gputoll/gputoll/extensions/ingestextension
  - gomod: github.com/gputoll/gputoll v0.0.0
    import: github.com/gputoll/gputoll/extensions/storageextension
  - gomod: github.com/gputoll/gputoll v0.0.0
    import: github.com/gputoll/gputoll/extensions/edgesextension

connectors:
  - gomod: go.opentelemetry.io/collector/connector/forwardconnector v0.165.0

providers:
  - gomod: go.opentelemetry.io/collector/confmap/provider/envprovider v1.71.0
  - gomod: go.opentelemetry.io/collector/confmap/provider/fileprovider v1.71.0
  - gomod: go.opentelemetry.io/collector/confmap/provider/yamlprovider v1.71.0
