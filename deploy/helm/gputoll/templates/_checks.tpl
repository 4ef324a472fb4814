{{/* Refuses settings that cannot work, where the schema could not say why. */}}
{{- define "gputoll.checks" -}}
{{- $config := .Values.config -}}
{{- if not .Values.image.repository -}}
{{- fail "image.repository is required: no image is published, so build the Dockerfile and push it to your registry" -}}
{{- end -}}
{{- if and (eq .Values.mode "small") (gt (int .Values.server.replicas) 1) -}}
{{- fail "server.replicas must be 1 in mode small, where one process holds the ledger and joins the traces: set mode to fleet" -}}
{{- end -}}
{{- if and (not .Values.kafka.brokers) (gt (int .Values.trace.replicas) 1) -}}
{{- fail "trace.replicas above 1 needs kafka.brokers: trace collectors behind one address would split calls" -}}
{{- end -}}
{{- if and .Values.kafka.brokers (eq .Values.mode "small") -}}
{{- fail "kafka.brokers has no use in mode small, where one process does everything: set mode to fleet" -}}
{{- end -}}
{{- range list (dig "sasl" "password" "" .Values.kafka) (dig "tls" "key_pem" "" .Values.kafka) | compact -}}
{{- if not (regexMatch `\$\{(env|file):` (toString .)) -}}
{{- fail "a password or key under kafka would stand in a ConfigMap: write it as ${env:NAME}, and name its Secret under secretEnv" -}}
{{- end -}}
{{- end -}}
{{- range list "data_dir" "listen" "tls" -}}
{{- if hasKey $config . -}}
{{- fail (printf "the chart sets config.%s: remove it" .) -}}
{{- end -}}
{{- end -}}
{{- if dig "langfuse" "ca_file" "" $config -}}
{{- fail "put config.langfuse.ca_file in tls.ca, which every pod mounts" -}}
{{- end -}}
{{- if and .Values.tls.grpc (not .Values.tls.secret) -}}
{{- fail "tls.grpc needs tls.secret" -}}
{{- end -}}

{{- $secrets := dict -}}
{{- range $path := list "auth.ingest" "auth.read" "auth.close" "langfuse.secret_key" "litellm.key" "litellm.database" "storage.clickhouse" "storage.postgres" -}}
{{- $_ := set $secrets $path (dig (splitList "." $path | first) (splitList "." $path | last) "" $config) -}}
{{- end -}}
{{- range $id, $team := $config.teams -}}
{{- $_ := set $secrets (printf "teams.%s.langfuse.secret_key" $id) (dig "langfuse" "secret_key" "" $team) -}}
{{- end -}}
{{- range $key := list "teams" "organizations" -}}
{{- $entries := dig "auth" $key list $config -}}
{{- range $i, $entry := kindIs "slice" $entries | ternary $entries (list $entries) | compact -}}
{{- $_ := set $secrets (printf "auth.%s[%d].token" $key $i) $entry.token -}}
{{- end -}}
{{- end -}}
{{- range $key := list "slack" "webhooks" -}}
{{- $entries := dig "alerts" $key list $config -}}
{{- range $i, $entry := kindIs "slice" $entries | ternary $entries (list $entries) | compact -}}
{{- if not (kindIs "map" $entry) -}}
{{- fail (printf "config.alerts.%s[%d] must be written as {url: \"${env:NAME}\"}" $key $i) -}}
{{- end -}}
{{- $_ := set $secrets (printf "alerts.%s[%d].url" $key $i) $entry.url -}}
{{- end -}}
{{- end -}}
{{- range $path, $value := $secrets -}}
{{- range kindIs "slice" $value | ternary $value (list $value) | compact -}}
{{- if not (regexMatch `\$\{(env|file):` (toString .)) -}}
{{- fail (printf "config.%s would stand in a ConfigMap: write it as ${env:NAME}, and name its Secret under secretEnv" $path) -}}
{{- end -}}
{{- end -}}
{{- end -}}
{{- if regexMatch `://[^/\s:@"]*:[^/\s@"{]+@` (regexReplaceAll `\$\{[^}]*\}` (toJson $config) "{") -}}
{{- fail "a password in one of config's addresses would stand in a ConfigMap: write it as ${env:NAME}, and name its Secret under secretEnv" -}}
{{- end -}}
{{- end -}}
