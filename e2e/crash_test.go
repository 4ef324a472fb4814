package e2e

import (
	"database/sql"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite"

	"github.com/gputoll/gputoll/costsvc/api"
	"github.com/gputoll/gputoll/internal/model/sighting"
	"github.com/gputoll/gputoll/internal/standin/langfusetest"
	"github.com/gputoll/gputoll/internal/testutil/spantest"
)

var (
	crashKills = flag.Int("kills", 8, "how often the crash test kills each deployment; 200 is the long form")
	crashSeed  = flag.Uint64("kill-seed", 1, "the seed of the crash test's schedule")
)

// crashStack is a stack whose programs start without being waited for.
type crashStack struct{ *stack }

func newCrashStack(t *testing.T, split bool) crashStack {
	t.Helper()
	addresses := freeAddresses(t, 4)
	s := &stack{
		setup: setup{split: split}, dataDir: t.TempDir(), httpAddr: addresses[0], otlpHTTP: addresses[1], otlpGRPC: addresses[2], self: addresses[3],
		langfuse: langfusetest.New(langfusetest.Project{PublicKey: publicKey, SecretKey: secretKey}),
		client:   &api.Client{URL: "http://" + addresses[0]},
	}
	t.Cleanup(s.langfuse.Close)
	s.configFile = writeFile(t, "gputoll.yaml", fmt.Sprintf(`
data_dir: %q
listen: {http: %q, otlp_http: %q, otlp_grpc: %q}
langfuse: {host: %q, public_key: %q, secret_key: %q}
sampling: {baseline: 0}
correlate: %s
%s`, s.dataDir, s.httpAddr, s.otlpHTTP, s.otlpGRPC, s.langfuse.URL, publicKey, secretKey, crashWaits, testPool))
	return crashStack{s}
}

// Recovered spans wait a whole grace again, so it must be well under a process's life.
const crashWaits = "{grace: 200ms, max_call_duration: 60s}"

func (s crashStack) launchService(t *testing.T) {
	t.Helper()
	command := "run"
	if s.split {
		command = "serve"
	}
	s.service = start(t, filepath.Join(binDir, "gputoll"), nil, command, "--config", s.configFile)
}

// launchPipeline starts the program that receives spans.
func (s crashStack) launchPipeline(t *testing.T) *process {
	t.Helper()
	if !s.split {
		s.launchService(t)
		return s.service
	}
	_, port, err := net.SplitHostPort(s.self)
	require.NoError(t, err)
	return start(t, filepath.Join(binDir, "otelcol-gputoll"), []string{
		"DATA_DIR=" + s.dataDir, "OTLP_GRPC=" + s.otlpGRPC, "OTLP_HTTP=" + s.otlpHTTP, "GPUTOLL_URL=" + s.client.URL, "BASELINE=0",
		"LANGFUSE_HOST=" + s.langfuse.URL, "LANGFUSE_PUBLIC_KEY=" + publicKey, "LANGFUSE_SECRET_KEY=" + secretKey,
	}, "--config", "../examples/otelcol.yaml", "--config", "yaml:processors::llm_correlate: "+crashWaits,
		"--config", "yaml:service::telemetry::metrics::readers: [{pull: {exporter: {prometheus: {host: 127.0.0.1, port: "+port+
			", without_type_suffix: true, without_units: true, without_scope_info: true}}}}]")
}

// phases says what the pipeline is doing.
func (s crashStack) phases(t *testing.T) (phases []string) {
	t.Helper()
	m := s.metrics(t)
	for phase, amount := range map[string]float64{
		"holding":             m.sum("otelcol_llm_correlate_held_spans"),
		"releasing":           m.sum("otelcol_llm_correlate_spans", `"released"`),
		"traces in the queue": m.sum("otelcol_exporter_queue_size", `"langfuse`),
		"usage in the queue":  m.sum("otelcol_exporter_queue_size", `"llm_usage"`),
		"delivering":          m.sum("otelcol_langfuse_delivered_spans"),
		"retrying":            m.sum("otelcol_langfuse_responses", `"server_error"`),
	} {
		if amount > 0 {
			phases = append(phases, phase)
		}
	}
	return phases
}

func (s crashStack) awaitPipeline(t *testing.T) {
	t.Helper()
	await(t, func() error { return s.post(t.Context()) })
}

