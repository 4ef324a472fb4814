package match

import (
	"slices"

	"github.com/gputoll/gputoll/internal/model/sighting"
)

// These are the wants of the rules that need no id. Each side asks for the other.

// addCallsFor asks for the calls that may take the call's engine spans, or that had them before.
func (l *wantList) addCallsFor(c *Call) {
	// A span that an id has taken only now may have been the match of a call without one.
	settled := func(s *sighting.Sighting) bool { return !l.fresh(s) }
	if len(c.Engines) == 0 || (c.Rule == ByResponseID && !c.lacksParts() && (!c.Has(l.fresh) || !slices.ContainsFunc(c.Engines, settled))) {
		return
	}
	last := slices.MaxFunc(c.Engines, func(a, b *sighting.Sighting) int { return int(a.End - b.End) })
	key := inputKey(saltCallTokens, c.prompt())
	if len(c.Engines) == 1 && hasWholeCounts(last) {
		key = countsKey(saltCallTokens, last.Tokens)
	}
	if l.add(key, last.End-Near, last.End+Near); c.lacksParts() || c.isOpen(l.fresh) {
		l.addWide(key, last.End-tokenSkew, last.End+longestCall)
		l.addRunning(c.Engines)
	}
}

// addRunning asks for the calls without an id that were running when the spans began: all for a part, and else those whose counts are amiss.
func (l *wantList) addRunning(spans []*sighting.Sighting) {
	for i, span := range spans {
		for slot := (span.End - endSlack) / Contest; slot <= (span.End+endSlack)/Contest; slot++ {
			l.addWide(saltUncountedEnd^Key(slot), span.End-endSlack, span.End+endSlack)
		}
		if slot := span.Start / slotWidth; i == 0 || slot != spans[i-1].Start/slotWidth {
			if l.addWide(saltRunningAmiss^Key(slot), span.Start-Near, span.End+longestCall); isPart(span) {
				l.addWide(saltRunning^Key(slot), span.End-Near, span.End+longestCall)
			}
		}
	}
}

// addEnginesFor asks for the engine spans that the call may take, or that it had before.
func (l *wantList) addEnginesFor(c *Call) {
	if c.lacksParts() {
		l.add(saltEngineTokens, c.Report.Start-Near, c.end+Near)
	}
	if c.isRead() || isEnginesID(c.Report.ResponseID) {
		return
	}
	if c.holdsEngineID() {
		if l.fresh(c.Report) || !c.Has(l.fresh) {
			return
		}
		// A call that a child has given its id only now may have had a match.
		c = c.withoutIDs()
	}
	tokens := c.gatewayTokens()
	open := c.isOpen(l.fresh)
	// A failure is not matched despite skew, unless another report once made it a success.
	skew := Near
	if !c.failed() || len(c.Twins) > 0 {
		skew = tokenSkew
	}
	for _, key := range [...]Key{countsKey(saltEngineTokens, tokens), inputKey(saltEngineTokens, tokens.Input), saltEngineTokens} {
		if l.add(key, c.end-Near, c.end+Near); open {
			l.addWide(key, min(c.Report.Start-Near, c.end-skew), c.end+skew)
		}
	}
	switch {
	case c.Report.Failed && isInterrupted(c.Report):
		for slot := range slotsOf(c.Report.Start, c.Report.Start) {
			l.addWide(saltEngineStart^Key(slot), c.Report.End-endSlack, c.Report.End+longestCall)
		}
		fallthrough
	case c.Report.Truncated || c.recovered() || c.mayLeaveOutCached() || (c.Report.Failed && c.Report.GatewayCost > 0):
		for slot := range slotsOf(c.Report.Start, c.end) {
			l.addWide(saltEngineStart^Key(slot), c.end-Near, c.end+Near)
		}
	}
}

// withoutIDs returns the call as it was before any child with a response id came.
func (c *Call) withoutIDs() *Call {
	earlier := &Call{Report: c.Report, Twins: c.Twins}
	earlier.Children = slices.DeleteFunc(slices.Clone(c.Children), func(child *sighting.Sighting) bool { return child.ResponseID != "" })
	earlier.setEnd()
	return earlier
}

// isOpen reports whether more than what ended with the call decides it, or did until its fresh sightings came.
func (c *Call) isOpen(fresh func(*sighting.Sighting) bool) bool {
	older := func(s *sighting.Sighting) bool { return !fresh(s) }
	if c.tie != nil && !c.firm {
		return slices.ContainsFunc(c.tie, fresh) && slices.ContainsFunc(c.tie, older)
	}
	return !c.firm || len(c.Engines) > 1 || distance(c.Engines[0].End, c.end) > endSlack || (c.Has(fresh) && c.Has(older))
}
