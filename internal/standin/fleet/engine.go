package fleet

import (
	"math"
	"math/rand/v2"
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

// serve plays one replica, first come first served and with chunked prefill. It fills in the times and returns the last.
func (e Engine) serve(waiting []*Request, noise *rand.Rand) (now float64) {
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
		if noise != nil {
			seconds *= math.Exp(noise.NormFloat64() * e.Noise)
		}
		now, context = now+seconds, context+decoding
		for _, r := range ready {
			r.FirstToken, decoding, context = now, decoding+1, context+r.Input+1
			finishing[step+r.Output-1] = append(finishing[step+r.Output-1], r)
		}
		for _, r := range finishing[step] {
			r.End, decoding, held, context = now, decoding-1, held-r.footprint(), context-r.Input-r.Output
		}
		delete(finishing, step)
	}
	return now
}
