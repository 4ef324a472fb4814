package e2e

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/pdata/ptrace/ptraceotlp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	grpcgzip "google.golang.org/grpc/encoding/gzip"
	"google.golang.org/grpc/status"

	"github.com/gputoll/gputoll/costsvc/alert"
	"github.com/gputoll/gputoll/costsvc/api"
	"github.com/gputoll/gputoll/costsvc/export"
	"github.com/gputoll/gputoll/internal/testutil/spantest"
	"github.com/gputoll/gputoll/internal/transport/replay"
)

// keepBusy sends calls of team "busy" and reads the rates, without retries, until stop returns how many were sent.
func (s *stack) keepBusy(t *testing.T) (stop func() int64) {
	var sent atomic.Int64
	var stopped atomic.Bool
	var running sync.WaitGroup
	running.Go(func() {
		for !stopped.Load() {
			var err error
			if n := uint64(1000 + sent.Load()); !s.split {
				err = replay.Sender{URL: "http://" + s.otlpHTTP + "/v1/traces", HTTP: http.DefaultClient}.Send(context.Background(), newRequest(n, "busy", time.Second).traces())
			}
			if _, ratesErr := s.client.Rates(context.Background(), ""); !assert.NoError(t, errors.Join(err, ratesErr)) {
				return
			}
			sent.Add(1)
		}
	})
	stop = func() int64 { stopped.Store(true); running.Wait(); return sent.Load() }
	t.Cleanup(func() { stop() })
	await(t, func() error { return unmetUnless(sent.Load() > 20, "the load has not begun") })
	return stop
}

func unmetUnless(holds bool, problem string) error {
	if holds {
		return nil
	}
	return errors.New(problem)
}

// hangUp edits the configuration file, sends SIGHUP and waits for the outcome.
func (s *stack) hangUp(t *testing.T, outcome string, oldNew ...string) {
	t.Helper()
	text, err := os.ReadFile(s.configFile)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(s.configFile, []byte(strings.NewReplacer(oldNew...).Replace(string(text))), 0o600))
	before := strings.Count(s.service.output(), outcome)
	require.NoError(t, s.service.cmd.Process.Signal(syscall.SIGHUP))
	await(t, func() error {
		return unmetUnless(strings.Count(s.service.output(), outcome) > before, "no log line says "+outcome)
	})
}

func TestSIGHUPReloadsUnderLoad(t *testing.T) {
	t.Parallel()
	const reloaded = "The configuration is reloaded"
	var engineTokens, pushes atomic.Int64
	peer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/api/v2/alerts":
			pushes.Add(1)
		case "/engine":
			fmt.Fprintf(w, "vllm:prompt_tokens_total{model_name=\"m\"} %d\nvllm:generation_tokens_total{model_name=\"m\"} 0\nvllm:num_requests_waiting 9\n", engineTokens.Load())
		}
	}))
	defer peer.Close()
	centres := writeFile(t, "centres.csv", "Team;Cost centre\nbusy;4711\n")
	s := newStack(t, setup{baseline: "0", extra: testPool + fmt.Sprintf(`    metrics: [%s/engine]
scrape_interval: 100ms
cost_centres: {file: %s}
teams: {busy: {budget: 9000000}}
alerts: {interval: 50ms, for: 0s, engine_waiting: 5, alertmanagers: []}
`, peer.URL, centres)})
	backlog := func() (found alert.Alert) {
		answer, err := s.client.Alerts(t.Context())
		require.NoError(t, err)
		if i := slices.IndexFunc(answer.Alerts, func(a alert.Alert) bool { return a.Labels.Queue == alert.QueueEngine }); i >= 0 {
			found = answer.Alerts[i]
		}
		return found
	}
	awaitEngineTokens := func(total int64) {
		engineTokens.Store(total)
		await(t, func() error {
			return unmetUnless(s.metrics(t).sum("gputoll_engine_tokens_total") == float64(total), "the engine's tokens are not counted")
		})
	}
	await(t, func() error { return unmetUnless(backlog().State == alert.Firing, "no backlog fires") })
	awaitEngineTokens(100)
	before, stop := backlog(), s.keepBusy(t)

	require.NoError(t, os.WriteFile(centres, []byte("Team;Cost centre\nbusy;4712\n"), 0o600))
	s.hangUp(t, reloaded, "output: 1.00", "output: 7.77", "9000000", "8000000", "alertmanagers: []", "alertmanagers: ["+peer.URL+"]", "for: 0s", "for: 1h")
	assert.NotContains(t, s.service.output(), "only after a restart")
	for range 5 {
		s.hangUp(t, reloaded)
	}
	awaitEngineTokens(250)
	await(t, func() error { return unmetUnless(pushes.Load() > 0, "the new Alertmanager has heard nothing") })
	assert.Equal(t, before, backlog())
	assert.InDelta(t, 8000000, s.metrics(t).sum("gputoll_team_budget"), 0)

	s.hangUp(t, "old settings stay in force", "gpus: 4", "gpus: many")
	assert.Zero(t, s.metrics(t).sum("gputoll_config_reload_successful"))
	rates, err := s.client.Do(t.Context(), http.MethodGet, "/api/v1/rates", nil)
	require.NoError(t, err)
	assert.Contains(t, string(rates), "7.77")

	s.hangUp(t, reloaded, "gpus: many", "gpus: 4", "baseline: 0", "baseline: 1", secretKey, "sk-CANARY", "engine_waiting: 5", "engine_waiting: 50")
	assert.Contains(t, s.service.output(), `keys="langfuse.secret_key, sampling.baseline"`)
	assert.NotContains(t, s.service.output(), "CANARY")
	await(t, func() error { return unmetUnless(backlog().State == "", "the backlog has not resolved") })

	sent := stop()
	s.drain(t)
	m := s.metrics(t)
	assert.InDelta(t, 1, m.sum("gputoll_config_reload_successful"), 0)
	assert.InDelta(t, 3*sent, m.sum("otelcol_receiver_accepted_spans"), 0, "the pipelines were not restarted")
	assert.Equal(t, sent, s.usage(t, "team")[0].Requests)
	assert.Regexp(t, `busy +4712`, s.cli(t, "statement", "2026-10"))
	s.service.stop(t)
}

