package sighting

import (
	"math"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/model/calltype"
)

// IDOf returns the key of a span. A missing time copies the other one, as in Langfuse.
func IDOf(span ptrace.Span) ID {
	start := int64(min(span.StartTimestamp(), math.MaxInt64))
	end := int64(min(span.EndTimestamp(), math.MaxInt64))
	if start == 0 {
		start = end
	}
	return ID{Ref: Ref{span.TraceID(), span.SpanID()}, Start: start, End: max(start, end)}
}

// FromSpan returns what a normalized span says about a call, or nil when it says nothing.
func FromSpan(resource pcommon.Resource, span ptrace.Span) *Sighting {
	role := attr.RoleOf(span)
	if !describesCall(role, span) {
		return nil
	}
	s := new(Sighting)
	s.readSpan(role, resource, span)
	return s
}

// ReadSpan is FromSpan for a caller that reuses s. It reports whether the span says anything.
func (s *Sighting) ReadSpan(resource pcommon.Resource, span ptrace.Span) bool {
	role := attr.RoleOf(span)
	says := describesCall(role, span)
	if says {
		s.readSpan(role, resource, span)
	}
	return says
}

// describesCall is true of a request's root only if it names the team, which a call's own span can lose.
func describesCall(role attr.Role, span ptrace.Span) bool {
	if role == attr.RoleGateway {
		return span.Kind() == ptrace.SpanKindServer && attr.Str(span.Attributes(), attr.Team) != ""
	}
	return role != attr.RoleOther
}

func (s *Sighting) readSpan(role attr.Role, resource pcommon.Resource, span ptrace.Span) {
	*s = Sighting{
		ID:     IDOf(span),
		Parent: span.ParentSpanID(),
		Role:   role,
		Failed: span.Status().Code() == ptrace.StatusCodeError,
	}
	if role == attr.RoleGateway {
		// As its own parent it stands beside the call, like a note.
		s.Parent = s.Span
		s.Caller.Read(span.Attributes())
		return
	}
	for key, value := range span.Attributes().All() {
		s.read(key, value)
	}
	switch role {
	case attr.RoleEngine:
		s.ResponseID = Clip(attr.Str(span.Attributes(), attr.EngineRequestID))
		s.Service = Clip(attr.Str(resource.Attributes(), attr.ServiceName))
		s.Replica = replicaOf(resource)
	default:
		s.Truncated = role == attr.RoleCall && span.DroppedAttributesCount() > 0
		s.Caller.Read(span.Attributes())
	}
	if !s.Tokens.Plausible() {
		s.Tokens, s.SetAside = Tokens{}, FaultTokens
	}
}

// replicaOf names the instance of a service as closely as its resource allows.
func replicaOf(resource pcommon.Resource) string {
	for _, key := range [...]string{attr.ServiceInstance, attr.HostName, attr.ServiceName} {
		// A stateful set's ordinal, which some use for an instance id, can arrive as a number.
		if value, ok := resource.Attributes().Get(key); ok && value.AsString() != "" {
			return Clip(value.AsString())
		}
	}
	return ""
}

func (s *Sighting) read(key string, value pcommon.Value) {
	switch key {
	case attr.Dialect:
		s.Source = Source(Clip(value.Str()))
	case attr.Work:
		s.Work = calltype.Work(Clip(value.Str()))
	case attr.ResponseID:
		s.ResponseID = Clip(value.Str())
	case attr.CallID:
		s.CallID = Clip(value.Str())
	case attr.LiteLLMTraceID:
		s.LiteLLMTraceID = Clip(value.Str())
	case attr.Model:
		s.Model = Clip(value.Str())
	case attr.PublicModel:
		s.PublicModel = Clip(value.Str())
	case attr.Provider:
		s.Provider = Clip(value.Str())
	case attr.Messages:
		s.Messages = value.Bool()
	case attr.FromCache:
		s.FromCache = value.Bool()
	case attr.Endpoint:
		s.Endpoint = Clip(value.Str())
	case attr.ErrorType:
		s.ErrorType = Clip(value.Str())
	case attr.Stream:
		s.Stream = value.Bool()
	case attr.GatewayCacheHit:
		s.CacheHit = value.Bool()
	case attr.GatewayCost:
		s.GatewayCost, s.GatewayZero = NanoUSDOf(value.Double()), value.Type() == pcommon.ValueTypeDouble && value.Double() == 0
	case attr.ChoiceCount:
		s.Choices = value.Int()
	case attr.InputTokens:
		s.Tokens.Input = value.Int()
	case attr.CachedTokens:
		s.Tokens.Cached = value.Int()
	case attr.OutputTokens:
		s.Tokens.Output = value.Int()
	case attr.ReasoningTokens:
		s.Tokens.Reasoning = value.Int()
	case attr.QueueTime:
		s.Timings.Queue = attr.AsDuration(value)
	case attr.FirstTokenTime, attr.FirstChunkTime:
		s.Timings.FirstToken = attr.AsDuration(value)
	case attr.PrefillTime:
		s.Timings.Prefill = attr.AsDuration(value)
	case attr.DecodeTime:
		s.Timings.Decode = attr.AsDuration(value)
	}
}
