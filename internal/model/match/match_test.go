package match_test

import (
	"encoding/binary"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/model/match"
	"github.com/gputoll/gputoll/internal/model/sighting"
	"github.com/gputoll/gputoll/internal/testutil/spantest"
)

type (
	spans = []spantest.Span
	attrs = spantest.Attrs
)

const ms = time.Millisecond

var (
	call     = spantest.Call(1, 10, "chatcmpl-a")
	nameless = call.Without(attr.ResponseID)
	failed   = spantest.FailedCall(1, 10)
	langfuse = attrs{attr.Dialect: string(sighting.SourceLangfuseOTel)}
	stream   = attrs{attr.Stream: true}
)

// engine returns an engine span in a trace of its own.
func engine(id uint64, requestID string) spantest.Span { return spantest.Engine(id, id, requestID) }

// sibling returns an engine span that the client's trace context reached.
func sibling(requestID string) spantest.Span {
	return spantest.Engine(1, 20, requestID).Under(5)
}

func sightingsOf(spans spans) []*sighting.Sighting {
	all := make([]*sighting.Sighting, len(spans))
	for i, span := range spans {
		all[i] = span.Sighting()
	}
	return all
}

// outline writes each call as the numbers of its spans, report first, and its rule.
func outline(calls []*match.Call) []string {
	var lines []string
	for _, c := range calls {
		var ids []uint64
		for _, s := range c.Sightings() {
			ids = append(ids, binary.BigEndian.Uint64(s.Span[:]))
		}
		lines = append(lines, fmt.Sprintf("%d%s", ids, c.Rule))
	}
	return lines
}

