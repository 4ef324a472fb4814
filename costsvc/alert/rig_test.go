package alert_test

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"
	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/alert"
	"github.com/gputoll/gputoll/costsvc/coverage"
	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
	"github.com/gputoll/gputoll/costsvc/scrape"
	"github.com/gputoll/gputoll/costsvc/statement"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

const (
	interval = 15 * time.Second
	window   = 10 * time.Minute
)

var quiet = slog.New(slog.DiscardHandler)

// pass moves the fake clock on and lets all that is due finish.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// background runs jobs until the test ends.
func background(t *testing.T, jobs ...func(context.Context)) {
	var running sync.WaitGroup
	for _, job := range jobs {
		running.Go(func() { job(t.Context()) })
	}
	t.Cleanup(running.Wait)
	synctest.Wait()
}

// network serves a page of metrics for each host name, in memory.
type network struct {
	mu    sync.Mutex
	pages map[string]string
}

// serve with no lines makes the host unreachable.
func (n *network) serve(host string, lines ...string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.pages[host+":80"] = strings.Join(lines, "\n")
}

func (n *network) dial(_ context.Context, _, address string) (net.Conn, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	page := n.pages[address]
	if page == "" {
		return nil, errors.New("no route to host")
	}
	client, server := net.Pipe()
	go func() {
		defer server.Close()
		if _, err := http.ReadRequest(bufio.NewReader(server)); err == nil {
			_, _ = fmt.Fprintf(server, "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n%s\n", page)
		}
	}()
	return client, nil
}

// rig is every check on a real ledger and monitor, from the first minute of a month, with alerts.for at 0.
type rig struct {
	*network
	t            *testing.T
	ledger       *ledger.Ledger
	engine       *alert.Engine
	engineTokens int
}

type options struct {
	pool     string
	interval time.Duration
}

func withRig(t *testing.T, o options, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		pass(time.Until(ledgertest.At(t, "2026-11-01T00:00:00Z")))
		cfg, every := ledgertest.Config(t, cmp.Or(o.pool, ledgertest.Pool)), cmp.Or(o.interval, interval)
		usage, store := ledgertest.Open(t, t.TempDir())
		r := &rig{network: &network{pages: map[string]string{}}, t: t, ledger: usage}
		r.engineWorks(0, 0)
		r.serve("litellm", "litellm_in_memory_spend_update_queue_size 0")
		r.serve("collector", `otelcol_exporter_queue_size{exporter="langfuse"} 0`, `otelcol_llm_correlate_spans{outcome="shed"} 7`)
		client := scrape.NewClient(scrape.Options{Dial: r.dial})
		at := func(host string) []scrape.Target {
			target, err := scrape.ParseTarget("http://" + host + "/metrics")
			require.NoError(t, err)
			return []scrape.Target{target}
		}
		monitor := coverage.NewMonitor(usage, store,
			coverage.Settings{Tariff: cfg.Tariff, Targets: map[string][]scrape.Target{"main": at("vllm")}, Interval: every, Client: client}, quiet, prometheus.NewRegistry())
		r.engine = alert.NewEngine(alert.Settings{Interval: every}, quiet,
			alert.Traffic(usage, cfg.Tariff, window, 0.9),
			alert.Flagged(usage, cfg.Tariff, window),
			alert.Completeness{Monitor: monitor, Readings: store, Usage: usage, Tariff: cfg.Tariff, Window: window, MinCoverage: cfg.Statements.MinCoverage, MaxCoverage: cfg.Alerts.MaxCoverage}.Check(),
			alert.Replicas(monitor.Snapshot, 5),
			alert.Gateways(alert.Scraped(client, at("litellm")), 500),
			alert.Collectors("collectors", alert.Scraped(client, at("collector")), window),
			new(alert.LangfuseQueue).Check(1000),
			alert.Budgets(statement.NewBooks(usage, store, cfg.StatementSettings(), nil), usage, map[string]decimal.Decimal{"thrifty": decimal.NewFromInt(100)}),
		)
		// The scrape, the checks and the test each get instants of their own.
		background(t, monitor.Run)
		pass(time.Second)
		background(t, r.engine.Run)
		pass(time.Second)
		test(r)
	})
}

func (r *rig) engineWorks(tokens, waiting int) {
	r.engineTokens += tokens
	r.serve("vllm", fmt.Sprintf(`vllm:prompt_tokens_total{model_name="m"} %d`, r.engineTokens), fmt.Sprintf(`vllm:num_requests_waiting{model_name="m"} %d`, waiting))
}

func (r *rig) record(sightings ...*sighting.Sighting) {
	r.t.Helper()
	require.NoError(r.t, r.ledger.Record(r.t.Context(), sightings))
}

// calls records n calls that end now, each with its engine span.
func (r *rig) calls(n int, change func(*sighting.Sighting)) {
	for range n {
		call := ledgertest.Call("a", time.Now())
		if change != nil {
			change(call)
		}
		r.record(call, ledgertest.Engine(call))
	}
}

// expect takes every alert there should be, as its name and its labels' values.
func (r *rig) expect(want ...string) []alert.Alert {
	r.t.Helper()
	return expect(r.t, r.engine, want...)
}

func expect(t *testing.T, engine *alert.Engine, want ...string) []alert.Alert {
	t.Helper()
	alerts := engine.Alerts()
	var got []string
	for _, a := range alerts {
		words := []string{string(a.Name)}
		for _, label := range a.Labels.List() {
			words = append(words, strings.TrimSuffix(strings.TrimPrefix(label.Value, "http://"), "/metrics"))
		}
		got = append(got, strings.Join(words, " "))
		require.NotEmpty(t, a.Fix)
		require.NotContains(t, a.Summary, "%!")
	}
	require.ElementsMatch(t, want, got, "%+v", alerts)
	return alerts
}

func exposed(t *testing.T, collector prometheus.Collector) string {
	t.Helper()
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector)
	families, err := registry.Gather()
	require.NoError(t, err)
	var text strings.Builder
	for _, family := range families {
		_, err = expfmt.MetricFamilyToText(&text, family)
		require.NoError(t, err)
	}
	return text.String()
}
