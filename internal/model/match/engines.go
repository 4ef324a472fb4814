package match

import (
	"cmp"
	"slices"

	"github.com/gputoll/gputoll/internal/model/sighting"
)

// group is the engine spans of one request.
type group struct {
	base       string
	spans      []*sighting.Sighting
	start, end int64
	// laterIDs are the full ids of all spans but the first.
	laterIDs map[string]bool
	// rivals are the calls that have the base id.
	rivals byEnd
	call   *Call
	// fits are the calls among which the rules could not choose.
	fits []*Call
}

func (g *group) add(span *sighting.Sighting) {
	g.spans = append(g.spans, span)
	g.end = max(g.end, span.End)
	if g.laterIDs == nil {
		g.laterIDs = make(map[string]bool)
	}
	g.laterIDs[span.ResponseID] = true
}

func (g *group) has(fullID string) bool { return g.spans[0].ResponseID == fullID || g.laterIDs[fullID] }

// isLeft reports whether the group has neither a call nor any that can still be its.
func (g *group) isLeft() bool {
	return g.call == nil && !slices.ContainsFunc(g.fits, func(c *Call) bool { return c.Rule == "" })
}

func (g *group) join(call *Call, rule Rule) {
	g.call = call
	call.Engines = append(call.Engines, g.spans...)
	call.Rule = cmp.Or(call.Rule, rule)
}

// matchEngines gives engine spans to their calls and returns the rest as calls of their own.
func matchEngines(calls []*Call, engines []*sighting.Sighting) []*Call {
	if len(engines) == 0 {
		return nil
	}
	byID := indexByID(calls)
	groups := groupEngines(engines, byID)
	matchByID(groups)
	markFirm(calls)
	markRepeats(calls, groups)

	groups = slices.DeleteFunc(groups, func(g *group) bool { return g.call != nil })
	if len(groups) == 0 {
		return nil
	}
	matchWithoutID(groups, slices.DeleteFunc(slices.Clone(calls), func(c *Call) bool { return c.second || c.cacheHit() }))
	return standAlone(groups)
}

func indexByID(calls []*Call) map[string]byEnd {
	byID := make(map[string]byEnd, len(calls))
	var shared []string
	for i, call := range calls {
		call.rank = i
		for _, id := range call.ids {
			rivals := byID[id].calls
			if rivals == nil {
				byID[id] = byEnd{calls: calls[i : i+1 : i+1]} // spares an allocation
				continue
			}
			if len(rivals) == 1 {
				shared = append(shared, id)
			}
			byID[id], rivals[0].sharesID, call.sharesID = byEnd{calls: append(rivals, call)}, true, true
		}
	}
	for _, id := range shared {
		byID[id] = newByEnd(byID[id].calls)
	}
	return byID
}

// groupEngines groups spans, which are sorted by start, by base id. Clients can
// reuse an id, so a full id that repeats starts another group.
func groupEngines(engines []*sighting.Sighting, byID map[string]byEnd) []*group {
	groups := make([]*group, 0, len(engines))
	latest := make(map[string]*group, len(engines))
	for i, span := range engines {
		base, rivals := baseOf(span, byID)
		if g := latest[base]; base != "" && g != nil && span.Start <= g.end+endSlack && !g.has(span.ResponseID) {
			g.add(span)
			continue
		}
		g := &group{base: base, rivals: rivals, spans: engines[i : i+1 : i+1], start: span.Start, end: span.End}
		groups, latest[base] = append(groups, g), g
	}
	return groups
}

// baseOf returns the span's base id and the calls that have it.
func baseOf(span *sighting.Sighting, byID map[string]byEnd) (string, byEnd) {
	id := parseEngineID(span.ResponseID)
	var buffer [3]string
	for _, candidate := range id.candidates(&buffer) {
		if calls := byID[candidate]; calls.closest(span.End) != nil {
			return candidate, calls
		}
	}
	return id.likelyBase(), byID[id.likelyBase()]
}

// reaches reports whether an engine span that ended then can be this call's.
func (c *Call) reaches(end int64) bool {
	if c.labelledHit() && end < c.Report.Start {
		return false
	}
	return end >= c.Report.Start-clockSkew && end <= c.end+clockSkew && c.end <= end+longestCall
}

