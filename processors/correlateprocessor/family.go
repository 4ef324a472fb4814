package correlateprocessor

import (
	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/gputoll/gputoll/internal/model/attr"
)

// family is the held part of one trace, with the calls that have left it or are leaving.
type family struct {
	spans   map[pcommon.SpanID]*heldSpan
	anchors map[pcommon.SpanID]anchor
	// busy are the calls that are not due yet, and the gateway spans above them.
	busy map[pcommon.SpanID]bool
	// around are the spans above the calls that have left or are leaving.
	around map[pcommon.SpanID]bool
	// latest is the call that speaks for spans which hang from none.
	latest *releasedCall
}

// reset empties the family. Its maps are kept for the next trace unless they are large, and so slow to clear.
func (f *family) reset() {
	if f.latest = nil; f.spans == nil || max(len(f.spans), len(f.anchors)) > usualSpans {
		f.spans, f.anchors = make(map[pcommon.SpanID]*heldSpan), make(map[pcommon.SpanID]anchor)
		f.busy, f.around = make(map[pcommon.SpanID]bool), make(map[pcommon.SpanID]bool)
		return
	}
	clear(f.spans)
	clear(f.anchors)
	clear(f.busy)
	clear(f.around)
}

// familyOf overwrites the family that it returned before.
func (p *planner) familyOf(trace *heldTrace) *family {
	// An agent's trace can have thousands of calls. Late spans belong to the recent ones.
	const recentCalls = 64
	f := &p.family
	f.reset()
	var anchors []anchor
	for _, call := range p.recall.latestOf(trace.id, recentCalls) {
		anchors = append(anchors, anchorsOf(call)...)
	}
	for _, a := range append(anchors, p.anchors[trace]...) {
		if f.latest = a.call; !a.span.IsEmpty() {
			f.anchors[a.span] = a
		}
	}
	for _, span := range trace.spans {
		if !span.id.IsEmpty() {
			f.spans[span.id] = span
		}
	}
	for _, a := range f.anchors {
		if !a.call.Reported {
			continue
		}
		for above := f.spans[a.call.Parent]; above != nil && !f.around[above.id]; above = f.spans[above.parent] {
			f.around[above.id] = true
		}
	}
	for _, span := range trace.spans {
		if span.role() == attr.RoleCall && span.stage != stagePlanned {
			f.busy[span.id] = true
			if parent := f.spans[span.parent]; parent != nil && parent.role() == attr.RoleGateway {
				f.busy[parent.id] = true
			}
		}
	}
	return f
}

// climb follows parents to the call that a span belongs to. Without one it returns the topmost span reached.
func (f *family) climb(span *heldSpan) (found anchor, top *heldSpan, busy bool) {
	const maxDepth = 64 // also ends loops in bad data
	for range maxDepth {
		if a, ok := f.anchors[span.id]; ok {
			return a, span, false
		}
		if f.busy[span.id] {
			return anchor{}, span, true
		}
		// A request's own span hangs from the client's, as its neighbours' calls do.
		if a, ok := f.anchors[span.parent]; ok && !span.server {
			return a, span, false
		}
		parent := f.spans[span.parent]
		if parent == nil || span.server {
			break
		}
		span = parent
	}
	return anchor{}, span, false
}

// planRest releases the spans that are no call's own. A gateway span waits for
// the very call that it hangs from, which may yet turn out slow. An
// application's span goes with any call of its trace.
func (p *planner) planRest(trace *heldTrace) {
	var f *family
	trace.revisit = p.now.Add(p.config.MaxCallDuration)
	for _, span := range trace.spans {
		if span.stage == stagePlanned || span.role() == attr.RoleCall || span.role() == attr.RoleEngine {
			continue
		}
		if f == nil {
			f = p.familyOf(trace)
		}
		found, top, busy := f.climb(span)
		leaving := len(p.anchors[trace]) > 0
		var due bool
		switch {
		case busy, span.sighting != nil && !besideCall(span, top, found):
		case found.call != nil, f.latest != nil && (span.role() == attr.RoleOther || top.parent.IsEmpty()):
			due = leaving || p.waited(span, p.config.Grace)
		case top.server: // the request has ended without a call: it was refused
			due = p.waited(top, p.config.Grace)
		}
		if !due && !p.overdue(span) {
			p.revisitFor(span, top)
			continue
		}
		ship, to := shipment{span: span, call: found.call, around: f.around[span.id]}, trace.id
		if found.call == nil {
			ship.call = f.latest
		} else if found.dropped && span.parent == found.span {
			ship.moves, to = true, found.call.Lead.Trace
		}
		p.ship(to, ship)
	}
}

// besideCall reports whether a note hangs from the request's span and so will never find a
// parent call. LiteLLM writes it there whenever the call has a span of its own.
func besideCall(span, top *heldSpan, found anchor) bool {
	return span.role() == attr.RoleNote && (top.server || (found.call != nil && found.span == found.call.Parent))
}

func (p *planner) revisitFor(span, top *heldSpan) {
	next := span.arrived.Add(p.config.MaxCallDuration)
	if !p.waited(span, p.config.Grace) || !p.waited(top, p.config.Grace) {
		next = p.now
	}
	if next.Before(span.trace.revisit) {
		span.trace.revisit = next
	}
}
