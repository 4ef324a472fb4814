package e2e

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/standin/langfusetest"
	"github.com/gputoll/gputoll/internal/testutil/spantest"
)

func TestWithBaselineZeroOnlySlowAndFailedCallsArriveAndAllAreMetered(t *testing.T) {
	t.Parallel()
	s := newStack(t, setup{baseline: "0"})
	slow, failed := newRequest(1, "a", 120*time.Second), newRequest(2, "a", time.Second)
	failed.call = failed.call.Failed()
	for n := range uint64(20) {
		s.send(t, newRequest(10+n, "a", time.Second).traces())
	}
	s.send(t, spantest.Traces(slow.auth, failed.auth, failed.engine))
	s.send(t, spantest.Traces(slow.call, failed.call))
	s.send(t, spantest.Traces(slow.engine))
	s.drain(t)

	reasons := make(map[string][]string)
	for _, o := range s.langfuse.Observations() {
		reasons[o.TraceID] = append(reasons[o.TraceID], attr.Str(o.Attributes, attr.SamplingReason)+o.Metadata["sampling_reason"])
	}
	require.Len(t, reasons, 2)
	for trace, reason := range map[uint64]string{1: "duration", 2: "failed"} {
		spans := reasons[spantest.TraceID(trace).String()]
		require.Len(t, spans, 3)
		assert.Contains(t, spans[0], reason)
	}
	row := s.usage(t, "team")[0]
	assert.EqualValues(t, 22, row.Requests)
	assert.Equal(t, "0.0154", row.Cost.String())
}

func TestOneGenerationAndOneChargeInEitherOrder(t *testing.T) {
	t.Parallel()
	s := newStack(t, setup{})
	first, second := newRequest(1, "a", time.Second), newRequest(2, "a", time.Second)
	second.call = second.call.With(spantest.Attrs{"metadata.usage_object": "{'completion_tokens_details': {'reasoning_tokens': 200}}"})
	for _, span := range []spantest.Span{first.call, first.engine, second.engine, second.call} {
		s.send(t, spantest.Traces(span))
	}
	s.drain(t)
	generations := 0
	for _, o := range s.langfuse.Observations() {
		if o.Type != "GENERATION" {
			assert.Zero(t, o.Usage["total"])
			continue
		}
		generations++
		assert.EqualValues(t, 1500, o.Usage["total"])
		assert.EqualValues(t, 500, o.OutputTokens())
		assert.Equal(t, o.TraceID == spantest.TraceID(2).String(), o.Usage["output_reasoning_tokens"] == 200)
		assert.Equal(t, "0.00077", o.Cost["total"].String())
	}
	assert.Equal(t, 2, generations)
}

func TestTeamsHaveTheirOwnContentBaselineAndProject(t *testing.T) {
	t.Parallel()
	s := newStack(t, setup{extra: testPool + `
teams:
  "own team/é": {content: keep, langfuse: {public_key: pk-own, secret_key: own}}
  quiet: {baseline: 0}
`})
	s.langfuse.AddProject(langfusetest.Project{PublicKey: "pk-own", SecretKey: "own"})
	for n, team := range []string{"own team/é", "quiet", "other"} {
		s.send(t, newRequest(uint64(n+1), team, time.Second).traces())
	}
	s.drain(t)
	seen := make(map[string][]string)
	for _, o := range s.langfuse.Observations() {
		seen[o.Project] = append(seen[o.Project], o.Metadata["team"]+":"+o.Input)
	}
	assert.ElementsMatch(t, []string{"own team/é:", "own team/é:", "own team/é:PROMPT of own team/é"}, seen["pk-own"])
	assert.Equal(t, []string{"other:", "other:", "other:"}, seen[publicKey])
}

func TestWhatWasAcknowledgedOutlastsAKillAndAnOutage(t *testing.T) {
	t.Parallel()
	s := newStack(t, setup{split: true})
	s.service.stop(t)
	s.langfuse.Fail(2, http.StatusInternalServerError)
	r := newRequest(1, "a", time.Second)
	s.send(t, spantest.Traces(r.auth, r.call))
	s.collector.kill()
	s.startCollector(t)
	s.send(t, spantest.Traces(r.engine, r.call))
	s.startService(t)
	s.drain(t)

	observations := s.langfuse.Observations()
	require.Len(t, observations, 3)
	for _, o := range observations {
		assert.Equal(t, spantest.TraceID(1).String(), o.TraceID)
	}
	assert.Equal(t, "0.0007", s.usage(t, "team")[0].Cost.String())
	s.collector.stop(t)
}
