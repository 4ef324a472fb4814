package e2e

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/pdata/ptrace/ptraceotlp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/gputoll/gputoll/costsvc/api"
	"github.com/gputoll/gputoll/internal/standin/langfusetest"
	"github.com/gputoll/gputoll/internal/transport/replay"
)

const (
	publicKey = "pk-lf-test"
	secretKey = "sk-lf-$test"
)

// testPool is 4 GPUs at EUR 2.50, so 10 an hour. A request of 1,000 tokens in and 500 out costs 0.0007 on it.
const testPool = `
usd_rate: 1.10
pools:
  - name: main
    from: 2020-01-01
    gpus: 4
    cost_per_gpu_hour: 2.50
    models: ["acme/*", "m"]
    services: ["vllm*"]
    price_per_million: {input: 0.20, cached_input: 0.02, output: 1.00}
`

// setup says how to run a stack.
type setup struct {
	// split runs otelcol-gputoll on the example configuration, beside gputoll serve.
	split    bool
	baseline string
	// extra is appended to gputoll's configuration. It defaults to testPool.
	extra string
	// patience replaces maxCallDuration for gputoll run.
	patience string
	// content is llm_redact's setting in a split stack.
	content string
	// token is what the test's own client sends.
	token string
	// data is copied into the data directory before the start.
	data fs.FS
}

// stack is gputoll and a stand-in for Langfuse.
type stack struct {
	setup
	dataDir, configFile                string
	httpAddr, otlpHTTP, otlpGRPC, self string
	langfuse                           *langfusetest.Server
	client                             *api.Client
	service, collector                 *process
}

func newStack(t *testing.T, options setup) *stack {
	t.Helper()
	s := prepareStack(t, options)
	s.startService(t)
	if s.split {
		s.startCollector(t)
	}
	return s
}

// prepareStack starts none of gputoll's programs.
func prepareStack(t *testing.T, options setup) *stack {
	t.Helper()
	addresses := freeAddresses(t, 4)
	s := &stack{
		setup: options, dataDir: t.TempDir(), httpAddr: addresses[0], otlpHTTP: addresses[1], otlpGRPC: addresses[2], self: addresses[3],
		langfuse: langfusetest.New(langfusetest.Project{PublicKey: publicKey, SecretKey: secretKey}),
		client:   &api.Client{URL: "http://" + addresses[0], Token: options.token},
	}
	t.Cleanup(s.langfuse.Close)
	if s.baseline == "" {
		s.baseline = "1"
	}
	if s.extra == "" {
		s.extra = testPool
	}
	if s.data != nil {
		require.NoError(t, os.CopyFS(s.dataDir, s.data))
	}
	return s
}

// Tests send a request's spans at once, so the waits can be short.
const grace, maxCallDuration = "3s", "6s"

func (s *stack) startService(t *testing.T) {
	t.Helper()
	s.startProgram(t, binDir)
}

// startProgram starts the gputoll in a directory.
func (s *stack) startProgram(t *testing.T, dir string) {
	t.Helper()
	s.configFile = writeFile(t, "gputoll.yaml", fmt.Sprintf(`
data_dir: %q
listen: {http: %q, otlp_http: %q, otlp_grpc: %q}
langfuse: {host: %q, public_key: %q, secret_key: %q}
sampling: {baseline: %s}
correlate: {grace: %s, max_call_duration: %s}
%s`, s.dataDir, s.httpAddr, s.otlpHTTP, s.otlpGRPC, s.langfuse.URL, publicKey, secretKey, s.baseline, grace, cmp.Or(s.patience, maxCallDuration), s.extra))
	command := "run"
	if s.split {
		command = "serve"
	}
	s.service = start(t, filepath.Join(dir, "gputoll"), nil, command, "--config", s.configFile)
	await(t, func() error { _, err := s.client.Do(t.Context(), http.MethodGet, "/readyz", nil); return err })
}

