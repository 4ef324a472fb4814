// Package stepfit fits the time of an engine's step to the prefill and decode times of its requests. It is pure.
// docs/measured-prices.md has the method.
package stepfit

import (
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/gputoll/gputoll/internal/model/gputime"
)

// Request is one as its replica saw it. Times are seconds by that replica's clock. A phase that ran elsewhere has no length.
type Request struct {
	Arrived, Scheduled, FirstToken, End float64
	Fresh, Cached, Output               float64
	// Sequences is the number of choices or prompts, at least 1.
	Sequences float64
	// Ran is its time in the engine, for when that has no phases.
	Ran Interval
}

// Interval is a stretch of time in seconds.
type Interval struct{ From, To float64 }

func (r *Request) pairs() float64 { return r.Fresh * (r.Cached + r.Fresh/2) / r.Sequences }

// footprint is its mean use of the KV cache.
func (r *Request) footprint() float64 { return r.Fresh + r.Cached + r.Output/2 }

func (r *Request) context() float64 { return r.Output * r.footprint() / r.Sequences }

// Series is the requests of one replica that ended in a stretch of time.
type Series struct {
	Requests []Request
	// From and To bound the time in which nothing else ran there.
	From, To float64
}

// Input is what one fit is made from.
type Input struct {
	Series []Series
	// Seen is the share of the replicas' work that has spans.
	Seen float64
	// These are zero where unknown. The limits are those of one rank.
	Ranks                     int64
	MaxNumSeqs, KVCacheTokens gputime.Limit
}

// Result is a fit. Seconds are those of one replica.
type Result struct {
	Steps gputime.Steps
	// These are the seconds of a fresh token, of a pair, of an output token and of a token of its context, with their shares of the fixed step.
	Fresh, Pair, Output, Context float64
}

// Seconds is the time of one replica that a request is charged.
func (f *Result) Seconds(r *Request) float64 {
	return f.Fresh*r.Fresh + f.Pair*r.pairs() + f.Output*r.Output + f.Context*r.context()
}

const (
	// heldOutOneIn is the share of the requests that only test the fit.
	heldOutOneIn = 5
	// maxError is the median error on those past which the model does not describe the engine.
	maxError = 0.25
	// leastTimed is how many requests must have times.
	leastTimed = 100
)

// Fit returns an error that says, for people, why the requests do not determine a model.
func Fit(in Input) (*Result, error) {
	var all, learn, test []phases
	// The first requests of a pool can all lie near the edges.
	for _, strict := range []bool{true, false} {
		if len(all) < leastTimed {
			all = nil
			for _, series := range in.Series {
				all = append(all, phasesOf(series, strict)...)
			}
		}
	}
	if len(all) < leastTimed {
		return nil, fmt.Errorf("only %d engine spans have prefill or decode times", len(all))
	}
	for i, p := range all {
		if i%heldOutOneIn == 0 {
			test = append(test, p)
		} else {
			learn = append(learn, p)
		}
	}
	missAt := func(others float64) float64 { return regress(learn, others, 0, 1).medianError(test, others) }
	ranks := float64(in.Ranks)
	if ranks == 0 {
		ranks = ranksOf(all, in.Seen)
	}
	// The work without spans may have run on replicas that send none.
	if in.Seen < 1 && missAt(1/ranks) < missAt(1/(ranks*in.Seen)) {
		in.Seen = 1
	}
	others := 1 / (ranks * in.Seen)
	miss := missAt(others)
	if miss > maxError {
		return nil, fmt.Errorf("the step-time model is off by %.0f%% on requests that it had not seen", 100*miss)
	}
	c := regress(all, others, 0, 1)
	if err := c.complete(in.Series); err != nil {
		return nil, err
	}
	f := &Result{Steps: gputime.Steps{
		Fixed: c[fixed], Sequence: c[sequence], PrefillToken: c[prefillToken], PrefillPair: c[prefillPair], ContextToken: c[contextToken],
		Ranks: int64(ranks), Error: miss, HeldOut: int64(len(test)),
	}}
	var usableRoom float64
	f.Steps.MaxNumSeqs, f.Steps.KVCacheTokens, usableRoom = limitsOf(in, &f.Steps)
	perOutput, perContext := stepShares(in.Series, float64(f.Steps.MaxNumSeqs.Value), usableRoom)
	f.Fresh, f.Pair = c[prefillToken]/ranks, c[prefillPair]/ranks
	f.Output, f.Context = c[sequence]/ranks+c[fixed]*perOutput, c[contextToken]/ranks+c[fixed]*perContext
	return f, nil
}

