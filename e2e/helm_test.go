//go:build live

package e2e

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
)

const (
	fleetValues      = "mode: fleet"
	langfuseValues   = `config: {langfuse: {host: "http://langfuse:3000"}}`
	tlsValues        = "tls: {secret: gputoll-tls, ca: {configMap: {name: authorities, key: bundle.pem}}}"
	monitoringValues = "{serviceMonitor: {enabled: true}, prometheusRule: {enabled: true}, dashboards: {enabled: true}}"
	kafkaValues      = `{gateways: [eu, us], kafka: {brokers: ["kafka:9093"], sasl: {mechanism: SCRAM-SHA-512, username: gputoll, password: "${env:KAFKA_PASSWORD}"}}}`
	// tunedValues sets every key that a fleet hands on to its collectors.
	tunedValues = `
config:
  log_level: debug
  timezone: Europe/Madrid
  auth: {ingest: ["${env:INGEST_TOKEN}", "${file:/run/more/token}"], teams: [{token: "${env:SEARCH_SK}", teams: [search]}]}
  content: keep
  sampling: {baseline: 0, slow: {duration: 90s}, models: [{model: "acme/*", slow: {queue: 0s}}]}
  service_names: [{name: vllm-a, address: 10.0.3.0/24}]
  correlate: {grace: 1s, max_call_duration: 6s, max_bytes: 1.5GiB, max_memory_bytes: 300MB}
  queues: {usage_bytes: 2GiB, langfuse_bytes: 3221225472, dead_letter_bytes: 64MiB, min_free_bytes: 1MiB, fsync: true}
  alerts: {alertmanagers: ["http://u:${env:SEARCH_SK}@127.0.0.1:9093"], statsd: "0.0.0.0:8125"}
  teams:
    "team search": {content: drop, baseline: 1, langfuse: {public_key: pk-search, secret_key: "${env:SEARCH_SK}"}}
    quiet: {baseline: 0, budget: 2500000}
  pools:
    - {name: main, from: 2020-01-01, gpus: 4, cost_per_gpu_hour: 2.50, models: [m], price_per_million: {input: 0.20, output: 1.00}}
secretEnv: {SEARCH_SK: {name: more, key: search}}
costCentres: "Team;Cost centre\r\nInvestigación;007\r\n"
pod:
  volumes: [{name: more, secret: {secretName: more}}]
  volumeMounts: [{name: more, mountPath: /run/more}]
`
)

var chartValues = map[string][]string{
	"small":              nil,
	"small with all":     {langfuseValues, tlsValues, monitoringValues, tunedValues},
	"fleet":              {fleetValues},
	"fleet with all":     {fleetValues, langfuseValues, tlsValues, monitoringValues, tunedValues},
	"fleet of gateways":  {fleetValues, langfuseValues, monitoringValues, "{gateways: [eu, us], tls: {secret: gputoll-tls, grpc: true, ca: {secret: {name: authorities, key: bundle.pem}}}}"},
	"fleet on Kafka":     {fleetValues, langfuseValues, tlsValues, monitoringValues, tunedValues, kafkaValues},
	"fleet without auth": {fleetValues, langfuseValues, monitoringValues, "config: {auth: {disabled: true}}"},
}

func TestChartRendersValidAndConsistentManifests(t *testing.T) {
	t.Parallel()
	for name, values := range chartValues {
		t.Run(name, func(t *testing.T) {
			_, err := helm(t, "lint --strict", values...)
			require.NoError(t, err)
			r := renderChart(t, values...)
			assert.Empty(t, r.all("Secret"))
			require.NotEmpty(t, r.workloads())
			for _, workload := range r.workloads() {
				r.container(t, workload).validate(t)
				r.checkPorts(t, workload)
			}
			r.checkSelectors(t)
			r.checkAddresses(t)
			r.checkMonitors(t)
		})
	}
}

func (r release) checkPorts(t *testing.T, workload manifest) {
	t.Helper()
	main, c := workload.main(), r.container(t, workload)
	for _, port := range main.Ports {
		assert.Contains(t, c.files[c.flag("--config")]+strings.Join(c.env, " "), strconv.Itoa(port.Port), "nothing listens on %s", port.Name)
	}
	for _, probe := range []kubeProbe{main.Startup, main.Live, main.Ready} {
		assert.NotZero(t, workload.port(probe.Get.Port))
	}
	if workload.Kind == "StatefulSet" {
		assert.Equal(t, "None", r.all("Service")[workload.Spec.ServiceName].Spec.ClusterIP)
		assert.Len(t, workload.Spec.Claims, 1)
	}
	_, budgeted := r.all("PodDisruptionBudget")[workload.Metadata.Name]
	assert.Equal(t, workload.Spec.Replicas > 1, budgeted)
}

