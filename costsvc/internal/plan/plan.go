// Package plan says how many GPUs each pool needs, and what teams lose and save. docs/plan.md has the method.
package plan

import (
	"context"
	"slices"
	"sort"
	"time"

	"github.com/shopspring/decimal"

	"github.com/gputoll/gputoll/costsvc/coverage"
	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/internal/transport/costapi"
)

// Question is what a plan is made for.
type Question struct {
	Tariff *pricing.Tariff
	// Within begins and ends at a StartOfHour.
	Within ledger.Range
	// Pool is "" for all.
	Pool string
	// Headroom is the share of the GPUs that stays free at the peak, below 1.
	Headroom decimal.Decimal
	// API is a price to compare with, or nil.
	API *pricing.Rates
	// Replicas are the counts of the pools with `gpus: observed`, in order.
	Replicas map[string][]coverage.Interval
}

// Make has the database add up the usage by hour and by team. Only the losses are read from single requests.
func Make(ctx context.Context, usage *ledger.Ledger, q Question) (*costapi.Plan, error) {
	log, err := usage.Log(ctx)
	if err != nil {
		return nil, err
	}
	gaps, err := usage.Unobserved(ctx, q.Within)
	if err != nil {
		return nil, err
	}
	q.Within = q.Within.In(q.Tariff.Zone.Location)
	hours := make(map[string][]hour)
	for _, pool := range q.Tariff.Pools {
		if q.covers(pool.Name) {
			hours[pool.Name] = hoursOf(pool, q.Within, gaps, q.Replicas[pool.Name])
		}
	}
	err = q.read(ctx, log, q.Within, requestlog.BreakdownQuery{Step: time.Hour}, func(s sum) {
		own := hours[s.pool.Name]
		if i := sort.Search(len(own), func(i int) bool { return own[i].To.After(s.from) }); i < len(own) && !own[i].From.After(s.from) {
			own[i].add(s)
		}
	})
	if err != nil {
		return nil, err
	}
	spent, err := readSpending(ctx, log, q)
	if err != nil {
		return nil, err
	}
	plan := &costapi.Plan{
		Currency: q.Tariff.Currency, Timezone: q.Tariff.Zone.String(), From: q.Within.From, To: q.Within.To, Headroom: q.Headroom,
		Pools: []costapi.PoolPlan{}, Teams: spent.listTeams(), LossesFrom: spent.lossesFrom,
	}
	for _, pool := range q.Tariff.Pools {
		if len(hours[pool.Name]) > 0 {
			own := planPool(q, pool, hours[pool.Name])
			own.Cache = finished(spent.caches[pool.Name])
			plan.Pools = append(plan.Pools, own)
		}
	}
	return plan, nil
}

func (q Question) covers(pool string) bool { return pool != "" && (q.Pool == "" || q.Pool == pool) }

// sum is usage of a pool with one price.
type sum struct {
	*requestlog.Row
	from   time.Time
	pool   *pricing.Pool
	charge pricing.Charge
}

func (q Question) read(ctx context.Context, log *requestlog.Log, within ledger.Range, query requestlog.BreakdownQuery, visit func(sum)) error {
	if within.IsEmpty() {
		return nil
	}
	query.Span, query.Timeline = requestlog.SpanOf(within.From, within.To), requestlog.Uniform(q.Tariff)
	return log.Breakdown(ctx, query, func(part requestlog.Part) {
		if charge := q.Tariff.PriceUsage(part.Subject(), part.Counts.Billable(), part.From); q.covers(charge.Pool) {
			visit(sum{part.Row, part.From, q.Tariff.Pool(charge.Pool), charge})
		}
	})
}

func planPool(q Question, pool *pricing.Pool, hours []hour) costapi.PoolPlan {
	known := slices.DeleteFunc(slices.Clone(hours), func(h hour) bool { return h.unknown != "" })
	plan := costapi.PoolPlan{Pool: pool.Name, Hours: len(hours), KnownHours: len(known), Week: weekOf(known), Notes: unknowns(hours)}
	if q.API != nil {
		plan.BreakEven = breakEven(pool.Name, hours, q.API)
	}
	if len(known) == 0 {
		return plan
	}
	busiest := slices.MaxFunc(known, func(a, b hour) int { return a.load().Cmp(b.load()) })
	plan.MeanLoad, plan.Peak = new(mean(known, hour.load)), &costapi.Peak{Load: busiest.load(), At: busiest.From}
	plan.Growth = growthOf(known, q.Within.To)
	if now := time.Now(); pool.PeriodAt(now) != nil {
		size(&plan, pool, now, known, q.Headroom)
		plan.Size.Provisional = slices.ContainsFunc(hours, func(h hour) bool { return h.unknown != "" && h.used }) ||
			slices.ContainsFunc(plan.Week[:], func(day [24]*decimal.Decimal) bool { return slices.Contains(day[:], nil) })
	}
	return plan
}
