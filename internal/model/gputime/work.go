// Package gputime says how much of a GPU's time a request takes: the quantities that the time is linear in, and the fitted coefficients.
// docs/measured-prices.md has the method.
package gputime

import (
	"time"

	"github.com/gputoll/gputoll/internal/model/sighting"
)

// Kilo is the unit of Pairs and Context, whose sums over a year would otherwise overflow.
const Kilo = 1000

// Work is what a request's GPU time depends on besides its tokens. It adds up.
type Work struct {
	// Pairs counts each fresh input token once for each token before it, and Context does so for each output token.
	Pairs, Context int64
	// EngineMicros is how long an engine ran the request, without its queue. CallMicros is how long a successful call took.
	EngineMicros, CallMicros int64
}

// WorkOf takes tokens that are spread evenly over some sequences.
func WorkOf(tokens sighting.Tokens, sequences int64, engine, call time.Duration) Work {
	fresh, unit := float64(tokens.Input-tokens.Cached), float64(Kilo*max(1, sequences))
	count := func(each, before float64) int64 { return int64(float64(each*before)/unit + 0.5) } // the conversion forbids a fused multiply-add
	return Work{
		Pairs: count(fresh, float64(tokens.Cached)+fresh/2), Context: count(float64(tokens.Output), float64(tokens.Input)+float64(tokens.Output)/2),
		EngineMicros: engine.Microseconds(), CallMicros: call.Microseconds(),
	}
}

// Add adds sign times other.
func (w *Work) Add(other Work, sign int64) {
	w.Pairs += sign * other.Pairs
	w.Context += sign * other.Context
	w.EngineMicros += sign * other.EngineMicros
	w.CallMicros += sign * other.CallMicros
}

// Usage is all that a price can depend on.
type Usage struct {
	Tokens sighting.Tokens
	Work   Work
	// Requests leaves out cache hits.
	Requests int64
}

// Plain is the usage of one request of which only the tokens are known.
func Plain(tokens sighting.Tokens) Usage {
	return Usage{Tokens: tokens, Work: WorkOf(tokens, 1, 0, 0), Requests: min(1, tokens.Total())}
}

// Vector has an integer for each quantity of Usage: an amount of it, or a time or a price for one unit.
type Vector struct {
	Input       int64 `json:"input,omitempty"`
	CachedInput int64 `json:"cached_input,omitempty"`
	Output      int64 `json:"output,omitempty"`
	Pairs       int64 `json:"thousand_pairs,omitempty"`
	Context     int64 `json:"thousand_context_tokens,omitempty"`
	Engine      int64 `json:"engine_microsecond,omitempty"`
	Call        int64 `json:"call_microsecond,omitempty"`
	Request     int64 `json:"request,omitempty"`
}

// Terms returns the places of the fields, in their order.
func (v *Vector) Terms() []*int64 {
	return []*int64{&v.Input, &v.CachedInput, &v.Output, &v.Pairs, &v.Context, &v.Engine, &v.Call, &v.Request}
}

// Units name the Terms for people.
var Units = []string{"fresh input token", "cached input token", "output token", "1,000 prefill pairs", "1,000 decoded context tokens", "engine µs", "call µs", "request"}

// Vector returns the amounts. Input is the fresh part.
func (u Usage) Vector() Vector {
	return Vector{u.Tokens.Input - u.Tokens.Cached, u.Tokens.Cached, u.Tokens.Output, u.Work.Pairs, u.Work.Context, u.Work.EngineMicros, u.Work.CallMicros, u.Requests}
}

// Terms returns the places of the fields, in their order.
func (w *Work) Terms() []*int64 {
	return []*int64{&w.Pairs, &w.Context, &w.EngineMicros, &w.CallMicros}
}
