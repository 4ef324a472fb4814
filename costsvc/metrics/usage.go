package metrics

import (
	"cmp"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/shopspring/decimal"

	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/internal/model/match"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

var (
	statuses = [...]match.Status{match.StatusOK, match.StatusFailed, match.StatusCacheHit}
	rules    = []match.Rule{match.ByResponseID, match.ByTrace, match.ByTokens, match.Ambiguous, match.Alone}
)

type usageKey struct {
	team, model, pool string
}

// usage is the counters of one key.
type usage struct {
	// shownFrom is when the series stop reading zero.
	shownFrom time.Time
	requests  [len(statuses)]int64
	tokens    sighting.Tokens
	unpriced  int64
	cost      decimal.Decimal
}

func (e *Exporter) addUsage(whole *match.Request) {
	for part, isPrefill := range whole.Parts() {
		e.addPart(part, isPrefill)
	}
}

func (e *Exporter) addPart(r *match.Request, isPrefill bool) {
	charge := e.settings.Tariff.PriceUsage(pricing.SubjectOf(r), r.Billable(isPrefill), time.Unix(0, r.End))
	model, now := e.model(r), time.Now()
	key := usageKey{e.team(r.Caller.Team, r.Caller.TeamAlias), model, cmp.Or(charge.Pool, none)}
	if e.usage[key] == nil && len(e.usage) >= maxUsageKeys {
		key.model = other // the team is what matters for chargeback, and teams are bounded
	}
	u := e.usage[key]
	if u == nil {
		u = &usage{shownFrom: now.Add(e.settings.Hold)}
		e.usage[key] = u
	}
	if i := slices.Index(statuses[:], r.Status); i >= 0 && !isPrefill {
		u.requests[i]++
	}
	u.tokens.Add(r.Tokens, 1)
	u.unpriced += charge.UnpricedTokens
	if u.cost = u.cost.Add(charge.Total()); isPrefill {
		return
	}

	if i := slices.Index(rules, r.Rule); i >= 0 && r.Served {
		e.byRule[rules[i]]++
	}
	// Refusals and cache hits take no time, and would make a model look fast.
	if r.Status == match.StatusOK {
		e.addTimings(r, model, now)
	}
}

func (u *usage) collect(out chan<- prometheus.Metric, key usageKey, now time.Time) {
	if now.Before(u.shownFrom) {
		u = &usage{}
	}
	for i, status := range statuses {
		out <- counter(requestsDesc, float64(u.requests[i]), key.team, key.model, key.pool, string(status))
	}
	out <- counter(tokensDesc, float64(u.tokens.Input-u.tokens.Cached), key.team, key.model, key.pool, kindUncachedInput)
	out <- counter(tokensDesc, float64(u.tokens.Cached), key.team, key.model, key.pool, kindCachedInput)
	out <- counter(tokensDesc, float64(u.tokens.Output), key.team, key.model, key.pool, kindOutput)
	out <- counter(unpricedDesc, float64(u.unpriced), key.team, key.model, key.pool)
	if key.pool != none { // without a pool the cost is unknown
		out <- counter(costDesc, u.cost.InexactFloat64(), key.team, key.model, key.pool)
	}
}
