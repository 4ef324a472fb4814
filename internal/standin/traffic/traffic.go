// Package traffic simulates weeks of a company's calls, with incidents whose causes are known, for the tests and the demo.
// The engines are those of package fleet, so waiting arises from load. No GPU was measured for it.
package traffic

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/gputoll/gputoll/internal/model/sighting"
	"github.com/gputoll/gputoll/internal/standin/fleet"
)

// Scenario is a stretch of traffic. The conversations that begin in an hour depend only on the seed, the zone and that hour's load, so
// scenarios that differ in their incidents can be compared.
type Scenario struct {
	Seed uint64
	// From's zone is that of the daily rhythm. Calls that have not ended by To are left out.
	From, To time.Time
	// Load scales the ordinary traffic, and not the incidents. Zero means 1: about 900 calls in the busiest hour, and 60,000 in a week.
	Load float64
	// Doubling, if set, is the time in which the ordinary traffic doubles. It reaches Load at To.
	Doubling  time.Duration
	Incidents []Incident
}

// Call is the truth about one call to the gateway.
type Call struct {
	Caller     *sighting.Caller
	Deployment *Deployment
	Replica    string
	Start, End time.Time
	// Tokens and Timings are zero if no engine finished the call.
	Tokens  sighting.Tokens
	Timings sighting.Timings
	// Error is the type of a failure. With Retried, it is that of the first attempt alone.
	Error   string
	Retried bool
	// Silent is set if the engine sent no span.
	Silent bool

	trace, id uint64
	// arrival is when the gateway got the call, and served is its attempt on the engine.
	arrival float64
	served  fleet.Request
}

const (
	// These are shares of the calls.
	refusedShare, retriedShare, abandonedShare = 0.006, 0.008, 0.004
	// These are seconds. hop lies between the gateway and an engine, each way.
	hop, retryAfter, gatewayTimeout = 0.004, 0.8, 600

	maxContext = 100_000
)

type simulation struct {
	Scenario
	calls  []*Call
	queues map[string][]*fleet.Request
}

// Calls plays the scenario, and returns its calls in the order of their ends.
func (s Scenario) Calls() []*Call {
	s.Load, s.Incidents = cmp.Or(s.Load, 1), slices.Clone(s.Incidents)
	sim := &simulation{Scenario: s, queues: make(map[string][]*fleet.Request)}
	for n, i := range s.Incidents {
		s.Incidents[n].Target, s.Incidents[n].Strength = i.Culprit(), cmp.Or(i.Strength, 1)
	}
	for _, i := range s.Incidents {
		sim.addLoad(i)
	}
	for hour := s.From.Truncate(time.Hour); hour.Before(s.To); hour = hour.Add(time.Hour) {
		for _, w := range workloads {
			sim.addHour(w, hour)
		}
	}
	for _, d := range []*Deployment{Large, Coder, Small} {
		for n := range d.Replicas {
			sim.serve(d, d.Replica(n))
		}
	}
	for _, call := range sim.calls {
		sim.finish(call)
	}
	calls := slices.DeleteFunc(sim.calls, func(c *Call) bool { return c.Start.Before(s.From) || !c.End.Before(s.To) })
	slices.SortFunc(calls, func(a, b *Call) int { return cmp.Or(a.End.Compare(b.End), a.Start.Compare(b.Start)) })
	return calls
}

func (s *simulation) seconds(at time.Time) float64 { return at.Sub(s.From).Seconds() }

func duration(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }

func (s *simulation) random(name string, n int64) *rand.Rand {
	return rand.New(rand.NewPCG(s.Seed, xxhash.Sum64String(fmt.Sprint(name, " ", n)))) //nolint:gosec // a simulation
}

// addHour thins a Poisson process by the rhythm.
func (s *simulation) addHour(w *workload, hour time.Time) {
	random, gap := s.random(w.key, hour.Unix()), 3600/(w.perHour*s.Load)
	if s.Doubling > 0 {
		gap *= math.Exp2(float64(s.To.Sub(hour)) / float64(s.Doubling))
	}
	for offset := gap * random.ExpFloat64(); offset < 3600; offset += gap * random.ExpFloat64() {
		if at := hour.Add(duration(offset)); random.Float64() < w.rhythm.share(at) {
			s.begin(s.conversation(w, random.Uint64()), s.seconds(at))
		}
	}
}

// conversation is calls that follow each other, on one replica because it has their prefix.
type conversation struct {
	*workload
	random         *rand.Rand
	caller         *sighting.Caller
	replica        string
	trace          uint64
	turns, context int
	until          float64
}

