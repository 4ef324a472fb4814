package match

import (
	"cmp"
	"slices"

	"go.opentelemetry.io/collector/pdata/pcommon"
)

// These are the rules for engine spans that no response id joins to a call.

// matchWithoutID tries the evidence from the strongest to the weakest.
func matchWithoutID(groups []*group, calls []*Call) {
	open := slices.DeleteFunc(slices.Clone(calls), func(c *Call) bool { return c.Rule != "" })
	matchByTrace(groups, open)
	matchByTokens(groups, open)
	markFirm(open)
	matchDespiteSkew(groups, slices.DeleteFunc(slices.Clone(open), func(c *Call) bool { return !c.seeksTokens() }))
	matchByRoom(groups, slices.DeleteFunc(calls, (*Call).wentToVendor))
}

// accepts reports whether the call's ids leave room for the group.
func (c *Call) accepts(g *group) bool { return g.base == "" || !c.holdsEngineID() }

// matchByTrace is rule 2: exactly one call of the same trace encloses the spans.
func matchByTrace(groups []*group, open []*Call) {
	byTrace := make(map[pcommon.TraceID][]*Call, len(open))
	for _, call := range open {
		if !call.Report.IsRow() {
			byTrace[call.Report.Trace] = append(byTrace[call.Report.Trace], call)
		}
	}
	indexes := make(map[pcommon.TraceID]byEnd)
	for _, g := range groups {
		trace := g.spans[0].Trace
		if calls := byTrace[trace]; len(calls) > len(indexes[trace].calls) {
			indexes[trace] = newByEnd(calls)
		}
		for _, slack := range []int64{0, endSlack} {
			for call := range indexes[trace].enclosing(g, slack) {
				if call.accepts(g) {
					g.fits = append(g.fits, call)
				}
			}
			if len(g.fits) > 0 {
				break
			}
		}
		if len(g.fits) == 1 {
			g.join(g.fits[0], ByTrace)
		}
	}
}

// counts are the tokens of a call as its gateway reports them.
type counts struct{ input, output int64 }

func (g *group) counts() counts {
	sum := tally(g.spans)
	return counts{sum.tokens.Input - sum.repeats, sum.tokens.Output}
}

func indexByCounts(open []*Call) map[counts]byEnd {
	byCounts := make(map[counts][]*Call)
	for _, call := range open {
		if tokens := call.gatewayTokens(); call.Rule == "" && tokens.Total() > 0 {
			key := counts{tokens.Input, tokens.Output}
			byCounts[key] = append(byCounts[key], call)
		}
	}
	indexes := make(map[counts]byEnd, len(byCounts))
	for key, calls := range byCounts {
		indexes[key] = newByEnd(calls)
	}
	return indexes
}

// matchByTokens is rule 3: exactly one call has the same token counts and ended with the spans, or else is left and ran while they did.
func matchByTokens(groups []*group, open []*Call) {
	groups = slices.DeleteFunc(slices.Clone(groups), func(g *group) bool { return g.call != nil || isUnrelatedChoice(g.spans[0]) })
	indexes, tied := indexByCounts(open), make(map[*Call][]*group)
	groups = joinClosest(groups, func(g *group) []*Call {
		fits := slices.DeleteFunc(slices.Clone(indexes[g.counts()].between(g.end-endSlack, g.end+endSlack)), func(c *Call) bool { return !c.accepts(g) })
		if len(fits) > 1 && len(fits) <= maxTie {
			for _, call := range fits {
				tied[call] = append(tied[call], g)
			}
		}
		return fits
	})
	if noteTies(tied); len(groups) > 0 {
		indexes = indexByCounts(slices.DeleteFunc(slices.Clone(open), func(c *Call) bool { return c.tie != nil }))
		joinClosest(groups, func(g *group) []*Call { return indexes[g.counts()].during(g) })
	}
}