// matchByID is rule 1: among the calls with the id, the nearest end wins.
func matchByID(groups []*group) {
	type pair struct {
		group *group
		call  *Call
		// rank is the group's place.
		rank int
		// misfit is 0 when the token counts agree.
		misfit, distance int64
	}
	// Concurrent calls with one id end within milliseconds of each other. Pair
	// those one to one first, so that no call takes another's engine span.
	var pairs []pair
	for rank, g := range groups {
		if len(g.rivals.calls) < 2 {
			continue
		}
		output := tally(g.spans).tokens.Output
		for _, call := range g.rivals.between(g.end-endSlack, g.end+endSlack) {
			if call.Report.Start <= g.end && call.reaches(g.end) {
				pairs = append(pairs, pair{g, call, rank, min(1, distance(call.gatewayTokens().Output, output)), distance(call.end, g.end)})
			}
		}
	}
	slices.SortFunc(pairs, func(a, b pair) int {
		return cmp.Or(cmp.Compare(a.misfit, b.misfit), cmp.Compare(a.distance, b.distance), a.rank-b.rank, a.call.rank-b.call.rank)
	})
	for _, p := range pairs {
		if p.group.call == nil && p.call.Rule == "" {
			p.group.join(p.call, ByResponseID)
		}
	}
	for _, g := range groups {
		if g.call == nil {
			if call := nearest(g); call != nil {
				g.join(call, ByResponseID)
			}
		}
	}
}

// nearest prefers calls that were running when the spans ended: the prefill
// half of a long call can end nearer to an earlier call with the same id.
func nearest(g *group) *Call {
	closest := g.rivals.closest(g.end)
	if closest == nil || closest.end == g.end {
		return closest
	}
	for call := range g.rivals.enclosing(g, 0) {
		return call
	}
	return closest
}

func (c *Call) encloses(g *group, slack int64) bool {
	return c.Report.Start-slack <= g.start && g.end <= c.end+slack
}

// markRepeats finds the calls whose id an engine served to another: cache hits that nothing labels, and second reports.
func markRepeats(calls []*Call, groups []*group) {
	unserved := slices.DeleteFunc(slices.Clone(calls), func(c *Call) bool { return c.Rule != "" || c.failed() })
	served := make(map[string][]*group)
	for _, call := range unserved {
		for _, id := range call.ids {
			served[id] = nil
		}
	}
	for _, g := range groups {
		if others, asked := served[g.base]; asked {
			served[g.base] = append(others, g)
		}
	}
	for _, groups := range served {
		slices.SortStableFunc(groups, func(a, b *group) int { return cmp.Compare(a.end, b.end) })
	}
	for _, call := range unserved {
		for _, id := range call.ids {
			next, _ := slices.BinarySearchFunc(served[id], call.end, func(g *group, end int64) int { return cmp.Compare(g.end, end) })
			if next > 0 && served[id][next-1].end >= call.Report.Start-call.lookBack() {
				// A cache cannot have an answer that was begun after the question. That call went through a second gateway.
				call.repeat, call.second = true, !call.labelledHit() && call.encloses(served[id][next-1], 0)
			}
		}
	}
}

// markUnanswered finds the embeddings that no provider answered. They came from the cache, which langfuse_otel does not say.
func markUnanswered(calls []*Call) {
	for _, c := range calls {
		if c.Rule == "" && c.suspect == nil && c.Report.Source == sighting.SourceLangfuseOTel {
			c.repeat = c.repeat || slices.ContainsFunc(c.Children, func(child *sighting.Sighting) bool { return child.FromCache })
		}
	}
}

// lookBack is how long before the call an answer with its id makes it a cache hit.
func (c *Call) lookBack() int64 {
	if c.Rule == "" && !c.Report.Failed && !c.labelledHit() && c.end-c.Report.Start < quickCall {
		return cacheLifetime
	}
	return recentAnswer
}

func (c *Call) cacheHit() bool {
	return c.Report != nil && len(c.Engines) == 0 && !c.failed() && !c.second && (c.labelledHit() || c.repeat)
}

func markFirm(calls []*Call) {
	for _, call := range calls {
		call.firm = call.Rule != ""
	}
}