var matchingCases = map[string]struct {
	spans spans
	want  []string
}{
	"response id":           {spans{call, engine(20, "chatcmpl-a")}, []string{"[10 20]response_id"}},
	"choices":               {spans{call, engine(20, "0_chatcmpl-a"), engine(21, "1_chatcmpl-a")}, []string{"[10 20 21]response_id"}},
	"choices with one id":   {spans{call, engine(20, "chatcmpl-a"), engine(21, "chatcmpl-a")}, []string{"[10 20 21]response_id"}},
	"several chat prompts":  {spans{call, engine(20, "chatcmpl-a_0"), engine(21, "chatcmpl-a_1")}, []string{"[10 20 21]response_id"}},
	"choices of prompts":    {spans{spantest.Call(1, 10, "cmpl-a"), engine(20, "0_cmpl-a-0"), engine(21, "1_cmpl-a-1")}, []string{"[10 20 21]response_id"}},
	"clocks a minute apart": {spans{call, engine(20, "chatcmpl-a").Later(-time.Minute)}, []string{"[10 20]response_id"}},
	"clocks an hour apart":  {spans{call, engine(20, "chatcmpl-a").Later(time.Hour)}, []string{"[10]", "[20]alone"}},
	"an id that ends in digits": {
		spans{spantest.Call(1, 10, "chatcmpl-job"), spantest.Call(2, 11, "chatcmpl-job-7"), engine(20, "chatcmpl-job-7")},
		[]string{"[10]", "[11 20]response_id"},
	},
	"id on the raw child": {
		spans{nameless, call.Child(11, attr.RoleRaw).With(attrs{attr.ResponseID: "embd-a"}), engine(20, "embd-a-0"), engine(21, "embd-a-1")},
		[]string{"[10 11 20 21]response_id"},
	},
	"id on the note": {
		spans{failed.During(0, ms), failed.Child(11, attr.RoleNote).With(attrs{attr.ResponseID: "chatcmpl-a"}), engine(20, "chatcmpl-a")},
		[]string{"[10 11 20]response_id"},
	},
	"an id used again": {
		spans{call, engine(20, "chatcmpl-a"), spantest.Call(2, 11, "chatcmpl-a").Later(time.Minute), engine(21, "chatcmpl-a").Later(time.Minute)},
		[]string{"[10 20]response_id", "[11 21]response_id"},
	},
	"one id on concurrent calls": {
		spans{call, engine(20, "chatcmpl-a").Later(9 * ms), spantest.Call(2, 11, "chatcmpl-a").Later(2*ms).Tokens(1000, 7), engine(21, "chatcmpl-a").Tokens(1000, 7)},
		[]string{"[10 20]response_id", "[11 21]response_id"},
	},
	"trace":                   {spans{failed, sibling("chatcmpl-a")}, []string{"[10 20]trace"}},
	"trace, call has another": {spans{call, sibling("chatcmpl-b")}, []string{"[10]", "[20]alone"}},
	"trace, not enclosed":     {spans{failed, sibling("chatcmpl-a").Later(time.Minute)}, []string{"[10]", "[20]alone"}},
	"trace, two fit and tokens decide": {
		spans{nameless.Tokens(3, 4), spantest.Call(1, 11, "").Later(ms), sibling("resp_a")}, []string{"[10]", "[11 20]tokens"},
	},
	"tokens":                  {spans{nameless, engine(20, "resp_a")}, []string{"[10 20]tokens"}},
	"tokens, a rewritten id":  {spans{spantest.Call(1, 10, "resp_bGl0ZWxsbQ"), engine(20, "resp_a")}, []string{"[10 20]tokens"}},
	"tokens of a batch":       {spans{nameless.Tokens(2000, 1000), engine(20, "embd-a-0"), engine(21, "embd-a-1")}, []string{"[10 20 21]tokens"}},
	"tokens differ":           {spans{nameless.Tokens(1000, 501), engine(20, "resp_a")}, []string{"[10]", "[20]alone"}},
	"tokens, clocks apart":    {spans{nameless, engine(20, "resp_a").Later(59_000 * ms)}, []string{"[10 20]tokens"}},
	"tokens, ends too far":    {spans{nameless, engine(20, "resp_a").Later(61_000 * ms)}, []string{"[10]", "[20]alone"}},
	"tokens skip a cache hit": {spans{nameless.With(attrs{attr.GatewayCacheHit: true}), engine(20, "resp_a")}, []string{"[10]", "[20]alone"}},
	"tokens, a call with its own span is no rival": {
		spans{nameless.During(0, 9*time.Second), spantest.Call(2, 11, "").During(-ms, time.Minute), engine(20, "resp_a"), engine(21, "resp_b").During(0, time.Minute-ms)},
		[]string{"[10 20]tokens", "[11 21]tokens"},
	},
	"tokens, two fit": {spans{nameless, spantest.Call(2, 11, "").Later(ms), engine(20, "resp_a")}, []string{"[10]", "[11]", "[20]ambiguous"}},
	"a blocked answer takes the span that it encloses": {
		spans{failed.With(attrs{attr.GatewayCost: 0.001}), engine(20, "chatcmpl-a"), engine(21, "chatcmpl-b").Later(-500 * ms)}, []string{"[10 20]tokens", "[21]alone"},
	},
	"a blocked answer encloses two": {
		spans{failed.With(attrs{attr.GatewayCost: 0.001}), engine(20, "chatcmpl-a"), engine(21, "chatcmpl-b")}, []string{"[10]", "[20]alone", "[21]alone"},
	},
	"alone": {spans{engine(20, "0_chatcmpl-a"), engine(21, "1_chatcmpl-a"), engine(22, ""), engine(23, "")}, []string{"[20 21]alone", "[22]alone", "[23]alone"}},
	"the otel report survives": {
		spans{call.With(langfuse), spantest.Call(2, 11, "chatcmpl-a"), engine(20, "chatcmpl-a")}, []string{"[11 10 20]response_id"},
	},
	"reports with different starts": {
		spans{call, spantest.Call(2, 11, "chatcmpl-a").With(langfuse).During(5*ms, time.Second)}, []string{"[10 11]"},
	},
	"one start, two ids":   {spans{call, spantest.Call(2, 11, "chatcmpl-b")}, []string{"[10]", "[11]"}},
	"one start, two teams": {spans{nameless, spantest.Call(2, 11, "").With(attrs{attr.Team: "other"})}, []string{"[10]", "[11]"}},
}

func TestMatching(t *testing.T) {
	for name, test := range matchingCases {
		t.Run(name, func(t *testing.T) {
			assert.ElementsMatch(t, test.want, outline(match.Resolve(sightingsOf(test.spans)).Calls))
		})
	}
}

func TestChildWithoutItsCallIsAnOrphan(t *testing.T) {
	result := match.Resolve(sightingsOf(spans{call.Child(11, attr.RoleRaw)}))
	assert.Empty(t, result.Calls)
	assert.Len(t, result.Orphans, 1)
}

func TestTheFullerDescriptionOfOneSpanWins(t *testing.T) {
	fuller := call.With(attrs{attr.Organization: "acme"})
	for _, order := range []spans{{call, fuller}, {fuller, call}} {
		assert.Equal(t, "acme", match.Resolve(sightingsOf(order)).Calls[0].Request().Caller.Organization)
	}
}

func TestTheReplicaIsThatOfTheEngineThatEndedLast(t *testing.T) {
	prefill, decode := engine(20, "chatcmpl-a").During(10*ms, 100*ms), engine(21, "chatcmpl-a").During(110*ms, 990*ms)
	prefill.Resource = attrs{attr.ServiceName: "prefill", attr.HostName: "node-1"}
	decode.Resource = attrs{attr.ServiceName: "decode", attr.HostName: "node-2"}
	request := match.Resolve(sightingsOf(spans{call, decode, prefill})).Calls[0].Request()
	assert.Equal(t, []string{"decode", "node-2"}, []string{request.Service, request.Replica})
}
