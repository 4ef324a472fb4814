//go:build live

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/api"
	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/standin/recordings"
	"github.com/gputoll/gputoll/internal/testutil/spantest"
	"github.com/gputoll/gputoll/internal/transport/replay"
)

// promServer is a real Prometheus.
type promServer struct {
	t      *testing.T
	client *api.Client
}

// startPromServer scrapes the addresses under the names of their jobs, and returns once it has read them all.
func startPromServer(t *testing.T, jobs map[string][]string) *promServer {
	t.Helper()
	program, err := exec.LookPath("prometheus")
	require.NoError(t, err)
	rules, err := filepath.Abs("../dashboards/prometheus/rules.yaml")
	require.NoError(t, err)
	config, targets := fmt.Sprintf("global: {scrape_interval: 1s, evaluation_interval: 1s}\nrule_files: [%q]\nscrape_configs:\n", rules), 0
	for job, addresses := range jobs {
		config += fmt.Sprintf("- {job_name: %s, static_configs: [{targets: ['%s']}]}\n", job, strings.Join(addresses, "', '"))
		targets += len(addresses)
	}
	address := freeAddresses(t, 1)[0]
	start(t, program, nil, "--config.file", writeFile(t, "prometheus.yaml", config), "--storage.tsdb.path", t.TempDir(), "--web.listen-address", address)
	p := &promServer{t, &api.Client{URL: "http://" + address}}
	await(t, func() error { return p.hasData(fmt.Sprintf("sum(up) == %d", targets)) })
	return p
}

func promGet[T any](p *promServer, route string, parameters url.Values) (T, error) {
	var answer struct{ Data T }
	body, err := p.client.Do(p.t.Context(), http.MethodGet, "/api/v1/"+route, parameters)
	if err == nil {
		err = json.Unmarshal(body, &answer)
	}
	return answer.Data, err
}

type promSeries struct {
	Metric map[string]string
	// A sample is a time and a quoted number, which may be NaN.
	Value  [2]json.RawMessage
	Values [][2]json.RawMessage
}

// last returns the newest value, or NaN.
func (s promSeries) last() float64 {
	sample := s.Value
	if len(s.Values) > 0 {
		sample = s.Values[len(s.Values)-1]
	}
	value, err := strconv.ParseFloat(strings.Trim(string(sample[1]), `"`), 64)
	if err != nil {
		return math.NaN()
	}
	return value
}

// query returns the series that have a number, and an error when none has.
func (p *promServer) query(expr string, instant bool) ([]promSeries, error) {
	route, parameters := "query", url.Values{"query": {expr}}
	if now := time.Now().Unix(); !instant {
		route, parameters = "query_range", url.Values{"query": {expr}, "start": {fmt.Sprint(now - 60)}, "end": {fmt.Sprint(now)}, "step": {"5"}}
	}
	data, err := promGet[struct{ Result []promSeries }](p, route, parameters)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", expr, err)
	}
	found := slices.DeleteFunc(data.Result, func(s promSeries) bool { return math.IsNaN(s.last()) })
	if len(found) == 0 {
		return nil, fmt.Errorf("%s: %w", expr, errNoSeries)
	}
	return found, nil
}

var errNoSeries = errors.New("no data")

func (p *promServer) hasData(expr string) error {
	_, err := p.query(expr, true)
	return err
}

var (
	promSelector  = regexp.MustCompile(`\{__name__[^}]*\}|\b(gputoll_|otelcol_|litellm_)\w+(\{[^}]*\})?`)
	grafanaValues = regexp.MustCompile(`^label_values\((.*), (\w+)\)$`)
	grafanaLegend = regexp.MustCompile(`\{\{(\w+)\}\}`)
)

// checkSelectors finds a wrong name that "or" or absent() would hide.
func (p *promServer) checkSelectors(expr string) error {
	selectors := promSelector.FindAllString(expr, -1)
	if len(selectors) == 0 {
		return fmt.Errorf("%s: no metric of a known family", expr)
	}
	var problems []error
	for _, selector := range selectors {
		problems = append(problems, p.hasData(selector))
	}
	return errors.Join(problems...)
}

// variables runs the variables' queries and fills them in as Grafana does with "All" chosen.
func (p *promServer) variables(board grafanaBoard) (*strings.Replacer, error) {
	pairs := []string{"$__rate_interval", "1m", "$__range", "5m"}
	for _, variable := range board.Templating.List {
		if variable.Type != "query" {
			continue
		}
		parts := grafanaValues.FindStringSubmatch(strings.NewReplacer(pairs...).Replace(variable.Query))
		require.NotNil(p.t, parts, variable.Query)
		values, err := promGet[[]string](p, "label/"+parts[2]+"/values", url.Values{"match[]": {parts[1]}})
		if err != nil || len(values) == 0 {
			return nil, errors.Join(err, fmt.Errorf("%s: the variable %s has no values", board.UID, variable.Name))
		}
		all := variable.AllValue
		if all == "" {
			all = "(" + strings.Join(values, "|") + ")"
		}
		pairs = append(pairs, "$"+variable.Name, all)
	}
	return strings.NewReplacer(pairs...), nil
}

