package langfuseexporter

import (
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/gputoll/gputoll/exporters/internal/longvalues"
)

// shorten cuts a batch of one span towards target bytes, and reports whether it became smaller.
// Content goes first, then other long values, then events and links. Usage and cost always stay.
func shorten(lone ptrace.Traces, target int) bool {
	spans := flatten(lone)
	if len(spans) != 1 {
		return false
	}
	span := spans[0].span
	span.Attributes().PutBool(observationMetadata+"shortened", true)
	before := proto.TracesSize(lone)

	content, other := valuesOf(spans[0])
	message := pcommon.NewValueStr(span.Status().Message())
	excess := longvalues.Cut(content, before-target)
	excess = longvalues.Cut(append(other, message), excess)
	span.Status().SetMessage(message.Str())
	if excess > 0 {
		span.SetDroppedEventsCount(span.DroppedEventsCount() + uint32(span.Events().Len()))
		span.SetDroppedLinksCount(span.DroppedLinksCount() + uint32(span.Links().Len()))
		span.Events().RemoveIf(func(ptrace.SpanEvent) bool { return true })
		span.Links().RemoveIf(func(ptrace.SpanLink) bool { return true })
	}
	return proto.TracesSize(lone) < before
}

func valuesOf(p placed) (content, other []pcommon.Value) {
	collect := func(attrs pcommon.Map, allContent bool) {
		for key, value := range attrs.All() {
			switch {
			case key == usageDetails || key == costDetails:
			case allContent || isContent(key):
				content = append(content, value)
			default:
				other = append(other, value)
			}
		}
	}
	collect(p.span.Attributes(), false)
	for _, event := range p.span.Events().All() {
		collect(event.Attributes(), isContentEvent(event))
	}
	collect(p.resource.Resource().Attributes(), false)
	collect(p.scope.Scope().Attributes(), false)
	return content, other
}
