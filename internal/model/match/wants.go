package match

import (
	"math"
	"slices"

	"github.com/gputoll/gputoll/internal/model/sighting"
)

// Want asks for the sightings with a key that ended between From and To, both included.
type Want struct {
	Key      Key
	From, To int64
	// Around is a time near which to begin, or 0. What is found there often makes the rest of the want needless.
	Around int64
	// OfEngine is set when the key is one of AppendEngineKeys.
	OfEngine bool
}

func between(key Key, from, to int64) Want { return Want{Key: key, From: from, To: to} }

// servedCalls has, for each id that recurs, the ends of the calls that an engine served under it, in order.
//
// Such a call bounds the search: an engine span that lies beyond it is nearer to it, and a cache hit beyond it
// is one on its answer. Without that, one request with a client's fixed id would load all others.
type servedCalls map[string][]servedCall

// servedCall has the end of a call, and the earlier of that and its engine's.
type servedCall struct{ end, earlierEnd int64 }

func servedCallsOf(calls []*Call) servedCalls {
	served := make(servedCalls)
	for _, call := range calls {
		if call.Rule == ByResponseID && call.sharesID && !call.labelledHit() {
			for _, id := range call.ids {
				served[id] = append(served[id], servedCall{call.end, min(call.end, call.Engines[len(call.Engines)-1].End)})
			}
		}
	}
	for _, calls := range served {
		slices.SortFunc(calls, func(a, b servedCall) int { return int(a.end - b.end) })
	}
	return served
}

func (s servedCalls) hasAny(ids []string) bool {
	return slices.ContainsFunc(ids, func(id string) bool { return len(s[id]) > 0 })
}

// bounds returns how far the nearest served calls outside two times let a search go.
func (s servedCalls) bounds(id string, from, to int64) (lowest, highest int64) {
	lowest, highest = 0, math.MaxInt64
	calls, byEnd := s[id], func(c servedCall, at int64) int { return int(c.end - at) }
	if i, _ := slices.BinarySearchFunc(calls, from-endSlack, byEnd); i > 0 {
		lowest = calls[i-1].earlierEnd
	}
	if i, _ := slices.BinarySearchFunc(calls, to+endSlack+1, byEnd); i < len(calls) {
		highest = calls[i].end
	}
	return lowest, highest
}

// wantList collects what could change some calls, or be changed by them, if it turned out to exist.
type wantList struct {
	wants  []Want
	served servedCalls
	fresh  func(*sighting.Sighting) bool
}

func (l *wantList) add(key Key, from, to int64) { l.wants = append(l.wants, between(key, from, to)) }

func (l *wantList) addCall(c *Call) {
	l.addNear(c)
	l.addStored(c)
	l.addByTokens(c)
	if report := c.Report; report != nil {
		l.addChildren(c)
		l.wants = c.appendFailureWants(l.wants)
		for _, id := range c.ids {
			lowest, highest := l.served.bounds(id, report.Start, c.end)
			l.wants = append(l.wants, Want{idKey(saltEngineID, id), max(report.Start-max(c.lookBack(), clockSkew), lowest), min(c.end+clockSkew, highest), c.end, true})
		}
		if c.Rule != ByResponseID && !report.IsRow() {
			l.add(traceKey(saltEngineIn, report.Trace), report.Start-endSlack, c.end)
		}
	}
	changed := c.Has(l.fresh)
	for _, span := range c.Engines {
		for _, id := range parseEngineID(span.ResponseID).candidates(new([3]string)) {
			l.wants = append(l.wants, l.rivalsOf(c, span, id, changed))
			if c.Report == nil {
				l.add(idKey(saltEngineID, id), span.Start-endSlack, span.End+longestCall)
			}
		}
		if !span.Parent.IsEmpty() && c.Rule != ByResponseID {
			l.add(traceKey(saltCallIn, span.Trace), span.End-endSlack, span.End+longestCall)
		}
	}
}

func (l *wantList) addChildren(c *Call) {
	if !c.Report.IsRow() {
		l.add(refKey(saltChild, c.Report.Ref), c.Report.Start, c.Report.End+longestCall)
	}
	if !c.Report.Parent.IsEmpty() {
		l.add(refKey(saltChild, c.Report.ParentRef()), c.end-endSlack, c.end+Near)
	}
}

// addByTokens asks for the other side of the rules that need no id.
func (l *wantList) addByTokens(c *Call) {
	// A span that an id has taken only now may have been the match of a call without one.
	settled := func(s *sighting.Sighting) bool { return !l.fresh(s) }
	if len(c.Engines) > 0 && (c.Rule != ByResponseID || c.lacksParts() || (c.Has(l.fresh) && slices.ContainsFunc(c.Engines, settled))) {
		last := slices.MaxFunc(c.Engines, func(a, b *sighting.Sighting) int { return int(a.End - b.End) })
		skew := Near
		if c.lacksParts() || c.isOpenToSkew(l.fresh) {
			skew = tokenSkew
			l.addRunning(c.Engines)
		}
		l.add(inputKey(saltCallTokens, c.prompt()), last.End-skew, last.End+longestCall)
	}
	if c.Report != nil && c.lacksParts() {
		l.add(saltEngineTokens, c.Report.Start-Near, c.end+Near)
	}
	// Likewise, a call that a child has given its id only now may have had a match.
	if c.Report == nil || c.isRead() || isEnginesID(c.Report.ResponseID) || (c.holdsEngineID() && (l.fresh(c.Report) || !c.Has(l.fresh))) {
		return
	}
	if input := c.gatewayTokens().Input; input > 0 {
		l.add(inputKey(saltEngineTokens, input), c.Report.Start-Near, c.end+Near)
	}
	skew := Near
	if c.isOpenToSkew(l.fresh) {
		skew = tokenSkew
		l.add(inputKey(saltEngineTokens, c.gatewayTokens().Input), c.end-skew, c.end+skew)
	}
	l.add(saltEngineTokens, c.Report.Start-skew, c.end+skew)
	switch {
	case c.Report.Failed && isInterrupted(c.Report):
		for slot := range slotsOf(c.Report.Start, c.Report.Start) {
			l.add(saltEngineStart^Key(slot), c.Report.End-endSlack, c.Report.End+longestCall)
		}
		fallthrough
	case c.Report.Truncated || c.recovered() || c.mayLeaveOutCached() || (c.Report.Failed && c.Report.GatewayCost > 0):
		for slot := range slotsOf(c.Report.Start, c.end) {
			l.add(saltEngineStart^Key(slot), c.end-Near, c.end+Near)
		}
	}
}

