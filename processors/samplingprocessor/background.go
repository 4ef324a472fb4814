package samplingprocessor

import (
	"strings"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/model/engine"
	"github.com/gputoll/gputoll/internal/model/sampling"
)

// makeup is what a trace without a call consists of.
type makeup struct {
	// foreign is set by an application's span, and by one that belongs to a call.
	foreign bool
	// whole is set once the top is there. Without it the spans can be the early part of a long call.
	whole bool
	// A request that was routed to a model has a call, even if its span is late.
	request, routed bool
	// gateway and server are the services of LiteLLM's spans, and of a web framework's that LiteLLM left unmarked.
	gateway, server string
}

func (m *makeup) add(resource pcommon.Resource, scope pcommon.InstrumentationScope, span ptrace.Span) {
	attrs, role, serves := span.Attributes(), attr.RoleOf(span), span.Kind() == ptrace.SpanKindServer
	service := attr.Str(resource.Attributes(), attr.ServiceName)
	switch {
	case role == attr.RoleGateway, role == attr.RoleNote:
		m.gateway, m.whole, m.request = service, m.whole || serves || span.ParentSpanID().IsEmpty(), m.request || serves
		m.routed = m.routed || attr.Str(attrs, "service") == "router" || (serves && attr.Str(attrs, "gen_ai.request.model") != "")
	case role == attr.RoleOther && engine.OnlyStartsUp(attr.Str(attrs, attr.Dialect)):
		m.whole = true
	case role == attr.RoleOther && strings.HasSuffix(scope.Name(), ".instrumentation.fastapi") && service != "" && (m.server == "" || m.server == service):
		m.server, m.whole = service, m.whole || serves
	default:
		m.foreign = true
	}
}

// isBackground reports whether the trace is the gateway's or an engine's own work: a poll, bookkeeping, a start-up.
func (m *makeup) isBackground() bool {
	return m.whole && !m.foreign && (!m.request || !m.routed) && (m.server == "" || m.server == m.gateway)
}

// dropBackground overrules the baseline. What a call, a failure or earlier spans have decided stands.
func dropBackground(td ptrace.Traces, verdicts map[pcommon.TraceID]*verdict) {
	for _, rs := range td.ResourceSpans().All() {
		for _, ss := range rs.ScopeSpans().All() {
			for _, span := range ss.Spans().All() {
				if v := verdicts[span.TraceID()]; v.calls == 0 {
					v.makeup.add(rs.Resource(), ss.Scope(), span)
				}
			}
		}
	}
	for _, v := range verdicts {
		if v.makeup.isBackground() && v.reason == v.baseline && !v.continued && !v.follows {
			v.reason = sampling.Background
		}
	}
}
