package e2e

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/alert"
	"github.com/gputoll/gputoll/costsvc/api"
	"github.com/gputoll/gputoll/internal/testutil/spantest"
)

const traceToken = "between-collectors"

// exampleCollector is otelcol-gputoll on one of the layout's example files, with its own addresses and directory.
type exampleCollector struct {
	*stack
	health    string
	env, args []string
}

// newExampleCollector does not start it. Each setting is YAML that is merged over the file.
// Only a top-level key may hold "::": further down, the Collector lets map order choose between it and the file.
func newExampleCollector(t *testing.T, role string, env []string, settings ...string) *exampleCollector {
	t.Helper()
	addresses := freeAddresses(t, 4)
	c := &exampleCollector{
		stack:  &stack{setup: setup{split: true}, dataDir: t.TempDir(), otlpHTTP: addresses[0], otlpGRPC: addresses[1], self: addresses[2]},
		health: addresses[3], args: []string{"--config", "../examples/otelcol-" + role + ".yaml"},
	}
	_, port, err := net.SplitHostPort(c.self)
	require.NoError(t, err)
	c.env = slices.Concat(env, []string{
		"DATA_DIR=" + c.dataDir, "OTLP_HTTP=" + c.otlpHTTP, "OTLP_GRPC=" + c.otlpGRPC, "METRICS_PORT=" + port, "HEALTH=" + c.health, "TRACE_TOKEN=" + traceToken,
	})
	for _, setting := range settings {
		c.args = append(c.args, "--config", "yaml:"+setting)
	}
	return c
}

// launch returns once health_check says that the collector is ready.
func (c *exampleCollector) launch(t *testing.T, env ...string) {
	t.Helper()
	c.collector = start(t, filepath.Join(binDir, "otelcol-gputoll"), slices.Concat(c.env, env), c.args...)
	await(t, func() error {
		_, err := (&api.Client{URL: "http://" + c.health}).Do(t.Context(), http.MethodGet, "/", nil)
		return err
	})
}

func (s *stack) awaitSome(t *testing.T, metric string) {
	t.Helper()
	await(t, func() error {
		if s.metrics(t).sum(metric) == 0 {
			return errors.New(metric + " is still zero")
		}
		return nil
	})
}

// layout is gputoll serve, Langfuse and a trace collector, none of them started but Langfuse.
type layout struct {
	*stack
	tracer *exampleCollector
}

func newLayout(t *testing.T) layout {
	t.Helper()
	s := newCrashStack(t, true).stack
	s.baseline, s.extra = "0", testPool
	return layout{s, newExampleCollector(t, "trace", []string{
		"GPUTOLL_URL=" + s.client.URL, "BASELINE=0", "LANGFUSE_HOST=" + s.langfuse.URL, "LANGFUSE_PUBLIC_KEY=" + publicKey, "LANGFUSE_SECRET_KEY=" + secretKey,
	}, "processors::llm_correlate::grace: 2s", "extensions::llm_edges::timeout: 7s")}
}

func (l layout) newEdge(t *testing.T, settings ...string) *exampleCollector {
	t.Helper()
	return newExampleCollector(t, "edge", []string{"GPUTOLL_URL=" + l.client.URL, "TRACE_URL=http://" + l.tracer.otlpHTTP}, settings...)
}

