package stepfit_test

import (
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/internal/stepfit"
	"github.com/gputoll/gputoll/internal/model/gputime"
	"github.com/gputoll/gputoll/internal/standin/fleet"
)

func timed(r *fleet.Request) *stepfit.Request {
	return &stepfit.Request{
		Arrived: r.Arrival, Scheduled: r.Scheduled, FirstToken: r.FirstToken, End: r.End,
		Fresh: float64(r.Input - r.Cached), Cached: float64(r.Cached), Output: float64(r.Output), Sequences: 1,
	}
}

// inputOf has the profile's limits. distort may change a request, or return false to lose it.
func inputOf(p fleet.Profile, requests []*fleet.Request, names int, distort func(*stepfit.Request) bool) stepfit.Input {
	in := stepfit.Input{
		Seen: 1, Series: slices.Repeat([]stepfit.Series{{To: math.Inf(1)}}, names),
		MaxNumSeqs:    gputime.Limit{Value: int64(p.Engine.MaxNumSeqs), Source: gputime.Configured},
		KVCacheTokens: gputime.Limit{Value: int64(p.Engine.KVTokens), Source: gputime.Configured},
	}
	for _, r := range requests {
		if own, series := timed(r), &in.Series[r.Replica%names]; distort == nil || distort(own) {
			series.Requests = append(series.Requests, *own)
		}
	}
	return in
}

func requireFair(t *testing.T, p fleet.Profile, requests []*fleet.Request, in stepfit.Input) *stepfit.Result {
	t.Helper()
	fit, err := stepfit.Fit(in)
	require.NoError(t, err)
	charged := make(map[string]float64)
	for _, r := range requests {
		charged[r.Team] += fit.Seconds(timed(r)) * float64(p.Replicas/len(in.Series))
	}
	misplaced, ratio := fleet.Compare(charged, p.FairSeconds(requests))
	t.Logf("%.1f%% on the wrong team, %.2f of the time", 100*misplaced, ratio)
	assert.Less(t, misplaced, 0.05)
	assert.InDelta(t, 1, ratio, 0.15)
	return fit
}

func TestTheCoefficientsAndAFullCacheAreFound(t *testing.T) {
	p := fleet.Mixed70B()
	requests := p.Simulate(1)
	in := inputOf(p, requests, 2, nil)
	in.MaxNumSeqs, in.KVCacheTokens = gputime.Limit{}, gputime.Limit{}
	fit := requireFair(t, p, requests, in)
	steps, e := fit.Steps, p.Engine
	assert.InEpsilonSlice(t, []float64{e.Step, e.PrefillToken, e.PrefillPair, e.ContextToken, float64(e.KVTokens)},
		[]float64{steps.Fixed, steps.PrefillToken, steps.PrefillPair, steps.ContextToken, float64(steps.KVCacheTokens.Value)}, 0.1)
	assert.Equal(t, []gputime.Source{gputime.Assumed, gputime.Observed}, []gputime.Source{steps.MaxNumSeqs.Source, steps.KVCacheTokens.Source})

	fresh, cached, output := fit.Averages(in.Series)
	var byAverages, byFit float64
	for _, r := range requests {
		own := timed(r)
		byAverages, byFit = byAverages+fresh*own.Fresh+cached*own.Cached+output*own.Output, byFit+fit.Seconds(own)
	}
	assert.InEpsilon(t, byFit, byAverages, 1e-6)
}

func TestALimitOnSequencesIsFoundWhereRequestsWaitedForIt(t *testing.T) {
	p := fleet.Short8B()
	p.Engine.MaxNumSeqs = 16
	in := inputOf(p, p.Simulate(1), 1, nil)
	in.MaxNumSeqs = gputime.Limit{}
	fit, err := stepfit.Fit(in)
	require.NoError(t, err)
	assert.Equal(t, gputime.Limit{Value: 16, Source: gputime.Observed}, fit.Steps.MaxNumSeqs)
}

func TestTheFitCopes(t *testing.T) {
	p, random := fleet.Mixed70B(), rand.New(rand.NewPCG(1, 1))
	requests := p.Simulate(2)
	t.Run("with two ranks under one name", func(t *testing.T) {
		assert.EqualValues(t, 2, requireFair(t, p, requests, inputOf(p, requests, 1, nil)).Steps.Ranks)
	})
	t.Run("with a fifth of the spans lost", func(t *testing.T) {
		in := inputOf(p, requests, 2, func(*stepfit.Request) bool { return random.IntN(5) > 0 })
		in.Seen = 0.8
		requireFair(t, p, requests, in)
	})
	t.Run("with requests that were preempted", func(t *testing.T) {
		requireFair(t, p, requests, inputOf(p, requests, 2, func(r *stepfit.Request) bool {
			if random.IntN(50) == 0 {
				r.End += 20 * random.Float64()
			}
			return true
		}))
	})
	t.Run("with an almost idle pool", func(t *testing.T) {
		idle := p
		idle.Seconds, idle.Teams = 200*p.Seconds, maps.Clone(p.Teams)
		for name, team := range idle.Teams {
			team.PerSecond /= 200
			idle.Teams[name] = team
		}
		requests := idle.Simulate(2)
		requireFair(t, idle, requests, inputOf(idle, requests, 2, nil))
	})
	t.Run("with two tokens to a step", func(t *testing.T) {
		plain := requireFair(t, p, requests, inputOf(p, requests, 2, nil))
		twice, err := stepfit.Fit(inputOf(p, requests, 2, func(r *stepfit.Request) bool { r.Output = 2*r.Output - 1; return true }))
		require.NoError(t, err)
		assert.InEpsilon(t, plain.Steps.Fixed/2, twice.Steps.Fixed, 0.05)
		assert.InEpsilon(t, plain.Fresh, twice.Fresh, 0.05)
	})
}

func TestAnEngineThatRunsOnePhaseHasAPriceForBoth(t *testing.T) {
	for _, change := range []func(*fleet.Team){
		func(team *fleet.Team) { team.Output = fleet.Length{Median: 1} },
		func(team *fleet.Team) { team.Cached, team.Fresh = team.Fresh, fleet.Length{} },
	} {
		p := fleet.Mixed70B()
		p.Seconds = 300
		for name, team := range p.Teams {
			change(&team)
			p.Teams[name] = team
		}
		fit, err := stepfit.Fit(inputOf(p, p.Simulate(1), 2, func(r *stepfit.Request) bool {
			if r.Fresh == 1 { // its prompt came from another engine
				r.Fresh, r.Scheduled = 0, r.FirstToken
			}
			return true
		}))
		require.NoError(t, err)
		assert.Positive(t, min(fit.Fresh, fit.Output))
		assert.Less(t, fit.Steps.Error, 0.1)
	}
}

func TestTimesThatFollowNoModelAreRefused(t *testing.T) {
	p, random := fleet.Short8B(), rand.New(rand.NewPCG(1, 1))
	requests := p.Simulate(1)[:1000]
	for cause, distort := range map[string]func(*stepfit.Request){
		"is off by": func(r *stepfit.Request) {
			r.FirstToken = r.Scheduled + math.Exp(2*random.NormFloat64())
			r.End = r.FirstToken + math.Exp(2*random.NormFloat64())
		},
		"only 0 engine spans": func(r *stepfit.Request) { r.FirstToken, r.End = r.Scheduled, r.Scheduled },
	} {
		_, err := stepfit.Fit(inputOf(p, requests, 1, func(r *stepfit.Request) bool { distort(r); return true }))
		assert.ErrorContains(t, err, cause)
	}
}
