package correlateprocessor

import (
	"slices"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/gputoll/gputoll/internal/model/match"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

// recall is one sweep's view of the memory.
type recall struct {
	memory *memory
	// calls are those that have been read, by number. One that cannot be read is nil, and as good as forgotten.
	calls map[uint64]*releasedCall
	// failure is why the last of those could not be read.
	failure error
	found   map[uint64]bool
	// origin tells which release a recalled sighting was part of.
	origin map[*sighting.Sighting]*releasedCall
}

func (m *memory) recall() *recall {
	return &recall{
		memory: m, calls: make(map[uint64]*releasedCall), found: make(map[uint64]bool), origin: make(map[*sighting.Sighting]*releasedCall),
	}
}

func (r *recall) call(number uint64) *releasedCall {
	call, known := r.calls[number]
	if !known {
		var err error
		if call, err = r.memory.read(number); err != nil {
			call, r.failure = nil, err
		}
		r.calls[number] = call
	}
	return call
}

// latestOf returns up to limit of the calls that last left in the trace, oldest first.
func (r *recall) latestOf(trace pcommon.TraceID, limit int) (calls []*releasedCall) {
	for number := range r.memory.with(traceKey(trace)) {
		if call := r.call(number); call != nil && call.Lead.Trace == trace {
			if calls = append(calls, call); len(calls) == limit {
				break
			}
		}
	}
	slices.Reverse(calls)
	return calls
}

// movedFrom returns the call that took all engine spans of a trace to another one, or nil.
func (r *recall) movedFrom(trace pcommon.TraceID) (only *releasedCall) {
	for number := range r.memory.with(traceKey(trace)) {
		call := r.call(number)
		if call == nil || call.Lead.Trace == trace || (only != nil && only.Lead != call.Lead) {
			return nil
		}
		only = call
	}
	return only
}

// find implements match.Finder. A release is recalled whole.
func (r *recall) find(wants []match.Want) ([]*sighting.Sighting, error) {
	var found []*sighting.Sighting
	asked := make(map[match.Key]bool)
	for _, want := range wants {
		if r.memory.byKey[want.Key] == 0 || asked[want.Key] {
			continue
		}
		asked[want.Key] = true
		for _, number := range slices.Backward(slices.Collect(r.memory.with(want.Key))) {
			call := r.call(number)
			if call == nil || r.found[number] {
				continue
			}
			sightings, err := call.sightings()
			if err != nil {
				r.failure = err
			}
			r.found[number], found = true, append(found, sightings...)
			for _, s := range sightings {
				r.origin[s] = call
			}
		}
	}
	return found, nil
}
