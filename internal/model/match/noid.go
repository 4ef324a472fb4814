package match

import (
	"cmp"
	"slices"

	"go.opentelemetry.io/collector/pdata/pcommon"
)

// These are the rules for engine spans that no response id joins to a call.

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

// matchByTokens is rule 3: exactly one call has the same token counts and ended with the spans.
func matchByTokens(groups []*group, open []*Call) {
	type counts struct{ input, output int64 }
	byCounts := make(map[counts][]*Call)
	for _, call := range open {
		if tokens := call.gatewayTokens(); call.Rule == "" && tokens.Total() > 0 {
			key := counts{tokens.Input, tokens.Output}
			byCounts[key] = append(byCounts[key], call)
		}
	}
	for _, calls := range byCounts {
		slices.SortStableFunc(calls, func(a, b *Call) int { return cmp.Compare(a.end, b.end) })
	}
	closest := make(map[*Call]*group)
	for _, g := range groups {
		if g.call != nil {
			continue
		}
		sum := tally(g.spans)
		calls := byCounts[counts{sum.tokens.Input - sum.repeats, sum.tokens.Output}]
		first, _ := slices.BinarySearchFunc(calls, g.end-endSlack, func(c *Call, end int64) int { return cmp.Compare(c.end, end) })
		var fits []*Call
		for _, call := range calls[first:] {
			if call.end > g.end+endSlack {
				break
			}
			if call.accepts(g) {
				fits = append(fits, call)
			}
		}
		switch {
		case len(fits) > 1:
			g.fits = fits
		case len(fits) == 1:
			if rival := closest[fits[0]]; rival == nil || distance(g.end, fits[0].end) < distance(rival.end, fits[0].end) {
				closest[fits[0]] = g
			}
		}
	}
	for call, g := range closest {
		g.join(call, ByTokens)
	}
}

// matchPartialBatches extends rule 3 to a batch of embeddings that lost some of its engine spans. Embeddings
// share no id with their row, so the rest of the spans would otherwise count a second time.
func matchPartialBatches(groups []*group, open []*Call) {
	bySlot := make(map[int64][]*Call)
	for _, call := range open {
		if tokens := call.gatewayTokens(); call.Rule == "" && !call.failed() && tokens.Input > 0 && tokens.Output == 0 {
			bySlot[call.end/Near] = append(bySlot[call.end/Near], call)
		}
	}
	for _, g := range groups {
		if g.call != nil || len(g.fits) > 0 || len(bySlot) == 0 {
			continue
		}
		sum := tally(g.spans)
		if !sum.several || sum.tokens.Output > 0 {
			continue
		}
		slot := g.end / Near
		fits := slices.DeleteFunc(slices.Concat(bySlot[slot-1], bySlot[slot], bySlot[slot+1]), func(c *Call) bool {
			return c.Rule != "" || !c.accepts(g) || !c.encloses(g, 0) || c.end > g.end+endSlack || c.gatewayTokens().Input <= sum.tokens.Input
		})
		if len(fits) == 1 {
			g.join(fits[0], ByTokens)
		} else {
			g.fits = fits
		}
	}
}

// standAlone is rule 4. Where several calls fit and report tokens, those count and the engine's do not.
func standAlone(groups []*group) []*Call {
	var calls []*Call
	latest := make(map[string]*Call)
	for _, g := range groups {
		if g.call != nil {
			continue
		}
		rule := Alone
		for _, fit := range g.fits {
			if fit.Rule == "" && fit.gatewayTokens().Total() > 0 {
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
		g.join(call, rule)
		call.end = max(call.end, g.end)
	}
	return calls
}
