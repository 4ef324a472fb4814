// Package traffictest is a dozen requests whose figures can be worked out by hand, and a generator of traffic from a known truth.
package traffictest

import (
	"fmt"
	"slices"
	"time"

	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/model/sighting"
	"github.com/gputoll/gputoll/internal/testutil/spantest"
)

// Config prices them. 1,000 tokens in and 500 out of the model m cost 0.0007, and from October 15 0.0012.
const Config = `
request_retention: 0s
pools:
  - name: main
    from: 2026-10-01
    gpus: 4
    cost_per_gpu_hour: 2.50
    models: [m]
    services: ["vllm*"]
    price_per_million: {input: 0.20, cached_input: 0.02, output: 1.00}
    changes: [{from: 2026-10-15, price_per_million: {input: 0.20, cached_input: 0.02, output: 2.00}}]
  - {name: embed, from: 2026-10-01, gpus: 1, cost_per_gpu_hour: 1, models: [e], price_per_million: {input: 0.10}}
`

// Texts that a caller chose.
const (
	// Formula is the team and the tag of the request "unpriced", and Escape its end user.
	Formula = `=cmd|'x';@y`
	Escape  = "\x1b[31mred"
	// SearchKey is the hash of the key of the team search.
	SearchKey = "88dc28d0f030c55ed4ab77ed8faf098196cb1c05df778539800c9f1243fe6b4b"
)

// Names are those of the requests, oldest first. All ended on October 14, 2026, but two on the 15th and the last on November 2.
var Names = []string{"fast", "slow", "hit", "failed", "missing", "external", "unpriced", "embedding", "embedding-with-output", "dearer", "direct", "teamless"}

// TraceID returns a request's.
func TraceID(name string) string { return spantest.TraceID(number(name)).String() }

// NameOf is the inverse of TraceID. It returns any other text as it is.
func NameOf(traceID string) string {
	if i := slices.IndexFunc(Names, func(name string) bool { return TraceID(name) == traceID }); i >= 0 {
		return Names[i]
	}
	return traceID
}

func number(name string) uint64 { return uint64(slices.Index(Names, name) + 1) }

// Sightings returns those of all requests.
func Sightings() (all []*sighting.Sighting) {
	call := func(name string, day, minute int, lasts time.Duration, caller sighting.Caller) *sighting.Sighting {
		n, end := number(name), time.Date(2026, 10, day, 9, minute, 0, 0, time.UTC).UnixNano()
		s := &sighting.Sighting{
			ID:   sighting.ID{Ref: sighting.Ref{Trace: spantest.TraceID(n), Span: spantest.SpanID(n)}, Start: end - int64(lasts), End: end},
			Role: attr.RoleCall, Source: sighting.SourceOTel, ResponseID: fmt.Sprintf("chatcmpl-%dx", n), Model: "m",
			Caller: caller, Tokens: sighting.Tokens{Input: 1000, Output: 500},
		}
		all = append(all, s)
		return s
	}
	asEngine := func(s *sighting.Sighting, replica string, queue, firstToken time.Duration) {
		s.Role, s.Source, s.Model, s.Caller = attr.RoleEngine, sighting.SourceVLLM, "", sighting.Caller{}
		s.Service, s.Replica, s.Timings = "vllm-a", replica, sighting.Timings{Queue: queue, FirstToken: firstToken}
	}
	serve := func(s *sighting.Sighting, replica string, queue, firstToken time.Duration) {
		engine := *s
		engine.Span, engine.Parent = spantest.SpanID(100+uint64(len(all))), s.Span
		asEngine(&engine, replica, queue, firstToken)
		all = append(all, &engine)
	}
	search := func(endUser, session string, tags ...string) sighting.Caller {
		return sighting.Caller{
			Organization: "acme", Team: "search", TeamAlias: "Search", Key: SearchKey, KeyAlias: "search-prod", KeyOwner: "ann@example.com",
			EndUser: endUser, Session: session, Tags: tags,
		}
	}
	support := sighting.Caller{Team: "support"}

	serve(call("fast", 14, 0, time.Second, search("alice@example.com", "s1", "prod", "rag")), "pod-0", 10*time.Millisecond, 100*time.Millisecond)
	slow := call("slow", 14, 10, 30*time.Second, search("alice@example.com", "s1", "prod"))
	slow.Tokens = sighting.Tokens{Input: 8000, Cached: 4000, Output: 2000}
	serve(slow, "pod-1", 4*time.Second, 5*time.Second)
	call("hit", 14, 20, 5*time.Millisecond, search("bob@example.com", "")).CacheHit = true
	failed := call("failed", 14, 60, 2*time.Second, support)
	failed.Failed, failed.ErrorType, failed.Tokens = true, "RateLimitError", sighting.Tokens{}
	call("missing", 14, 70, 3*time.Second, support).Tokens = sighting.Tokens{}
	external := call("external", 14, 80, 4*time.Second, support)
	external.Model, external.Provider, external.GatewayCost = "gpt", "openai", sighting.NanoUSDOf(0.01)
	call("unpriced", 14, 90, time.Second, sighting.Caller{Team: Formula, EndUser: Escape, Tags: []string{Formula}}).Model = "other"
	for i, name := range []string{"embedding", "embedding-with-output"} {
		embedding := call(name, 14, 100+10*i, time.Second, search("", ""))
		embedding.Model, embedding.Tokens = "e", sighting.Tokens{Input: 2000, Output: 10 * int64(i)}
	}
	support.EndUser, support.Session = "carol@example.com", "s2"
	serve(call("dearer", 15, 0, 6*time.Second, support), "pod-0", 20*time.Millisecond, 200*time.Millisecond)
	asEngine(call("direct", 15, 10, time.Second, sighting.Caller{}), "pod-1", 0, 0)
	call("teamless", 33, 0, time.Second, sighting.Caller{})
	return all
}
