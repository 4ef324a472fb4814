package correlateprocessor

import (
	"slices"
	"time"

	"github.com/gputoll/gputoll/internal/model/sighting"
)

// idleCall is a paired call that only waits out its grace. It is not matched again until then, and its
// sightings are encoded: they are most of the index, and would be most of the garbage collector's work.
type idleCall struct {
	until time.Time
	spans []*heldSpan
	batch string
}

func (p *planner) encode(spans []*heldSpan) string {
	p.encoded = append(p.encoded[:0], sighting.EmptyBatch(0)...)
	for _, span := range spans {
		p.encoded = sighting.Append(p.encoded, span.sighting)
	}
	return string(p.encoded)
}

func (p *planner) rest(spans []*heldSpan, until time.Time) {
	p.held.idle = append(p.held.idle, idleCall{until, spans, p.encode(spans)})
	for _, span := range spans {
		span.sighting = nil
	}
}

// rouse makes sighted the spans that the sweep must match: all, if any trace must go early.
func (p *planner) rouse() (err error) {
	h, hurried := p.held, false
	for _, trace := range h.traces {
		hurried = hurried || trace.early
	}
	h.sighted = slices.DeleteFunc(h.sighted, func(span *heldSpan) bool { return span.sighting == nil })
	h.idle = slices.DeleteFunc(h.idle, func(call idleCall) bool {
		if err != nil || (!hurried && call.until.After(p.now)) {
			return false
		}
		var sightings []*sighting.Sighting
		sightings, err = sighting.DecodeBatchString(call.batch)
		for i, s := range sightings {
			call.spans[i].sighting = s
		}
		h.sighted = append(h.sighted, call.spans...)
		return err == nil
	})
	h.sighted = slices.DeleteFunc(h.sighted, (*heldSpan).released)
	return err
}
