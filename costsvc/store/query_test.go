package store_test

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/costcentre"
	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
	"github.com/gputoll/gputoll/costsvc/internal/timeline"
	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/costsvc/statement"
	"github.com/gputoll/gputoll/internal/model/gputime"
	"github.com/gputoll/gputoll/internal/model/match"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

// Clocks go back in the night before clocksChange, by half an hour, to an offset of 10:30.
var clocksChange = time.Date(2026, 4, 4, 15, 0, 0, 0, time.UTC)

const queried = `
timezone: Australia/Lord_Howe
cost_centres:
  teams:
    - {team: "it's", cost_centre: "4711", until: 2026-04-05}
    - {team: "it's", cost_centre: "4712", from: 2026-04-05}
    - {team: Beta, cost_centre: "4711"}
pools:
  - name: main
    from: 2026-04-03
    gpus: 4
    cost_per_gpu_hour: 2.50
    models: [m]
    price_per_million: {input: 0.200001, cached_input: 0.02, output: 1.00}
    changes: [{from: "2026-04-04T20:07:11Z", price_per_million: {input: 0.3, output: 2}}]
  - {name: prefill, from: 2026-01-01, gpus: 1, cost_per_gpu_hour: 1, services: [prefill], price_per_million: {input: 0.5, output: 3}}
  - {name: fitted, from: 2026-01-01, gpus: 3, cost_per_gpu_hour: 2.2, utilization: 0.7, models: [f, new]}
  - {name: embed, from: 2026-01-01, gpus: 1, cost_per_gpu_hour: 1, models: [e], price_per_million: {input: 0.01}}
`

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

// oracle answers in Go what the stores answer in SQL.
type oracle struct {
	requests []*match.Request
	basis    statement.Basis
	log      *requestlog.Log
}

func newOracle(t *testing.T, k kind, random *rand.Rand) oracle {
	var all []*sighting.Sighting
	for range 600 {
		spread := int64(pick(random, time.Minute, 6*time.Hour, 72*time.Hour))
		call := ledgertest.Call(pick(random, "", "it's", "b\\\x00"), clocksChange.Add(time.Duration(random.Int64N(2*spread)-spread)))
		call.Start -= pick(random, 0, random.Int64N(9e9))
		call.Model, call.Failed, call.CacheHit = pick(random, "m", "m", "e", "gpt", "f", "f", "new"), random.IntN(9) == 0, random.IntN(9) == 0
		call.GatewayCost = pick[sighting.NanoUSD](random, 0, 1234)
		call.Tokens = pick(random, sighting.Tokens{}, sighting.Tokens{Input: 7}, sighting.Tokens{Input: 900, Cached: 800, Output: random.Int64N(9)})
		caller := &call.Caller
		caller.TeamAlias, caller.Organization = pick(random, "", "Beta"), pick(random, "", "org", "Org")
		caller.Key, caller.KeyAlias, caller.KeyOwner = pick(random, "", "0123456789abcdef", "0123456789acffff"), pick(random, "", "ci"), pick(random, "", "ana")
		caller.EndUser, caller.Session, caller.Tags = pick(random, "", "é", "?"), pick(random, "", "$1"), pick(random, nil, []string{"x"}, []string{"x", `"y`})
		engine := ledgertest.Engine(call)
		engine.Replica, engine.Timings.Queue, engine.Timings.FirstToken = pick(random, "", "pod-1"), time.Duration(pick(random, 0, random.Int64N(1e9))), 5e8
		prefill := ledgertest.Engine(call)
		prefill.Service, prefill.Replica, prefill.End, prefill.Tokens.Output = "prefill", "pod-2", engine.End-1, 1
		call.ErrorType = pick(random, "", "", "Timeout", "ClientDisconnected")
		all = append(all, pick(random, []*sighting.Sighting{call}, []*sighting.Sighting{engine}, []*sighting.Sighting{call, engine}, []*sighting.Sighting{call, engine, prefill})...)
	}
	s := k.open(t)
	record(t, ledgertest.On(s), all...)
	basis := ledgertest.Config(t, queried).StatementSettings().Basis
	basis.Tariff = basis.Tariff.WithFits(func(pool *pricing.Pool) (fits []*gputime.Fit) {
		for day := range 3 {
			fit := &gputime.Fit{From: clocksChange.AddDate(0, 0, day-1), Models: []string{"f"}}
			for _, term := range fit.Picoseconds.Terms() {
				*term = random.Int64N(1e7)
			}
			if pool.Name == "fitted" {
				fits = append(fits, fit)
			}
		}
		return fits
	})
	return oracle{ledgertest.Requests(t, ledgertest.On(s)), basis, s.Log()}
}

