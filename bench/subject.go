package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/gputoll/gputoll/costsvc/api"
	"github.com/gputoll/gputoll/internal/standin/loopback"
)

const serviceConfig = `
data_dir: %q
listen: {http: %q, otlp_http: %q, otlp_grpc: %q}
langfuse: {host: %q, public_key: pk-lf-bench, secret_key: sk-lf-bench}
content: %s
sampling: {baseline: 0.1, slow: {duration: %s}}
usd_rate: 1.10
pools:
  - name: main
    from: 2020-01-01
    gpus: %d
    cost_per_gpu_hour: 2.50
    models: ["acme/*"]
`

// subject is one running set-up, with a sink and a directory of its own.
type subject struct {
	// processes begin with the one that receives the spans.
	processes []*process
	otlpURL   string
	metrics   *api.Client
	// ledger is nil for the stock Collector.
	ledger *api.Client
	// sink is nil for the floor.
	sink  *sink
	close func()
}

// startSubject returns a subject that must be closed even if there is an error.
func startSubject(ctx context.Context, name string, l load, o options) (*subject, error) {
	ctx, cancel := context.WithCancel(ctx)
	s := &subject{sink: &sink{traces: make(map[pcommon.TraceID]arrived)}}
	langfuse := httptest.NewServer(s.sink)
	dir, err := os.MkdirTemp("", "gputoll-bench")
	s.close = func() {
		cancel()
		for _, p := range s.processes {
			_ = p.cmd.Wait() // it reports the cancellation
		}
		langfuse.Close()
		_ = os.RemoveAll(dir)
	}
	if err != nil {
		return s, err
	}
	addresses, err := loopback.FreeAddresses(ctx, 4)
	if err != nil {
		return s, err
	}
	service, otlp, grpc, self := addresses[0], addresses[1], addresses[2], addresses[3]
	s.otlpURL, s.metrics, s.ledger = "http://"+otlp+"/v1/traces", &api.Client{URL: "http://" + self}, &api.Client{URL: "http://" + service}
	config := filepath.Join(dir, "gputoll.yaml")
	if err := os.WriteFile(config, fmt.Appendf(nil, serviceConfig, dir, service, otlp, grpc, langfuse.URL, l.content, o.slow, l.replicas()), 0o600); err != nil {
		return s, err
	}
	env := []string{
		"DATA_DIR=" + dir, "OTLP_HTTP=" + otlp, "OTLP_GRPC=" + grpc, "GPUTOLL_URL=http://" + service,
		"LANGFUSE_HOST=" + langfuse.URL, "LANGFUSE_PUBLIC_KEY=pk-lf-bench", "LANGFUSE_SECRET_KEY=sk-lf-bench",
	}
	launch := func(name, program string, args ...string) error {
		p, err := start(ctx, name, filepath.Join(o.bin, program), env, args...)
		if err == nil {
			s.processes = append(s.processes, p)
		}
		return err
	}
	_, port, _ := net.SplitHostPort(self)
	telemetry := "--config=yaml:service::telemetry: {logs: {level: error}, metrics: {readers: [{pull: {exporter: {prometheus: " +
		"{host: 127.0.0.1, port: " + port + ", without_type_suffix: true, without_units: true}}}}]}}"
	switch name {
	case "floor":
		s.ledger, s.sink = nil, nil
		err = launch("receive and discard", "stock", "--config=bench/stock/floor.yaml", telemetry)
	case "stock", "paced":
		title := "stock, at gputoll's GC pace"
		if name == "stock" {
			title, env = name, append(env, "GOGC=100")
		}
		args := []string{"--config=bench/stock/config.yaml", telemetry}
		if s.ledger = nil; l.content == "keep" {
			args = append(args, "--config=yaml:service::pipelines::traces::processors: [transform/rename, tail_sampling]")
		}
		err = launch(title, "stock", args...)
	case "otelcol":
		err = errors.Join(
			launch("otelcol-gputoll", "otelcol-gputoll", "--config=examples/otelcol.yaml", telemetry, "--config=yaml:processors::llm_redact::content: "+l.content),
			launch("gputoll serve, beside it", "gputoll", "serve", "--config", config))
	case "run":
		s.metrics, err = s.ledger, launch("gputoll run", "gputoll", "run", "--config", config)
	case "profile":
		s.metrics, err = s.ledger, launch("gputoll run, profiled", "profiled", "run", "--config", config)
	default:
		err = fmt.Errorf("unknown subject %q", name)
	}
	if err != nil {
		return s, err
	}
	return s, s.awaitReady(ctx, otlp)
}

func (s *subject) awaitReady(ctx context.Context, otlp string) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	return loopback.Await(ctx, func() error {
		connection, err := new(net.Dialer).DialContext(ctx, "tcp", otlp)
		if err != nil {
			return err
		}
		if s.ledger != nil {
			_, err = s.ledger.Do(ctx, http.MethodGet, "/readyz", nil)
		}
		return errors.Join(err, connection.Close())
	})
}

// drain waits until every trace is decided and the queues are empty. It asks rarely, because the answers cost the subject CPU.
func (s *subject) drain(ctx context.Context, t *traffic) error {
	if s.sink == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
	defer cancel()
	traces := 0
	for _, r := range t.requests {
		if traces++; r.scenario != failed {
			traces++ // the engine's
		}
	}
	// A scrape is no snapshot: a span can pass from one gauge to the other during it.
	for quiet := 0; quiet < 2; quiet++ {
		time.Sleep(2 * time.Second)
		text, err := s.metrics.Do(ctx, http.MethodGet, "/metrics", nil)
		if err != nil {
			return fmt.Errorf("wait for the queues to drain: %w", err)
		}
		undecided := sum(string(text), "otelcol_llm_correlate_held_spans")
		if s.ledger == nil {
			undecided = float64(traces) - sum(string(text), "otelcol_processor_tail_sampling_global_count_traces_sampled")
		}
		if undecided > 0 || sum(string(text), "otelcol_exporter_queue_size") > 0 {
			quiet = -1
		}
	}
	return nil
}

func sum(scrape, metric string) (total float64) {
	for line := range strings.Lines(scrape) {
		if strings.HasPrefix(line, metric+" ") || strings.HasPrefix(line, metric+"{") {
			value, _ := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndex(line, " "):]), 64)
			total += value
		}
	}
	return total
}

func (s *subject) usages() (all []usage, err error) {
	for _, p := range s.processes {
		u, err := p.usage()
		if err != nil {
			return nil, err
		}
		all = append(all, u)
	}
	return all, nil
}

func (s *subject) check(ctx context.Context, t *traffic) error {
	switch {
	case s.sink == nil:
		return nil
	case s.ledger == nil:
		return t.checkStockTraces(s.sink)
	}
	return errors.Join(checkFit(ctx, s.ledger), t.checkLedger(ctx, s.ledger), t.checkTraces(s.sink))
}
