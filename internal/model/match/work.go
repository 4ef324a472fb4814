package match

import (
	"math"
	"time"

	"github.com/gputoll/gputoll/internal/model/calltype"
	"github.com/gputoll/gputoll/internal/model/gputime"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

// describeWork comes after the tokens and the prefill's share are known.
func (c *Call) describeWork(r *Request) {
	if r.Usage == UsageNone {
		return
	}
	isOther := func(s *sighting.Sighting) bool { return r.Other.Service != "" && s.Service != r.Service }
	if r.Other.Service != "" {
		spans, ran := running(c.Engines, isOther)
		r.Other.Work = gputime.WorkOf(r.Other.Tokens, spans, ran, 0)
	}
	spans, ran := running(c.Engines, func(s *sighting.Sighting) bool { return !isOther(s) })
	var lasted time.Duration
	if r.Status == StatusOK {
		lasted = min(r.Duration(), time.Duration(longestCall))
	}
	// Without its spans, the call's own time is the best that is known of the engine's.
	if spans == 0 {
		ran = lasted
	}
	own := r.Tokens
	own.Add(r.Other.Tokens, -1)
	r.Work, r.Sequences = gputime.WorkOf(own, spans, ran, lasted), spans
	r.Work.Add(r.Other.Work, 1)
}

// running returns how many of the spans pass a test, and the time from when the first left its queue until the last ended.
func running(spans []*sighting.Sighting, test func(*sighting.Sighting) bool) (count int64, ran time.Duration) {
	first, last := int64(math.MaxInt64), int64(0)
	for _, span := range spans {
		if test(span) {
			count, first, last = count+1, min(first, span.Start+int64(span.Timings.Queue)), max(last, span.End)
		}
	}
	return count, time.Duration(min(max(0, last-first), longestCall))
}

// Billable returns all that the request's price can depend on.
func (r *Request) Billable(isPrefill bool) gputime.Usage {
	usage := gputime.Usage{Tokens: r.Tokens, Work: r.Work}
	if !isPrefill && (r.Status == StatusOK || (r.Status == StatusFailed && r.Served)) {
		usage.Requests = 1
	}
	return usage
}

// Upgrade estimates what an earlier release did not store.
func (r *Request) Upgrade() {
	r.Waste = wasteOf(r, calltype.IsDisconnect(r.ErrorType))
	if r.Usage != UsageNone && (r.Status == StatusOK || r.Served) {
		lasted := min(r.Duration(), time.Duration(longestCall))
		r.Work = gputime.WorkOf(r.Tokens, 1, max(0, lasted-r.Timings.Queue), lasted)
	}
}
