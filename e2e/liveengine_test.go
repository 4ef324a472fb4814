//go:build live

package e2e

import (
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"io"
	mathrand "math/rand/v2"
	"net/http"
	"net/http/httptest"
	"regexp"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/gputoll/gputoll/internal/testutil/spantest"
	"github.com/gputoll/gputoll/internal/transport/replay"
)

// work is a number of tokens. The input includes the cached ones.
type work struct{ Input, Cached, Output int64 }

func (w work) plus(other work) work {
	return work{w.Input + other.Input, w.Cached + other.Cached, w.Output + other.Output}
}

// order tells a modelServer what a request takes, and whose it is. It travels in the prompt, which every route passes on.
type order struct {
	team string
	work
}

const orderFormat = "order %s takes %d %d %d"

var orderPattern = regexp.MustCompile(`order \S+ takes \d+ \d+ \d+`)

func (o order) prompt() string {
	return litellmPrompt + ": " + fmt.Sprintf(orderFormat, o.team, o.Input, o.Cached, o.Output)
}

// stepTime is how long a modelServer takes for each piece of an answer.
const stepTime = 150 * time.Millisecond

// modelServer stands in for vLLM, or for a provider, and knows the work that it did for each team.
type modelServer struct {
	*httptest.Server
	t *testing.T
	// traces takes the spans. A provider has none.
	traces  *replay.Sender
	sending sync.WaitGroup

	mu     sync.Mutex
	done   map[string]work
	stored map[string]object
}

func startModelServer(t *testing.T, traces *replay.Sender) *modelServer {
	t.Helper()
	m := &modelServer{t: t, traces: traces, done: make(map[string]work), stored: make(map[string]object)}
	routes := http.NewServeMux()
	routes.Handle("POST /v1/chat/completions", m.serve((*job).chat))
	routes.Handle("POST /v1/embeddings", m.serve((*job).embeddings))
	routes.Handle("POST /v1/responses", m.serve((*job).responses))
	routes.Handle("POST /v1/messages", m.serve((*job).messages))
	routes.Handle("POST /v1/audio/transcriptions", m.serve((*job).transcription))
	routes.HandleFunc("GET /v1/responses/{id}", m.storedResponse)
	routes.HandleFunc("/down/", func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, `{"error": {"message": "the engine is down"}}`, http.StatusServiceUnavailable)
	})
	// vLLM aborts a request whose caller has gone, and writes no span for it.
	routes.Handle("/stuck/", m.serve(func(j *job) { <-j.request.Context().Done() }))
	m.Server = httptest.NewServer(routes)
	t.Cleanup(func() {
		m.Close()
		m.sending.Wait()
	})
	return m
}

// workFor is the truth: the tokens of the team's finished requests.
func (m *modelServer) workFor(team string) work {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.done[team]
}

// job is one request to a modelServer.
type job struct {
	order
	server  *modelServer
	request *http.Request
	answer  http.ResponseWriter
	body    []byte
	arrived time.Time
	// base is the random part of the request's ids.
	base string
}

func (m *modelServer) serve(route func(*job)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		base := make([]byte, 16)
		_, _ = rand.Read(base) // never fails
		j := &job{server: m, request: r, answer: w, arrived: time.Now(), base: hex.EncodeToString(base)}
		var err error
		if j.body, err = io.ReadAll(r.Body); err != nil {
			return // the caller has gone
		}
		_, err = fmt.Sscanf(string(orderPattern.Find(j.body)), orderFormat, &j.team, &j.Input, &j.Cached, &j.Output)
		if assert.NoError(m.t, err, "a request to %s has no order", r.URL.Path) && j.step() {
			route(j)
		}
	})
}

// step takes its time, and reports whether the caller is still there.
func (j *job) step() bool {
	select {
	case <-time.After(stepTime):
		return true
	case <-j.request.Context().Done():
		return false
	}
}

// finish books the order once for each of the engine's ids, and sends a span for each, with the attributes of vLLM 0.10.2.
func (j *job) finish(ids ...string) {
	m, took := j.server, time.Since(j.arrived)
	m.mu.Lock()
	defer m.mu.Unlock()
	var spans []spantest.Span
	for _, id := range ids {
		m.done[j.team] = m.done[j.team].plus(j.work)
		start := j.arrived.Sub(spantest.Epoch)
		spans = append(spans, spantest.Span{
			Name: "llm_request", Scope: "vllm.llm_engine", Kind: ptrace.SpanKindServer, Resource: spantest.Attrs{"service.name": "vllm-a"},
			Trace: mathrand.Uint64(), ID: mathrand.Uint64(), Start: start, End: start + took,
			Attrs: spantest.Attrs{
				"gen_ai.request.id": id, "gen_ai.request.n": 1, "gen_ai.usage.prompt_tokens": j.Input, "gen_ai.usage.completion_tokens": j.Output,
				"gen_ai.latency.time_in_queue": 0.0001, "gen_ai.latency.time_to_first_token": 0.03, "gen_ai.latency.e2e": took.Seconds(),
			},
		})
	}
	if m.traces != nil {
		m.sending.Go(func() { assert.NoError(m.t, m.traces.Send(m.t.Context(), spantest.Traces(spans...))) })
	}
}
