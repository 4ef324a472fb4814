package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/gputoll/gputoll/costsvc/alert"
	"github.com/gputoll/gputoll/internal/standin/langfusetest"
	"github.com/gputoll/gputoll/internal/testutil/spantest"
)

const (
	sheddingBase   = testPool + "alerts: {interval: 100ms, for: 0s}\n"
	sheddingTeam   = "teams: {search: {langfuse: {public_key: pk-search, secret_key: sk-search}}}\n"
	sheddingMetric = "otelcol_langfuse_refused_spans"
)

var sheddingProject = langfusetest.Project{PublicKey: "pk-search", SecretKey: "sk-search"}

// offerOnce does not retry, so that a refusal shows.
func (s *stack) offerOnce(t *testing.T, td ptrace.Traces) int {
	t.Helper()
	body, err := new(ptrace.ProtoMarshaler).MarshalTraces(td)
	require.NoError(t, err)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+s.otlpHTTP+"/v1/traces", bytes.NewReader(body))
	require.NoError(t, err)
	request.Header.Set("Content-Type", "application/x-protobuf")
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	return response.StatusCode
}

func (s *stack) awaitCounted(t *testing.T, want float64, name string, labels ...string) {
	t.Helper()
	await(t, func() error {
		if got := s.metrics(t).sum(name, labels...); got != want {
			return fmt.Errorf("%s%v is %v, not %v", name, labels, got, want)
		}
		return nil
	})
}

func (s *stack) awaitMetered(t *testing.T, want int64) {
	t.Helper()
	await(t, func() error {
		var got int64
		for _, row := range s.usage(t, "model") {
			got += row.Requests
		}
		if got != want {
			return fmt.Errorf("the ledger has %d requests, not %d", got, want)
		}
		return nil
	})
}

func (s *stack) awaitFiringAbout(t *testing.T, name alert.Name, label string) {
	t.Helper()
	s.awaitCounted(t, 1, "gputoll_alert", fmt.Sprintf("name=%q", name), `state="firing"`, label)
}

func TestAnOutagePastTheBudgetShedsHealthyTracesAndKeepsFailedOnes(t *testing.T) {
	t.Parallel()
	s := newStack(t, setup{extra: sheddingBase + "content: keep\nqueues: {langfuse_bytes: 4MiB}\n"})
	s.langfuse.Fail(1<<30, http.StatusInternalServerError)
	var sent uint64
	offer := func(requests int, failed bool) {
		for range requests {
			sent++
			r := newRequest(sent, "search", time.Second)
			if r.call = r.call.With(spantest.Attrs{"gen_ai.input.messages": strings.Repeat("x", 100_000)}); failed {
				r.call = r.call.Failed()
			}
			require.Equal(t, http.StatusOK, s.offerOnce(t, r.traces()))
		}
	}
	offer(60, false)
	s.awaitFiringAbout(t, alert.DataDropped, "queue_reserved")
	s.awaitCounted(t, 0, "otelcol_llm_correlate_held_spans")
	require.InDelta(t, 2<<20, s.metrics(t).sum("otelcol_exporter_queue_size", `exporter="langfuse"`), 250_000)

	// A new process must know at once that the healthy traces' half is taken.
	s.service.stop(t)
	s.startService(t)
	offer(30, false)
	offer(15, true)
	s.awaitCounted(t, 30*3, sheddingMetric, `reason="queue_reserved"`, `class="healthy"`)
	s.awaitCounted(t, 0, "otelcol_llm_correlate_held_spans")
	s.awaitMetered(t, 105)

	s.langfuse.Recover()
	s.drain(t)
	require.Zero(t, s.metrics(t).sum(sheddingMetric, `class="priority"`))
	rows := s.langfuse.Observations()
	for n := uint64(91); n <= sent; n++ {
		require.True(t, slices.ContainsFunc(rows, func(row langfusetest.Observation) bool { return row.ID == spantest.SpanID(10*n).String() }), "request %d", n)
	}
}

func TestALowDiskShedsTracesAndStillMeters(t *testing.T) {
	t.Parallel()
	s := newStack(t, setup{extra: sheddingBase + "queues: {min_free_bytes: 1000000GiB}\n"})
	for n := range uint64(5) {
		require.Equal(t, http.StatusOK, s.offerOnce(t, newRequest(n+1, "search", time.Second).traces()))
	}
	s.awaitMetered(t, 5)
	s.awaitCounted(t, 5*3, "otelcol_llm_correlate_spans", `outcome="shed"`)
	s.awaitFiringAbout(t, alert.DataDropped, "correlator_shed")
	s.service.stop(t)
	require.Empty(t, s.langfuse.Observations())
	require.Equal(t, 1, strings.Count(s.service.output(), "spans are shed"))
}