func (s *stack) startCollector(t *testing.T) {
	t.Helper()
	_, port, err := net.SplitHostPort(s.self)
	require.NoError(t, err)
	s.collector = start(t, filepath.Join(binDir, "otelcol-gputoll"), []string{
		"DATA_DIR=" + s.dataDir, "OTLP_GRPC=" + s.otlpGRPC, "OTLP_HTTP=" + s.otlpHTTP, "GPUTOLL_URL=" + s.client.URL, "BASELINE=" + s.baseline,
		"LANGFUSE_HOST=" + s.langfuse.URL, "LANGFUSE_PUBLIC_KEY=" + publicKey, "LANGFUSE_SECRET_KEY=" + secretKey,
	}, "--config", "../examples/otelcol.yaml",
		"--config", fmt.Sprintf("yaml:processors::llm_correlate: {grace: %s, max_call_duration: %s}", grace, maxCallDuration),
		"--config", "yaml:processors::llm_redact::content: "+cmp.Or(s.content, "drop"),
		"--config", "yaml:service::telemetry::metrics::readers: [{pull: {exporter: {prometheus: {host: 127.0.0.1, port: "+port+
			", without_type_suffix: true, without_units: true, without_scope_info: true}}}}]")
	await(t, func() error {
		if !strings.Contains(s.collector.output(), "Everything is ready") {
			return errors.New("the collector has not started")
		}
		return nil
	})
}

func (s *stack) sendHTTP(t *testing.T, path string, td ptrace.Traces) {
	t.Helper()
	require.NoError(t, replay.Sender{URL: "http://" + s.otlpHTTP + path, HTTP: http.DefaultClient}.Send(t.Context(), td))
}

func (s *stack) send(t *testing.T, td ptrace.Traces) {
	t.Helper()
	s.sendHTTP(t, "/v1/traces", td)
}

func (s *stack) grpcClient(t *testing.T) ptraceotlp.GRPCClient {
	t.Helper()
	connection, err := grpc.NewClient(s.otlpGRPC, grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	t.Cleanup(func() { _ = connection.Close() })
	return ptraceotlp.NewGRPCClient(connection)
}

// metrics is a scrape of the collector's metrics.
type metrics string

// sum adds up the series of a metric whose labels contain all the given texts.
func (m metrics) sum(name string, labels ...string) (total float64) {
lines:
	for line := range strings.Lines(string(m)) {
		if !strings.HasPrefix(line, name+" ") && !strings.HasPrefix(line, name+"{") {
			continue
		}
		for _, label := range labels {
			if !strings.Contains(line, label) {
				continue lines
			}
		}
		value, _ := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndex(line, " "):]), 64)
		total += value
	}
	return total
}

func (s *stack) metrics(t *testing.T) metrics {
	t.Helper()
	client := s.client
	if s.split {
		client = &api.Client{URL: "http://" + s.self}
	}
	text, err := client.Do(t.Context(), http.MethodGet, "/metrics", nil)
	require.NoError(t, err)
	return metrics(text)
}

// drain waits until the collector holds nothing and its queues are empty.
func (s *stack) drain(t *testing.T) {
	t.Helper()
	quiet := 0
	await(t, func() error {
		m := s.metrics(t)
		waiting := m.sum("otelcol_llm_correlate_held_spans") + m.sum("otelcol_exporter_queue_size")
		// A scrape is no snapshot: a span can pass from one gauge to the other during it.
		if quiet++; waiting > 0 {
			quiet = 0
		}
		if quiet < 2 {
			return fmt.Errorf("%v spans and bytes are waiting", waiting)
		}
		return nil
	})
}

func (s *stack) usage(t *testing.T, groupBy string) []api.UsageRow {
	t.Helper()
	usage, err := s.client.Usage(t.Context(), "", "", groupBy)
	require.NoError(t, err)
	return usage.Rows
}

// disk returns all files in the data directory, joined.
func (s *stack) disk(t *testing.T) (all []byte) {
	t.Helper()
	require.NoError(t, filepath.WalkDir(s.dataDir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			data, _ := os.ReadFile(path) // a segment can be removed meanwhile
			all = append(all, data...)
		}
		return err
	}))
	return all
}