func (o oracle) charge(r *match.Request) pricing.Charge {
	return o.basis.Tariff.PriceUsage(pricing.SubjectOf(r), r.Billable(false), time.Unix(0, r.End))
}

// part is what one engine did of a request.
type part struct {
	*match.Request
	whole  *match.Request
	counts ledger.Counts
}

// values returns a request's groups, or with asFilter all that find it.
func (o oracle) values(r *match.Request, name string, asFilter bool) []string {
	end, charge, c := time.Unix(0, r.End).In(o.basis.Tariff.Zone.Location), o.charge(r), r.Caller
	who := o.basis.Attribute(ledger.DimensionsOf(r, ledger.ByTeam), end)
	if name == "tag" && len(c.Tags) > 0 {
		return c.Tags
	}
	hour := end.Add(-time.Duration(end.Minute())*time.Minute - time.Duration(end.Second())*time.Second - time.Duration(end.Nanosecond()))
	values := []string{map[string]string{
		"team": c.Team, "organization": c.Organization, "model": r.Model, "engine": r.Service, "key": c.Key, "user": c.KeyOwner,
		"end_user": c.EndUser, "session": c.Session, "replica": cmp.Or(r.Replica, r.Service), "status": string(r.Status),
		"outcome": cmp.Or(string(r.Waste), string(r.Status)),
		"pool":    charge.Pool, "pricing": string(charge.State), "cost_centre": who.CostCentre, "cause": string(who.Cause),
		"day": end.Format(time.DateOnly), "hour": hour.Format(time.RFC3339),
	}[name]}
	others := map[string][]string{"team": {c.TeamAlias}, "key": {c.KeyAlias, c.Key[:min(len(c.Key), requestlog.ShortKey)]}}
	if charge.UnpricedTokens > 0 {
		others["pricing"] = []string{"unpriced"}
	}
	if asFilter {
		values = append(values, slices.DeleteFunc(others[name], func(v string) bool { return v == "" })...)
	}
	return values
}

func (o oracle) measure(r *match.Request, m requestlog.Measure) (value int64, known bool) {
	switch _, cost := requestlog.CostOf(r, o.basis.Tariff.PriceRequest(r)); {
	case m == requestlog.Duration:
		return int64(r.Duration()), true
	case m == requestlog.Queue:
		return int64(r.Timings.Queue), r.Timings.Queue > 0
	case m == requestlog.FirstToken:
		return int64(r.Timings.FirstToken), r.Timings.FirstToken > 0
	case m == requestlog.Tokens:
		return r.Tokens.Total(), r.Usage != match.UsageMissing
	case cost == nil:
		return 0, false
	default:
		return cost.Shift(requestlog.CostDecimals).IntPart(), true
	}
}

// selection returns a random one, and its parts of requests.
func (o oracle) selection(random *rand.Rand) (requestlog.Selection, []part) {
	var parts []part
	for _, r := range o.requests {
		for own, counts := range requestlog.Parts(r) {
			parts = append(parts, part{own, r, counts})
		}
	}
	some := func() *match.Request { return pick(random, o.requests...) }
	s := requestlog.Selection{Timeline: timeline.Uniform(&o.basis), Span: requestlog.Span{From: pick(random, 0, some().End), To: pick(random, 4e18, 4e18, some().End)}}
	for range random.IntN(3) {
		name := pick(random, requestlog.FilterNames()...)
		s.Filters = append(s.Filters, requestlog.Filter{Name: name, Values: []string{pick(random, o.values(pick(random, parts...).Request, name, true)...), pick(random, "' OR 1=1 --", "")}[:1+random.IntN(2)]})
	}
	if m := pick(random, requestlog.Measures...); random.IntN(4) == 0 {
		value, _ := o.measure(some(), m)
		s.Thresholds = []requestlog.Threshold{{Measure: m, AtMost: random.IntN(2) == 0, Value: value}}
	}
	return s, slices.DeleteFunc(parts, func(r part) bool {
		fails := r.End < s.Span.From || r.End >= s.Span.To
		for _, f := range s.Filters {
			fails = fails || !slices.ContainsFunc(o.values(r.Request, f.Name, true), func(v string) bool { return slices.Contains(f.Values, v) })
		}
		for _, limit := range s.Thresholds {
			value, known := o.measure(r.whole, limit.Measure)
			fails = fails || !known || (value != limit.Value && value > limit.Value == limit.AtMost)
		}
		return fails
	})
}

