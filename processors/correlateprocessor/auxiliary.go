package correlateprocessor

import (
	"cmp"
	"slices"

	"go.opentelemetry.io/collector/pdata/pcommon"
)

// auxiliaryTree is a trace's stages, which hang from engine spans, and its routers' spans, from which engine spans hang.
type auxiliaryTree struct {
	spans map[pcommon.SpanID]*heldSpan
	// owners has the calls of the engine spans that are leaving, and of the topmost router's span above each.
	owners map[pcommon.SpanID]*releasedCall
	// only is the call of all those, or nil if they are several.
	only *releasedCall
}

func isAuxiliary(span *heldSpan) bool {
	return span.kind == kindAuxiliary && span.stage != stagePlanned
}

// auxiliaryOf returns nil for a trace without such spans.
func (p *planner) auxiliaryOf(trace *heldTrace) *auxiliaryTree {
	tree, known := p.auxiliary[trace]
	if known {
		return tree
	}
	if slices.ContainsFunc(trace.spans, isAuxiliary) {
		tree = &auxiliaryTree{spans: make(map[pcommon.SpanID]*heldSpan), owners: make(map[pcommon.SpanID]*releasedCall)}
		for _, span := range trace.spans {
			if isAuxiliary(span) && !span.id.IsEmpty() {
				tree.spans[span.id] = span
			}
		}
	}
	if tree != nil || len(trace.spans) > usualSpans {
		p.auxiliary[trace] = tree
	}
	return tree
}

// top returns the highest auxiliary span above a span, or the span itself.
func (tree *auxiliaryTree) top(span *heldSpan) *heldSpan {
	for depth := 0; depth < maxDepth && tree.spans[span.parent] != nil; depth++ {
		span = tree.spans[span.parent]
	}
	return span
}

// claimAuxiliary gives a call the spans around one of its engine spans, and reports whether any is above it.
func (p *planner) claimAuxiliary(engine *heldSpan, call *releasedCall) (routed bool) {
	tree := p.auxiliaryOf(engine.trace)
	if tree == nil {
		return false
	}
	if len(tree.owners) == 0 {
		tree.only = call
	} else if tree.only != call {
		tree.only = nil
	}
	top := tree.top(engine)
	tree.owners[engine.id], tree.owners[top.id] = call, cmp.Or(tree.owners[top.id], call)
	return top != engine && tree.owners[top.id] == call
}

// planAuxiliary releases stages and routers' spans with their call, in its trace. The topmost of a router goes under the call.
func (p *planner) planAuxiliary(trace *heldTrace) {
	tree := p.auxiliaryOf(trace)
	if tree == nil {
		return
	}
	earlier := p.recall.movedFrom(trace.id)
	for _, span := range trace.spans {
		if !isAuxiliary(span) {
			continue
		}
		top := tree.top(span)
		call := cmp.Or(tree.owners[top.id], tree.owners[top.parent])
		switch {
		case call != nil:
		case tree.only != nil && tree.only.Lead.Trace != trace.id: // a span in between is late or lost
			call = tree.only
		case earlier != nil && p.waited(span, p.config.Grace):
			call = earlier
		default:
			continue
		}
		isTop := tree.owners[span.id] != nil || span.parent.IsEmpty()
		p.add(call.Lead.Trace, spanRelease{span: span, call: call, moves: call.Lead.Trace != trace.id || (isTop && call.Reported), keepsParent: !isTop || !call.Reported})
	}
}
