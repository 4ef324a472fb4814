package langfuseexporter

import (
	"cmp"
	"iter"
	"slices"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/gputoll/gputoll/internal/model/attr"
)

// member is a span with the labels that it came with.
type member struct {
	span   ptrace.Span
	role   attr.Role
	own    labels
	parent *member
	// ours is set on the spans of gateways, routers and engines.
	ours bool
}

// tree is what a batch has of one trace, roots first and else in the order of their starts.
type tree struct {
	members []*member
	// continued is set when spans of the trace were sent earlier.
	continued bool
}

func treesOf(spans []placed) map[pcommon.TraceID]*tree {
	trees := make(map[pcommon.TraceID]*tree)
	for _, p := range spans {
		t, attrs := trees[p.span.TraceID()], p.span.Attributes()
		if t == nil {
			t = new(tree)
			trees[p.span.TraceID()] = t
		}
		m := &member{span: p.span, role: attr.RoleOf(p.span), own: labelsOf(attrs)}
		m.ours = m.role != attr.RoleOther || has(attrs, attr.Dialect)
		m.readEnvironment(p.resource.Resource())
		t.members = append(t.members, m)
		t.continued = t.continued || attr.Bool(attrs, attr.TraceFollows) || attr.Bool(attrs, attr.TraceContinued)
	}
	for _, t := range trees {
		t.link()
	}
	return trees
}

func (t *tree) link() {
	byID := make(map[pcommon.SpanID]*member, len(t.members))
	for _, m := range t.members {
		byID[m.span.SpanID()] = m
	}
	for _, m := range t.members {
		m.parent = byID[m.span.ParentSpanID()]
	}
	slices.SortStableFunc(t.members, func(a, b *member) int {
		return cmp.Or(cmp.Compare(a.rank(), b.rank()), cmp.Compare(a.span.StartTimestamp(), b.span.StartTimestamp()))
	})
}

// rank is 0 for a root, 1 for a span whose parent is not in the batch, and 2 for the rest.
func (m *member) rank() int {
	switch {
	case m.parent != nil:
		return 2
	case attr.IsRoot(m.span):
		return 0
	}
	return 1
}

// lineage yields the span and its ancestors. It gives up at a fixed depth, because parent ids can form a loop.
func (m *member) lineage() iter.Seq[*member] {
	return func(yield func(*member) bool) {
		for at, depth := m, 0; at != nil && depth < 64 && yield(at); depth++ {
			at = at.parent
		}
	}
}

// makeRoots cuts the top span of each request from a parent that will never be sent.
// Langfuse's own mark for a root would not do alone: a trace's input and output need a span without a parent.
func (t *tree) makeRoots() {
	if slices.ContainsFunc(t.members, func(m *member) bool { return !m.ours }) {
		return // this caller does send spans
	}
	// The parent of the gateway's inner spans is its own, and only late.
	inner := make(map[pcommon.SpanID]bool)
	for _, m := range t.members {
		if m.role == attr.RoleGateway && m.span.Kind() != ptrace.SpanKindServer {
			inner[m.span.ParentSpanID()] = true
		}
	}
	for _, m := range t.members {
		request := m.role.FromGateway() && m.span.Kind() == ptrace.SpanKindServer
		leads := !t.continued && !inner[m.span.ParentSpanID()] && (m.role == attr.RoleOther || isGeneration(m.span))
		if m.rank() == 1 && (request || leads) {
			m.span.Attributes().PutStr(attr.OriginalParentID, m.span.ParentSpanID().String())
			m.span.Attributes().PutBool(attr.AppRoot, true)
			m.span.SetParentSpanID(pcommon.SpanID{})
		}
	}
	t.link()
}

// promptKeys are the two spellings of a prompt's name and version.
var promptKeys = [...][2]string{
	{"langfuse.observation.prompt.name", "langfuse.prompt.name"}, {"langfuse.observation.prompt.version", "langfuse.prompt.version"},
}

func hasPrompt(attrs pcommon.Map) bool { return firstText(attrs, promptKeys[0][:]...) != "" }

// linkPrompts gives a call the prompt of the application's generation that it replaces. Langfuse links none on a span.
func (t *tree) linkPrompts() {
	var replaced []pcommon.Map
	for _, call := range t.members {
		if !isGeneration(call.span) {
			continue
		}
		for above := range call.lineage() {
			from, to := above.span.Attributes(), call.span.Attributes()
			if above.ours || !hasPrompt(from) || !claimsGeneration(from) {
				continue
			}
			if has(from, attr.UsageOwner) {
				replaced = append(replaced, from)
			}
			if hasPrompt(to) {
				continue
			}
			for _, keys := range promptKeys {
				for _, key := range keys {
					copyAttribute(from, to, key)
				}
			}
		}
	}
	for _, attrs := range replaced {
		attrs.PutStr(observationType, "span")
	}
}
