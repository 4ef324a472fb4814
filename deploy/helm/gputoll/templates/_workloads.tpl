{{/* The collectors of a fleet. Without Langfuse there is nothing for a trace collector to do. */}}
{{- define "gputoll.collectors" -}}
{{- if eq .Values.mode "fleet" -}}
{{- $traces := dig "langfuse" "host" "" .Values.config | empty | not -}}
{{- $kafka := and $traces (not (empty .Values.kafka.brokers)) -}}
{{- range $gateway := .Values.gateways -}}
{{- range $role := and $traces (not $kafka) | ternary (list "edge" "trace") (list "edge") }}
- name: {{ include "gputoll.fullname" $ }}-{{ $gateway }}-{{ $role }}
  component: {{ $gateway }}-{{ $role }}
  role: {{ $role }}
  gateway: {{ quote $gateway }}
  kafka: {{ $kafka }}
{{- end -}}
{{- end -}}
{{- if $kafka }}
- {name: {{ include "gputoll.fullname" . }}-trace, component: trace, role: trace, kafka: true}
{{- end -}}
{{- end -}}
{{- end -}}

{{/* All that differs between the sets of pods. The other templates range over this list. */}}
{{- define "gputoll.workloads" -}}
{{- include "gputoll.checks" . -}}
{{- $fleet := eq .Values.mode "fleet" -}}
- name: {{ include "gputoll.fullname" . }}
  component: server
  role: server
  stateful: {{ not $fleet }}
  replicas: {{ kindIs "invalid" .Values.server.replicas | ternary (ternary 2 1 $fleet) .Values.server.replicas }}
  command: [gputoll, {{ ternary "serve" "run" $fleet }}]
  file: gputoll.yaml
  config: {{ include "gputoll.serverConfig" . | toJson }}
  ports:
    - {name: http, port: 4380}
    {{- if not $fleet }}
    - {name: otlp-grpc, port: 4317}
    - {name: otlp-http, port: 4318}
    {{- end }}
    {{- with dig "alerts" "statsd" "" .Values.config }}
    - {name: statsd, port: {{ splitList ":" . | last }}, protocol: UDP}
    {{- end }}
  {{- $scheme := empty .Values.tls.secret | ternary "HTTP" "HTTPS" }}
  # Only readiness asks the databases, so that their outage restarts nothing.
  live: {port: http, path: /healthz, scheme: {{ $scheme }}}
  ready: {port: http, path: /readyz, scheme: {{ $scheme }}}
{{- range include "gputoll.collectors" . | fromYamlArray }}
- {{ toYaml . | indent 2 | trim }}
  {{- $inGroup := and .kafka (eq .role "trace") }}
  stateful: {{ not $inGroup }}
  {{- $replicas := (get $.Values .role).replicas }}
  replicas: {{ kindIs "invalid" $replicas | ternary (ternary 2 1 $inGroup) $replicas }}
  command: [otelcol-gputoll]
  file: otelcol.yaml
  config: {{ include "gputoll.collectorConfig" (list $ .) | toJson }}
  ports:
    {{- if eq .role "edge" }}
    - {name: otlp-grpc, port: 4317}
    {{- end }}
    {{- if not $inGroup }}
    - {name: otlp-http, port: 4318}
    {{- end }}
    - {name: metrics, port: 8888}
    - {name: health, port: 13133}
  live: &health {port: health, path: /, scheme: HTTP}
  ready: *health
{{- end }}
{{- end -}}
