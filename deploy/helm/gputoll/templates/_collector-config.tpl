{{/* A collector's file: the example, with the pod's addresses and with `config` handed on. Takes the root and the collector. */}}
{{- define "gputoll.collectorConfig" -}}
{{- $root := first . -}}
{{- $role := (last .).role -}}
{{- $kafka := (last .).kafka -}}
{{- $own := get $root.Values $role -}}
{{- $config := include "gputoll.serverConfig" $root | fromYaml -}}
{{- $queues := mergeOverwrite (dict "usage_bytes" "4GiB" "langfuse_bytes" "4GiB") ($config.queues | default dict) -}}
{{- $_ := set $config "queues" $queues -}}

{{- $variables := dict
  "DATA_DIR" $config.data_dir "OTLP_GRPC" "0.0.0.0:4317" "OTLP_HTTP" "0.0.0.0:4318"
  "HEALTH" "0.0.0.0:13133" "METRICS_HOST" "0.0.0.0" "METRICS_PORT" "8888"
  "GPUTOLL_URL" (include "gputoll.url" (list $root (include "gputoll.fullname" $root) 4380))
  "GPUTOLL_TOKEN" (dig "auth" "ingest" list $config | first | default "" | toJson)
  "TRACE_URL" (include "gputoll.url" (list $root (print (trimSuffix $role (last .).name) "trace") 4318)) -}}
{{- with dig "resources" "limits" "memory" "" $own -}}
{{- $_ = set $variables "MEMORY_LIMIT_MIB" (div (mul (include "gputoll.bytes" .) 8) 10485760 | toString) -}}
{{- end -}}
{{- $text := $root.Files.Get (printf "files/otelcol-%s%s.yaml" (ternary "kafka-" "" $kafka) $role) -}}
{{- range $name, $value := $variables -}}
{{- $text = regexReplaceAllLiteral (printf `\$\{env:%s(:-[^}]*)?\}` $name) $text $value -}}
{{- end -}}
{{- $collector := fromYaml $text -}}

{{- $context := dict "config" $config "values" $root.Values "client" dict "server" dict "domain" (last .).gateway -}}
{{- with include "gputoll.caFile" $root -}}
{{- $_ = set $context "client" (dict "ca_file" . "include_system_ca_certs_pool" true) -}}
{{- end -}}
{{- if $root.Values.tls.secret -}}
{{- $_ = set $context "server" (include "gputoll.certificate" $root | fromYaml | merge (dict "reload_interval" "1h")) -}}
{{- end -}}
{{- if $kafka -}}
{{- $client := pick $root.Values.kafka "brokers" "topic_prefix" "sasl" -}}
{{- $_ = set $client "tls" (mergeOverwrite (dict "insecure" false) (ternary dict $context.client (eq true ($root.Values.kafka.tls.insecure | default false))) $root.Values.kafka.tls) -}}
{{- $_ = set $context "kafka" $client -}}
{{- end -}}
{{- $settings := include (printf "gputoll.%sSettings" $role) $context | fromYaml -}}
{{- with $settings.Error }}{{ fail . }}{{ end -}}
{{- $_ = mergeOverwrite $collector $settings -}}
{{- with $collector.extensions.llm_storage }}{{ $_ = set . "fsync" ($queues.fsync | default false) }}{{ end -}}
{{- $_ = set $collector.service.telemetry "logs" (dict "level" ($config.log_level | default "info")) -}}

{{- if not (dig "langfuse" "host" "" $config) -}}
{{- $_ = unset $collector.exporters "llm_forward" -}}
{{- $pipeline := $collector.service.pipelines.traces -}}
{{- $_ = set $pipeline "exporters" (without $pipeline.exporters "llm_forward") -}}
{{- end -}}
{{- mergeOverwrite $collector (deepCopy $own.config) | toYaml -}}
{{- end -}}

{{/* One setting of every team that has it, by team id. Takes the configuration and the key. */}}
{{- define "gputoll.byTeam" -}}
{{- $found := dict -}}
{{- range $id, $team := (first .).teams -}}
{{- if hasKey $team (last $) }}{{ $_ := set $found $id (get $team (last $)) }}{{ end -}}
{{- end -}}
{{- toJson $found -}}
{{- end -}}