func (p *promServer) checkBoard(board grafanaBoard) error {
	variables, err := p.variables(board)
	if err != nil {
		return err
	}
	var problems []error
	for _, panel := range board.Panels {
		for _, target := range panel.Targets {
			expr := variables.Replace(target.Expr)
			require.NotContains(p.t, expr, "$", "%s uses an undeclared variable", panel.Title)
			found, err := p.query(expr, target.Instant)
			for _, label := range grafanaLegend.FindAllStringSubmatch(target.LegendFormat, -1) {
				if slices.ContainsFunc(found, func(s promSeries) bool { return s.Metric[label[1]] == "" }) {
					err = fmt.Errorf("a series lacks the legend's label %s", label[1])
				}
			}
			if err = errors.Join(err, p.checkSelectors(expr)); err != nil {
				problems = append(problems, fmt.Errorf("%s, %q: %w", board.UID, panel.Title, err))
			}
		}
	}
	return errors.Join(problems...)
}

func (p *promServer) checkRules() error {
	type rule struct{ Name, Query, Health, LastError string }
	data, err := promGet[struct{ Groups []struct{ Rules []rule } }](p, "rules", nil)
	if err != nil || len(data.Groups) == 0 {
		return errors.Join(err, errors.New("no rules are loaded"))
	}
	var problems []error
	for _, group := range data.Groups {
		for _, r := range group.Rules {
			if r.Health != "ok" {
				problems = append(problems, fmt.Errorf("the rule %s is %s: %s", r.Name, r.Health, r.LastError))
			}
			problems = append(problems, p.checkSelectors(r.Query))
		}
	}
	return errors.Join(problems...)
}

func recordedScrape(t *testing.T, file string) string {
	t.Helper()
	text, err := recordings.File(recordings.OTel, file)
	require.NoError(t, err)
	return string(text)
}

