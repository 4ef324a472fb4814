package match

import (
	"slices"

	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

// shareNotes shows each call the notes beside it, and the root above it. When calls have spans of their own, the note is a child of the request's root.
func shareNotes(calls []*Call, orphans []*sighting.Sighting) {
	byParent := make(map[sighting.Ref][]*sighting.Sighting)
	for _, note := range orphans {
		if tellsOfCaller(note) {
			byParent[note.ParentRef()] = append(byParent[note.ParentRef()], note)
		}
	}
	if len(byParent) == 0 {
		return
	}
	for _, call := range calls {
		for _, note := range byParent[call.Report.ParentRef()] {
			if (!call.failed() || note.Role == attr.RoleGateway) && note.End >= call.end-endSlack && note.End <= call.end+Near {
				call.notes = append(call.notes, note)
			}
		}
	}
}

func tellsOfCaller(s *sighting.Sighting) bool {
	return s.Role != attr.RoleRaw && !s.Parent.IsEmpty() && (!s.Caller.IsZero() || s.ErrorType != "")
}

// restsOn is Has, with the notes beside the call.
func (c *Call) restsOn(test func(*sighting.Sighting) bool) bool {
	return c.Has(test) || slices.ContainsFunc(c.notes, test)
}

// caller puts together who made the call. A note also holds the client's own metadata, so beyond tags it and the root are believed only where the call's span was cut.
func (c *Call) caller() (caller sighting.Caller) {
	truncated := false
	for _, report := range c.reports() {
		caller.Fill(&report.Caller)
		truncated = truncated || report.Truncated
	}
	tags := caller.Tags
	for _, others := range [...][]*sighting.Sighting{c.Twins, c.Children, c.notes} {
		for _, other := range others {
			if other.Role == attr.RoleRaw || truncated {
				caller.Fill(&other.Caller)
			}
			if len(other.Caller.Tags) > 0 {
				tags = sighting.CleanTags(slices.Concat(tags, other.Caller.Tags))
			}
		}
	}
	caller.Tags = tags
	return caller
}