{{/* Those of the keys that a section has, in bytes. Takes the section and the keys. */}}
{{- define "gputoll.sizes" -}}
{{- range $key := rest . -}}
{{- if hasKey (first $) $key }}
{{ $key }}: {{ include "gputoll.bytes" (get (first $) $key) }}
{{- end -}}
{{- end -}}
{{- end -}}

{{- define "gputoll.edgeSettings" -}}
{{- $config := .config -}}
{{- $listener := dict -}}
{{- with dig "auth" "ingest" list $config }}
{{- $_ := set $listener "auth" (dict "authenticator" "llm_ingest") }}
extensions:
  llm_ingest:
    tokens: {{ toJson . }}
    {{- if dig "langfuse" "host" "" $config }}
    key_pairs:
      - {{ pick $config.langfuse "public_key" "secret_key" | toJson }}
      {{- range include "gputoll.byTeam" (list $config "langfuse") | fromJson }}
      - {{ pick . "public_key" "secret_key" | toJson }}
      {{- end }}
    {{- end }}
{{- end }}
{{- $secure := deepCopy $listener }}
{{- with .server }}{{ $_ := set $secure "tls" . }}{{ end }}
receivers:
  otlp:
    protocols:
      grpc: {{ ternary $secure $listener .values.tls.grpc | toJson }}
      http: {{ toJson $secure }}
processors:
  llm_service_name: {rules: {{ $config.service_names | default list | toJson }}}
  llm_redact:
    content: {{ $config.content | default "drop" | toJson }}
    teams: {{ include "gputoll.byTeam" (list $config "content") }}
exporters:
  llm_usage:
    tls: {{ toJson .client }}
    sending_queue: {queue_size: {{ include "gputoll.bytes" $config.queues.usage_bytes }}}
  {{- if .kafka }}
  llm_kafka:
    {{- toYaml .kafka | nindent 4 }}
    domains: [{{ quote .domain }}]
  {{- else }}
  llm_forward:
    tls: {{ toJson .client }}
  {{- end }}
    sending_queue: {queue_size: {{ include "gputoll.bytes" $config.queues.langfuse_bytes }}}
    {{- include "gputoll.sizes" (list $config.queues "min_free_bytes") | indent 4 }}
{{- end -}}

{{- define "gputoll.traceSettings" -}}
{{- $config := .config -}}
{{- $correlate := $config.correlate | default dict -}}
{{- if .kafka }}
receivers: {llm_kafka: {{ merge (pick .values.kafka "group") .kafka | toJson }}}
{{- else if .server }}
receivers: {otlp: {protocols: {http: {tls: {{ toJson .server }}}}}}
{{- end }}
processors:
  llm_correlate:
    fsync: {{ $config.queues.fsync | default false | toJson }}
    {{- range $key, $value := pick $correlate "grace" "max_call_duration" }}
    {{ $key }}: {{ toJson $value }}
    {{- end }}
    {{- include "gputoll.sizes" (list $correlate "max_bytes" "max_memory_bytes") | indent 4 }}
    {{- include "gputoll.sizes" (list $config.queues "min_free_bytes") | indent 4 }}
  llm_tail_sampling:
    teams: {{ include "gputoll.byTeam" (list $config "baseline") }}
    {{- with $config.sampling }}{{ toYaml . | nindent 4 }}{{ end }}
  llm_cost: {tls: {{ toJson .client }}}
exporters:
  langfuse:
    {{- pick $config.langfuse "host" "public_key" "secret_key" | toYaml | nindent 4 }}
    tls: {{ toJson .client }}
    {{- if not .kafka }}
    sending_queue: {queue_size: {{ include "gputoll.bytes" $config.queues.langfuse_bytes }}}
    {{- include "gputoll.sizes" (list $config.queues "min_free_bytes") | indent 4 }}
    {{- end }}
    {{- include "gputoll.sizes" (list $config.queues "dead_letter_bytes") | indent 4 }}
    projects:
      {{- range $id, $project := include "gputoll.byTeam" (list $config "langfuse") | fromJson }}
      {{- /* The name is that of a queue on disk, so it must never change. The checksum keeps unlike ids apart. */}}
      - name: team-{{ regexReplaceAll `[^\w-]` $id "_" | trunc 40 }}-{{ sha256sum $id | trunc 8 }}
        teams: [{{ toJson $id }}]
        {{- pick $project "host" "public_key" "secret_key" | toYaml | nindent 8 }}
      {{- end }}
{{- end -}}
