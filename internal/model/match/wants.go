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
// A fresh call bounds nothing, because what lies beyond it may have had its spans.
type servedCalls map[string][]servedCall

// servedCall has the end of a call, and the earlier of that and its engine's.
type servedCall struct{ end, earlierEnd int64 }

func servedCallsOf(calls []*Call, fresh func(*sighting.Sighting) bool) servedCalls {
	served := make(servedCalls)
	for _, call := range calls {
		if call.Rule == ByResponseID && call.sharesID && !call.labelledHit() && !call.Has(fresh) {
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
	wants []Want
	// wide are those of the weakest rules, which many sightings answer.
	wide   []Want
	served servedCalls
	fresh  func(*sighting.Sighting) bool
}

func (l *wantList) add(key Key, from, to int64) { l.wants = append(l.wants, between(key, from, to)) }

func (l *wantList) addWide(key Key, from, to int64) { l.wide = append(l.wide, between(key, from, to)) }

func (l *wantList) addCall(c *Call) {
	l.addNear(c)
	l.addStored(c)
	l.addCallsFor(c)
	if report := c.Report; report != nil {
		l.addEnginesFor(c)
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
			if c.Rule != ByResponseID {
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
	wanted := make(map[Key]bool)
	for _, orphan := range orphans {
		if !matters(orphan) {
			wanted[idKey(saltCallID, orphan.ResponseID)] = false
		}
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
