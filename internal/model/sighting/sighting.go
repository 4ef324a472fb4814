// Package sighting defines what one span or one spend-log row says about a model call.
// Sightings are small, immutable and free of content.
package sighting

import (
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/model/calltype"
)

// Source is the program and dialect that a sighting came from. It is the value of attr.Dialect.
type Source string

// The known sources.
const (
	SourceOTel         Source = "otel"
	SourceOTelV2       Source = "otel_v2"
	SourceLangfuseOTel Source = "langfuse_otel"
	SourceLangfuse     Source = "langfuse"
	SourceVLLM         Source = "vllm"
)

// Ref identifies a span.
type Ref struct {
	Trace pcommon.TraceID
	Span  pcommon.SpanID
}

// ID is a sighting's deterministic key. The times keep spans without usable ids apart.
type ID struct {
	Ref
	// Start and End are Unix nanoseconds.
	Start, End int64
}

// Tokens are token counts. Input includes Cached, and Output includes Reasoning.
type Tokens struct {
	Input, Cached, Output, Reasoning int64
}

// Total is the number of tokens in and out.
func (t Tokens) Total() int64 { return t.Input + t.Output }

// Add adds sign times other.
func (t *Tokens) Add(other Tokens, sign int64) {
	t.Input += sign * other.Input
	t.Cached += sign * other.Cached
	t.Output += sign * other.Output
	t.Reasoning += sign * other.Reasoning
}

// Timings are the phases of a request. Zero means not reported.
type Timings struct {
	Queue, FirstToken, Prefill, Decode time.Duration
}

// Sighting is what one span says. fields.go lists its fields for encoding.
type Sighting struct {
	ID
	Parent pcommon.SpanID
	Role   attr.Role
	Source Source

	// The flags stand together, so that they share one word.
	Failed, Stream, CacheHit bool
	// GatewayZero is set when the gateway stated a cost of 0, as opposed to none.
	GatewayZero bool
	// Truncated is set when the sender dropped attributes of a call's span.
	Truncated bool
	// Messages is set for the Messages API, whose reports can leave cached tokens out of the input, and can start late.
	Messages bool
	// FromCache is set on a raw child that holds an embedding from the cache.
	FromCache bool
	ErrorType string
	Work      calltype.Work

	// ResponseID is the gateway's response id, or the engine's request id.
	ResponseID     string
	CallID         string
	LiteLLMTraceID string

	Model       string
	PublicModel string
	Provider    string
	// Endpoint is the engine.Address that the gateway called.
	Endpoint string
	// Service is an engine's service name, and Replica the instance of it. Both are empty for the gateway.
	Service, Replica string

	Caller  Caller
	Tokens  Tokens
	Choices int64
	Timings Timings
	// GatewayCost is zero when the gateway did not price the call.
	GatewayCost NanoUSD
	// SetAside names the figure that was unusable and was left out.
	SetAside Fault
}

// ParentRef identifies the span's parent.
func (s *Sighting) ParentRef() Ref { return Ref{s.Trace, s.Parent} }
