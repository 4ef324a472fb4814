{{/* The data of a workload's ConfigMap. Takes the root and the workload. */}}
{{- define "gputoll.files" -}}
{{- $workload := last . -}}
{{- $files := dict $workload.file (print $workload.config "\n") -}}
{{- if and (eq $workload.role "server") (first .).Values.costCentres -}}
{{- $_ := set $files "cost-centres.csv" (first .).Values.costCentres -}}
{{- end -}}
{{- toYaml $files -}}
{{- end -}}

{{/* A pod's template. Takes the root and the workload. */}}
{{- define "gputoll.pod" -}}
{{- $root := first . -}}
{{- $workload := last . -}}
{{- $values := $root.Values -}}
{{- $own := get $values $workload.role -}}
{{- $pod := deepCopy $values.pod -}}
{{- range $key, $value := $own.pod }}{{ $_ := set $pod $key $value }}{{ end -}}
{{- $selector := include "gputoll.selector" (list $root $workload.component) | fromYaml -}}
metadata:
  labels: {{- merge (dict) $selector ($pod.labels | default dict) | toYaml | nindent 4 }}
  annotations:
    checksum/config: {{ include "gputoll.files" . | sha256sum | quote }}
    {{- with $pod.annotations }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  automountServiceAccountToken: false
  enableServiceLinks: false
  {{- with $values.imagePullSecrets }}
  imagePullSecrets: {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- range $key, $value := pick $pod "terminationGracePeriodSeconds" "securityContext" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
  {{- if $value }}{{ dict $key $value | toYaml | nindent 2 }}{{ end }}
  {{- end }}
  topologySpreadConstraints:
    - maxSkew: 1
      topologyKey: kubernetes.io/hostname
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels: {{- toYaml $selector | nindent 10 }}
  containers:
    - name: gputoll
      image: {{ printf "%s:%s" $values.image.repository ($values.image.tag | default $root.Chart.AppVersion) | quote }}
      imagePullPolicy: {{ $values.image.pullPolicy }}
      command: {{ toJson $workload.command }}
      args: [--config, /etc/gputoll/{{ $workload.file }}]
      env:
        {{- with dig "resources" "limits" "memory" "" $own }}
        - {name: GOMEMLIMIT, value: {{ div (mul (include "gputoll.bytes" .) 8) 10 | quote }}}
        {{- end }}
        {{- include "gputoll.secretEnv" (list $root $workload $pod.env) | indent 8 }}
        {{- with $pod.env }}{{ toYaml . | nindent 8 }}{{ end }}
      ports:
        {{- range $workload.ports }}
        - {name: {{ .name }}, containerPort: {{ .port }}, protocol: {{ .protocol | default "TCP" }}}
        {{- end }}
      # A start reads all that is queued, and may migrate the ledger.
      startupProbe: {httpGet: {{ toJson $workload.live }}, periodSeconds: 2, timeoutSeconds: 2, failureThreshold: 3600}
      livenessProbe: {httpGet: {{ toJson $workload.live }}, periodSeconds: 10, timeoutSeconds: 5, failureThreshold: 6}
      readinessProbe: {httpGet: {{ toJson $workload.ready }}, periodSeconds: 5, timeoutSeconds: 5, failureThreshold: 3}
      {{- if and (gt (int $workload.replicas) 1) (semverCompare ">=1.30.0-0" $root.Capabilities.KubeVersion.Version) }}
      # Serves on until the Service has stopped sending here.
      lifecycle: {preStop: {sleep: {seconds: 5}}}
      {{- end }}
      terminationMessagePolicy: FallbackToLogsOnError
      resources: {{- toYaml $own.resources | nindent 8 }}
      securityContext: {{- toYaml $pod.containerSecurityContext | nindent 8 }}
      volumeMounts:
        - {name: config, mountPath: /etc/gputoll, readOnly: true}
        - {name: data, mountPath: /var/lib/gputoll}
        - {name: tmp, mountPath: /tmp}
        {{- if $values.tls.secret }}
        - {name: tls, mountPath: /etc/gputoll-tls, readOnly: true}
        {{- end }}
        {{- if $values.tls.ca }}
        - {name: ca, mountPath: /etc/gputoll-ca, readOnly: true}
        {{- end }}
        {{- with $pod.volumeMounts }}{{ toYaml . | nindent 8 }}{{ end }}
  volumes:
    - {name: config, configMap: {name: {{ $workload.name }}}}
    - {name: tmp, emptyDir: {}}
    {{- if not $workload.stateful }}
    - {name: data, emptyDir: {}}
    {{- end }}
    {{- with $values.tls.secret }}
    - {name: tls, secret: {secretName: {{ quote . }}}}
    {{- end }}
    {{- range $kind, $source := $values.tls.ca }}
    - name: ca
      {{ $kind }}:
        {{ eq $kind "secret" | ternary "secretName" "name" }}: {{ quote $source.name }}
        items: [{key: {{ quote $source.key }}, path: ca.crt}]
    {{- end }}
    {{- with $pod.volumes }}{{ toYaml . | nindent 4 }}{{ end }}
{{- end -}}

{{/* The variables that a configuration names, from their Secrets. Takes the root, the workload and the pod's other variables. */}}
{{- define "gputoll.secretEnv" -}}
{{- $given := list -}}
{{- range last . }}{{ $given = append $given .name }}{{ end -}}
{{- $secrets := (first .).Values.secretEnv -}}
{{- range $reference := regexFindAll `\$\{env:\w+[}:]` ((index . 1).config | replace "$$" "") -1 -}}
{{- $name := include "gputoll.variable" $reference -}}
{{- if has $name $given -}}
{{- else if get $secrets $name }}
- {name: {{ $name }}, valueFrom: {secretKeyRef: {{ get $secrets $name | toJson }}}}
{{- $given = append $given $name -}}
{{- else if hasSuffix "}" $reference -}}
{{- fail (printf "the configuration has %s: name its Secret under secretEnv.%s, or set it in pod.env" $reference $name) -}}
{{- end -}}
{{- end -}}
{{- end -}}
