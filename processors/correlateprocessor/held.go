package correlateprocessor

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"
	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/gputoll/gputoll/internal/disk/seglog"
	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

// What the index takes in memory, with its maps and the usual ids.
const (
	indexBytesPerTrace    = 192
	indexBytesPerSpan     = 80
	indexBytesPerSighting = 608
	indexBytesPerCaller   = 272
)

// usualSpans is the number of spans that LiteLLM writes for a request.
const usualSpans = 8

// spanKey is a hash of a span's sighting.ID. It is stored in the log, so it must not change.
type spanKey uint64

func keyOf(id sighting.ID) spanKey {
	var buffer [40]byte
	copy(buffer[:], id.Trace[:])
	copy(buffer[16:], id.Span[:])
	binary.LittleEndian.PutUint64(buffer[24:], uint64(id.Start))
	binary.LittleEndian.PutUint64(buffer[32:], uint64(id.End))
	return spanKey(xxhash.Sum64(buffer[:]))
}

// stage is how far a held span is on its way out.
type stage uint8

const (
	stageWaiting stage = iota
	// stagePlanned is for the spans that the running sweep has chosen to release.
	stagePlanned
	stageReleased
)

// spanKind is what the planner needs to know of a span's role.
type spanKind uint8

const (
	kindOther spanKind = iota
	kindGateway
	// kindServer is the gateway's span for a whole HTTP request.
	kindServer
	// kindAuxiliary is a stage below an engine span, or a router's span above one.
	kindAuxiliary
	// kindRoot is the top of an application's spans.
	kindRoot
	// The rest have a sighting.
	kindCall
	kindRaw
	kindNote
	kindEngine
)

var roles = [...]attr.Role{
	kindOther: attr.RoleOther, kindGateway: attr.RoleGateway, kindServer: attr.RoleGateway, kindAuxiliary: attr.RoleOther, kindRoot: attr.RoleOther,
	kindCall: attr.RoleCall, kindRaw: attr.RoleRaw, kindNote: attr.RoleNote, kindEngine: attr.RoleEngine,
}

// heldSpan is the index entry of a span in the log.
type heldSpan struct {
	*delivery
	trace *heldTrace
	// sighting is nil while the span's call is idle.
	sighting *sighting.Sighting

	key        spanKey
	id, parent pcommon.SpanID
	at         seglog.Position
	length     uint32

	stage stage
	kind  spanKind
	// mustBeSeen is set on a span that only the sampler itself can judge.
	mustBeSeen bool
}

// delivery is what a span usually has in common with its neighbours in a batch.
type delivery struct {
	envelope *envelope
	arrived  time.Time
	// caller is set for a span that is no call and still says whose request it is.
	caller *sighting.Caller
}

func (s *heldSpan) released() bool { return s.stage == stageReleased }

func (s *heldSpan) server() bool { return s.kind == kindServer }

func (s *heldSpan) role() attr.Role { return roles[s.kind] }

func (s *heldSpan) isSighted() bool { return s.kind >= kindCall }

func (s *heldSpan) indexBytes() int64 {
	switch {
	case s.isSighted():
		return indexBytesPerSpan + indexBytesPerSighting
	case s.caller != nil:
		return indexBytesPerSpan + indexBytesPerCaller
	}
	return indexBytesPerSpan
}

type heldTrace struct {
	id    pcommon.TraceID
	spans []*heldSpan
	// keys has those of spans once they are too many to search.
	keys map[spanKey]bool
	size load
	// revisit is when spans of the trace may next be due although none of its calls is.
	revisit time.Time
	// early is set when the trace must go now to make room.
	early bool
}

func (t *heldTrace) revisitBy(at time.Time) {
	if at.Before(t.revisit) {
		t.revisit = at
	}
}

func (t *heldTrace) has(key spanKey) bool {
	const searchable = 4 * usualSpans
	if t.keys == nil {
		if len(t.spans) <= searchable {
			return slices.ContainsFunc(t.spans, func(s *heldSpan) bool { return s.key == key })
		}
		t.keys = make(map[spanKey]bool, len(t.spans))
		for _, span := range t.spans {
			t.keys[span.key] = true
		}
	}
	return t.keys[key]
}

