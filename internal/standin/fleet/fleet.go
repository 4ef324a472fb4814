// Package fleet simulates continuously batching engines whose costs are known, for the tests and the demo.
// It is a model: no GPU was measured for it.
package fleet

import (
	"cmp"
	"maps"
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/stat/combin"
)

// Profile is a fleet and its traffic.
type Profile struct {
	Seconds  float64
	Replicas int
	Engine   Engine
	Teams    map[string]Team
}

// Team sends requests whose lengths are log-normal.
type Team struct {
	PerSecond             float64
	Cached, Fresh, Output Length
}

// Length is a median and the sigma of its logarithm.
type Length struct{ Median, Sigma float64 }

// Draw returns a length within 2.5 sigmas.
func (l Length) Draw(random *rand.Rand) int {
	return int(l.Median * math.Exp(max(-2.5, min(2.5, random.NormFloat64()))*l.Sigma))
}

// Request has its times in seconds from the start. Input includes Cached.
type Request struct {
	Team                                string
	Input, Cached, Output               int
	Replica                             int
	Arrival, Scheduled, FirstToken, End float64
	// Next, if set, is called at the end. It returns the request that the same client sends after this one, or nil.
	Next func() *Request
}

// footprint is its mean use of the KV cache, which stands in for growth and preemption.
func (r *Request) footprint() int { return r.Input + r.Output/2 }

// Simulate returns the requests in the order of their arrival. Each team's load swings on a period of its own.
func (p Profile) Simulate(seed uint64) (requests []*Request) {
	random := rand.New(rand.NewPCG(seed, 0)) //nolint:gosec // a simulation
	for _, name := range slices.Sorted(maps.Keys(p.Teams)) {
		team, period, phase := p.Teams[name], 200+700*random.Float64(), 2*math.Pi*random.Float64()
		for now := random.ExpFloat64() / (2 * team.PerSecond); now < p.Seconds; now += random.ExpFloat64() / (2 * team.PerSecond) {
			if random.Float64() < 0.5+0.4*math.Sin(2*math.Pi*now/period+phase) {
				cached := team.Cached.Draw(random) / 16 * 16
				requests = append(requests, &Request{
					Team: name, Arrival: now, Input: cached + max(1, team.Fresh.Draw(random)), Cached: cached, Output: max(1, team.Output.Draw(random)), Replica: random.IntN(p.Replicas),
				})
			}
		}
	}
	slices.SortFunc(requests, func(a, b *Request) int { return cmp.Compare(a.Arrival, b.Arrival) })
	for replica := range p.Replicas {
		p.Engine.Serve(slices.DeleteFunc(slices.Clone(requests), func(r *Request) bool { return r.Replica != replica }), Conditions{Noise: random})
	}
	return requests
}

// FairSeconds returns each team's Shapley share of the time that one saturated replica needs for all the requests.
func (p Profile) FairSeconds(requests []*Request) map[string]float64 {
	teams := slices.Sorted(maps.Keys(p.Teams))
	seconds := make([]float64, 1<<len(teams))
	for group := range seconds {
		var own []*Request
		for _, r := range requests {
			if group>>slices.Index(teams, r.Team)&1 == 1 {
				own = append(own, &Request{Input: r.Input, Cached: r.Cached, Output: r.Output})
			}
		}
		seconds[group] = p.Engine.Serve(own, Conditions{})
	}
	fair := make(map[string]float64)
	for i, team := range teams {
		for group := range seconds {
			if group>>i&1 == 0 {
				fair[team] += (seconds[group|1<<i] - seconds[group]) / float64(len(teams)*combin.Binomial(len(teams)-1, bits.OnesCount(uint(group))))
			}
		}
	}
	return fair
}

// Compare returns the share of the charges that is on the wrong team, and their sum over the fair one.
func Compare(charged, fair map[string]float64) (misplaced, ratio float64) {
	var allCharged, allFair float64
	for team := range fair {
		allCharged, allFair = allCharged+charged[team], allFair+fair[team]
	}
	for team := range fair {
		misplaced += math.Abs(charged[team]/allCharged-fair[team]/allFair) / 2
	}
	return misplaced, allCharged / allFair
}
