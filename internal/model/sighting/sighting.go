// Package sighting defines what one span or one spend-log row says about a model call.
// Sightings are small, immutable and free of content.
package sighting

import (
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/gputoll/gputoll/internal/disk/wire"
	"github.com/gputoll/gputoll/internal/model/attr"
)

// Source is the program and dialect that a sighting came from. It is the value of attr.Dialect.
type Source string

// The known sources.
const (
	SourceOTel         Source = "otel"
	SourceOTelV2       Source = "otel_v2"
	SourceLangfuseOTel Source = "langfuse_otel"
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

// Fields implements wire.Record.
func (id *ID) Fields(c *wire.Codec) {
	c.ID(id.Trace[:])
	c.ID(id.Span[:])
	c.Int(&id.Start)
	c.Int(&id.End)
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

// Fields implements wire.Record. Other records embed these, so the list cannot grow.
func (t *Tokens) Fields(c *wire.Codec) {
	c.Int(&t.Input)
	c.Int(&t.Cached)
	c.Int(&t.Output)
	c.Int(&t.Reasoning)
}

// Timings are the phases of a request. Zero means not reported.
type Timings struct {
	Queue, FirstToken, Prefill, Decode time.Duration
}

// Fields implements wire.Record. Other records embed these, so the list cannot grow.
func (t *Timings) Fields(c *wire.Codec) {
	c.Duration(&t.Queue)
	c.Duration(&t.FirstToken)
	c.Duration(&t.Prefill)
	c.Duration(&t.Decode)
}

// Sighting is what one span says.
type Sighting struct {
	ID
	Parent pcommon.SpanID
	Role   attr.Role
	Source Source

	Failed    bool
	ErrorType string
	Stream    bool
	CacheHit  bool

	// ResponseID is the gateway's response id, or the engine's request id.
	ResponseID     string
	CallID         string
	LiteLLMTraceID string

	Model       string
	PublicModel string
	Provider    string
	Service     string

	Caller  Caller
	Tokens  Tokens
	Choices int64
	Timings Timings
	// GatewayCost is zero when the gateway did not price the call.
	GatewayCost NanoUSD
	// GatewayZero is set when the gateway stated a cost of 0, as opposed to none.
	GatewayZero bool
	// SetAside names the figure that was unusable and was left out.
	SetAside Fault
}

// ParentRef identifies the span's parent.
func (s *Sighting) ParentRef() Ref { return Ref{s.Trace, s.Parent} }

// Fields implements wire.Record.
func (s *Sighting) Fields(c *wire.Codec) {
	s.ID.Fields(c)
	c.ID(s.Parent[:])
	c.String((*string)(&s.Role))
	c.String((*string)(&s.Source))
	c.String(&s.ResponseID)
	c.String(&s.CallID)
	c.String(&s.Model)
	c.String(&s.Service)
	s.Tokens.Fields(c)
	s.Timings.Fields(c)
	c.Int(&s.Choices)
	c.Bool(&s.Failed)
	c.String(&s.ErrorType)
	c.Bool(&s.Stream)
	c.Bool(&s.CacheHit)
	c.String(&s.LiteLLMTraceID)
	c.String(&s.PublicModel)
	c.String(&s.Provider)
	c.Int((*int64)(&s.GatewayCost))
	s.Caller.Fields(c)
	c.String((*string)(&s.SetAside))
	c.Bool(&s.GatewayZero)
}