func describeUsage(counts ledger.Counts, unpriced int64, cost, external decimal.Decimal, percentiles [3][]time.Duration) string {
	return fmt.Sprint(counts, unpriced, cost, external, percentiles)
}

func (o oracle) usage(requests []part, withPercentiles bool) string {
	var sum requestlog.Usage
	for _, r := range requests {
		charge := o.charge(r.Request)
		sum.Add(r.counts, 1)
		if sum.Cost, sum.UnpricedTokens = sum.Cost.Add(charge.Total()), sum.UnpricedTokens+charge.UnpricedTokens; charge.State == pricing.External {
			sum.ExternalUSD = sum.ExternalUSD.Add(r.counts.GatewayCost.Dollars())
		}
	}
	for i, m := range requestlog.Latencies {
		var values []time.Duration
		for _, r := range requests {
			if value, known := o.measure(r.whole, m); known && withPercentiles && r.Service == r.whole.Service {
				values = append(values, time.Duration(value))
			}
		}
		slices.Sort(values)
		for _, percent := range []int{50, 95, 99}[:min(len(values), 1)*3] {
			sum.Percentiles[i] = append(sum.Percentiles[i], values[int(math.Ceil(float64(percent*len(values))/100))-1])
		}
	}
	return describeUsage(sum.Counts, sum.UnpricedTokens, sum.Cost, sum.ExternalUSD, sum.Percentiles)
}

func usageEqualsItsRequests(t *testing.T, k kind) {
	random := rand.New(rand.NewPCG(1, 13))
	o, names := newOracle(t, k, random), requestlog.GroupNames()
	for i := range 2*len(names) + 3*int(k.seeds) {
		selection, requests := o.selection(random)
		query := requestlog.UsageQuery{Selection: selection, Groups: []string{names[i%len(names)]}, Percentiles: random.IntN(4) == 0}
		if other := pick(random, names...); i >= len(names) && other != query.Groups[0] {
			query.Groups = append(query.Groups, other)
		}
		groups := make(map[string][]part)
		for _, r := range requests {
			for _, first := range o.values(r.Request, query.Groups[0], false) {
				labels := []string{first}
				if len(query.Groups) > 1 {
					labels = nil
					for _, second := range o.values(r.Request, query.Groups[1], false) {
						labels = append(labels, first+"|"+second)
					}
				}
				for _, label := range labels {
					groups[label] = append(groups[label], r)
				}
			}
		}
		want, got := make(map[string]string), make(map[string]string)
		for label := range maps.Keys(groups) {
			want[label] = o.usage(groups[label], query.Percentiles)
		}
		rows, err := o.log.Usage(t.Context(), query)
		require.NoError(t, err, "%+v", query)
		for _, row := range rows {
			got[strings.Join(row.Labels, "|")] = describeUsage(row.Counts, row.UnpricedTokens, row.Cost, row.ExternalUSD, row.Percentiles)
		}
		require.Equal(t, want, got, "%+v", query)
		require.Len(t, rows, len(want))
	}
}

