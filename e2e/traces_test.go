package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/standin/langfusetest"
	"github.com/gputoll/gputoll/internal/testutil/samples"
	"github.com/gputoll/gputoll/internal/testutil/spantest"
)

// newServedRequest is a request with the server span apart from the call's, from a gateway in production.
func newServedRequest(n uint64, team string) (server spantest.Span, r request) {
	r = newRequest(n, team, time.Second)
	r.call.Resource = spantest.Attrs{"deployment.environment": "production"}
	server, r.auth.Resource = r.call, r.call.Resource
	server.Attrs = nil
	r.call.Name, r.call.Kind, r.call.ID, r.call.Parent = "litellm_request", ptrace.SpanKindInternal, 10*n+3, server.ID
	r.call = r.call.With(spantest.Attrs{"metadata.user_api_key_user_id": "owner", "gen_ai.output.messages": "ANSWER"})
	return server, r
}

// sdkSpan is a span of an application in staging, as Langfuse's SDK writes it.
func sdkSpan(name string, trace, id uint64, attrs spantest.Attrs) spantest.Span {
	span := spantest.Span{Name: name, Scope: "langfuse-sdk", Trace: trace, ID: id, End: time.Minute}
	return span.With(spantest.Attrs{attr.Environment: "staging"}).With(attrs)
}

func (s *stack) trace(n uint64) langfusetest.Trace {
	return s.langfuse.Trace(spantest.TraceID(n).String())
}

func (s *stack) row(t *testing.T, id uint64) langfusetest.Observation {
	t.Helper()
	rows := s.langfuse.Observations()
	i := slices.IndexFunc(rows, func(o langfusetest.Observation) bool { return o.ID == spantest.SpanID(id).String() })
	require.NotEqual(t, -1, i, "span %d is not in Langfuse", id)
	return rows[i]
}

func TestTracesAsPeopleReadThem(t *testing.T) {
	t.Parallel()
	s := newStack(t, setup{patience: "15m", extra: testPool + `
  - {name: solo, from: 2020-01-01, gpus: 1, cost_per_gpu_hour: 1, models: [acme/solo], services: [solo], price_per_million: {input: 1, output: 1}}
teams:
  open: {content: keep}
  bare: {content: keep, langfuse: {public_key: pk-own, secret_key: own, make_root: true}}
`})
	s.langfuse.AddProject(langfusetest.Project{PublicKey: "pk-own", SecretKey: "own"})
	metadata := spantest.Attrs{"metadata.requester_metadata": `{'trace_metadata': {'tier': 'GOLD', 'team': 'mine', 'db': {'password': 'HIDDEN', 'shard': 3}}}`}
	servers, requests := make(map[uint64]spantest.Span), make(map[uint64]request)
	for n, team := range map[uint64]string{1: "open", 2: "closed", 3: "open", 4: "open", 5: "bare", 6: "open", 7: "open"} {
		server, r := newServedRequest(n, team)
		switch r.call = r.call.With(metadata); n {
		case 3:
			r.call = r.call.Failed().Without("gen_ai.usage.input_tokens", "gen_ai.usage.output_tokens", "gen_ai.response.id", "gen_ai.output.messages").
				With(spantest.Attrs{"gen_ai.request.model": langfusetest.KnownModel})
		case 4, 5:
			server = server.Under(999)
		case 6:
			server = server.Under(67)
			s.send(t, spantest.Traces(sdkSpan("rag", 6, 66, spantest.Attrs{"user.id": "ada"}), sdkSpan("answer", 6, 67, spantest.Attrs{
				"langfuse.observation.type": "generation", "langfuse.observation.prompt.name": "greet", "langfuse.observation.prompt.version": 2,
			}).Under(66)))
		}
		s.send(t, spantest.Traces(server, r.auth, r.call))
		servers[n], requests[n] = server, r
	}
	alone := newRequest(8, "", time.Second).engine.Later(time.Hour)
	alone.Resource = spantest.Attrs{attr.ServiceName: "solo"}
	stage := spantest.Span{Name: "decode", Scope: "sglang", Trace: requests[1].engine.Trace, ID: 15, Parent: requests[1].engine.ID}
	s.send(t, spantest.Traces(requests[1].engine, stage, alone))
	s.drain(t)

	// A late engine span, and a second try under another name and key.
	_, retry := newServedRequest(9, "open")
	retry.call.Name, retry.call.Trace, retry.call.Parent = "retry", 7, 0
	s.send(t, spantest.Traces(requests[6].engine, retry.call.With(spantest.Attrs{"metadata.user_api_key_user_id": "other"})))
	s.drain(t)
	s.service.stop(t)
	s.startService(t)
	retry.call.ID = 94
	s.send(t, spantest.Traces(requests[7].engine, retry.call.Later(time.Minute).With(spantest.Attrs{"gen_ai.response.id": "chatcmpl-z", "metadata.user_api_key_user_id": "other"})))
	s.drain(t)

	labels := func(n uint64) []string { return []string{s.trace(n).Name, s.trace(n).User, s.trace(n).Environment} }
	content := func(n uint64) []string { return []string{s.trace(n).Input, s.trace(n).Output} }
	t.Run("defaults need the top", func(t *testing.T) {
		assert.Equal(t, []string{servers[1].Name, "owner", "production"}, labels(1))
		assert.Equal(t, []string{"", "", "production"}, labels(4))
		assert.Empty(t, s.trace(4).Roots)
	})
	t.Run("late spans change no label", func(t *testing.T) {
		assert.Equal(t, []string{"rag", "ada", "staging"}, labels(6))
		assert.Equal(t, labels(1), labels(7))
		assert.Equal(t, "owner", s.row(t, 93).User)
	})
	t.Run("a failure uses nothing", func(t *testing.T) {
		failed := s.row(t, requests[3].call.ID)
		assert.Contains(t, failed.Usage, "total")
		assert.Zero(t, failed.Usage["total"])
		assert.Equal(t, "0", failed.Cost["total"].String())
		assert.Equal(t, "ERROR", s.row(t, servers[3].ID).Level)
	})
	t.Run("engine spans are in their call's environment", func(t *testing.T) {
		for id, want := range map[uint64]string{12: "production", stage.ID: "production", 62: "staging", 72: "production"} {
			assert.Equal(t, want, s.row(t, id).Environment, id)
		}
	})
	t.Run("content and metadata follow the policy", func(t *testing.T) {
		assert.Equal(t, []string{"PROMPT of open", "ANSWER"}, content(1))
		assert.Subset(t, s.trace(1).Metadata, map[string]string{"tier": "GOLD", "db.shard": "3", "team": "open"})
		assert.Equal(t, "open", s.row(t, requests[1].call.ID).Metadata["team"])
		assert.Equal(t, []string{"", ""}, content(2))
		assert.NotContains(t, s.trace(2).Metadata, "tier")
		assert.NotContains(t, string(s.langfuse.Raw()), "HIDDEN")
	})
	t.Run("make_root", func(t *testing.T) {
		assert.Len(t, s.trace(5).Roots, 1)
		assert.Equal(t, labels(1), labels(5))
		assert.Equal(t, []string{"PROMPT of bare", "ANSWER"}, content(5))
	})
	t.Run("the pool names an engine's model", func(t *testing.T) {
		assert.Equal(t, "acme/solo", s.row(t, alone.ID).Model)
	})
	t.Run("the call has the prompt", func(t *testing.T) {
		call := s.row(t, requests[6].call.ID)
		assert.Equal(t, []any{"greet", 2, "SPAN"}, []any{call.PromptName, call.PromptVersion, s.row(t, 67).Type})
	})
}