func TestSIGHUPReloadsTheCostServiceAlone(t *testing.T) {
	t.Parallel()
	address := freeAddresses(t, 1)[0]
	s := &stack{setup: setup{split: true}, client: &api.Client{URL: "http://" + address}}
	s.configFile = writeFile(t, "gputoll.yaml", fmt.Sprintf("data_dir: %q\nlisten: {http: %q}\n%s", t.TempDir(), address, testPool))
	s.service = start(t, filepath.Join(binDir, "gputoll"), nil, "serve", "--config", s.configFile)
	await(t, func() error { _, err := s.client.Rates(t.Context(), ""); return err })
	defer s.keepBusy(t)()
	s.hangUp(t, "is reloaded", "output: 1.00", "output: 7.77")
	assert.Contains(t, s.cli(t, "rates"), "7.77")
}

func TestABackupTakenUnderLoadRestoresTheClosedStatement(t *testing.T) {
	t.Parallel()
	s := newStack(t, setup{baseline: "0"})
	s.send(t, newRequest(1, "a", time.Second).traces())
	s.drain(t)
	s.cli(t, "close", "2026-10", "--force", "first month", "--by", "finance")

	stop, dir := s.keepBusy(t), t.TempDir()
	file := filepath.Join(dir, "ledger.db")
	s.cli(t, "backup", file)
	refusal, err := gputoll(t, "backup", file, "--config", s.configFile)
	require.Error(t, err)
	assert.Contains(t, refusal, "already exists")
	stop()
	files, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.Len(t, files, 1)
	info, err := files[0].Info()
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode())

	restored := newStack(t, setup{baseline: "0", data: os.DirFS(dir)})
	for _, format := range export.Formats {
		args := []string{"statement", "2026-10", "--format", string(format)}
		assert.Equal(t, s.cli(t, args...), restored.cli(t, args...), format)
	}
	assert.Contains(t, restored.cli(t, "trace", "chatcmpl-1x"), spantest.TraceID(1).String())
}

// postGzipped returns the status and the text of the answer to an OTLP request.
func (s *stack) postGzipped(t *testing.T, contentType string, body []byte) (int, string) {
	t.Helper()
	var packed bytes.Buffer
	packer, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	_, err := packer.Write(body)
	require.NoError(t, errors.Join(err, packer.Close()))
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+s.otlpHTTP+"/v1/traces", &packed)
	require.NoError(t, err)
	request.Header = http.Header{"Content-Type": {contentType}, "Content-Encoding": {"gzip"}}
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(answer)
}

