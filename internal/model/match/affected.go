package match

import (
	"iter"
	"slices"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/gputoll/gputoll/internal/model/sighting"
)

// Affected returns the calls that the fresh sightings may have changed, among those that are asked about:
// their own, and those that competed with them for an engine span or a row.
func (r Result) Affected(fresh, asked func(*sighting.Sighting) bool) (affected []*Call) {
	var changed, others []*Call
	for _, call := range r.Calls {
		switch isAsked := call.Has(asked) || slices.ContainsFunc(call.echoes, asked); {
		case call.restsOn(fresh):
			if changed = append(changed, call); isAsked {
				affected = append(affected, call)
				for _, echo := range call.echoes { // each may have been a call of its own until now
					affected = append(affected, &Call{Report: echo, end: echo.End})
				}
			}
		case isAsked:
			others = append(others, call)
		}
	}
	contested := contestOf(changed, others)
	return append(affected, slices.DeleteFunc(others, func(c *Call) bool { return !contested.reaches(c) })...)
}

// contest is what some calls that have changed may have taken from others.
type contest struct {
	ids     map[string]bool
	traces  map[pcommon.TraceID]bool
	prompts map[int64]bool
	// slots are stretches of Contest.
	slots map[int64]bool
	// running are the slots of time in which the calls and their engine spans ran.
	running map[int64]bool
}

// slots yields those from the call's start to its end, and those of its engine spans.
func (c *Call) slots() iter.Seq[int64] {
	start, end := c.end, c.end
	for _, s := range c.Sightings() {
		start, end = min(start, s.Start), max(end, s.End)
	}
	return slotsOf(start, end)
}

// restsOnTime reports whether the weaker rules decide the call, by what else ran then.
func (c *Call) restsOnTime() bool {
	return c.Report == nil || c.lacksParts() || (!c.firm && !slices.ContainsFunc(c.ids, isEnginesID))
}

func (c *Call) hasRow() bool { return c.Has((*sighting.Sighting).IsRow) }

func contestOf(changed, others []*Call) contest {
	// Only what the others have is noted, since on a busy ledger they are the fewer.
	c := contest{make(map[string]bool, len(others)), make(map[pcommon.TraceID]bool), make(map[int64]bool), make(map[int64]bool), make(map[int64]bool)}
	for _, call := range others {
		for _, id := range call.ids {
			c.ids[id] = false
		}
		if call.Rule != ByResponseID && !call.holdsEngineID() || call.Report == nil {
			c.prompts[call.prompt()] = false
		}
		if call.restsOnTime() {
			for slot := range call.slots() {
				c.running[slot] = false
			}
		}
		if call.Rule != ByResponseID || call.hasRow() {
			for _, s := range call.Sightings() {
				c.traces[s.Trace] = false
			}
		}
	}
	for _, call := range changed {
		if c.slots[call.end/Contest] = true; len(c.prompts) > 0 {
			note(c.prompts, call.prompt())
		}
		if len(c.running) > 0 {
			for slot := range call.slots() {
				note(c.running, slot)
			}
		}
		if call.Report != nil && !call.Report.IsRow() {
			note(c.traces, call.Report.Trace)
		}
		for _, span := range call.Engines {
			c.slots[span.End/Contest] = true
			note(c.traces, span.Trace)
		}
		for _, id := range call.ids {
			if len(call.Engines) > 0 || len(call.storedIDs()) > 0 {
				note(c.ids, id)
			}
		}
	}
	return c
}

func note[K comparable](of map[K]bool, key K) {
	if noted, has := of[key]; has && !noted {
		of[key] = true
	}
}

func (c contest) reaches(call *Call) bool {
	if call.restsOnTime() {
		for slot := range call.slots() {
			if c.running[slot] {
				return true
			}
		}
	}
	reach := int64(1)
	switch {
	case slices.ContainsFunc(call.ids, func(id string) bool { return c.ids[id] }):
		return true
	case call.hasRow():
		reach += Near / Contest
	case call.Rule == ByResponseID:
		return false
	}
	for slot := call.end/Contest - reach; slot <= call.end/Contest+reach; slot++ {
		if c.slots[slot] {
			return true
		}
	}
	return c.prompts[call.prompt()] || call.Has(func(s *sighting.Sighting) bool { return c.traces[s.Trace] })
}
