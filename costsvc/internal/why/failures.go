package why

import (
	"cmp"
	"slices"

	"github.com/gputoll/gputoll/internal/model/calltype"
	"github.com/gputoll/gputoll/internal/model/engine"
	"github.com/gputoll/gputoll/internal/transport/costapi"
)

const (
	// leastFailures is the share of all calls that a type of error must have gained.
	leastFailures = 0.01
	// failureScale ranks failures among the rest: as this share more of them, so twice the latency or the cost.
	failureScale = 0.2
	// errorTypes is how many are told apart.
	errorTypes = 8
)

func failureShare(of quantity) metric {
	return metric{of: of, unit: calls, events: of, spread: 1, run: 1.5, factor: 2}
}

func (e *explainer) failures() costapi.Comparison {
	v, result := e.sampled().selected(), costapi.Comparison{Measure: costapi.Failures}
	if why := e.scarcity(v, calls, "calls"); why != "" {
		return tooLittle(result, "Failures cannot be compared: "+why)
	}
	thenCalls, nowCalls := v.before().sum(calls), v.now().sum(calls)
	growth := func(g group) float64 { return g.now().sum(failed)/nowCalls - g.before().sum(failed)/thenCalls }
	types := v.where(func(c *cell) bool { return c.failed > 0 }).split(func(c *cell) string { return c.errorType })
	slices.SortStableFunc(types, func(a, b group) int { return cmp.Compare(growth(b), growth(a)) })
	var parts []float64
	for i, g := range types {
		if i > errorTypes {
			parts[errorTypes] += growth(g)
			continue
		}
		parts = append(parts, growth(g))
		ofType := func(c *cell) float64 { return when(c.errorType == g.name, c.failed) }
		if growth(g) >= leastFailures && failureShare(ofType).moved(v) > 0 {
			e.reportErrors(v, g.name, ofType, growth(g))
		}
	}
	then, now := v.before().per(failed, calls), v.now().per(failed, calls)
	result.Before, result.Now = new(rounded(then)), new(rounded(now))
	result.Parts = partsOf(result, parts, func(i int) string {
		if i == errorTypes && len(types) > i+1 {
			return "others"
		}
		return cmp.Or(types[i].name, "unknown")
	})
	return e.conclude(result, "The share of calls with a failed attempt "+went(then, now, percent), v, failureShare(failed))
}

// reportErrors names the smallest part of the traffic that has most of the new errors.
func (e *explainer) reportErrors(v view, errorType string, ofType quantity, growth float64) {
	f := e.newFinding(costapi.Failures, growth, failureScale, e.Filters)
	f.Cause = costapi.Errors
	where, whose, filter, value := v, "all calls", "", ""
	for _, by := range []struct {
		filter string
		of     func(*cell) string
		words  func(string) string
	}{
		{"model", byModel, func(name string) string { return "the calls to " + modelName(name) }},
		{"endpoint", func(c *cell) string { return c.server.address }, func(name string) string { return "the calls to the address " + quoted(name) }},
		{"replica", func(c *cell) string { return c.server.replica }, func(name string) string { return "the calls on replica " + quoted(name) }},
		{"team", byTeam, func(name string) string { return "the calls of " + e.teamName(name) }},
	} {
		for _, g := range v.split(by.of) {
			added := g.now().sum(ofType) - g.now().sum(calls)*v.before().per(ofType, calls)
			if g.name != "" && added >= 0.8*growth*v.now().sum(calls) && g.now().sum(calls) < 0.9*where.now().sum(calls) {
				where, whose, filter, value = g.view, by.words(g.name), by.filter, g.name
			}
		}
	}
	narrow(f.Filters, filter, value)
	narrow(f.Filters, "error_type", errorType)
	how := "failed"
	if where.now().sum(func(c *cell) float64 { return when(c.succeeded > 0, ofType(c)) }) > where.now().sum(ofType)/2 {
		how = "needed a retry after failing"
	} else {
		f.Filters["status"] = []string{"failed"}
	}
	if errorType != "" {
		how += " with " + quoted(errorType)
	}
	// Callers give up because of a delay, so its cause comes first.
	if calltype.IsTimeout(errorType) || calltype.IsDisconnect(errorType) || errorType == engine.Aborted {
		var worst float64
		for _, other := range e.findings {
			worst = max(worst, when(other.Measure == costapi.Latency, other.score))
		}
		f.score = min(f.score, cmp.Or(worst*0.99, f.score))
	}
	e.add(f, "%s of %s %s (%s before), %s in all", percent(where.now().per(ofType, calls)), whose, how,
		percent(where.before().per(ofType, calls)), whole(where.now().sum(ofType)))
}