// crash kills at moments that the seed picks. The waits are the schedule; nothing is asserted about them.
func (s crashStack) crash(t *testing.T) (seen map[string]int) {
	t.Helper()
	random, seen := rand.New(rand.NewPCG(*crashSeed, 0)), make(map[string]int)
	upTo := func(limit time.Duration) { <-time.After(time.Duration(random.Int64N(int64(limit)))) }
	startUp := 100 * time.Millisecond
	for kill := range *crashKills {
		if s.langfuse.Recover(); random.IntN(3) == 0 {
			s.langfuse.Pass(random.IntN(2))
			s.langfuse.Fail(1000, http.StatusInternalServerError)
		}
		launched, pipeline := time.Now(), s.launchPipeline(t)
		switch kill % 4 {
		case 3:
			upTo(startUp)
			seen["starting"]++
		case 1:
			// Chance alone seldom hits the moment between Langfuse's answer and the queue's deletion.
			s.awaitPipeline(t)
			answers, deadline := len(s.langfuse.Statuses()), time.Now().Add(patience)
			for len(s.langfuse.Statuses()) == answers && time.Now().Before(deadline) {
				upTo(200 * time.Microsecond)
			}
			seen["as Langfuse answers"]++
		default:
			s.awaitPipeline(t)
			startUp = time.Since(launched)
			upTo(time.Second)
			if s.split && random.IntN(3) == 0 {
				crashKill(t, s.service)
				s.launchService(t)
				seen["the cost service too"]++
			}
			upTo(1200 * time.Millisecond)
			for _, phase := range s.phases(t) {
				seen[phase]++
			}
		}
		crashKill(t, pipeline)
	}
	s.langfuse.Recover()
	return seen
}

func crashKill(t *testing.T, p *process) {
	t.Helper()
	p.kill()
	require.False(t, p.cmd.ProcessState.Exited(), "it ended by itself")
}

func TestKillsAtRandomMomentsLoseNothing(t *testing.T) {
	t.Parallel()
	for name, split := range map[string]bool{"run": false, "otelcol and serve": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newCrashStack(t, split)
			if split {
				s.launchService(t)
			}
			finish := startLoad(t, func(r request) []delivery {
				return []delivery{{s.stack, []spantest.Span{r.auth}}, {s.stack, []spantest.Span{r.engine, r.call}}}
			})
			seen := s.crash(t)
			s.launchPipeline(t)
			requests := finish()
			s.awaitPipeline(t)
			s.drain(t)

			t.Logf("seed %d, %d kills %v", *crashSeed, *crashKills, seen)
			s.assertLoadArrived(t, requests)
		})
	}
}

func TestAFailedWriteIsNotAcknowledgedAndItsRetrySurvivesAKill(t *testing.T) {
	t.Parallel()
	s := newStack(t, setup{})
	var sightings []*sighting.Sighting
	for n := range uint64(100) {
		call := spantest.Call(n+1, n+1, fmt.Sprintf("chatcmpl-%dx", n)).Tokens(1000, 500).Sighting()
		call.Model = "m"
		sightings = append(sightings, call)
	}
	post := func() error {
		return crashPost(t.Context(), s.client.URL+sighting.Route, sighting.ContentType, sighting.EncodeBatch(sightings))
	}
	ledger, err := sql.Open("sqlite", "file:"+filepath.Join(s.dataDir, "ledger.db")+"?_pragma=busy_timeout(60000)")
	require.NoError(t, err)
	_, err = ledger.ExecContext(t.Context(), "CREATE TRIGGER broken BEFORE INSERT ON sightings BEGIN SELECT RAISE(ABORT, 'broken'); END")
	require.NoError(t, err)
	require.ErrorContains(t, post(), "50")
	_, err = ledger.ExecContext(t.Context(), "DROP TRIGGER broken")
	require.NoError(t, errors.Join(err, ledger.Close()))

	require.NoError(t, post())
	s.service.kill()
	s.startService(t)
	row := s.usage(t, "team")[0]
	assert.EqualValues(t, 100, row.Requests)
	assert.Equal(t, "0.07", row.Cost.String())
}

func TestTheCountersAccountForEverySpan(t *testing.T) {
	t.Parallel()
	s := newCrashStack(t, false)
	s.launchPipeline(t)
	s.awaitPipeline(t)
	for n := range uint64(10) {
		r, _ := crashRequest(n + 1)
		secondReport := r.call
		secondReport.ID += 5
		s.send(t, spantest.Traces(r.auth, r.call, secondReport, r.engine))
		s.send(t, spantest.Traces(r.engine))
	}
	s.send(t, spantest.Traces(newRequest(100, "a", time.Second).auth))

	want := map[string]float64{"received": 51, "delivered": 12, "sampled out": 18, "shed": 0, "repeated": 10, "merged": 10, "held": 1}
	await(t, func() error {
		m := s.metrics(t)
		got := map[string]float64{
			"received":    m.sum("otelcol_receiver_accepted_spans"),
			"delivered":   m.sum("otelcol_langfuse_delivered_spans"),
			"sampled out": m.sum("otelcol_llm_tail_sampling_spans", `"dropped"`),
			"shed":        m.sum("otelcol_llm_correlate_spans", `"shed"`) + m.sum("otelcol_langfuse_refused_spans"),
			"repeated":    m.sum("otelcol_llm_correlate_spans", `"repeated"`),
			"merged":      m.sum("otelcol_llm_correlate_spans", `"merged"`),
			"held":        m.sum("otelcol_llm_correlate_held_spans"),
		}
		if !assert.ObjectsAreEqual(want, got) {
			return fmt.Errorf("counted %v", got)
		}
		return nil
	})
	assert.Len(t, s.langfuse.Observations(), 12)
}
