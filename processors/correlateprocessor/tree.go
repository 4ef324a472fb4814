package correlateprocessor

import (
	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/gputoll/gputoll/internal/model/attr"
)

// spanTree is the held part of one trace, with the calls that have left it or are leaving.
type spanTree struct {
	spans   map[pcommon.SpanID]*heldSpan
	anchors map[pcommon.SpanID]anchor
	// busy are the calls that are not due yet, and the spans right above them.
	busy map[pcommon.SpanID]bool
	// around are the spans above the calls that have left or are leaving.
	around map[pcommon.SpanID]bool
	// latest is the call whose labels go on spans that hang from none.
	latest *releasedCall
}

// reset empties the tree. Its maps are kept for the next trace unless they are large, and so slow to clear.
func (tree *spanTree) reset() {
	if tree.latest = nil; tree.spans == nil || max(len(tree.spans), len(tree.anchors)) > usualSpans {
		tree.spans, tree.anchors = make(map[pcommon.SpanID]*heldSpan), make(map[pcommon.SpanID]anchor)
		tree.busy, tree.around = make(map[pcommon.SpanID]bool), make(map[pcommon.SpanID]bool)
		return
	}
	clear(tree.spans)
	clear(tree.anchors)
	clear(tree.busy)
	clear(tree.around)
}

// treeOf overwrites the tree that it returned before.
func (p *planner) treeOf(trace *heldTrace) *spanTree {
	// An agent's trace can have thousands of calls. Late spans belong to the recent ones.
	const recentCalls = 64
	tree := &p.tree
	tree.reset()
	var anchors []anchor
	for _, call := range p.recall.latestOf(trace.id, recentCalls) {
		anchors = append(anchors, anchorsOf(call)...)
	}
	for _, a := range append(anchors, p.anchors[trace]...) {
		if tree.latest = a.call; !a.span.IsEmpty() {
			tree.anchors[a.span] = a
		}
	}
	for _, span := range trace.spans {
		if !span.id.IsEmpty() {
			tree.spans[span.id] = span
		}
	}
	for _, a := range tree.anchors {
		if !a.call.Reported {
			continue
		}
		for above := tree.spans[a.call.Parent]; above != nil && !tree.around[above.id]; above = tree.spans[above.parent] {
			tree.around[above.id] = true
		}
	}
	for _, span := range trace.spans {
		if span.role() == attr.RoleCall && span.stage != stagePlanned {
			tree.busy[span.id] = true
			above := tree.spans[span.parent]
			if above != nil && above.role() == attr.RoleGateway {
				tree.busy[above.id], above = true, tree.spans[above.parent]
			}
			// The application's span for this call must not leave with another one: it has the prompt, and the tokens once more.
			if above != nil && above.kind == kindOther && !tree.around[above.id] {
				tree.busy[above.id] = true
			}
		}
	}
	return tree
}

// maxDepth also ends loops in bad data.
const maxDepth = 64

// climb follows parents to the call that a span belongs to. Without one it returns the topmost span reached.
func (tree *spanTree) climb(span *heldSpan) (found anchor, top *heldSpan, busy bool) {
	for range maxDepth {
		if a, ok := tree.anchors[span.id]; ok {
			return a, span, false
		}
		if tree.busy[span.id] {
			return anchor{}, span, true
		}
		// A request's own span hangs from the client's, as its neighbours' calls do.
		if a, ok := tree.anchors[span.parent]; ok && !span.server() {
			return a, span, false
		}
		parent := tree.spans[span.parent]
		if parent == nil || span.server() {
			break
		}
		span = parent
	}
	return anchor{}, span, false
}

// planRest releases the spans that are no call's own. A gateway span waits for
// the very call that it hangs from, which may yet turn out slow. An
// application's span goes with any call of its trace, or else after its root.
func (p *planner) planRest(trace *heldTrace) {
	var tree *spanTree
	var state *traceState
	trace.revisit = p.now.Add(p.config.MaxCallDuration)
	for _, span := range trace.spans {
		if span.stage == stagePlanned || span.role() == attr.RoleCall || span.role() == attr.RoleEngine {
			continue
		}
		if tree == nil {
			tree = p.treeOf(trace)
		}
		found, top, busy := tree.climb(span)
		leaving := len(p.anchors[trace]) > 0
		var due bool
		switch {
		case busy, span.isSighted() && !besideCall(span, top, found):
		case found.call != nil, tree.latest != nil && (span.role() == attr.RoleOther || top.parent.IsEmpty()):
			due = leaving || p.waited(span, p.config.Grace)
		case top.server(): // the request has ended without a call: it was refused
			due = p.waited(top, p.config.Grace)
		case span.kind != kindAuxiliary:
			if state == nil {
				state = p.stateOf(trace, tree)
			}
			if isRoot := top.kind == kindRoot || top.parent.IsEmpty(); isRoot || (state.ended && span.role() == attr.RoleOther) {
				// Nothing announces an engine span's leaving for another trace, so this is looked at again.
				due = !state.serving && p.waited(top, p.config.Grace)
				trace.revisitBy(p.now.Add(p.config.Grace))
			}
		}
		if !due && !p.overdue(span) {
			p.revisitFor(span, top)
			continue
		}
		out, to := spanRelease{span: span, call: found.call, around: tree.around[span.id]}, trace.id
		if found.call == nil {
			out.call = tree.latest
		} else if found.dropped && span.parent == found.span {
			out.moves, to = true, found.call.Lead.Trace
		}
		p.add(to, out)
	}
}

// traceState says how far a trace is from which no call has left.
type traceState struct {
	// ended is set a grace after the application's root came, and serving while a request in the trace may yet be a call.
	ended, serving bool
}

// endedKey stands among the released spans for an application's root, so that later spans need not wait for it.
func endedKey(trace pcommon.TraceID) spanKey { return spanKey(traceKey(trace)) }

func (p *planner) stateOf(trace *heldTrace, tree *spanTree) *traceState {
	state := &traceState{ended: p.seen.has(endedKey(trace.id))}
	for _, span := range trace.spans {
		switch role := span.role(); {
		case role == attr.RoleOther:
			state.ended = state.ended || (span.kind == kindRoot && span.parent.IsEmpty() && p.waited(span, p.config.Grace))
		case span.stage == stagePlanned:
		case role == attr.RoleCall, role == attr.RoleEngine:
			state.serving = true
		default:
			_, top, _ := tree.climb(span)
			state.serving = state.serving || (!top.server() && !top.parent.IsEmpty()) || !p.waited(top, p.config.Grace)
		}
	}
	return state
}

// besideCall reports whether a note hangs from the request's span and so will never find a
// parent call. LiteLLM writes it there whenever the call has a span of its own.
func besideCall(span, top *heldSpan, found anchor) bool {
	return span.role() == attr.RoleNote && (top.server() || (found.call != nil && found.span == found.call.Parent))
}

func (p *planner) revisitFor(span, top *heldSpan) {
	next := span.arrived.Add(p.config.MaxCallDuration)
	if !p.waited(span, p.config.Grace) || !p.waited(top, p.config.Grace) {
		next = p.now
	}
	span.trace.revisitBy(next)
}
