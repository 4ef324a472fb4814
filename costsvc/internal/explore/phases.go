package explore

import (
	"time"

	"github.com/gputoll/gputoll/internal/model/match"
)

// Phases are a call's times besides the engine's own, in seconds. Nil is unknown, or without a retry no failed attempt.
type Phases struct {
	FailedAttempts, Gateway *float64
	// FirstToken counts from the start of the call.
	FirstToken *float64
}

// PhasesOf trusts the engine's clock only where it places the engine's work inside the call.
func PhasesOf(r *match.Request) (p Phases) {
	firstToken, worked := r.Timings.FirstToken, engineTime(r)
	if outside := r.Duration() - worked; r.Gateway && worked > 0 && outside >= 0 {
		before := time.Duration(r.FirstTokenAt-r.Start) - firstToken
		placed := firstToken > 0 && before >= 0 && before <= outside
		switch {
		case !r.Retried:
			p.Gateway = new(outside.Seconds())
		case placed:
			p.FailedAttempts, p.Gateway = new(before.Seconds()), new((outside - before).Seconds())
		default:
			p.FailedAttempts, before, placed = new(outside.Seconds()), outside, firstToken > 0
		}
		if placed {
			firstToken += before
		}
	}
	if firstToken > 0 {
		p.FirstToken = new(firstToken.Seconds())
	}
	return p
}

// engineTime is 0 where it is unknown. The phases are those of the longest span, and some engines report only the queue.
func engineTime(r *match.Request) time.Duration {
	t := r.Timings
	complete := t.Prefill > 0 && (t.Decode > 0 || r.Tokens.Output <= 1)
	switch ran := time.Duration(r.Work.EngineMicros) * time.Microsecond; {
	case complete && r.Sequences <= 1:
		return t.Queue + t.Prefill + t.Decode
	case r.Sequences > 0:
		return t.Queue + ran
	default:
		return 0
	}
}