// complete fills in the phase that an engine never runs, with prefill and decode apart.
func (c *coefficients) complete(all []Series) error {
	var prefills, decodes bool
	for r := range requestsOf(all) {
		prefills, decodes = prefills || (r.Fresh > 0 && r.FirstToken > r.Scheduled), decodes || (r.Output > 1 && r.End > r.FirstToken)
	}
	const usualBatch = 2048
	if !decodes {
		c[fixed] = c[firstStep]
	}
	switch {
	case !prefills:
		c[prefillToken] = c[sequence] + c[fixed]/usualBatch
	case c[prefillToken] == 0 && c[prefillPair] == 0:
		return errors.New("the prefill times do not rise with the prompts, so input would be free")
	}
	// Short prompts cannot show what attention costs, and cached input pays only through it.
	const longestFreeContext = 500_000
	c[prefillPair] = max(c[prefillPair], c[prefillToken]/longestFreeContext)
	if decodes && c[fixed]+c[sequence]+c[contextToken] == 0 {
		return errors.New("the decode times do not rise with the answers, so output would be free")
	}
	return nil
}

// Averages returns the seconds of a token of each kind, such that the requests' tokens add up to their charges.
func (f *Result) Averages(all []Series) (fresh, cached, output float64) {
	var seconds, tokens [3]float64
	for r := range requestsOf(all) {
		held := f.Context * r.Output / r.Sequences
		each := [3]float64{f.Fresh + f.Pair*r.Fresh/2/r.Sequences + held, f.Pair*r.Fresh/r.Sequences + held, f.Output + held/2}
		for kind, count := range [3]float64{r.Fresh, r.Cached, r.Output} {
			// A kind that nobody used gets the plain mean of what it would have cost.
			count = max(count, 1e-9)
			seconds[kind], tokens[kind] = seconds[kind]+each[kind]*count, tokens[kind]+count
		}
	}
	return seconds[0] / tokens[0], seconds[1] / tokens[1], seconds[2] / tokens[2]
}

// stepShares returns the share of the fixed step for an output token and for a token of its context. A request takes a place or
// its room in the cache, whichever is scarcer. That maximum does not add up, so this is the nearest sum over these requests.
func stepShares(all []Series, places, room float64) (perOutput, perContext float64) {
	var rows []row
	var byPlace, byRoom, byEither float64
	for r := range requestsOf(all) {
		place, held := r.Output/places, r.context()/room
		byPlace, byRoom, byEither = byPlace+place, byRoom+held, byEither+max(place, held)
		rows = append(rows, row{x: coefficients{place, held}, y: max(place, held), weight: 1 / max(place, held, 1/places)})
	}
	c := nonNegative(rows)
	scale := byEither / max(c[0]*byPlace+c[1]*byRoom, math.SmallestNonzeroFloat64)
	return scale * c[0] / places, scale * c[1] / room
}

// requestsOf yields those of all series.
func requestsOf(all []Series) iter.Seq[*Request] {
	return func(yield func(*Request) bool) {
		for _, series := range all {
			for i := range series.Requests {
				if !yield(&series.Requests[i]) {
					return
				}
			}
		}
	}
}

func quantile(share float64, values []float64) float64 {
	slices.Sort(values)
	return stat.Quantile(share, stat.Empirical, values, nil)
}