func requestsAreFilteredSortedAndPaged(t *testing.T, k kind) {
	random := rand.New(rand.NewPCG(1, 14))
	o := newOracle(t, k, random)
	sorts := append([]requestlog.Measure{""}, requestlog.Measures...)
	for i := range 2*len(sorts) + 2*int(k.seeds) {
		selection, parts := o.selection(random)
		want := []*match.Request{}
		for _, p := range parts {
			want = append(want, p.whole)
		}
		want = slices.Compact(want)
		query := requestlog.RequestsQuery{Selection: selection, Sort: sorts[i/2%len(sorts)], Descending: i%2 == 1, Limit: len(want)/3 + 1}
		key := func(r *match.Request) int64 {
			switch value, known := o.measure(r, query.Sort); {
			case query.Sort == "" || !known:
				return math.MaxInt64
			case query.Descending:
				return -value
			default:
				return value
			}
		}
		slices.SortStableFunc(want, func(a, b *match.Request) int { return cmp.Compare(key(a), key(b)) })
		got := []*match.Request{}
		for before := -1; len(got) > before; {
			before = len(got)
			require.NoError(t, o.log.Requests(t.Context(), query, func(r *match.Request, at requestlog.Position) (err error) {
				got = append(got, r)
				query.After, err = requestlog.ParseToken(at.Token())
				return err
			}))
			require.LessOrEqual(t, len(got), min(len(want), before+query.Limit), "%+v", query)
		}
		require.Equal(t, want, got, "%+v", query)
	}
}

// Prices and cost centres are spelt out in SQL, which must stay within what the databases take.
func thousandsOfModelsAndCostCentresFitInAQuery(t *testing.T, k kind) {
	const teams = 2500
	s, basis := k.open(t), ledgertest.Config(t, ledgertest.Pool).StatementSettings().Basis
	var calls []*sighting.Sighting
	for n := range teams {
		call := ledgertest.Call(fmt.Sprint("team-", n), monthEnd.Add(time.Duration(n)*time.Second))
		call.Model, calls = fmt.Sprint("m-", n), append(calls, call)
		basis.CostCentres = append(basis.CostCentres, costcentre.Mapping{Team: call.Caller.Team, CostCentre: fmt.Sprint(n)})
	}
	record(t, ledgertest.On(s), calls...)
	all := requestlog.Selection{Span: requestlog.Span{To: 4e18}, Timeline: timeline.Uniform(&basis)}
	rows, err := s.Log().Usage(t.Context(), requestlog.UsageQuery{Selection: all, Groups: []string{"cost_centre", "pool"}})
	require.NoError(t, err)
	require.Len(t, rows, teams)
	require.Equal(t, "0.0007", rows[0].Cost.String())

	all.Filters = []requestlog.Filter{{Name: "cost_centre", Values: []string{"7", "8"}}}
	var found []string
	require.NoError(t, s.Log().Requests(t.Context(), requestlog.RequestsQuery{Selection: all, Sort: requestlog.Cost}, func(r *match.Request, _ requestlog.Position) error {
		found = append(found, r.Model)
		return nil
	}))
	require.Equal(t, []string{"m-7", "m-8"}, found)
}

func theViewsChargeWhatTheAPIDoes(t *testing.T, k kind) {
	o := newOracle(t, k, rand.New(rand.NewPCG(1, 15)))
	o.log.SetTimeline(func(context.Context) (requestlog.Timeline, error) { return timeline.Uniform(&o.basis), nil })
	require.NoError(t, o.log.PublishAll(t.Context()))
	var cost, tokens int64
	var seconds float64
	rest := o.requests
	require.NoError(t, o.log.Query(t.Context(), `SELECT coalesce(cost_pico, -1), input_tokens + output_tokens, coalesce(gpu_seconds, 0.0) FROM gputoll_request_log ORDER BY ended_ns`,
		[]any{&cost, &tokens, &seconds}, func() error {
			want, known := o.measure(rest[0], requestlog.Cost)
			if !known {
				want = -1
			}
			require.Equal(t, []int64{want, rest[0].Tokens.Total()}, []int64{cost, tokens}, "%+v", rest[0])
			if known {
				require.InDelta(t, cmp.Or(o.basis.Tariff.PriceRequest(rest[0]).GPUSeconds, &decimal.Zero).InexactFloat64(), seconds, 1e-8)
			}
			rest = rest[1:]
			return nil
		}))
	require.Empty(t, rest)
}
