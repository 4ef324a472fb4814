package correlateprocessor

import (
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/model/match"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

// shareCallers lets each call take what only the spans around it say, such as a trace name on the root.
func (r *traceRelease) shareCallers() {
	for _, out := range r.spans {
		if out.span.caller != nil && out.call != nil {
			out.call.Caller.Fill(out.span.caller)
		}
	}
}

// readEnvironment notes a call's environment for its engine spans, which can come much later.
func (s spanRelease) readEnvironment(resource pcommon.Resource, span ptrace.Span) {
	if s.span.role() != attr.RoleCall {
		return
	}
	key, value := attr.EnvironmentOf(resource, span)
	if key != attr.Environment {
		key = attr.Deployment
	}
	s.call.EnvironmentKey, s.call.Environment = key, sighting.Clip(value)
}

func (s spanRelease) rewrite(span ptrace.Span, continued bool) {
	attrs := span.Attributes()
	if continued {
		attrs.PutBool(attr.TraceContinued, true)
	}
	if s.call == nil {
		return
	}
	s.call.Caller.Stamp(attrs)
	if s.span.role() == attr.RoleEngine {
		attrs.PutStr(attr.MatchRule, string(s.due.request.Rule))
	}
	if s.span.role() == attr.RoleEngine || s.span.kind == kindAuxiliary {
		attr.PutStr(attrs, s.call.EnvironmentKey, s.call.Environment)
	}
	if s.moves {
		attrs.PutStr(attr.OriginalTraceID, span.TraceID().String())
		span.SetTraceID(s.call.Lead.Trace)
	}
	if s.moves && !s.keepsParent {
		attr.PutStr(attrs, attr.OriginalParentID, span.ParentSpanID().String())
		span.SetParentSpanID(s.call.Lead.Span)
	}
	switch {
	case s.due != nil && s.due.usageSpan == s.span:
		s.due.describe(span)
	case s.span.isSighted(), s.around:
		// A client library's span around the call reports the same tokens once more.
		attrs.PutBool(attr.UsageOwner, false)
	}
}

// describe puts what is known about the whole call on its usage span.
func (d *dueCall) describe(span ptrace.Span) {
	attrs, r := span.Attributes(), d.request
	if d.usageSpan.role() == attr.RoleCall && r.End > d.usageSpan.sighting.End {
		span.SetEndTimestamp(pcommon.Timestamp(r.End))
	}
	attrs.PutStr(attr.CallStatus, string(r.Status))
	if r.Retried {
		attrs.PutBool(attr.CallRetried, true)
	}
	attr.PutStr(attrs, attr.Model, r.Model)
	attr.PutStr(attrs, attr.PublicModel, r.PublicModel)
	attr.PutStr(attrs, attr.Provider, r.Provider)
	attr.PutStr(attrs, attr.Endpoint, r.Endpoint)
	attr.PutStr(attrs, attr.CallOutcome, string(r.Waste))
	attr.PutStr(attrs, attr.CallID, r.CallID)
	attr.PutStr(attrs, attr.LiteLLMTraceID, r.LiteLLMTraceID)
	attr.PutStr(attrs, attr.CallEngine, r.Service)
	attr.PutDuration(attrs, attr.CallDuration, r.Duration())
	attr.PutDuration(attrs, attr.CallQueue, r.Timings.Queue)
	attr.PutDuration(attrs, attr.CallFirstToken, r.Timings.FirstToken)
	attr.PutDuration(attrs, attr.CallPrefill, r.Timings.Prefill)
	attr.PutDuration(attrs, attr.CallDecode, r.Timings.Decode)
	attr.PutDuration(attrs, attr.CallPerToken, r.PerToken)
	if r.FirstTokenAt > 0 {
		attrs.PutInt(attr.CallFirstTokenAt, r.FirstTokenAt)
	}
	attrs.PutStr(attr.UsageSource, string(r.Usage))
	attrs.PutBool(attr.UsageOwner, d.owns)
	if !d.owns {
		return
	}
	// Otherwise the prefill half has left alone, with its own usage.
	if putTokens(attrs, d.Carried); r.Other.Service != "" && d.Carried == r.Tokens {
		attrs.PutStr(attr.CallPrefillEngine, r.Other.Service)
		attrs.PutInt(attr.CallPrefillInput, r.Other.Tokens.Input)
		attrs.PutInt(attr.CallPrefillCached, r.Other.Tokens.Cached)
		attrs.PutInt(attr.CallPrefillOutput, r.Other.Tokens.Output)
	}
	if d.Carried == r.Tokens {
		work, numbers := attrs.PutEmptySlice(attr.CallWork), r.Work.Terms()
		if r.Other.Service != "" {
			numbers = append(numbers, r.Other.Work.Terms()...)
		}
		work.EnsureCapacity(len(numbers))
		for _, number := range numbers {
			work.AppendEmpty().SetInt(*number)
		}
	}
	if r.GatewayCost > 0 {
		attrs.PutDouble(attr.GatewayCost, r.GatewayCost.Dollars().InexactFloat64())
	} else if r.Usage == match.UsageNone {
		attrs.Remove(attr.GatewayCost)
	}
}

func putTokens(attrs pcommon.Map, tokens sighting.Tokens) {
	attrs.PutInt(attr.InputTokens, tokens.Input)
	attrs.PutInt(attr.CachedTokens, tokens.Cached)
	attrs.PutInt(attr.OutputTokens, tokens.Output)
	attrs.PutInt(attr.ReasoningTokens, tokens.Reasoning)
}
