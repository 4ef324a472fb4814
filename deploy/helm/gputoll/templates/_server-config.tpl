{{/* The file that `gputoll run` or `gputoll serve` reads. */}}
{{- define "gputoll.serverConfig" -}}
{{- $config := deepCopy .Values.config -}}
{{- $fleet := eq .Values.mode "fleet" -}}
{{- $_ := set $config "data_dir" "/var/lib/gputoll" -}}
{{- $_ = set $config "listen" (dict "http" "0.0.0.0:4380") -}}
{{- if not $fleet -}}
{{- $_ = merge $config.listen (dict "otlp_grpc" "0.0.0.0:4317" "otlp_http" "0.0.0.0:4318") -}}
{{- end -}}

{{- $tls := dict -}}
{{- if .Values.tls.secret -}}
{{- range without (keys $config.listen) (ternary "" "otlp_grpc" .Values.tls.grpc) -}}
{{- $_ = set $tls . (include "gputoll.certificate" $ | fromYaml) -}}
{{- end -}}
{{- end -}}
{{- with include "gputoll.caFile" . }}{{ $_ = set $tls "ca_file" . }}{{ end -}}
{{- with $tls }}{{ $_ = set $config "tls" . }}{{ end -}}

{{- if dig "auth" "disabled" false $config -}}
{{- $_ = set $config "auth" (dict "disabled" true) -}}
{{- end -}}
{{- if dig "langfuse" "host" "" $config -}}
{{- $_ = merge $config.langfuse (dict "public_key" "${env:LANGFUSE_PUBLIC_KEY}" "secret_key" "${env:LANGFUSE_SECRET_KEY}") -}}
{{- end -}}
{{- if .Values.costCentres -}}
{{- $_ = merge $config (dict "cost_centres" (dict "file" "cost-centres.csv")) -}}
{{- end -}}
{{- $_ = merge $config (dict "alerts" (dict "external_url" (include "gputoll.url" (list . (include "gputoll.fullname" .) 4380)))) -}}
{{- $_ = merge $config.alerts (dict "labels" (dict "namespace" .Release.Namespace)) -}}

{{- if $fleet -}}
{{- $_ = merge $config (dict "storage" (dict "clickhouse" "${env:CLICKHOUSE_DSN}" "postgres" "${env:POSTGRES_DSN}")) -}}
{{- $targets := $config.alerts.collectors | default list -}}
{{- range include "gputoll.collectors" . | fromYamlArray -}}
{{- $targets = append $targets (printf "dns+http://%s:8888/metrics" (include "gputoll.host" (list $ (print .name "-headless")))) -}}
{{- end -}}
{{- $_ = set $config.alerts "collectors" $targets -}}
{{- end -}}
{{- toYaml $config -}}
{{- end -}}
