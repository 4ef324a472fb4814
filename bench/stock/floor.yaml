# What any Collector pays before it does anything with a span.
receivers:
  otlp:
    protocols:
      http:
        endpoint: ${env:OTLP_HTTP}
        max_request_body_size: 67108864

exporters:
  nop:

service:
  pipelines:
    traces:
      receivers: [otlp]
      exporters: [nop]
