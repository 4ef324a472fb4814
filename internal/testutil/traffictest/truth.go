package traffictest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/model/calltype"
	"github.com/gputoll/gputoll/internal/model/sighting"
	"github.com/gputoll/gputoll/internal/testutil/spantest"
)

// Traffic is sightings that were made from a known truth. It is a model of what the recordings show.
type Traffic struct {
	Sightings []*sighting.Sighting
	// Truth is what the engines did for each team. Requests that bypass the gateway have none.
	Truth map[string]sighting.Tokens

	random *rand.Rand
	// skew is that of the engine's clock, in the request being made.
	skew int64
	ids  uint64
}

// Generate makes requests of every route and kind that overlap in a stretch of time. Each has a team of its own.
func Generate(random *rand.Rand, requests int, within time.Duration) *Traffic {
	t := &Traffic{Truth: make(map[string]sighting.Tokens), random: random}
	ends := make(map[int64]bool)
	for n := range requests {
		kind, first := random.IntN(len(kinds)), len(t.Sightings)
		// Of two calls without ids or counts that begin or end together, nothing tells whose an engine span is.
		start := spantest.Epoch.UnixNano() + int64(n)*int64(within)/int64(requests) + t.between(0, time.Second)
		end := start + t.between(time.Second, 20*time.Second)
		for ends[end/1e9] {
			end += 1e9
		}
		call := t.add(attr.RoleCall, start, end)
		ends[end/1e9-1], ends[end/1e9], ends[end/1e9+1] = true, true, true
		call.Source = []sighting.Source{sighting.SourceOTel, sighting.SourceOTelV2, sighting.SourceLangfuseOTel}[random.IntN(3)]
		call.Model, call.Provider, call.Parent, call.Caller.Team = "m", "hosted_vllm", spantest.SpanID(t.id()), fmt.Sprintf("%s-%d", kinds[kind].name, n)
		call.Tokens = sighting.Tokens{Input: 100 + random.Int64N(4000), Output: 10 + random.Int64N(1000)}
		t.skew = 0
		if limit := kinds[kind].skew; limit > 0 && random.IntN(2) == 0 {
			t.skew = t.between(-limit, limit)
		}
		kinds[kind].make(t, call)
		if slices.Contains(t.Sightings[first:], call) && call.Source == sighting.SourceOTel && !call.Failed && !call.Truncated && random.IntN(4) == 0 {
			twin := *call // both callbacks are on
			twin.Ref, twin.Source = t.ref(), sighting.SourceLangfuseOTel
			t.Sightings = append(t.Sightings, &twin)
		}
	}
	return t
}

// kinds have the skew up to which docs/matching.md promises each to be matched.
var kinds = []struct {
	name string
	skew time.Duration
	make func(*Traffic, *sighting.Sighting)
}{
	{"chat", 14 * time.Minute, func(t *Traffic, call *sighting.Sighting) { t.serve(call, t.name(call), call.Tokens) }},
	{"cache-hit", 0, func(t *Traffic, call *sighting.Sighting) {
		t.serve(call, t.name(call), call.Tokens)
		hit := t.later(call)
		hit.Start, hit.CacheHit = hit.End-1e6, true
	}},
	{"made-up-id", 50 * time.Second, func(t *Traffic, call *sighting.Sighting) {
		id := t.name(call)
		t.serve(call, id, call.Tokens)
		call.ResponseID = "msg_" + id
	}},
	{"late-gateway", time.Second, func(t *Traffic, call *sighting.Sighting) {
		t.serve(call, t.name(call), call.Tokens)
		call.ResponseID, call.End = "", call.End+t.between(0, 3*time.Minute)
	}},
	{"embeddings", time.Second, func(t *Traffic, call *sighting.Sighting) { t.serveParts(call, "embd-%dx-", 0) }},
	{"tool-loop", time.Second, func(t *Traffic, call *sighting.Sighting) { t.serveParts(call, "resp_%dx_", call.Tokens.Output) }},
	{"choices", 14 * time.Minute, func(t *Traffic, call *sighting.Sighting) {
		id, each := t.name(call), call.Tokens
		t.serve(call, "0_"+id, each)
		t.serveAgain(call, "1_"+id, each)
		call.Tokens.Output *= 2
	}},
	{"unrelated-choices", time.Second, func(t *Traffic, call *sighting.Sighting) {
		each := call.Tokens
		call.ResponseID, call.Tokens.Output = fmt.Sprintf("%032x", t.id()), 2*each.Output
		warm := t.serve(call, fmt.Sprintf("%032x", t.id()), sighting.Tokens{Input: each.Input})
		warm.Source, warm.End = "sglang", warm.Start+1e6
		for _, id := range []string{call.ResponseID, fmt.Sprintf("%032x", t.id())} {
			choice := t.serveAgain(call, id, each)
			choice.Source, choice.Choices, choice.Start, choice.Tokens.Cached = "sglang", 2, warm.End, each.Input
		}
	}},
	{"prefill-decode", 14 * time.Minute, func(t *Traffic, call *sighting.Sighting) {
		id := t.name(call)
		prefill, decode := t.serve(call, id, sighting.Tokens{Input: call.Tokens.Input, Output: 1}), t.serveAgain(call, id, call.Tokens)
		prefill.Service, prefill.End = "vllm-prefill", prefill.Start+1e8
		decode.Start = prefill.End + 1e6
	}},
	{"retry", 14 * time.Minute, func(t *Traffic, call *sighting.Sighting) {
		t.serve(call, t.name(call), call.Tokens)
		raw := t.add(attr.RoleRaw, call.Start, call.End)
		raw.Trace, raw.Parent, raw.ResponseID, raw.Tokens = call.Trace, call.Span, call.ResponseID, call.Tokens
		call.Failed, call.ResponseID, call.Tokens, call.End = true, "", sighting.Tokens{}, call.Start+1e6
	}},
	{"stored", 0, func(t *Traffic, call *sighting.Sighting) {
		call.ResponseID = fmt.Sprintf("resp_%dx", t.id())
		t.serve(call, call.ResponseID+"_0", call.Tokens)
		t.later(call).Work, t.later(call).Work = calltype.Reads, calltype.Reads
	}},
	{"transcription", 0, func(t *Traffic, call *sighting.Sighting) {
		t.serve(call, fmt.Sprintf("transcribe-%dx_0", t.id()), call.Tokens)
		call.Tokens = sighting.Tokens{}
	}},
	{"many-tools", 0, func(t *Traffic, call *sighting.Sighting) {
		t.serve(call, t.name(call), call.Tokens)
		root := t.add(attr.RoleGateway, call.Start, call.End)
		root.Ref, root.Parent, root.Caller = call.ParentRef(), call.Parent, call.Caller
		call.Truncated, call.Caller = true, sighting.Caller{}
	}},
	{"timeout", 0, func(t *Traffic, call *sighting.Sighting) {
		t.serve(call, t.name(call), call.Tokens)
		call.Failed, call.ErrorType, call.ResponseID, call.Tokens, call.End = true, "Timeout", "", sighting.Tokens{}, call.Start+5e8
	}},
	{"direct", 0, func(t *Traffic, call *sighting.Sighting) {
		call.Caller, t.Sightings = sighting.Caller{}, t.Sightings[:len(t.Sightings)-1]
		t.serve(call, t.name(call), call.Tokens)
	}},
}

