package match_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/model/match"
	"github.com/gputoll/gputoll/internal/model/sighting"
	"github.com/gputoll/gputoll/internal/testutil/spantest"
)

func requestsOf(spans spans) []*match.Request {
	var requests []*match.Request
	for _, c := range match.Resolve(sightingsOf(spans)).Calls {
		requests = append(requests, c.Request())
	}
	return requests
}

func requestOf(t *testing.T, spans ...spantest.Span) *match.Request {
	t.Helper()
	requests := requestsOf(spans)
	require.Len(t, requests, 1)
	return requests[0]
}

func TestCounting(t *testing.T) {
	type tokens = sighting.Tokens
	served := engine(20, "chatcmpl-a")
	prefill := engine(21, "chatcmpl-a").During(0, 9*ms).Tokens(1000, 1)
	batch := spantest.Call(1, 10, "cmpl-a").Tokens(2000, 1000)
	choices := attrs{attr.ChoiceCount: 2}
	for name, test := range map[string]struct {
		spans  spans
		want   tokens
		source match.UsageSource
	}{
		"the engine beats an estimate": {spans{call.With(stream).Tokens(990, 600), served}, tokens{Input: 1000, Output: 500}, match.UsageEngine},
		"no engine span":               {spans{call}, tokens{Input: 1000, Output: 500}, match.UsageGateway},
		"details come from the gateway": {
			spans{call.With(attrs{attr.CachedTokens: 400, attr.ReasoningTokens: 200}), served},
			tokens{Input: 1000, Cached: 400, Output: 500, Reasoning: 200},
			match.UsageEngine,
		},
		"choices repeat the prompt": {
			spans{call.Tokens(1000, 1000), engine(20, "0_chatcmpl-a"), engine(21, "1_chatcmpl-a")},
			tokens{Input: 2000, Cached: 1000, Output: 1000},
			match.UsageEngine,
		},
		"a batch does not":                     {spans{batch, engine(20, "cmpl-a-0"), engine(21, "cmpl-a-1")}, tokens{Input: 2000, Output: 1000}, match.UsageEngine},
		"prefill and decode":                   {spans{call, prefill, served}, tokens{Input: 2000, Cached: 1000, Output: 501}, match.UsageEngine},
		"decode is missing":                    {spans{call, prefill}, tokens{Input: 1000, Output: 500}, match.UsageGateway},
		"a prompt is missing":                  {spans{batch, engine(20, "cmpl-a-0")}, tokens{Input: 2000, Output: 1000}, match.UsageGateway},
		"a choice is missing":                  {spans{call.With(stream).Tokens(1000, 900), engine(21, "1_chatcmpl-a")}, tokens{Input: 1000, Output: 900}, match.UsageGateway},
		"a choice with the same id is missing": {spans{call.Tokens(1000, 900), served.With(choices)}, tokens{Input: 1000, Output: 900}, match.UsageGateway},
		"V0 sums the choices":                  {spans{call, served.With(choices)}, tokens{Input: 1000, Output: 500}, match.UsageEngine},
		"a failure's prompt is a guess":        {spans{failed.Tokens(1000, 0)}, tokens{}, match.UsageMissing},
		"an impossible count is set aside":     {spans{call, served.Tokens(-1, 500)}, tokens{Input: 1000, Output: 500}, match.UsageGateway},
		"a labelled cache hit":                 {spans{call.With(attrs{attr.GatewayCacheHit: true})}, tokens{}, match.UsageNone},
	} {
		t.Run(name, func(t *testing.T) {
			request := requestOf(t, test.spans...)
			assert.Equal(t, test.want, request.Tokens)
			assert.Equal(t, test.source, request.Usage)
		})
	}
}

func TestCachedAboveInputIsFlagged(t *testing.T) {
	request := requestOf(t, call.With(attrs{attr.CachedTokens: 1001}))
	assert.Equal(t, sighting.Tokens{Input: 1000, Cached: 1000, Output: 500}, request.Tokens)
	assert.Equal(t, sighting.FaultCached, request.Fault)
}

func TestRepeatOfAServedIDIsACacheHit(t *testing.T) {
	hit := spantest.Call(2, 11, "chatcmpl-a").With(attrs{attr.Team: "other", attr.GatewayCost: 0.5}).During(0, 5*ms)
	for _, after := range []time.Duration{time.Second, time.Hour} {
		requests := requestsOf(spans{call, engine(20, "chatcmpl-a"), hit.Later(after)})
		require.Len(t, requests, 2)
		assert.EqualValues(t, 1500, requests[0].Tokens.Total())
		assert.Equal(t, match.StatusCacheHit, requests[1].Status)
		assert.Zero(t, requests[1].Tokens)
		assert.Zero(t, requests[1].GatewayCost)
	}
}

func TestFallbackTakesModelAndEndFromTheRawChild(t *testing.T) {
	raw := failed.Child(11, attr.RoleRaw).With(attrs{attr.ResponseID: "chatcmpl-a", attr.Model: "acme/small"})
	request := requestOf(t, failed.During(0, 5*ms), raw, engine(20, "chatcmpl-a"))
	assert.Equal(t, match.StatusOK, request.Status)
	assert.True(t, request.Retried)
	assert.Equal(t, "acme/small", request.Model)
	assert.Equal(t, time.Second, request.Duration())
	assert.Contains(t, request.IDs(), spantest.TraceID(20).String())
}

func TestTimingsComeFromTheEngine(t *testing.T) {
	timed := engine(20, "chatcmpl-a").With(attrs{attr.QueueTime: 0.1, attr.FirstTokenTime: 0.3, attr.PrefillTime: 0.2, attr.DecodeTime: 0.499})
	request := requestOf(t, call, timed)
	assert.Equal(t, sighting.Timings{Queue: 100 * ms, FirstToken: 300 * ms, Prefill: 200 * ms, Decode: 499 * ms}, request.Timings)
	assert.Equal(t, ms, request.PerToken)
	assert.Equal(t, spantest.Epoch.Add(310*ms).UnixNano(), request.FirstTokenAt)
}

func TestACallSentUnderTwoSpanIDsIsOneRequest(t *testing.T) {
	first, second := call.With(attrs{attr.CallID: "c"}), spantest.Call(1, 11, "chatcmpl-a").With(attrs{attr.CallID: "c"})
	assert.EqualValues(t, 1500, requestOf(t, first, second, first, second).Tokens.Total())
}

// Calls at different times stay apart although they share a call id and have no response id.
func TestCallsThatShareOnlyACallIDStayApart(t *testing.T) {
	var calls spans
	for i := range uint64(3) {
		calls = append(calls, spantest.Call(1, 10+i, "").With(attrs{attr.CallID: "mine"}).Later(time.Duration(i)*ms))
	}
	requests := requestsOf(calls)
	assert.Len(t, requests, 3)
	for _, request := range requests {
		assert.EqualValues(t, 1500, request.Tokens.Total())
	}
}

func TestAnInterruptedStreamHasMissingUsage(t *testing.T) {
	request := requestOf(t, failed.With(stream))
	assert.Equal(t, match.StatusFailed, request.Status)
	assert.Equal(t, match.UsageMissing, request.Usage)
}
