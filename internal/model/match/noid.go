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

// matchByTokens is rule 3: exactly one call has the same token counts and ended with the spans, or else ran while they did.
func matchByTokens(groups []*group, open []*Call) {
	type counts struct{ input, output int64 }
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
	closest := make(map[*Call]*group)
	for _, g := range groups {
		if g.call != nil {
			continue
		}
		sum := tally(g.spans)
		calls := indexes[counts{sum.tokens.Input - sum.repeats, sum.tokens.Output}]
		fits := slices.DeleteFunc(slices.Clone(calls.between(g.end-endSlack, g.end+endSlack)), func(c *Call) bool { return !c.accepts(g) })
		if len(fits) == 0 {
			fits = calls.during(g)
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

// during returns the calls that can have been running while a group did: however much later they ended, and by a clock up to Near apart.
func (index byEnd) during(g *group) (calls []*Call) {
	for call := range index.enclosing(g, Near) {
		if lastedAsLong := call.end-call.Report.Start >= g.end-g.start; lastedAsLong && !call.holdsEngineID() {
			calls = append(calls, call)
		}
	}
	return calls
}

// matchByEnd extends rule 3 to calls whose counts cannot agree: exactly one encloses the spans, ended with them and has room for their tokens.
func matchByEnd(groups []*group, open []*Call) {
	calls := newByEnd(slices.DeleteFunc(slices.Clone(open), func(c *Call) bool { return c.Rule != "" || c.failed() }))
	claims := make(map[*Call][]*group)
	for _, g := range groups {
		if g.call != nil || len(g.fits) > 0 {
			continue
		}
		sum := tally(g.spans)
		g.fits = slices.DeleteFunc(slices.Clone(calls.between(g.end, g.end+endSlack)), func(c *Call) bool {
			return !c.accepts(g) || !c.encloses(g, 0) || !c.hasRoomFor(sum)
		})
		if len(g.fits) == 1 {
			claims[g.fits[0]] = append(claims[g.fits[0]], g)
		}
	}
	for call, groups := range claims {
		if len(groups) == 1 {
			groups[0].join(call, ByTokens)
		}
	}
}

// hasRoomFor is true of a batch of embeddings that lost some of its engine spans, and of a call without counts: a transcription, a retried stream or a span that was cut.
func (c *Call) hasRoomFor(spans engineTally) bool {
	tokens := c.gatewayTokens()
	if tokens.Total() == 0 {
		return spans.several || c.Report.Truncated || c.recovered()
	}
	return spans.several && tokens.Output == 0 && spans.tokens.Output == 0 && tokens.Input > spans.tokens.Input
}

// standAlone is rule 4. Where several calls fit and their own tokens count, the engine's do not.
func standAlone(groups []*group) []*Call {
	var calls []*Call
	latest := make(map[string]*Call)
	for _, g := range groups {
		if g.call != nil {
			continue
		}
		rule := Alone
		for _, fit := range g.fits {
			if _, source := fit.usage(); fit.Rule == "" && source == UsageGateway {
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