func TestInputLimitsOnEveryProtocol(t *testing.T) {
	t.Parallel()
	s := newStack(t, setup{baseline: "0"})
	client := s.grpcClient(t)
	overHTTP := func(contentType string, marshaler ptrace.Marshaler) func(ptrace.Traces) string {
		return func(td ptrace.Traces) string {
			body, err := marshaler.MarshalTraces(td)
			require.NoError(t, err)
			if code, answer := s.postGzipped(t, contentType, body); code != http.StatusOK {
				assert.Contains(t, []int{http.StatusBadRequest, http.StatusRequestEntityTooLarge}, code)
				return answer
			}
			return ""
		}
	}
	// Each returns the reason for a refusal.
	protocols := map[string]func(ptrace.Traces) string{
		"protobuf": overHTTP("application/x-protobuf", &ptrace.ProtoMarshaler{}),
		"json":     overHTTP("application/json", &ptrace.JSONMarshaler{}),
		"grpc": func(td ptrace.Traces) string {
			_, err := client.Export(t.Context(), ptraceotlp.NewExportRequestFromTraces(td), grpc.UseCompressor(grpcgzip.Name))
			assert.NotEqual(t, codes.Unavailable, status.Code(err))
			return status.Convert(err).Message()
		},
	}
	var n uint64
	call := func(team string, extra spantest.Attrs) spantest.Span {
		n++
		return newRequest(n, team, time.Second).call.With(extra)
	}
	prompt := func(team string, size int) ptrace.Traces {
		return spantest.Traces(call(team, spantest.Attrs{"gen_ai.input.messages": strings.Repeat("word ", size/5)}))
	}
	nested := func(team string, depth int) ptrace.Traces {
		td := spantest.Traces(call(team, nil))
		value := spantest.Spans(td)[0].Attributes().PutEmpty("nested")
		for range depth {
			value = value.SetEmptyMap().PutEmpty("k")
		}
		return td
	}
	for name, send := range protocols {
		assert.Regexp(t, "too large|larger than max", send(prompt("refused", 65<<20)), name)
		assert.Regexp(t, "recursion depth|nested more than", send(nested("refused", 3000)), name)
		assert.Empty(t, send(prompt("good", 5_000_000)), name)
		assert.Empty(t, send(prompt("good", 17<<20)), name)
		assert.Empty(t, send(nested("good", 25)), name)
		future := call("future", nil)
		future.Start, future.End = 100*365*24*time.Hour, 101*365*24*time.Hour
		assert.Empty(t, send(spantest.Traces(
			call("odd", nil).Tokens(-5, 1), call("odd", nil).Tokens(1, 1<<60), future, call("good", spantest.Attrs{"note": "a\xffb"}), call("good", nil),
		)), name)
	}
	// The stock decoder descends on either, and overflows its stack just before 64 MiB.
	for _, level := range []string{`{"arrayValue":{"values":[`, `,"arrayValue":,"values":,`} {
		code, answer := s.postGzipped(t, "application/json", []byte(`{"resourceSpans":[{"resource":{"attributes":[{"value":`+strings.Repeat(level, (64<<20-100)/len(level))))
		assert.Equal(t, http.StatusBadRequest, code)
		assert.Contains(t, answer, "nested more than")
	}

	s.drain(t)
	const usageByTeam = "good: 15 requests, 15000 in; odd: 6 requests, 0 in; "
	var got string
	for _, row := range s.usage(t, "team") {
		got += fmt.Sprintf("%s: %d requests, %d in; ", *row.Team, row.Requests, row.InputTokens)
	}
	assert.Equal(t, usageByTeam, got)
	m := s.metrics(t)
	assert.InDelta(t, 6, m.sum("gputoll_ledger_set_aside_total", "impossible_token_count"), 0)
	assert.InDelta(t, 3, m.sum("gputoll_ledger_set_aside_total", "impossible_time"), 0)
	assert.InDelta(t, 3, m.sum("otelcol_llm_normalize_repairs", "too_long"), 0)
	assert.InDelta(t, 3, m.sum("otelcol_llm_normalize_repairs", "too_deep"), 0)
	// This test's JSON encoder may repair the text itself.
	assert.GreaterOrEqual(t, m.sum("otelcol_llm_normalize_repairs", "invalid_utf8"), 2.0)
}
