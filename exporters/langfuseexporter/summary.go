package langfuseexporter

import (
	"slices"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/gputoll/gputoll/internal/model/attr"
)

// summarize shows on the gateway's top spans what happened below them, since Langfuse lists a trace by its root.
func (t *tree) summarize() {
	below := make(map[*member][]*member)
	for _, m := range t.members {
		var top *member
		for above := range m.lineage() {
			if above.role.FromGateway() {
				top = above
			}
		}
		// What another team may keep is no business of this one's.
		if top != nil && top != m && teamOf(top.span) == teamOf(m.span) {
			below[top] = append(below[top], m)
		}
	}
	for top, members := range below {
		if top.role == attr.RoleGateway {
			showFailure(top.span, members)
		}
		if top.rank() == 0 {
			showContent(top.span, members)
		}
	}
}

func teamOf(span ptrace.Span) string { return attr.Str(span.Attributes(), attr.Team) }

// showFailure takes the level of the request's last call, or without a call that of the step that refused it.
func showFailure(top ptrace.Span, below []*member) {
	i := lastIndex(below, func(m *member) bool { return m.role == attr.RoleCall })
	if i < 0 {
		i = lastIndex(below, func(m *member) bool { return attr.Failed(m.span) })
	}
	if i < 0 {
		return
	}
	if level, message := levelOf(below[i].span); level != "" {
		top.Attributes().PutStr(attr.Level, level)
		attr.PutStr(top.Attributes(), statusMessage, message)
	}
}

func lastIndex(members []*member, test func(*member) bool) int {
	for i, m := range slices.Backward(members) {
		if test(m) {
			return i
		}
	}
	return -1
}

func isInput(key string) bool {
	return hasAnyPrefix(key, observationInput, inputMessages, "gen_ai.system_instructions", numberedInput)
}

func isOutput(key string) bool {
	return hasAnyPrefix(key, observationOutput, outputMessages, "gen_ai.completion.")
}

// showContent gives a root the sides that it lacks from its last call that has them.
func showContent(root ptrace.Span, below []*member) {
	for _, side := range [...]func(string) bool{isInput, isOutput} {
		for _, role := range [...]attr.Role{attr.RoleCall, attr.RoleRaw} {
			// After a retry only the raw child has the completion. Beside numbered messages it would hide them.
			if holds(root, side) || (role == attr.RoleRaw && holds(root, func(key string) bool { return hasAnyPrefix(key, numberedInput) })) {
				break
			}
			i := lastIndex(below, func(m *member) bool {
				if m.role == role {
					arrangeContent(m.span, role)
				}
				return m.role == role && holds(m.span, side)
			})
			if i >= 0 {
				copyContent(below[i].span, root, side)
			}
		}
	}
}

func copyContent(from, to ptrace.Span, side func(key string) bool) {
	for key := range from.Attributes().All() {
		if side(key) {
			copyAttribute(from.Attributes(), to.Attributes(), key)
		}
	}
	for _, event := range from.Events().All() {
		if isContentEvent(event) {
			event.CopyTo(to.Events().AppendEmpty())
		}
	}
}

func copyAttribute(from, to pcommon.Map, key string) {
	if value, ok := from.Get(key); ok {
		value.CopyTo(to.PutEmpty(key))
	}
}
