package match

import (
	"cmp"
	"slices"

	"github.com/gputoll/gputoll/internal/model/engine"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

// These are the rules for engine spans whose counts cannot equal their call's: the call has none, or has those of further spans.

// matchByRoom gives spans to the only call that was running and that has room for them.
func matchByRoom(groups []*group, calls []*Call) {
	if groups = slices.DeleteFunc(slices.Clone(groups), func(g *group) bool { return !g.isLeft() }); len(groups) == 0 {
		return
	}
	var ends []int64
	for _, g := range groups {
		if isPart(g.spans[0]) {
			ends = append(ends, g.end)
		}
	}
	slices.Sort(ends)
	where := func(test func(*Call) bool) []*Call {
		return slices.DeleteFunc(slices.Clone(calls), func(c *Call) bool { return !test(c) })
	}
	incomplete, uncounted, interrupted := newByEnd(where((*Call).lacksParts)), newByEnd(where((*Call).hasFalseCounts)), where((*Call).lacksWaste)
	slices.SortStableFunc(interrupted, func(a, b *Call) int { return cmp.Compare(a.Report.Start, b.Report.Start) })
	claims := make(map[*Call][]*group)
	for _, g := range groups {
		if isPart(g.spans[0]) {
			g.fits = slices.DeleteFunc(slices.Collect(incomplete.enclosing(g, Near)), func(c *Call) bool { return !c.hasRoomFor(g) })
		} else {
			g.fits = slices.DeleteFunc(slices.Clone(uncounted.between(g.end-Near, g.end+Near)), func(c *Call) bool {
				// No key leads to a retried call from further away: its own span ended at the first failure.
				return !c.hasRoomFor(g) || !c.encloses(g, Near) || (c.recovered() && distance(c.end, g.end) > endSlack)
			})
		}
		g.fits = likeliest(g, slices.DeleteFunc(g.fits, func(c *Call) bool { return !c.outlasted(g) }), ends)
		if len(g.fits) == 0 {
			g.fits = startedWith(interrupted, g)
		}
		if len(g.fits) == 1 {
			claims[g.fits[0]] = append(claims[g.fits[0]], g)
		}
	}
	for call, groups := range claims {
		// A call without counts has room for one. The others may only have ended near it.
		if len(groups) > 1 && call.lostCounts() {
			groups = slices.DeleteFunc(groups, func(g *group) bool { return !call.encloses(g, 0) })
		}
		if len(groups) > 0 && call.hasRoomFor(groups...) {
			for _, g := range groups {
				g.join(call, ByTokens)
			}
		}
	}
}

// likeliest narrows calls down by each test that any of them passes. ends are those of the parts that are left, in order.
func likeliest(g *group, calls []*Call, ends []int64) []*Call {
	endsWithAny := func(c *Call) bool {
		i, _ := slices.BinarySearch(ends, c.end-endSlack)
		return i < len(ends) && ends[i] <= c.end+endSlack
	}
	for _, test := range []func(*Call) bool{
		func(c *Call) bool {
			return len(c.Engines) > 0 && min(distance(c.Engines[0].Start, g.start), distance(c.Engines[0].Start, g.end)) <= sameEnd
		},
		func(c *Call) bool { return c.encloses(g, 0) },
		// A late end is no evidence against a call, unless other spans ended with it.
		func(c *Call) bool { return !c.lacksCounts() || distance(c.end, g.end) <= endSlack || !endsWithAny(c) },
	} {
		if len(calls) > 1 && slices.ContainsFunc(calls, test) {
			calls = slices.DeleteFunc(calls, func(c *Call) bool { return !test(c) })
		}
	}
	return calls
}

// startedWith returns the interrupted calls that can have begun a group. An engine that is not told works on after them.
func startedWith(interrupted []*Call, g *group) (calls []*Call) {
	first, _ := slices.BinarySearchFunc(interrupted, g.start-endSlack, func(c *Call, at int64) int { return cmp.Compare(c.Report.Start, at) })
	for _, call := range interrupted[first:] {
		if call.Report.Start > g.start {
			break
		}
		if call.accepts(g) && call.resembles(g) && (g.end >= call.end || isAbandoned(g.spans[0])) && g.end <= call.end+longestCall {
			calls = append(calls, call)
		}
	}
	return calls
}

// resembles allows for an estimate of the prompt with another tokenizer and no chat template.
func (c *Call) resembles(g *group) bool {
	const template = 100
	estimate, prompt := c.gatewayTokens().Input, g.counts().input
	return estimate == 0 || distance(estimate, prompt) <= prompt/2+template
}

// lacksParts reports whether the call may have prompts, turns or choices that no id leads to.
func (c *Call) lacksParts() bool {
	if len(c.Engines) > 0 {
		return slices.ContainsFunc(c.Engines, isUnrelatedChoice)
	}
	return !c.failed() && !slices.ContainsFunc(c.ids, leadsToAllSpans)
}

// lacksCounts is true of a transcription, of a retried stream and of a span that was cut.
func (c *Call) lacksCounts() bool {
	return c.Rule == "" && !c.failed() && c.gatewayTokens().Total() == 0
}

// lostCounts is true of a retried stream, of a span that was cut, and of an answer that a guardrail refused, of which the cost is left.
func (c *Call) lostCounts() bool {
	return (c.lacksCounts() && (c.Report.Truncated || c.recovered())) || (c.Rule == "" && c.failed() && c.Report.GatewayCost > 0)
}

func (c *Call) hasFalseCounts() bool {
	return c.lostCounts() || (c.Rule == "" && c.mayLeaveOutCached())
}

// lacksWaste reports whether the gateway stopped waiting for an answer, and knows of no engine span.
func (c *Call) lacksWaste() bool { return c.Rule == "" && c.failed() && isInterrupted(c.Report) }

// hasRoomFor reports whether the gateway's counts can include all of some groups. A call without counts has room for any one.
func (c *Call) hasRoomFor(groups ...*group) bool {
	room, spans := c.gatewayTokens(), slices.Clone(c.Engines)
	for _, g := range groups {
		if (!c.accepts(g) && !isUnrelatedPart(g.spans[0])) || (!c.failed() && !c.lostCounts() && !engine.Suits(g.base, room.Total() > 0)) {
			return false
		}
		spans = append(spans, g.spans...)
	}
	if room.Total() == 0 || c.failed() {
		return len(groups) == 1 && len(c.Engines) == 0
	}
	sum := tally(spans)
	if !isPart(groups[0].spans[0]) {
		return len(groups) == 1 && c.leavesOutCached(sum)
	}
	if sum.exact { // one prompt for all, and LiteLLM may only estimate a stream's output
		return int64(len(spans)) <= 1+slices.MaxFunc(spans, func(a, b *sighting.Sighting) int { return cmp.Compare(a.Choices, b.Choices) }).Choices &&
			!slices.ContainsFunc(spans, func(s *sighting.Sighting) bool { return s.Tokens.Input != spans[0].Tokens.Input }) &&
			(len(c.Engines) > 0 || room.Input == spans[0].Tokens.Input)
	}
	return sum.tokens.Input <= room.Input && sum.tokens.Output <= room.Output &&
		((sum.tokens.Output == 0) == (room.Output == 0) || sum.tokens.Input == room.Input)
}
