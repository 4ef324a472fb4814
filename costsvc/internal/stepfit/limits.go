package stepfit

import (
	"cmp"
	"math"
	"slices"

	"github.com/gputoll/gputoll/internal/model/gputime"
)

const (
	// usualPlaces is vLLM's max_num_seqs on most GPUs.
	usualPlaces = 256
	// sweep is how long a data-centre GPU takes to read its memory once. A full step reads the weights and the whole cache.
	sweep = 0.026
	// usualFill is below 1 because the request at the head of the queue seldom fits the gap. It was chosen on simulated fleets.
	usualFill = 0.85
	// fewestWaits is how many requests must have waited at a level for it to be a limit.
	fewestWaits = 10
)

// level is what runs on a replica.
type level struct{ sequences, tokens float64 }

// admission is the level with a request that has just left the queue, and whether it had waited for room.
type admission struct {
	level
	waited bool
}

func admissionsOf(series Series, steps *gputime.Steps) (all []admission) {
	type event struct {
		at, sign float64
		request  *Request
	}
	var events []event
	for i := range series.Requests {
		if r := &series.Requests[i]; r.End > r.Scheduled {
			// Rounding must not let a request in before the one that made room has left.
			events = append(events, event{r.Scheduled, 1, r}, event{max(r.End-1e-3, (r.Scheduled+r.End)/2), -1, r})
		}
	}
	slices.SortStableFunc(events, func(a, b event) int { return cmp.Compare(a.at, b.at) })
	var now level
	var lastAdmitted float64
	l := loadOf(series.Requests)
	for _, e := range events {
		r := e.request
		if now = (level{now.sequences + e.sign*r.Sequences, now.tokens + e.sign*r.footprint()}); e.sign < 0 {
			continue
		}
		// A step with room would have taken it, unless a prompt used up the step's tokens.
		since := max(r.Arrived, lastAdmitted)
		meanwhile := l.between(since, r.Scheduled)
		prefilling := (steps.PrefillToken*meanwhile[prefillToken] + steps.PrefillPair*meanwhile[prefillPair]) / float64(steps.Ranks)
		step := steps.Fixed + (steps.Sequence*now.sequences+steps.ContextToken*now.tokens)/float64(steps.Ranks)
		all, lastAdmitted = append(all, admission{now, r.Scheduled-since > 2*prefilling+2*step}), r.Scheduled
	}
	return all
}

// limitsOf completes the given limits with what ran while others waited, and else with what is usual.
// usableRoom is how much of the cache a busy engine fills.
func limitsOf(in Input, steps *gputime.Steps) (places, room gputime.Limit, usableRoom float64) {
	var sequences, tokens, sequencesAtWaits, tokensAtWaits []float64
	for _, series := range in.Series {
		for _, a := range admissionsOf(series, steps) {
			if sequences, tokens = append(sequences, a.sequences/in.Seen), append(tokens, a.tokens/in.Seen); a.waited {
				sequencesAtWaits, tokensAtWaits = append(sequencesAtWaits, a.sequences/in.Seen), append(tokensAtWaits, a.tokens/in.Seen)
			}
		}
	}
	ranks := float64(steps.Ranks)
	usualRoom := math.Inf(1)
	if steps.ContextToken > 0 {
		usualRoom = ranks * max(sweep-steps.Fixed, steps.Fixed/2) / steps.ContextToken
	}
	peak := level{quantile(0.999, sequences), quantile(0.999, tokens)}
	// Requests differ in size, so waits that all end at one number of them are for a place.
	exactness := 0.97 - 3*math.Sqrt((1-in.Seen)/peak.sequences)
	byPlaces := near(sequencesAtWaits, peak.sequences*exactness, 0.5)
	var byRoom float64
	if byPlaces == 0 {
		byRoom = near(tokensAtWaits, peak.tokens*0.7, 0.5)
	}
	places = choose(in.MaxNumSeqs, ranks, byPlaces, peak.sequences, ranks*usualPlaces)
	const mostTokensInAPlace = 1 << 20
	room = choose(in.KVCacheTokens, ranks, byRoom, peak.tokens, min(usualRoom, float64(places.Value)*mostTokensInAPlace))
	return places, room, min(max(byRoom, usualFill*float64(room.Value)), float64(room.Value))
}

// near returns the median of the values from a level up, or 0 unless they are enough in number and share.
func near(values []float64, least, share float64) float64 {
	high := slices.DeleteFunc(slices.Clone(values), func(v float64) bool { return v < least })
	if len(high) < fewestWaits || float64(len(high)) < share*float64(len(values)) {
		return 0
	}
	return quantile(0.5, high)
}

// choose takes a given limit for one rank's.
func choose(given gputime.Limit, ranks, observed, peak, usual float64) gputime.Limit {
	switch {
	case given.Value > 0:
		if observed > 0 {
			ranks = 1
		}
		// What ran tells of ranks that the times did not show, and of prefixes that requests share.
		ranks = max(ranks, math.Floor(peak/float64(given.Value)+0.25))
		return gputime.Limit{Value: given.Value * int64(ranks), Source: given.Source}
	case observed > 0:
		return gputime.Limit{Value: int64(math.Round(observed)), Source: gputime.Observed}
	default:
		return gputime.Limit{Value: int64(max(usual, peak)), Source: gputime.Assumed}
	}
}
