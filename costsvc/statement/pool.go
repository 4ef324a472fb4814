package statement

import (
	"math/big"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/gputoll/gputoll/costsvc/coverage"
	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/pricing"
)

// runtime is some of a pool's time: its hours on the clock, its GPU-hours, and what they cost.
type runtime struct {
	hours, gpuHours, cost big.Rat
}

func existsIn(pool *pricing.Pool, within ledger.Range) bool {
	return slices.ContainsFunc(pool.Periods, func(period *pricing.Period) bool { return !within.Clip(period.From, period.Until).IsEmpty() })
}

// runtimeOf adds up the periods with a fixed number of GPUs.
func runtimeOf(pool *pricing.Pool, ranges ...ledger.Range) *runtime {
	var r runtime
	for _, period := range pool.Periods {
		if period.Observed {
			continue
		}
		for _, within := range ranges {
			held := within.Clip(period.From, period.Until)
			hours := big.NewRat(int64(held.Duration()), int64(time.Hour))
			r.add(period, held, hours, new(big.Rat).Mul(hours, period.GPUs.Rat()))
		}
	}
	return &r
}

// add takes some hours of a period. Only a commitment needs to know when they were held.
func (r *runtime) add(period *pricing.Period, held ledger.Range, hours, gpuHours *big.Rat) {
	r.hours.Add(&r.hours, hours)
	r.gpuHours.Add(&r.gpuHours, gpuHours)
	r.cost.Add(&r.cost, period.CostOf(held.From, held.To, gpuHours))
}

// poolMonth is all that is known about one pool in a range of time.
type poolMonth struct {
	draft  *draft
	pool   *pricing.Pool
	within ledger.Range
	idle   IdlePolicy
	// accrued is the time so far, unmetered the part of it that gputoll did not observe, and ahead the rest.
	accrued, unmetered, ahead *runtime
	invoice                   *Money
	usage                     []exactLine
	// charged and busy are the money and the GPU-hours of the metered hours' usage, which ratios set against those hours.
	charged, busy *big.Rat
	// usageHours are those that all of the usage stands for.
	usageHours *big.Rat
	// measuring is set while some usage waits for its price.
	measuring bool
	coverage  coverage.Comparison
	metering  []Metering
}

func (p *poolMonth) bill() poolBill {
	bill := poolBill{pool: p.pool.Name, within: p.within, cost: MoneyOf(&p.accrued.cost), usage: p.usage, idle: p.idle}
	bill.unmetered = portion(bill.cost.Rat(), &p.unmetered.cost, &p.accrued.cost)
	if p.invoice != nil { // an invoice is for the whole month
		bill.cost = *p.invoice
		bill.unmetered = portion(bill.cost.Rat(), &p.unmetered.cost, new(big.Rat).Add(&p.accrued.cost, &p.ahead.cost))
	}
	return bill
}

// forecast is the bill if the hours ahead are used like those so far.
func (p *poolMonth) forecast() poolBill {
	bill := p.bill()
	if p.invoice == nil {
		bill.cost = MoneyOf(new(big.Rat).Add(&p.accrued.cost, &p.ahead.cost))
	}
	bill.usage = make([]exactLine, len(p.usage))
	for i, line := range p.usage {
		more := portion(line.exact, &p.ahead.hours, p.usageHours)
		bill.usage[i] = exactLine{line.Line, more.Add(more, line.exact)}
	}
	return bill
}

func ratio(part, whole *big.Rat) *decimal.Decimal {
	if part == nil || whole.Sign() <= 0 {
		return nil
	}
	return new(decimal.NewFromBigRat(new(big.Rat).Quo(part, whole), 6))
}

// meteredCost is the cost of the hours so far in which usage could be seen.
func (p *poolMonth) meteredCost() *big.Rat {
	metered := minus(&p.accrued.cost, &p.unmetered.cost)
	if p.invoice == nil {
		return metered
	}
	return portion(p.invoice.Rat(), metered, new(big.Rat).Add(&p.accrued.cost, &p.ahead.cost))
}

// recovery is what the metered hours brought in and what they cost. The pools of a price group share both.
func (p *poolMonth) recovery() (charged, metered *big.Rat) {
	charged, metered = new(big.Rat), new(big.Rat)
	for _, member := range p.draft.priceGroup(p) {
		if member.measuring { // what its hours brought in is not known yet
			return new(big.Rat), new(big.Rat)
		}
		charged.Add(charged, member.charged)
		metered.Add(metered, member.meteredCost())
	}
	return charged, metered
}

func (p *poolMonth) summary() Pool {
	charged, metered := p.recovery()
	summary := Pool{
		Name: p.pool.Name, PriceGroup: p.pool.PriceGroup, Cost: p.bill().cost, ComputedCost: MoneyOf(&p.accrued.cost), Invoice: p.invoice,
		GPUHours: decimal.NewFromBigRat(&p.accrued.gpuHours, 4), UnmeteredHours: decimal.NewFromBigRat(&p.unmetered.hours, 4),
		Utilization: ratio(p.busy, minus(&p.accrued.gpuHours, &p.unmetered.gpuHours)), Recovery: ratio(charged, metered),
		Coverage: p.coverage.Ratio(), Metering: p.metering,
	}
	for _, period := range p.pool.Periods {
		held := p.within.Clip(period.From, period.Until).In(p.within.From.Location())
		if held.IsEmpty() {
			continue
		}
		period = averagesIn(p.pool, period, held)
		for _, own := range append([]pricing.ModelRates{{Rates: period.Rates}}, period.ModelRates...) {
			rate := PoolRate{From: held.From, To: held.To, Models: own.Models, Charged: own.Rates}
			if charged.Sign() > 0 {
				rate.Real = scale(own.Rates, metered, charged)
			}
			summary.Rates = append(summary.Rates, rate.of(period))
		}
	}
	return summary
}

// scale returns the rates times part / whole.
func scale(rates pricing.Rates, part, whole *big.Rat) *pricing.Rates {
	one := func(rate decimal.Decimal) decimal.Decimal {
		return decimal.NewFromBigRat(portion(rate.Rat(), part, whole), 6)
	}
	scaled := &pricing.Rates{Input: one(rates.Input), CachedInput: one(rates.CachedInput)}
	if rates.Output != nil {
		scaled.Output = new(one(*rates.Output))
	}
	return scaled
}