// checkSelectors requires that each selector finds the pods that it is named after, and no others.
func (r release) checkSelectors(t *testing.T) {
	t.Helper()
	for _, kind := range []string{"Service", "PodDisruptionBudget", "StatefulSet", "Deployment"} {
		for name, m := range r.all(kind) {
			own := strings.TrimSuffix(name, "-headless")
			require.Contains(t, r.workloads(), own)
			for other, workload := range r.workloads() {
				assert.Equal(t, other == own, m.Spec.Selector.selects(workload.Spec.Template.Metadata.Labels), "%s %s and %s", kind, name, other)
			}
			for _, port := range m.Spec.Ports {
				assert.Equal(t, port.Port, r.workloads()[own].port(port.Target))
			}
		}
	}
}

var serviceAddress = regexp.MustCompile(`([\w-]+)\.llm\.svc:(\d+)`)

// checkAddresses requires a Service behind every address, and that the alerts watch every collector.
func (r release) checkAddresses(t *testing.T) {
	t.Helper()
	for _, address := range serviceAddress.FindAllStringSubmatch(r.text, -1) {
		var ports []string
		for _, port := range r.all("Service")[address[1]].Spec.Ports {
			ports = append(ports, strconv.Itoa(port.Port))
		}
		assert.Contains(t, ports, address[2], address[0])
	}
	for name := range r.workloads() {
		if name != "gputoll" {
			assert.Contains(t, r.all("ConfigMap")["gputoll"].Data["gputoll.yaml"], "dns+http://"+name+"-headless.llm.svc:")
		}
	}
}

func (r release) checkMonitors(t *testing.T) {
	t.Helper()
	for name, monitor := range r.all("ServiceMonitor") {
		for other, service := range r.all("Service") {
			assert.Equal(t, other == name+"-headless", monitor.Spec.Selector.selects(service.Metadata.Labels), "%s and %s", name, other)
		}
		assert.NotZero(t, r.workloads()[name].port(monitor.Spec.Endpoints[0].Port))
	}
}

func TestChartGivesAPodOnlyItsOwnSecrets(t *testing.T) {
	t.Parallel()
	r := renderChart(t, fleetValues, langfuseValues)
	for name, workload := range r.workloads() {
		env := strings.Join(r.container(t, workload).env, " ")
		for _, secret := range []string{"hidden-read", "hidden-close", "clickhouse://", "postgres://"} {
			assert.Equal(t, name == "gputoll", strings.Contains(env, secret), "%s and %s", name, secret)
		}
	}
	assert.Contains(t, r.container(t, r.workloads()["gputoll"]).env, "GOMEMLIMIT=858993459")
}

func TestChartRestartsOnlyThePodsWhoseFilesChanged(t *testing.T) {
	t.Parallel()
	before := renderChart(t, fleetValues, langfuseValues).workloads()
	for change, want := range map[string][]string{
		`costCentres: "Team;Cost centre"`:     {"gputoll"},
		"config: {sampling: {baseline: 0.5}}": {"gputoll", "gputoll-main-trace"},
	} {
		after := renderChart(t, fleetValues, langfuseValues, change).workloads()
		maps.DeleteFunc(after, func(name string, m manifest) bool {
			return maps.Equal(m.Spec.Template.Metadata.Annotations, before[name].Spec.Template.Metadata.Annotations)
		})
		assert.Equal(t, want, slices.Sorted(maps.Keys(after)))
	}
}

func TestChartHandsSizesOnInBytes(t *testing.T) {
	t.Parallel()
	files := renderChart(t, chartValues["fleet with all"]...).all("ConfigMap")
	assert.Contains(t, files["gputoll-main-edge"].Data["otelcol.yaml"], "queue_size: 2147483648\n")
	for _, line := range []string{"max_bytes: 1610612736", "max_memory_bytes: 300000000", "queue_size: 3221225472", "dead_letter_bytes: 67108864"} {
		assert.Contains(t, files["gputoll-main-trace"].Data["otelcol.yaml"], line+"\n")
	}
}