func TestApplicationsFailuresAndExperimentsArriveAGraceAfterTheirRoot(t *testing.T) {
	t.Parallel()
	s := newStack(t, setup{patience: "15m", baseline: "0"})
	server, r := newServedRequest(3, "a")
	s.send(t, spantest.Traces(
		sdkSpan("healthy", 1, 10, nil),
		sdkSpan("failing", 2, 20, nil), sdkSpan("tool", 2, 21, spantest.Attrs{attr.Level: "ERROR"}).Under(20),
		sdkSpan("item", 3, 39, spantest.Attrs{attr.Environment: "sdk-experiment"}), server.Under(39), r.auth, r.call, r.engine))
	s.drain(t)

	reasons := make(map[string]int)
	for _, o := range s.langfuse.Observations() {
		reasons[o.Metadata["sampling_reason"]]++
	}
	assert.Equal(t, map[string]int{"failed": 2, "experiment": 5}, reasons)
}

func TestBackgroundTracesAreDroppedUnlessAskedFor(t *testing.T) {
	for _, keep := range []bool{false, true} {
		t.Run(fmt.Sprint("keep=", keep), func(t *testing.T) {
			t.Parallel()
			s := newStack(t, setup{baseline: fmt.Sprint("1, keep_background: ", keep)})
			for _, recording := range samples.Recordings(t) {
				if strings.HasPrefix(recording.Name, "litellm-2026-v2") {
					s.send(t, spantest.Joined(recording))
				}
			}
			s.drain(t)

			worthy, refused := make(map[string]bool), 0
			for _, o := range s.langfuse.Observations() {
				worthy[o.TraceID] = worthy[o.TraceID] || o.Type != "SPAN" || o.Level == "ERROR"
				if strings.HasPrefix(o.Name, "auth") && o.Level == "ERROR" {
					refused++
				}
			}
			noise := 0
			for _, is := range worthy {
				if !is {
					noise++
				}
			}
			assert.Positive(t, refused)
			assert.Equal(t, keep, noise > 0, noise)
			assert.Equal(t, keep, s.metrics(t).sum("otelcol_llm_tail_sampling_spans", "background") == 0)
		})
	}
}
