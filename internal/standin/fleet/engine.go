package fleet

import (
	"math"
	"math/rand/v2"
	"sort"
)

// Engine has the seconds of one step, and the limits of one replica.
type Engine struct {
	Step, Sequence, PrefillToken, PrefillPair, ContextToken float64
	// Overlap is the share of the smaller of Step and the tokens' time that hides behind the larger, as on a roofline.
	Overlap                                float64
	KVTokens, MaxNumSeqs, MaxBatchedTokens int
	// Noise is the sigma of the logarithm of a step's time.
	Noise float64
}

func (e Engine) stepSeconds(sequences, prefill int, pairs float64, context int) float64 {
	compute := e.PrefillToken*float64(prefill) + e.Sequence*float64(sequences)
	return e.Step + compute - e.Overlap*min(e.Step, compute) + e.PrefillPair*pairs + e.ContextToken*float64(context)
}

// Conditions are what a replica runs under.
type Conditions struct {
	// Noise is nil for exact times.
	Noise *rand.Rand
	// Slowdown multiplies the time of the steps that begin at a moment. Nil means 1.
	Slowdown func(now float64) float64
	// Coarse plays each run of like decode steps as one, with one draw of noise, so that the work grows with the requests and not with their tokens.
	Coarse bool
}

// Serve plays one replica, first come first served and with chunked prefill. It fills in the times and returns the last.
// The requests are in the order of their arrival, and the slice is used up.
func (e Engine) Serve(requests []*Request, under Conditions) (now float64) {
	waiting := requests
	var prefilling *Request
	var done, held, decoding, context int
	finishing := make(map[int][]*Request)
	for step := 0; prefilling != nil || decoding > 0 || len(waiting) > 0; step++ {
		if prefilling == nil && decoding == 0 {
			now = max(now, waiting[0].Arrival)
		}
		var ready []*Request
		var chunks, prefill int
		var pairs float64
		for budget := e.MaxBatchedTokens - decoding; prefill < budget; chunks++ {
			if prefilling == nil {
				if len(waiting) == 0 || waiting[0].Arrival > now || (held > 0 && held+waiting[0].footprint() > e.KVTokens) || decoding+chunks >= e.MaxNumSeqs {
					break
				}
				prefilling, waiting = waiting[0], waiting[1:]
				prefilling.Scheduled, held, done = now, held+prefilling.footprint(), prefilling.Cached
			}
			chunk := min(budget-prefill, prefilling.Input-done)
			prefill, pairs = prefill+chunk, pairs+float64(chunk)*(float64(done)+float64(chunk)/2)
			if done += chunk; done == prefilling.Input {
				ready, prefilling = append(ready, prefilling), nil
			}
		}
		seconds := e.stepSeconds(decoding+chunks, prefill, pairs, context)
		factor, steps := 1.0, 1
		if under.Noise != nil {
			factor = math.Exp(under.Noise.NormFloat64() * e.Noise)
		}
		if under.Slowdown != nil {
			factor *= under.Slowdown(now)
		}
		if under.Coarse && chunks == 0 {
			steps = math.MaxInt
			for last := range finishing {
				steps = min(steps, last-step+1)
			}
			if len(waiting) > 0 && waiting[0].Arrival > now {
				steps = min(steps, int(math.Ceil((waiting[0].Arrival-now)/(seconds*factor))))
			}
			seconds = float64(steps) * e.stepSeconds(decoding, 0, 0, context+decoding*(steps-1)/2)
		}
		now, context, step = now+seconds*factor, context+decoding*steps, step+steps-1
		for _, r := range ready {
			r.FirstToken, decoding, context = now, decoding+1, context+r.Input+1
			finishing[step+r.Output-1] = append(finishing[step+r.Output-1], r)
		}
		for _, r := range finishing[step] {
			r.End, decoding, held, context = now, decoding-1, held-r.footprint(), context-r.Input-r.Output
			if r.Next == nil {
				continue
			}
			if next := r.Next(); next != nil {
				// r has left a free place before the queue, so only the earlier arrivals move.
				waiting = requests[len(requests)-len(waiting)-1:]
				earlier := sort.Search(len(waiting)-1, func(i int) bool { return waiting[i+1].Arrival > next.Arrival })
				copy(waiting, waiting[1:1+earlier])
				waiting[earlier] = next
			}
		}
		delete(finishing, step)
	}
	return now
}