func TestRestartingTheTraceCollectorUnderLoadLosesNoKeptTrace(t *testing.T) {
	t.Parallel()
	l := newLayout(t)
	l.startService(t)
	// After each outage, the second edge comes back well over a grace later than the first.
	edges := []*exampleCollector{
		l.newEdge(t),
		l.newEdge(t, "exporters::llm_forward::retry_on_failure: {initial_interval: 4s, max_interval: 4s, randomization_factor: 0}"),
	}
	for _, edge := range edges {
		edge.launch(t)
	}
	finish := startLoad(t, func(r request) []delivery {
		random := rand.New(rand.NewPCG(*crashSeed, r.call.Trace))
		gateway := random.IntN(2)
		parts := []delivery{
			{edges[random.IntN(2)].stack, []spantest.Span{r.auth}},
			{edges[gateway].stack, []spantest.Span{r.call}},
			{edges[1-gateway].stack, []spantest.Span{r.engine}},
		}
		random.Shuffle(len(parts), func(i, j int) { parts[i], parts[j] = parts[j], parts[i] })
		return parts
	})
	const holding, delivering = "otelcol_llm_correlate_held_spans", "otelcol_langfuse_delivered_spans"
	for _, life := range []struct {
		until string
		end   func(*testing.T, *process)
	}{
		{holding, crashKill},
		{delivering, crashKill},
		{holding, func(t *testing.T, p *process) { p.stop(t) }},
		{"otelcol_receiver_accepted_spans", crashKill},
		{delivering, func(t *testing.T, p *process) { p.stop(t) }},
	} {
		l.tracer.launch(t)
		l.tracer.awaitSome(t, life.until)
		life.end(t, l.tracer.collector)
	}
	l.tracer.launch(t)
	requests := finish()
	for _, c := range append(edges, l.tracer) {
		c.drain(t)
	}
	l.assertCallsAreWhole(t, requests)
}

// assertCallsAreWhole also checks that each engine span is under its call, and the usage on the call alone.
func (s *stack) assertCallsAreWhole(t *testing.T, requests uint64) {
	t.Helper()
	spans := s.assertLoadArrived(t, requests)
	for n := uint64(1); n <= requests; n++ {
		if r, kept := crashRequest(n); kept {
			call, engine := spans[spantest.SpanID(r.call.ID).String()], spans[spantest.SpanID(r.engine.ID).String()]
			require.Equal(t, call.ID, engine.ParentID, "request %d", n)
			require.EqualValues(t, 1500, call.Usage["total"], "request %d", n)
			require.Equal(t, "0.00077", call.Cost["total"].String(), "request %d", n)
			require.Zero(t, engine.Usage["total"], "request %d", n)
		}
	}
}

func TestAnEdgeWithAWrongTokenFillsItsQueueKeepsMeteringAndAlerts(t *testing.T) {
	t.Parallel()
	l := newLayout(t)
	edge := l.newEdge(t, "exporters::llm_forward::sending_queue: {queue_size: 20000, batch: {min_size: 1000}}",
		"processors::llm_service_name::rules: [{name: vllm-by-address, address: 127.0.0.1}]")
	l.extra += fmt.Sprintf("alerts: {interval: 100ms, for: 0s, collectors: [%q]}\n", "http://"+edge.self+"/metrics")
	l.tracer.launch(t)
	edge.launch(t, "TRACE_TOKEN=wrong")
	l.startService(t)

	var sent uint64
	offer := func(requests int) {
		for range requests {
			sent++
			require.Equal(t, http.StatusOK, edge.offerOnce(t, newRequest(sent, "search", 2*time.Minute).traces()))
		}
	}
	offer(100)
	service := &stack{client: l.client} // whose metrics are the cost service's
	// The alert leaves out what was lost before its first look at the collector.
	service.awaitFiringAbout(t, alert.QueueBacklog, "llm_forward")
	offer(10)
	service.awaitFiringAbout(t, alert.DataDropped, "edge_dropped")
	l.awaitMetered(t, 110)
	dropped := int(edge.metrics(t).sum("otelcol_llm_forward_dropped_spans", "queue_full"))
	assert.Zero(t, l.tracer.metrics(t).sum("otelcol_receiver_accepted_spans"))
	assert.NotContains(t, string(edge.disk(t)), "PROMPT")

	edge.collector.kill()
	edge.launch(t)
	edge.drain(t)
	l.tracer.drain(t)
	services := make(map[string]int)
	for _, o := range l.langfuse.Observations() {
		services[o.Service]++
	}
	assert.Equal(t, map[string]int{"vllm-by-address": 3*110 - dropped}, services, "all that was queued arrives, named at the edge")
}
