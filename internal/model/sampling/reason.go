package sampling

import "slices"

// Reason is why spans are kept. It is the value of attr.SamplingReason and a metric label.
type Reason string

// The reasons, and the lack of one.
const (
	ReasonFailed     Reason = "failed"
	ReasonRetried    Reason = "retried"
	ReasonDuration   Reason = "duration"
	ReasonFirstToken Reason = "time_to_first_token"
	ReasonPerToken   Reason = "time_per_output_token" //nolint:gosec // a model's token, not a credential
	ReasonQueue      Reason = "queue"
	ReasonExperiment Reason = "experiment"
	ReasonBaseline   Reason = "baseline"
	ReasonTraceKept  Reason = "trace_kept"
	Dropped          Reason = "dropped"
	// Background drops a trace that serves no request, whatever the baseline.
	Background Reason = "background"
)

// byWeight orders the reasons from the most telling.
var byWeight = []Reason{
	ReasonRetried, ReasonFailed, ReasonQueue, ReasonFirstToken, ReasonPerToken, ReasonDuration, ReasonExperiment, ReasonBaseline, ReasonTraceKept, Dropped,
}

// Stronger returns the more telling of two reasons.
func Stronger(a, b Reason) Reason {
	if slices.Index(byWeight, b) < slices.Index(byWeight, a) {
		return b
	}
	return a
}
