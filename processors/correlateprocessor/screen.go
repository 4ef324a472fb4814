package correlateprocessor

import (
	"strings"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/processors/internal/screen"
)

// mustBeSeen reports whether the span could sway the sampler in a way that the index does not record.
func mustBeSeen(span ptrace.Span) bool {
	for key, value := range span.Attributes().All() {
		if strings.HasPrefix(key, attr.CallPrefix) || attr.MarksFailure(span, key, value) || attr.MarksExperiment(key, value) {
			return true
		}
	}
	return span.Status().Code() == ptrace.StatusCodeError
}

// droppedCalls returns the number of the release's calls if the sampler is sure to drop all its spans, and else 0.
// It overwrites outline.
func (r *traceRelease) droppedCalls(sampler screen.Sampler, outline ptrace.Span) (calls int64) {
	for _, out := range r.spans {
		if out.duplicate {
			continue
		}
		if out.span.mustBeSeen || (!out.moves && out.span.trace.id != r.trace) {
			return 0
		}
		if out.due == nil || out.due.usageSpan != out.span {
			continue
		}
		// Only a call span's sighting has all that the sampler would read from the span itself.
		if out.span.role() != attr.RoleCall {
			return 0
		}
		own, attrs := out.span.sighting, outline.Attributes()
		attrs.Clear()
		attrs.EnsureCapacity(outlineAttributes)
		attr.PutStr(attrs, attr.Team, own.Caller.Team)
		attr.PutStr(attrs, attr.Session, own.Caller.Session)
		attr.PutStr(attrs, attr.Model, own.Model)
		attr.PutStr(attrs, attr.PublicModel, own.PublicModel)
		outline.SetTraceID(r.trace)
		if out.rewrite(outline, r.continued); !sampler.Drops(outline) {
			return 0
		}
		calls++
	}
	return calls
}

// outlineAttributes is room for what rewrite usually puts on a call.
const outlineAttributes = 24