func TestAFullUsageQueueRefusesSendersAndLosesNothingAcknowledged(t *testing.T) {
	t.Parallel()
	s := newStack(t, setup{split: true})
	s.collector.kill() // the Collector says that it is ready a moment before it handles SIGTERM
	s.service.stop(t)
	was := s.collector.cmd
	s.collector = start(t, was.Path, was.Env, append(was.Args[1:], "--config", "yaml:exporters::llm_usage::sending_queue::queue_size: 20000",
		"--config", "yaml:exporters::llm_usage::sending_queue::batch::min_size: 1000", "--config", "yaml:exporters::llm_usage::sending_queue::batch::max_size: 10000")...)
	await(t, func() error {
		if !strings.Contains(s.collector.output(), "Everything is ready") {
			return fmt.Errorf("the collector has not started: %s", s.collector.output())
		}
		return nil
	})
	var acknowledged int64
	next := func() ptrace.Traces { return newRequest(uint64(acknowledged+1), "search", time.Second).traces() }
	status := s.offerOnce(t, next())
	for ; status == http.StatusOK && acknowledged < 2000; status = s.offerOnce(t, next()) {
		acknowledged++
	}
	require.Equal(t, http.StatusServiceUnavailable, status)
	require.Positive(t, acknowledged)
	require.Positive(t, s.metrics(t).sum("otelcol_exporter_enqueue_failed_spans", "llm_usage"))

	s.startService(t)
	s.awaitMetered(t, acknowledged)
	s.send(t, next())
	s.awaitMetered(t, acknowledged+1)
}

func TestWrongKeysHoldTheirQueueAndAlert(t *testing.T) {
	t.Parallel()
	s := newStack(t, setup{extra: sheddingBase + sheddingTeam})
	s.send(t, newRequest(1, "search", time.Second).traces())
	s.awaitFiringAbout(t, alert.LangfuseRefusesKeys, "team-search")
	require.Positive(t, s.metrics(t).sum("otelcol_exporter_queue_size", "team-search"))

	s.langfuse.AddProject(sheddingProject)
	s.drain(t)
	require.Len(t, s.langfuse.Observations(), 3)
	require.Zero(t, s.metrics(t).sum(sheddingMetric))
}

func TestDeadLettersAreListedAndReplayedToTheirOwnProjects(t *testing.T) {
	t.Parallel()
	s := newStack(t, setup{extra: sheddingBase + sheddingTeam})
	s.langfuse.AddProject(sheddingProject)
	s.langfuse.SetBodyLimit(50)
	s.send(t, newRequest(1, "search", time.Second).traces())
	s.send(t, newRequest(2, "ads", time.Second).traces())
	s.awaitCounted(t, 6, "otelcol_langfuse_dead_letters")
	s.awaitFiringAbout(t, alert.DataDropped, "too_large")
	require.NotContains(t, string(s.disk(t)), secretKey)
	letters := func(args ...string) (string, error) {
		return gputoll(t, append([]string{"dead-letters", "--config", s.configFile}, args...)...)
	}

	output, err := letters("replay")
	require.Error(t, err)
	require.Contains(t, output, "6 of 6 dead letters")
	output, err = letters("list")
	require.NoError(t, err, output)
	require.Regexp(t, `team-search +`+spantest.TraceID(1).String()+`.*HTTP 413: Request Entity Too Large`, output)

	// With --dir, only a project with the letter's public key may have it. Without, letters follow a change of keys.
	s.langfuse.SetBodyLimit(0)
	s.langfuse.AddProject(langfusetest.Project{PublicKey: "pk-new", SecretKey: secretKey})
	text, err := os.ReadFile(s.configFile)
	require.NoError(t, err)
	s.configFile = writeFile(t, "rotated.yaml", strings.ReplaceAll(string(text), publicKey, "pk-new"))
	output, err = letters("replay", "--dir", filepath.Join(s.dataDir, "dead-letters"))
	require.Error(t, err)
	require.Contains(t, output, "3 of 6 dead letters")
	output, err = letters("replay", "--json")
	require.NoError(t, err, output)
	var report struct{ Letters []struct{ Delivered bool } }
	require.NoError(t, json.Unmarshal([]byte(output), &report))
	require.Len(t, report.Letters, 3)

	projects := map[string][]string{}
	for _, row := range s.langfuse.Observations() {
		projects[row.Project] = append(projects[row.Project], row.TraceID)
	}
	require.Equal(t, map[string][]string{
		"pk-search": slices.Repeat([]string{spantest.TraceID(1).String()}, 3), "pk-new": slices.Repeat([]string{spantest.TraceID(2).String()}, 3),
	}, projects)
	output, err = letters("list")
	require.NoError(t, err)
	require.Contains(t, output, "no dead letters")
}