func TestChartCarriesTheRulesAndEveryDashboard(t *testing.T) {
	t.Parallel()
	r := renderChart(t, monitoringValues)
	boards, err := os.ReadDir(grafanaBoards)
	require.NoError(t, err)
	for _, board := range boards {
		assert.JSONEq(t, fileText(t, filepath.Join(grafanaBoards, board.Name())), r.all("ConfigMap")["gputoll-dashboards"].Data[board.Name()])
	}
	var original manifest
	require.NoError(t, yaml.Unmarshal([]byte(fileText(t, "../dashboards/prometheus/rules.yaml")), &original.Spec))
	shipped, rules := original.Spec.Groups[0].Rules, r.all("PrometheusRule")["gputoll"].Spec.Groups[0].Rules
	require.Len(t, rules, len(shipped))
	for i, rule := range rules {
		labels, expr := rule["labels"].(map[string]any), rule["expr"].(string)
		require.NotEmpty(t, labels["namespace"])
		own := fmt.Sprintf("namespace=%q", labels["namespace"])
		assert.Equal(t, strings.Count(expr, "gputoll_")+strings.Count(expr, "otelcol_"), strings.Count(expr, own), expr)
		assert.Equal(t, shipped[i]["expr"], strings.NewReplacer("{"+own+"}", "", own+", ", "").Replace(expr))
		assert.Equal(t, shipped[i]["annotations"], rule["annotations"])
	}
	rendered, err := yaml.Marshal(map[string]any{"groups": []any{map[string]any{"name": "gputoll", "rules": rules}}})
	require.NoError(t, err)
	_, err = runTool(t, nil, "promtool", "check", "rules", "--lint-fatal", writeFile(t, "rules.yaml", string(rendered)))
	require.NoError(t, err)

	pushing := renderChart(t, monitoringValues, `config: {alerts: {alertmanagers: ["http://127.0.0.1:9093"], labels: {namespace: llm, cause: other, tier: 1}}}`)
	rules = pushing.all("PrometheusRule")["gputoll"].Spec.Groups[0].Rules
	require.Len(t, rules, len(shipped)-1, "GputollAlert would repeat what is pushed")
	assert.Equal(t, map[string]any{"namespace": "llm", "tier": "1", "severity": "critical", "cause": "absent"}, rules[0]["labels"])
}

func TestChartRefusesWhatCannotWork(t *testing.T) {
	t.Parallel()
	_, err := runTool(t, nil, "helm", "template", chartDir)
	require.ErrorContains(t, err, "image.repository is required")
	for values, want := range map[string]string{
		"server: {replicas: 2}": "set mode to fleet",
		"config: {alerts: {alertmanagers: ['http://u:hidden@am']}}":  "a password in one of",
		"config: {alerts: {slack: [{url: 'https://hooks/hidden'}]}}": "config.alerts.slack[0].url would stand",
		"config: {alerts: {webhooks: 'https://hooks/hidden'}}":       "config.alerts.webhooks[0] must be written as",
		"kafka: {brokers: ['k:9092']}":                               "kafka.brokers has no use in mode small",
		"kafka: {sasl: {password: hidden}}":                          "a password or key under kafka would stand",
		"mode: large":                                                "mode",
		"trace: {replicas: 2}":                                       "replicas",
		"tls: {grpc: true}":                                          "tls.grpc needs tls.secret",
		"config: {listen: {http: ':80'}}":                            "the chart sets config.listen",
		"config: {currency: '${env:UNKNOWN}'}":                       "secretEnv.UNKNOWN",
		"config: {auth: {read: [hidden]}}":                           "config.auth.read would stand in a ConfigMap",
		"config: {auth: {teams: [{token: hidden, teams: [a]}]}}":     "config.auth.teams[0].token would stand",
		"config: {storage: {postgres: 'postgres://u:hidden@db'}}":    "config.storage.postgres would stand",
		"config: {teams: {a: {langfuse: {secret_key: hidden}}}}":     "config.teams.a.langfuse.secret_key would stand",
		"{mode: fleet, config: {queues: {usage_bytes: lots}}}":       "lots is not a size",
		"{mode: fleet, gateways: [" + strings.Repeat("g", 50) + "]}": "set fullnameOverride",
	} {
		_, err := helm(t, "template gputoll", values)
		require.ErrorContains(t, err, want, values)
		assert.NotContains(t, err.Error(), "hidden")
	}
}