// serveScrape answers every request with a text, and returns its address.
func serveScrape(t *testing.T, text func() string) string {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4")
		_, _ = io.WriteString(w, text())
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

// madeUpSpendQueues are missing from the recorded scrape. The names are those in LiteLLM's documentation.
const madeUpSpendQueues = `litellm_in_memory_spend_update_queue_size 3
litellm_in_memory_daily_spend_update_queue_size 2
litellm_redis_spend_update_queue_size 1
litellm_redis_daily_spend_update_queue_size 0
`

// dashboardsConfig leaves acme/chat-small without a pool, for unpriced tokens and an alert.
const dashboardsConfig = `
usd_rate: 1.10
scrape_interval: 1s
alerts: {interval: 1s, for: 0s, statsd: %q, alertmanagers: ["http://%[2]s"], webhooks: [{url: "http://%[2]s"}], collectors: ["http://%s/metrics"]}
teams: {team-search: {budget: 100}}
pools:
  - name: main
    from: 2020-01-01
    gpus: 4
    cost_per_gpu_hour: 2.50
    models: ["acme/chat-large", "m"]
    input_tokens_per_second: 8600
    output_tokens_per_second: 3000
    metrics: ["http://%s/metrics"]
`

func TestEveryDashboardQueryAndRuleHasData(t *testing.T) {
	var played atomic.Bool
	serve := func(before, after string) string {
		return serveScrape(t, func() string {
			if played.Load() {
				return after
			}
			return before
		})
	}
	var engines []string
	for _, name := range []string{"vllm-a", "vllm-b", "vllm-embed"} {
		engines = append(engines, serve(recordedScrape(t, name+".before.prom"), recordedScrape(t, name+".after.prom")))
	}
	// LiteLLM was scraped only afterwards, so its series start from zero.
	after := recordedScrape(t, "litellm.prom") + madeUpSpendQueues
	gateway := serve(regexp.MustCompile(`(?m)^(litellm_.*) \S+$`).ReplaceAllString(after, "$1 0"), after)
	statsd, alertmanager := freeAddresses(t, 1)[0], serveScrape(t, func() string { return "" })
	lagging := serveScrape(t, func() string { return "otelcol_llm_kafka_lag{domain=\"eu\"} 600\n" })
	s := newStack(t, setup{extra: fmt.Sprintf(dashboardsConfig, statsd, alertmanager, lagging, engines[0])})

	// The statement's gauges are worked out at start-up and then once a minute. A restart saves the wait.
	early := newRequest(1, "team-search", time.Second).traces()
	replay.Shift(early, time.Since(spantest.Epoch)-3*time.Second)
	s.send(t, early)
	await(t, func() error {
		if len(s.usage(t, "team")) == 0 {
			return errors.New("the ledger is empty")
		}
		return nil
	})
	s.service.stop(t)
	s.startService(t)

	fleet := newLayout(t)
	edge := fleet.newEdge(t)
	fleet.tracer.launch(t)
	edge.launch(t)
	broker, _ := startBroker(t)
	onKafka := slices.Concat(fleet.tracer.env, []string{"KAFKA_BROKERS=" + broker, "KAFKA_PLAINTEXT=true"})
	kafkaEdge, kafkaTracer := newExampleCollector(t, "kafka-edge", onKafka), newExampleCollector(t, "kafka-trace", onKafka)
	kafkaEdge.launch(t)
	kafkaTracer.launch(t)

	p := startPromServer(t, map[string][]string{"gputoll": {s.httpAddr}, "collectors": {edge.self, fleet.tracer.self, kafkaEdge.self, kafkaTracer.self}, "vllm": engines, "litellm": {gateway}})
	playForDashboards(t, s)
	played.Store(true)
	langfuseWorker, err := new(net.Dialer).DialContext(t.Context(), "udp", statsd)
	require.NoError(t, err)
	defer langfuseWorker.Close()

	boards := boardsOn(t, "prometheus")
	require.Len(t, boards, 3)
	checks := []func() error{p.checkRules}
	for _, board := range boards {
		checks = append(checks, func() error { return p.checkBoard(board) })
	}
	// This waits on one query, so that the many that follow do not starve the scrapes.
	await(t, func() error { return p.hasData(`gputoll_unpriced_tokens_total > 0`) })
	for _, check := range checks {
		await(t, func() error {
			_, err := io.WriteString(langfuseWorker, "langfuse.queue.otel_ingestion.depth:12|g|#type:waiting,shard:all")
			return errors.Join(err, check())
		})
	}
	require.NoError(t, p.hasData(`gputoll_cost_total > 0`))
	assert.ErrorIs(t, p.hasData(`min_over_time(gputoll_cost_total[5m]) > 0`), errNoSeries, "increase() would miss a series' first requests")
}

// playForDashboards sends a recording whose first requests are nearly old enough to be counted.
func playForDashboards(t *testing.T, s *stack) {
	t.Helper()
	recording, err := recordings.Load(recordings.OTel)
	require.NoError(t, err)
	first := recording.Batches[0].Arrived
	for _, span := range attr.Spans(recording.Batches[0].Traces) {
		if end := span.EndTimestamp().AsTime(); end.Before(first) {
			first = end
		}
	}
	shift := time.Since(first) - 25*time.Second
	for _, batch := range recording.Batches {
		replay.Shift(batch.Traces, shift)
		s.send(t, batch.Traces)
	}
}

func TestTheKVCachePanelSurvivesARename(t *testing.T) {
	const oldName, newName = "vllm:gpu_cache_usage_perc", "vllm:kv_cache_usage_perc"
	// The recorded engine exports both names, and was idle.
	busy := regexp.MustCompile(`(?m)^(vllm:\w+_cache_usage_perc\S*) 0.0$`).ReplaceAllString(recordedScrape(t, "vllm-a.after.prom"), "$1 0.4")
	without := func(names ...string) []string {
		text := regexp.MustCompile(`(?m)^.*(`+strings.Join(names, "|")+`).*\n`).ReplaceAllString(busy, "")
		return []string{serveScrape(t, func() string { return text })}
	}
	p := startPromServer(t, map[string][]string{
		"old": without(newName), "new": without(oldName), "neither": without(oldName, newName), "both": {serveScrape(t, func() string { return busy })},
	})
	panels := loadGrafanaBoard(t, filepath.Join(grafanaBoards, "gputoll-latency.json")).Panels
	i := slices.IndexFunc(panels, func(panel grafanaPanel) bool { return panel.Title == "KV cache in use" })
	require.GreaterOrEqual(t, i, 0)
	of := func(job string) string { return strings.ReplaceAll(panels[i].Targets[0].Expr, "$engine_job", job) }

	for _, job := range []string{"old", "new", "both"} {
		found, err := p.query(of(job), true)
		require.NoError(t, err)
		require.Len(t, found, 1, job)
		assert.InDelta(t, 0.4, found[0].last(), 0, job)
		assert.Equal(t, "acme/chat-large", found[0].Metric["model_name"], job)
	}
	require.ErrorIs(t, p.hasData(of("neither")), errNoSeries)
	assert.Contains(t, panels[i].FieldConfig.Defaults.NoValue, "No data")
}

func TestTheEnginePanelsReadEveryEngine(t *testing.T) {
	jobs := make(map[string][]string)
	ray := fileText(t, "../costsvc/coverage/testdata/ray.prom")
	for job, text := range map[string]string{
		"ray": ray, "older-ray": strings.ReplaceAll(ray, "ray_vllm_", "ray_vllm:"), "sglang": fileText(t, "../costsvc/coverage/testdata/sglang.prom"),
	} {
		jobs[job] = []string{serveScrape(t, func() string { return text })}
	}
	p := startPromServer(t, jobs)
	board := loadGrafanaBoard(t, filepath.Join(grafanaBoards, "gputoll-latency.json"))
	for title, want := range map[string]float64{"Engine queue": 40, "Requests running": 8} {
		i := slices.IndexFunc(board.Panels, func(panel grafanaPanel) bool { return panel.Title == title })
		require.GreaterOrEqual(t, i, 0)
		for job := range jobs {
			found, err := p.query(strings.ReplaceAll(board.Panels[i].Targets[0].Expr, "$engine_job", job), true)
			require.NoError(t, err)
			require.Len(t, found, 1, job)
			assert.InDelta(t, want, found[0].last(), 0, job)
		}
	}
}
