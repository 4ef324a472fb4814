package match

import (
	"github.com/gputoll/gputoll/internal/model/calltype"
	"github.com/gputoll/gputoll/internal/model/engine"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

// Waste says why a call's answer reached nobody. It is empty where the status tells all.
type Waste string

// The kinds of waste.
const (
	Abandoned Waste = "abandoned"
	TimedOut  Waste = "timeout"
	// FailedAttempt is any other failure for which a model had worked.
	FailedAttempt Waste = "failed_attempt"
)

func isAbandoned(s *sighting.Sighting) bool {
	return s.ErrorType == engine.Aborted || calltype.IsDisconnect(s.ErrorType)
}

func isInterrupted(s *sighting.Sighting) bool {
	return isAbandoned(s) || calltype.IsTimeout(s.ErrorType)
}

func wasteOf(r *Request, abandoned bool) Waste {
	switch {
	case r.Status == StatusFailed && calltype.IsTimeout(r.ErrorType):
		return TimedOut
	case abandoned:
		return Abandoned
	case r.Status == StatusFailed && (r.Served || r.Tokens.Total() > 0):
		return FailedAttempt
	default:
		return ""
	}
}
