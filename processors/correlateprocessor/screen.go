package correlateprocessor

import (
	"strings"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/processors/internal/screen"
)

// mustBeSeen reports whether the span could sway the sampler in a way that the index does not record.
func mustBeSeen(span ptrace.Span) bool {
	for key := range span.Attributes().All() {
		if strings.HasPrefix(key, attr.CallPrefix) {
			return true
		}
	}
	return span.Status().Code() == ptrace.StatusCodeError
}

// droppedCalls returns the number of the parcel's calls if the sampler is sure to drop all its spans, and else 0.
// It overwrites outline.
func (p *parcel) droppedCalls(sampler screen.Sampler, outline ptrace.Span) (calls int64) {
	for _, ship := range p.shipments {
		if ship.duplicate {
			continue
		}
		if ship.span.mustBeSeen || (!ship.moves && ship.span.trace.id != p.trace) {
			return 0
		}
		if ship.due == nil || ship.due.speaker != ship.span {
			continue
		}
		// Only a call span's sighting has all that the sampler would read from the span itself.
		if ship.span.role() != attr.RoleCall {
			return 0
		}
		own, attrs := ship.span.sighting, outline.Attributes()
		attrs.Clear()
		attrs.EnsureCapacity(outlineAttributes)
		attr.PutStr(attrs, attr.Team, own.Caller.Team)
		attr.PutStr(attrs, attr.Session, own.Caller.Session)
		attr.PutStr(attrs, attr.Model, own.Model)
		attr.PutStr(attrs, attr.PublicModel, own.PublicModel)
		outline.SetTraceID(p.trace)
		if ship.rewrite(outline, p.continued); !sampler.Drops(outline) {
			return 0
		}
		calls++
	}
	return calls
}

// outlineAttributes is room for what rewrite usually puts on a call.
const outlineAttributes = 24
