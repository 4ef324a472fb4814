{{- if .Values.prometheusRule.enabled }}
{{- $spec := .Files.Get "files/rules.yaml" | fromYaml }}
{{- /* What gputoll pushes itself would arrive twice. */}}
{{- if dig "alerts" "alertmanagers" list .Values.config }}
{{- range $group := $spec.groups }}
{{- range $group.rules }}
{{- if eq (toString .alert) "GputollAlert" }}{{ $_ := set $group "rules" (without $group.rules .) }}{{ end }}
{{- end }}
{{- end }}
{{- end }}
{{- /* The Prometheus Operator routes by namespace. Only gputoll can expand a reference. */}}
{{- $labels := dict "namespace" .Release.Namespace }}
{{- range $name, $value := dig "alerts" "labels" dict .Values.config }}
{{- if not (contains "${" (toString $value)) }}{{ $_ := set $labels $name (toString $value) }}{{ end }}
{{- end }}
{{- range $group := $spec.groups }}
{{- range $rule := $group.rules }}
{{- /* GputollAlert has the other labels from its metric, where an alert's own win. */}}
{{- $_ := set $rule "labels" (merge (dict) ($rule.labels | default dict) (eq $rule.alert "GputollAlert" | ternary (pick $labels "namespace") $labels)) }}
{{- if $.Values.serviceMonitor.enabled }}
{{- /* Each release watches its own series. */}}
{{- $own := printf "namespace=%q" $.Release.Namespace }}
{{- $expr := regexReplaceAll `gputoll_\w+_(seconds|total)|otelcol_\w+` $rule.expr (printf "${0}{%s}" $own) }}
{{- $_ = set $rule "expr" (replace "gputoll_alert{" (printf "gputoll_alert{%s, " $own) $expr) }}
{{- end }}
{{- end }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "gputoll.metadata" (list . (include "gputoll.fullname" .) "rules" .Values.prometheusRule.labels) | nindent 2 }}
spec: {{- toYaml $spec | nindent 2 }}
{{- end }}
