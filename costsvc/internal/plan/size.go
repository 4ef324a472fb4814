package plan

import (
	"math"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/internal/transport/costapi"
)

// hoursPerMonth is a twelfth of a year.
var hoursPerMonth = decimal.NewFromInt(730)

// size sets the pool as it is now against its known hours.
func size(plan *costapi.PoolPlan, pool *pricing.Pool, now time.Time, known []hour, headroom decimal.Decimal) {
	period, usable := pool.PeriodAt(now), one.Sub(headroom)
	replica := period.GPUsPerReplica
	if fits := pool.FitsAt(now); period.Measured != nil && len(fits) > 0 && period.GPUsBehind(fits[0]).IsPositive() {
		replica = period.GPUsBehind(fits[0])
	}
	replicasFor := func(load decimal.Decimal) decimal.Decimal {
		return decimal.Max(one, load.DivRound(usable.Mul(replica), 2*decimals).Ceil())
	}
	needed := func(h hour) decimal.Decimal { return replicasFor(h.load()).Mul(replica) }
	replicas := replicasFor(plan.Peak.Load)
	s := &costapi.Size{
		Autoscaled: period.Observed, GPUsPerReplica: replica.Round(decimals),
		Replicas: replicas.IntPart(), Needed: replicas.Mul(replica).Round(decimals), MeanNeeded: mean(known, needed),
	}
	plan.Size = s
	if period.Observed {
		counted := slices.DeleteFunc(slices.Clone(known), func(h hour) bool { return h.gpus == nil })
		if len(counted) == 0 {
			plan.Notes = append(plan.Notes, "The replicas were counted in no whole hour of known load, so what is spare is unknown.")
			return
		}
		s.GPUs, s.MeanNeeded = new(mean(counted, func(h hour) decimal.Decimal { return *h.gpus })), mean(counted, needed)
		s.Spare = new(s.GPUs.Sub(s.MeanNeeded))
	} else {
		s.GPUs, s.Spare = new(period.GPUs), new(period.GPUs.Sub(s.Needed))
		if g := plan.Growth; g != nil && g.PerWeek.IsPositive() && plan.Peak.Load.IsPositive() && !s.Spare.IsNegative() {
			room := period.GPUs.Mul(usable).Div(plan.Peak.Load).InexactFloat64()
			g.WeeksLeft = new(int(math.Log(room) / math.Log1p(g.PerWeek.InexactFloat64())))
		}
		if replica.Equal(period.GPUs) && period.GPUs.GreaterThan(one) {
			plan.Notes = append(plan.Notes, "All its GPUs count as one replica. If it has several, set gpus_per_replica.")
		}
	}
	s.SparePerMonth = new(s.Spare.Mul(period.CostPerGPUHour).Mul(hoursPerMonth).Round(2))
	if period.BuildUp != nil && s.Spare.IsPositive() {
		plan.Notes = append(plan.Notes, "Its GPUs are owned: what is spare is free for other work, and the purchase is not refunded.")
	}
}

// breakEven uses only the hours of which both the cost and the tokens are known.
func breakEven(pool string, all []hour, api *pricing.Rates) *costapi.BreakEven {
	var total hour
	var elapsed, gpuSeconds, cost decimal.Decimal
	b, loadKnown := &costapi.BreakEven{}, true
	for _, h := range all {
		if h.unknown == unobserved || h.gpus == nil {
			continue
		}
		length := seconds(h.Range)
		elapsed, gpuSeconds, cost = elapsed.Add(length), gpuSeconds.Add(h.gpus.Mul(length)), cost.Add(h.costPerHour.Mul(length))
		b.Hours, total.gpuSeconds, loadKnown = b.Hours+1, total.gpuSeconds.Add(h.gpuSeconds), loadKnown && h.unknown == ""
		total.tokens.Add(h.tokens, 1)
	}
	if b.Hours == 0 {
		return nil
	}
	perHour := decimal.NewFromInt(3600)
	cost, b.APICost = cost.Div(perHour), api.Charge(pool, total.tokens).Total()
	if b.PoolCost = cost.Round(2); !b.APICost.IsPositive() {
		return b
	}
	atEqualCost := func(amount, per decimal.Decimal, places int32) *decimal.Decimal {
		return new(amount.Mul(cost).DivRound(per.Mul(b.APICost), places))
	}
	b.Volume = atEqualCost(one, one, decimals)
	b.TokensPerMonth = atEqualCost(decimal.NewFromInt(total.tokens.Total()).Mul(hoursPerMonth).Mul(perHour), elapsed, 0)
	if loadKnown && gpuSeconds.IsPositive() {
		b.Load, b.Utilization = atEqualCost(total.gpuSeconds, elapsed, decimals), atEqualCost(total.gpuSeconds, gpuSeconds, decimals)
	}
	return b
}