// load is an amount of the two things that are limited.
type load struct {
	disk, index int64
}

func (l *load) add(span *heldSpan, sign int64) {
	l.disk += sign * int64(span.length)
	l.index += sign * span.indexBytes()
}

func (l load) exceeds(limit load) bool { return l.disk > limit.disk || l.index > limit.index }

func (l load) share(numerator, denominator int64) load {
	return load{l.disk / denominator * numerator, l.index / denominator * numerator}
}

// held indexes the spans that wait.
type held struct {
	traces map[pcommon.TraceID]*heldTrace
	parked map[pcommon.TraceID]parkedTrace
	// spans, size and live count the parked too.
	spans int64
	// sighted has the spans with a sighting that are not idle, until the sweep after their release.
	sighted []*heldSpan
	idle    []idleCall
	size    load
	// live is the size of the held spans in each segment of the log.
	live map[seglog.Segment]int64
}

func newHeld() *held {
	return &held{traces: make(map[pcommon.TraceID]*heldTrace), parked: make(map[pcommon.TraceID]parkedTrace), live: make(map[seglog.Segment]int64)}
}

func (h *held) has(a arrival) bool {
	trace := h.traces[a.trace]
	return trace != nil && trace.has(a.span.key)
}

// add indexes a span of the record at the given position.
func (h *held) add(a arrival, record seglog.Position, revisit time.Time) {
	trace := h.traces[a.trace]
	if trace == nil {
		trace = &heldTrace{id: a.trace, revisit: revisit, spans: make([]*heldSpan, 0, usualSpans), size: load{index: indexBytesPerTrace}}
		h.traces[a.trace] = trace
		h.size.index += indexBytesPerTrace
	}
	trace.revisitBy(revisit)
	span := a.span
	span.trace, span.at = trace, seglog.Position{Segment: record.Segment, Offset: record.Offset + span.at.Offset}
	trace.spans = append(trace.spans, span)
	trace.size.add(span, 1)
	h.size.add(span, 1)
	h.spans++
	if trace.keys != nil {
		trace.keys[span.key] = true
	}
	h.live[record.Segment] += int64(span.length)
	if span.isSighted() {
		h.sighted = append(h.sighted, span)
	}
}

func (h *held) remove(spans []*heldSpan) {
	var traces []*heldTrace
	for _, span := range spans {
		if span.stage = stageReleased; len(traces) == 0 || traces[len(traces)-1] != span.trace {
			traces = append(traces, span.trace)
		}
		span.trace.size.add(span, -1)
		h.size.add(span, -1)
		h.spans--
		delete(span.trace.keys, span.key)
		h.live[span.at.Segment] -= int64(span.length)
	}
	shrunk := make(map[*heldTrace]bool)
	for _, trace := range traces {
		switch {
		case trace.size.index > indexBytesPerTrace:
			shrunk[trace] = true
		case trace.spans != nil:
			delete(h.traces, trace.id)
			h.size.index -= indexBytesPerTrace
			trace.spans = nil
		}
	}
	for trace := range shrunk {
		trace.early = false
		trace.spans = slices.DeleteFunc(trace.spans, (*heldSpan).released)
	}
}

// makeRoom marks traces for early release until the rest fit in three quarters of
// the limit. Huge traces go first so that they cannot push out the others, then the oldest.
func (h *held) makeRoom(limit load) (marked int) {
	traces := make([]*heldTrace, 0, len(h.traces))
	for _, trace := range h.traces {
		traces = append(traces, trace)
	}
	huge := limit.share(1, 4)
	slices.SortFunc(traces, func(a, b *heldTrace) int {
		switch aHuge, bHuge := a.size.exceeds(huge), b.size.exceeds(huge); {
		case aHuge && !bHuge:
			return -1
		case bHuge && !aHuge:
			return 1
		}
		return a.spans[0].arrived.Compare(b.spans[0].arrived)
	})
	rest := h.size
	for _, trace := range traces {
		if !rest.exceeds(limit.share(3, 4)) {
			break
		}
		if !trace.early {
			marked++
		}
		trace.early = true
		rest = load{rest.disk - trace.size.disk, rest.index - trace.size.index}
	}
	return marked
}