// joinClosest gives each call the nearest of the groups that only it fits. It returns the groups that no call fits.
func joinClosest(groups []*group, fitsOf func(*group) []*Call) (unfit []*group) {
	closest := make(map[*Call]*group)
	for _, g := range groups {
		switch fits := fitsOf(g); len(fits) {
		case 0:
			unfit = append(unfit, g)
		case 1:
			if rival := closest[fits[0]]; rival == nil || distance(g.end, fits[0].end) < distance(rival.end, fits[0].end) {
				closest[fits[0]] = g
			}
		default:
			g.fits = fits
		}
	}
	for call, g := range closest {
		g.join(call, ByTokens)
	}
	return unfit
}

// noteTies takes, for each call, the groups that ended with it and with its like.
func noteTies(tied map[*Call][]*group) {
	for call, groups := range tied {
		if call.Rule != "" || len(groups) > maxTie || slices.ContainsFunc(groups, func(g *group) bool { return len(g.fits) > len(groups) }) {
			continue
		}
		for _, g := range groups {
			call.tie = append(call.tie, g.spans...)
			for _, fit := range g.fits {
				call.tie = append(call.tie, fit.Sightings()...)
			}
		}
	}
}

// maxTie keeps the work on a burst of like calls linear.
const maxTie = 8

// during returns the calls that can have been running while a group did: however much later they ended, and by a clock up to Near apart.
func (index byEnd) during(g *group) (calls []*Call) {
	for call := range index.enclosing(g, Near) {
		if call.outlasted(g) && !call.holdsEngineID() {
			calls = append(calls, call)
		}
	}
	return calls
}

// outlasted holds of a call and its engine spans whatever their clocks say. A stream of messages is reported only from its first byte.
func (c *Call) outlasted(g *group) bool {
	return c.end-c.Report.Start >= g.end-g.start || (c.Report.Messages && c.Report.Stream)
}

// seeksTokens reports whether only its token counts can still lead the call to its engine spans.
func (c *Call) seeksTokens() bool {
	return c.Rule == "" && c.tie == nil && !c.failed() && !c.holdsEngineID() && !c.wentToVendor()
}

// matchDespiteSkew gives what rule 3 left to the call with the same counts within tokenSkew.
func matchDespiteSkew(groups []*group, open []*Call) {
	indexes := indexByCounts(open)
	claims := make(map[*Call][]*group)
	for _, g := range groups {
		if !g.isLeft() || isUnrelatedChoice(g.spans[0]) {
			continue
		}
		g.fits = nil
		for _, call := range indexes[g.counts()].between(g.end-tokenSkew, g.end+tokenSkew) {
			// Two tell as much as more: that there is no choosing.
			if call.outlasted(g) {
				if g.fits = append(g.fits, call); len(g.fits) == 2 {
					break
				}
			}
		}
		if len(g.fits) == 1 {
			claims[g.fits[0]] = append(claims[g.fits[0]], g)
		}
	}
	for call, groups := range claims {
		slices.MinFunc(groups, func(a, b *group) int { return cmp.Compare(distance(a.end, call.end), distance(b.end, call.end)) }).join(call, ByTokens)
	}
}

// standAlone is the last rule. Where several calls fit and their own tokens count, the engine's do not.
func standAlone(groups []*group) []*Call {
	var calls []*Call
	latest := make(map[string]*Call)
	for _, g := range groups {
		if g.call != nil {
			continue
		}
		rule := Alone
		for _, fit := range g.fits {
			if _, source := fit.usage(); source == UsageGateway && (fit.Rule == "" || isPart(g.spans[0])) {
				rule, fit.suspect = Ambiguous, cmp.Or(fit.suspect, g.spans[0])
			}
		}
		// One id on spans that overlap or follow at once is several choices, or prefill and decode.
		call := latest[g.base]
		if g.base == "" || call == nil || call.Rule != rule || g.start > call.end+endSlack {
			call = &Call{}
			call.addID(g.base)
			calls = append(calls, call)
			latest[g.base] = call
		}
		if g.join(call, rule); len(call.Engines) > len(g.spans) {
			call.tie = nil
		} else if i := slices.IndexFunc(g.fits, func(c *Call) bool { return c.Rule == "" && slices.Contains(c.tie, g.spans[0]) }); i >= 0 {
			call.tie = g.fits[i].tie
		}
		call.end = max(call.end, g.end)
	}
	return calls
}