func (s *simulation) conversation(w *workload, id uint64) *conversation {
	random := rand.New(rand.NewPCG(s.Seed, id)) //nolint:gosec // a simulation
	c := &conversation{
		workload: w, random: random, replica: w.deployment.Replica(random.IntN(w.deployment.Replicas)),
		trace: id, turns: w.turns.Draw(random), context: w.prefix, until: s.seconds(s.To),
		caller: &sighting.Caller{
			Organization: w.team.organization, Team: w.team.id, TeamAlias: w.team.alias,
			Key: sighting.HashedKey(w.key), KeyAlias: w.key, KeyOwner: "svc-" + w.key, TraceName: w.name, Tags: []string{"simulated"},
		},
	}
	if w.turns.Median > 0 {
		c.caller.Session = fmt.Sprintf("%s-%010x", w.name, id>>24)
	}
	if w.endUsers > 0 { // a few of them make most of the calls
		c.caller.EndUser = fmt.Sprintf("%s-user-%03d", w.team.id, 1+int(float64(w.endUsers)*math.Pow(random.Float64(), 2)))
	}
	return c
}

func (s *simulation) begin(c *conversation, now float64) {
	if first := s.turn(c, now); first != nil {
		s.queues[c.replica] = append(s.queues[c.replica], first)
	}
}

// turn makes the conversation's next call, and returns what the engine gets of it.
func (s *simulation) turn(c *conversation, now float64) *fleet.Request {
	if now >= c.until {
		return nil
	}
	call := &Call{Caller: c.caller, Deployment: c.deployment, Replica: c.replica, id: c.random.Uint64(), arrival: now}
	s.calls = append(s.calls, call)
	if call.trace = call.id; c.agent {
		call.trace = c.trace
	}
	r := &call.served
	*r = fleet.Request{Arrival: now + hop, Input: c.context + max(1, c.fresh.Draw(c.random)), Cached: c.context / 16 * 16, Output: max(1, c.output.Draw(c.random))}
	if c.random.Float64() < s.strength(ColdCache, c.team.id, now) {
		r.Cached = 0
	}
	call.Silent = c.random.Float64() < s.strength(SilentReplica, c.replica, now)
	switch luck := c.random.Float64(); {
	case luck < refusedShare:
		call.Error, call.served = "RateLimitError", fleet.Request{End: now + hop}
		return s.turn(c, now+1+c.random.ExpFloat64()) // the client tries again
	case luck < refusedShare+retriedShare:
		call.Error, call.Retried, r.Arrival = "APIConnectionError", true, r.Arrival+retryAfter
	case luck < refusedShare+retriedShare+abandonedShare:
		call.Error, r.Output = "ClientDisconnected", 1+r.Output/2
	}
	if c.turns--; c.turns > 0 {
		c.context = min(maxContext, r.Input+r.Output)
		r.Next = func() *fleet.Request { return s.turn(c, r.End+2*hop+c.pause*c.random.ExpFloat64()) }
	}
	return r
}

func (s *simulation) serve(d *Deployment, replica string) {
	queue := s.queues[replica]
	slices.SortFunc(queue, func(a, b *fleet.Request) int { return cmp.Compare(a.Arrival, b.Arrival) })
	d.engine.Serve(queue, fleet.Conditions{
		Noise: s.random(replica, 0), Coarse: true,
		Slowdown: func(now float64) float64 { return 1 + 2*s.strength(SlowReplica, replica, now) },
	})
}

func (s *simulation) finish(c *Call) {
	r := &c.served
	c.Start, c.End = s.From.Add(duration(c.arrival)), s.From.Add(duration(r.End+hop))
	switch {
	case r.End-c.arrival > gatewayTimeout:
		c.End, c.Error, c.Retried = c.Start.Add(gatewayTimeout*time.Second), "Timeout", false
	case r.Output > 0:
		c.Tokens = sighting.Tokens{Input: int64(r.Input), Cached: int64(r.Cached), Output: int64(r.Output)}
		c.Timings = sighting.Timings{
			// An idle engine still takes a moment to schedule, and zero would mean not reported.
			Queue: max(50*time.Microsecond, duration(r.Scheduled-r.Arrival)), FirstToken: duration(r.FirstToken - r.Arrival),
			Prefill: duration(r.FirstToken - r.Scheduled), Decode: duration(r.End - r.FirstToken),
		}
	}
}
