package correlateprocessor

import (
	"slices"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

// arrival is a span that has been read and is not in the index yet.
type arrival struct {
	trace pcommon.TraceID
	span  *heldSpan
}

// describe makes the index entries for td, which was encoded as batch. Their offsets count from its start.
func describe(td ptrace.Traces, batch []byte, now time.Time) []arrival {
	arrivals := make([]arrival, 0, td.SpanCount())
	for shared, extent := range spanExtents(batch) {
		entry := &heldSpan{length: uint32(extent.length)}
		entry.at.Offset = uint32(extent.offset)
		if last := len(arrivals) - 1; last >= 0 && arrivals[last].span.envelope == shared {
			entry.delivery = arrivals[last].span.delivery
		} else {
			entry.delivery = &delivery{envelope: shared, arrived: now}
		}
		arrivals = append(arrivals, arrival{span: entry})
	}
	var scratch sighting.Caller
	i := 0
	for resource, span := range attr.Spans(td) {
		arrivals[i].trace = span.TraceID()
		arrivals[i].span.read(resource, span, &scratch)
		i++
	}
	return arrivals
}

// describeEncoded is describe for a batch from the log.
func describeEncoded(batch []byte, now time.Time) ([]arrival, error) {
	td, err := new(ptrace.ProtoUnmarshaler).UnmarshalTraces(batch)
	if err != nil {
		return nil, err
	}
	return describe(td, batch, now), nil
}

// read uses scratch so that a span without a caller allocates none.
func (s *heldSpan) read(resource pcommon.Resource, span ptrace.Span, scratch *sighting.Caller) {
	s.key, s.id, s.parent = keyOf(sighting.IDOf(span)), span.SpanID(), span.ParentSpanID()
	s.mustBeSeen = mustBeSeen(span)
	role := attr.RoleOf(span)
	// A root gives its team to the call when they leave together, so the index needs no sighting of it.
	if kind := slices.Index(roles[:], role); kind >= int(kindCall) {
		s.kind, s.sighting = spanKind(kind), sighting.FromSpan(resource, span)
		return
	}
	switch {
	case role == attr.RoleGateway && span.Kind() == ptrace.SpanKindServer:
		s.kind = kindServer
	case role == attr.RoleGateway:
		s.kind = kindGateway
	case attr.Str(span.Attributes(), attr.Dialect) != "":
		s.kind = kindAuxiliary
	case attr.IsRoot(span):
		s.kind = kindRoot
	}
	if scratch.Read(span.Attributes()); !scratch.IsZero() {
		s.delivery = &delivery{s.envelope, s.arrived, new(*scratch)}
	}
}