// isOpenToSkew reports whether the weaker rules apply to the call, or did until its fresh sightings came.
func (c *Call) isOpenToSkew(fresh func(*sighting.Sighting) bool) bool {
	older := func(s *sighting.Sighting) bool { return !fresh(s) }
	if c.tie != nil && !c.firm {
		return slices.ContainsFunc(c.tie, fresh) && slices.ContainsFunc(c.tie, older)
	}
	return !c.firm || (c.Has(fresh) && c.Has(older))
}

// addRunning asks for the calls without an id that were running when the spans began: all for a part, and else those whose counts are amiss.
func (l *wantList) addRunning(spans []*sighting.Sighting) {
	for i, span := range spans {
		if slot := span.Start / slotWidth; i == 0 || slot != spans[i-1].Start/slotWidth {
			if l.add(saltRunningAmiss^Key(slot), span.Start-Near, span.End+longestCall); isPart(span) {
				l.add(saltRunning^Key(slot), span.End-Near, span.End+longestCall)
			}
		}
	}
}

// rivalsOf asks for the calls with an id that may take an engine span from its call, that had it before, or that are cache hits on its answer.
func (l *wantList) rivalsOf(c *Call, span *sighting.Sighting, id string, changed bool) Want {
	want := Want{idKey(saltCallID, id), span.End - clockSkew, span.End + longestCall, span.End, false}
	lowest, highest := l.served.bounds(id, min(span.End, c.end), max(span.End, c.end))
	if c.Rule == ByResponseID && slices.Contains(c.ids, id) {
		enclosed := c.Report.Start <= span.Start && span.End <= c.end
		// A span that was settled before may have been that of any call that encloses it.
		if want.From = max(want.From, lowest); (enclosed || (len(c.Engines) == 1 && c.endsWithEngine())) && (!changed || l.fresh(span)) {
			want.From, want.To = span.End-Near, max(span.End, c.end)+Near
		}
	}
	if l.fresh(span) {
		want.To = max(want.To, min(span.End+cacheLifetime+quickCall, highest))
	}
	return want
}

func (l *wantList) addNear(c *Call) {
	near := func(key Key) { l.add(key, c.end-Near, c.end+Near) }
	salt := saltCallEnd
	if c.Report != nil {
		salt = saltLoneEnd
		if near(saltStart ^ Key(c.Report.Start)); c.Report.CallID != "" {
			near(idKey(saltCallID, c.Report.CallID))
		}
		for _, id := range c.ids {
			near(idKey(saltCallID, id))
		}
	}
	if c.Rule != ByResponseID {
		for slot := (c.end - endSlack) / Near; slot <= (c.end+endSlack)/Near; slot++ {
			near(salt ^ Key(slot))
		}
	}
}

// addOrphans asks for the calls of the children that matter. After a retry only a child has the id, so an engine span reaches its call through one.
func (l *wantList) addOrphans(orphans []*sighting.Sighting, matters func(*sighting.Sighting) bool) {
	wanted := make(map[Key]bool, len(orphans))
	for _, orphan := range orphans {
		wanted[idKey(saltCallID, orphan.ResponseID)] = false
	}
	for _, w := range l.wants {
		if _, isOrphans := wanted[w.Key]; isOrphans {
			wanted[w.Key] = true
		}
	}
	for _, orphan := range orphans {
		if matters(orphan) || wanted[idKey(saltCallID, orphan.ResponseID)] {
			if l.add(refKey(saltCallSpan, orphan.ParentRef()), orphan.End-longestCall, orphan.End+longestCall); tellsOfCaller(orphan) {
				l.add(refKey(saltParent, orphan.ParentRef()), orphan.End-Near, orphan.End+endSlack)
			}
		}
	}
}

// endsWithEngine reports whether an engine span with the call's id ended with it.
func (c *Call) endsWithEngine() bool {
	return c.Rule == ByResponseID && slices.ContainsFunc(c.Engines, func(span *sighting.Sighting) bool {
		return distance(span.End, c.end) <= endSlack && c.Report.Start <= span.End
	})
}

// IsPaired reports whether the call has the one engine span that agrees with it in id, time and output, which no other call can take.
func (c *Call) IsPaired() bool {
	return len(c.Engines) == 1 && c.endsWithEngine() && !c.sharesID && len(c.Twins) == 0 && !c.lacksParts() &&
		c.gatewayTokens().Output == c.Engines[0].Tokens.Output
}
