// Package spantest builds spans and runs processors for tests.
package spantest

import (
	"encoding/binary"
	"maps"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

// Epoch is the time from which a Span's times count.
var Epoch = time.Date(2026, time.October, 15, 12, 0, 0, 0, time.UTC)

// Attrs are attributes, with the values that pcommon.Map.FromRaw accepts.
type Attrs = map[string]any

// Span describes a span. Its methods return changed copies. An id of 0 is no id.
type Span struct {
	Name              string
	Trace, ID, Parent uint64
	Start, End        time.Duration
	Kind              ptrace.SpanKind
	Status            ptrace.StatusCode
	Attrs, Resource   Attrs
	Scope             string
}

// Call is a normalized otel call span that lasts a second, with 1,000 input and 500 output tokens.
func Call(trace, id uint64, responseID string) Span {
	return Span{Name: "call", Trace: trace, ID: id, End: time.Second}.Tokens(1000, 500).With(Attrs{
		attr.SpanRole: string(attr.RoleCall), attr.Dialect: string(sighting.SourceOTel),
		attr.ResponseID: responseID, attr.Model: "acme/chat", attr.Team: "search",
	})
}

// FailedCall is a Call that ended in an error and knows neither an id nor usage.
func FailedCall(trace, id uint64) Span {
	return Call(trace, id, "").Failed().Without(attr.ResponseID, attr.InputTokens, attr.OutputTokens)
}

// Engine is the normalized engine span that served a Call.
func Engine(trace, id uint64, requestID string) Span {
	span := Span{Name: "llm_request", Trace: trace, ID: id, Resource: Attrs{attr.ServiceName: "vllm-a"}}
	return span.During(10*time.Millisecond, 990*time.Millisecond).Tokens(1000, 500).With(Attrs{
		attr.SpanRole: string(attr.RoleEngine), attr.Dialect: string(sighting.SourceVLLM), attr.EngineRequestID: requestID,
	})
}

// Child is a span of the given role that lasts as long as s and hangs from it.
func (s Span) Child(id uint64, role attr.Role) Span {
	child := Span{Name: string(role), Trace: s.Trace, ID: id, Parent: s.ID, Start: s.Start, End: s.End}
	if role == attr.RoleOther {
		return child
	}
	return child.With(Attrs{attr.SpanRole: string(role)})
}

// With sets attributes.
func (s Span) With(attrs Attrs) Span {
	merged := Attrs{}
	maps.Copy(merged, s.Attrs)
	maps.Copy(merged, attrs)
	s.Attrs = merged
	return s
}

// Without removes attributes.
func (s Span) Without(keys ...string) Span {
	s = s.With(nil)
	for _, key := range keys {
		delete(s.Attrs, key)
	}
	return s
}

// Tokens sets the token counts.
func (s Span) Tokens(input, output int) Span {
	return s.With(Attrs{attr.InputTokens: input, attr.OutputTokens: output})
}

// Under sets the parent.
func (s Span) Under(parent uint64) Span {
	s.Parent = parent
	return s
}

// During sets the times.
func (s Span) During(start, end time.Duration) Span {
	s.Start, s.End = start, end
	return s
}

// Later moves the span in time.
func (s Span) Later(d time.Duration) Span { return s.During(s.Start+d, s.End+d) }

// Failed sets the error status.
func (s Span) Failed() Span {
	s.Status = ptrace.StatusCodeError
	return s
}

// Sighting returns what the span says about a call.
func (s Span) Sighting() *sighting.Sighting {
	rs := Traces(s).ResourceSpans().At(0)
	return sighting.FromSpan(rs.Resource(), rs.ScopeSpans().At(0).Spans().At(0))
}

// Traces builds a batch. It panics on an attribute of a type that OTLP lacks.
func Traces(spans ...Span) ptrace.Traces {
	td := ptrace.NewTraces()
	for _, s := range spans {
		rs := td.ResourceSpans().AppendEmpty()
		ss := rs.ScopeSpans().AppendEmpty()
		ss.Scope().SetName(s.Scope)
		span := ss.Spans().AppendEmpty()
		span.SetName(s.Name)
		span.SetTraceID(TraceID(s.Trace))
		span.SetSpanID(SpanID(s.ID))
		span.SetParentSpanID(SpanID(s.Parent))
		span.SetStartTimestamp(pcommon.NewTimestampFromTime(Epoch.Add(s.Start)))
		span.SetEndTimestamp(pcommon.NewTimestampFromTime(Epoch.Add(s.End)))
		span.SetKind(s.Kind)
		span.Status().SetCode(s.Status)
		fill(rs.Resource().Attributes(), s.Resource)
		fill(span.Attributes(), s.Attrs)
	}
	return td
}

func fill(m pcommon.Map, attrs Attrs) {
	if err := m.FromRaw(attrs); err != nil {
		panic(err)
	}
}

// TraceID returns the id that a Span's number stands for.
func TraceID(n uint64) (id pcommon.TraceID) {
	binary.BigEndian.PutUint64(id[8:], n)
	return id
}

// SpanID returns the id that a Span's number stands for.
func SpanID(n uint64) (id pcommon.SpanID) {
	binary.BigEndian.PutUint64(id[:], n)
	return id
}

// Spans lists the spans of the batches.
func Spans(batches ...ptrace.Traces) []ptrace.Span {
	var spans []ptrace.Span
	for _, td := range batches {
		for _, span := range attr.Spans(td) {
			spans = append(spans, span)
		}
	}
	return spans
}
