// Package partition lets a receiver of an ordered log run llm_correlate on that log's time, once for each partition.
// The same records then lead to the same releases on any collector, which is how one takes over from another.
package partition

import (
	"context"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"
)

// State is what another collector needs, besides the records, to reach the same point. Its JSON is a stored format.
type State struct {
	// Clock is the time of the last sweep.
	Clock time.Time `json:"clock"`
	// HeldSince is when the oldest held span arrived, or Clock if that is earlier.
	HeldSince time.Time `json:"held_since"`
	// The settings that decide what has been released by Clock.
	Grace           time.Duration `json:"grace"`
	MaxCallDuration time.Duration `json:"max_call_duration"`
	MaxBytes        int64         `json:"max_bytes"`
	MaxMemoryBytes  int64         `json:"max_memory_bytes"`
}

// Correlator holds the spans of one partition. It releases only within its methods, and passes their context on.
// It is not safe for concurrent use.
type Correlator interface {
	// Hold fails rather than shed spans. They count as having arrived no earlier than the clock.
	Hold(ctx context.Context, td ptrace.Traces, arrived time.Time) error
	// Advance moves the clock in steps, never back, and reports whether it did so and released what was due.
	Advance(ctx context.Context, to time.Time) (swept bool, err error)
	// EndReplay releases all that the previous owner had released, and goes on with this collector's settings.
	EndReplay(ctx context.Context) error
	State() State
	// Close discards what is held.
	Close(ctx context.Context) error
}

// Opener makes an empty Correlator. Given the previous owner's state, its clock stops there until EndReplay.
type Opener func(ctx context.Context, domain string, previous *State) (Correlator, error)

// Request is addressed to llm_correlate, in the context of a batch. It has either Opener or Holder.
type Request struct {
	// Opener is to be filled in.
	Opener *Opener
	// Holder is to hold the batch.
	Holder  Correlator
	Arrived time.Time
}

type requestKey struct{}

// WithRequest returns a context that carries the request.
func WithRequest(ctx context.Context, r *Request) context.Context {
	return context.WithValue(ctx, requestKey{}, r)
}

// RequestOf returns the context's request, or nil.
func RequestOf(ctx context.Context) *Request {
	r, _ := ctx.Value(requestKey{}).(*Request)
	return r
}