func (t *Traffic) id() uint64 {
	t.ids++
	return t.ids
}

func (t *Traffic) ref() sighting.Ref {
	return sighting.Ref{Trace: spantest.TraceID(t.id()), Span: spantest.SpanID(t.id())}
}

func (t *Traffic) between(least, most time.Duration) int64 {
	return int64(least) + t.random.Int64N(int64(most-least))
}

func (t *Traffic) add(role attr.Role, start, end int64) *sighting.Sighting {
	s := &sighting.Sighting{ID: sighting.ID{Ref: t.ref(), Start: start, End: end}, Role: role}
	t.Sightings = append(t.Sightings, s)
	return s
}

func (t *Traffic) name(call *sighting.Sighting) string {
	call.ResponseID = fmt.Sprintf("chatcmpl-%dx", t.id())
	return call.ResponseID
}

// later repeats a call's report, for no work.
func (t *Traffic) later(call *sighting.Sighting) *sighting.Sighting {
	again, delay := *call, t.between(30*time.Second, time.Hour)
	again.Ref, again.Start, again.End = t.ref(), call.Start+delay, call.End+delay
	t.Sightings = append(t.Sightings, &again)
	return &again
}

func (t *Traffic) count(call *sighting.Sighting, tokens sighting.Tokens) {
	tokens.Add(t.Truth[call.Caller.Team], 1)
	t.Truth[call.Caller.Team] = tokens
}

func (t *Traffic) serve(call *sighting.Sighting, id string, tokens sighting.Tokens) *sighting.Sighting {
	span := t.add(attr.RoleEngine, call.Start+5e6+t.skew, call.End-4e6+t.skew)
	span.Source, span.Service, span.ResponseID, span.Tokens = sighting.SourceVLLM, "vllm-a", id, tokens
	t.count(call, tokens)
	return span
}

// serveAgain is serve for a prompt that the engine has just read.
func (t *Traffic) serveAgain(call *sighting.Sighting, id string, tokens sighting.Tokens) *sighting.Sighting {
	t.count(call, sighting.Tokens{Cached: tokens.Input})
	return t.serve(call, id, tokens)
}

// serveParts has the gateway report only their sum, and end up to seconds later.
func (t *Traffic) serveParts(call *sighting.Sighting, format string, output int64) {
	prefix := fmt.Sprintf(format, t.id())
	call.Tokens = sighting.Tokens{}
	for i := range 1 + t.random.IntN(4) {
		call.Tokens.Add(t.serve(call, fmt.Sprint(prefix, i), sighting.Tokens{Input: 1 + t.random.Int64N(2000), Output: output}).Tokens, 1)
	}
	call.End += t.between(0, 5*time.Second)
}
