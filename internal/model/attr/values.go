package attr

import (
	"iter"
	"math"
	"strconv"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

// maxDuration bounds engine timings: vLLM subtracts unset timestamps for requests that never ran.
const maxDuration = 7 * 24 * time.Hour

// Spans yields every span of td with its resource.
func Spans(td ptrace.Traces) iter.Seq2[pcommon.Resource, ptrace.Span] {
	return func(yield func(pcommon.Resource, ptrace.Span) bool) {
		for _, rs := range td.ResourceSpans().All() {
			for _, ss := range rs.ScopeSpans().All() {
				for _, span := range ss.Spans().All() {
					if !yield(rs.Resource(), span) {
						return
					}
				}
			}
		}
	}
}

// Writable returns td, or a copy if the Collector has marked it as shared with another consumer.
//
// The stages after llm_correlate call it in place of declaring MutatesData. That declaration counts for their whole
// pipeline, so the Collector would copy every batch on its way to llm_correlate, which passes on batches of its own.
func Writable(td ptrace.Traces) ptrace.Traces {
	if !td.IsReadOnly() {
		return td
	}
	own := ptrace.NewTraces()
	td.CopyTo(own)
	return own
}

// RemoveSpans removes the spans that match, and the scopes and resources left empty.
func RemoveSpans(td ptrace.Traces, remove func(ptrace.Span) bool) {
	td.ResourceSpans().RemoveIf(func(rs ptrace.ResourceSpans) bool {
		rs.ScopeSpans().RemoveIf(func(ss ptrace.ScopeSpans) bool {
			ss.Spans().RemoveIf(remove)
			return ss.Spans().Len() == 0
		})
		return rs.ScopeSpans().Len() == 0
	})
}

// RoleOf returns the role that llm_normalize gave the span.
func RoleOf(span ptrace.Span) Role {
	role := Role(Str(span.Attributes(), SpanRole))
	for _, known := range [...]Role{RoleGateway, RoleCall, RoleRaw, RoleNote, RoleEngine} {
		if role == known {
			return known // the constant, so that holding a role does not hold the span's copy
		}
	}
	return RoleOther
}

// Str returns a string attribute, or "" when it is absent or of another type.
func Str(m pcommon.Map, key string) string {
	if v, ok := m.Get(key); ok {
		return v.Str()
	}
	return ""
}

// PutStr sets a string attribute unless the value is empty.
func PutStr(m pcommon.Map, key, value string) {
	if value != "" {
		m.PutStr(key, value)
	}
}

// Bool reports whether a boolean attribute is present and true.
func Bool(m pcommon.Map, key string) bool {
	v, ok := m.Get(key)
	return ok && v.Bool()
}

// Int returns an integer attribute, or 0.
func Int(m pcommon.Map, key string) int64 {
	if v, ok := m.Get(key); ok {
		return v.Int()
	}
	return 0
}

// Number reads a finite number, whether it was sent as an integer, a double or text.
func Number(v pcommon.Value) (float64, bool) {
	var n float64
	switch v.Type() {
	case pcommon.ValueTypeInt:
		n = float64(v.Int())
	case pcommon.ValueTypeDouble:
		n = v.Double()
	case pcommon.ValueTypeStr:
		var err error
		if n, err = strconv.ParseFloat(v.Str(), 64); err != nil {
			return 0, false
		}
	default:
		return 0, false
	}
	return n, !math.IsNaN(n) && !math.IsInf(n, 0)
}

// AsDuration reads seconds. It returns 0, which means "not reported", for negative and absurd values.
func AsDuration(v pcommon.Value) time.Duration {
	seconds, ok := Number(v)
	if !ok || seconds < 0 || seconds > maxDuration.Seconds() {
		return 0
	}
	return max(time.Duration(math.Round(seconds*float64(time.Second))), time.Nanosecond)
}

// Duration returns an attribute that holds seconds, or 0.
func Duration(m pcommon.Map, key string) time.Duration {
	if v, ok := m.Get(key); ok {
		return AsDuration(v)
	}
	return 0
}

// PutDuration sets an attribute in seconds unless the duration was not reported.
func PutDuration(m pcommon.Map, key string, d time.Duration) {
	if d > 0 {
		m.PutDouble(key, d.Seconds())
	}
}

// PutStrings sets a string array attribute unless the list is empty.
func PutStrings(m pcommon.Map, key string, values []string) {
	if len(values) == 0 {
		return
	}
	slice := m.PutEmptySlice(key)
	for _, value := range values {
		slice.AppendEmpty().SetStr(value)
	}
}
