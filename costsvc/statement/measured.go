package statement

import (
	"fmt"
	"maps"
	"math/big"
	"slices"

	"github.com/shopspring/decimal"

	"github.com/gputoll/gputoll/costsvc/internal/fitview"
	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/internal/model/gputime"
)

// hourDecimals keep a line's GPU-hours times their price far less than a cent from the sum of its requests.
const hourDecimals = 9

// needsNoTokens reports whether a charge is for time or for requests.
func needsNoTokens(charge pricing.Charge) bool {
	if charge.Rates == nil || charge.Rates.Measured == nil {
		return false
	}
	perUnit := charge.Rates.Measured.PerUnit
	return perUnit.Engine+perUnit.Call+perUnit.Request > 0
}

// addGPUTime adds a slice to a measured line, whose hours follow from what they cost. Those of GPUs that cost nothing are unknown.
func (u *usage) addGPUTime(line *exactLine, period *pricing.Period, slice ledger.Slice) {
	pool, amount, price := slice.Charge.Pool, slice.Charge.Total(), *line.PerGPUHour
	if line.Provisional = new(line.Provisional.Add(amount)); price.IsPositive() {
		line.GPUHours = new(line.Provisional.DivRound(price, hourDecimals))
	}
	busy, seen := u.busy[pool]
	if !seen {
		busy = new(big.Rat)
	}
	if line.Cause != CauseShortfall {
		fit := u.basis.Tariff.Pool(pool).FitFor(slice.Subject, slice.Range.From)
		if u.fits[fit] = true; !fitview.IsTime(fit) {
			busy = nil
		} else if period.Shared != nil { // the charge is in the group's GPU time, and utilization is the pool's own
			own := period.RatesOf(fit)
			amount, price = own.ChargeUsage(pool, slice.Billable()).Total(), own.Measured.GPUHour
		}
	}
	if u.busy[pool] = nil; busy != nil && price.IsPositive() {
		u.busy[pool] = busy.Add(busy, new(big.Rat).Quo(amount.Rat(), price.Rat()))
	}
}

// averagesIn returns a period as it stood at the end of some of its time, so that later days change no month.
func averagesIn(pool *pricing.Pool, period *pricing.Period, held ledger.Range) *pricing.Period {
	then, _ := fitview.At(pool, period, held.To.Add(-1))
	return then
}

// of adds what only a measured period has.
func (r PoolRate) of(period *pricing.Period) PoolRate {
	if period.Measured != nil {
		r.Method, r.PerGPUHour = string(period.Method), new(period.PerGPUHour())
	}
	if !fitview.Known(r.Charged) {
		r.Real = nil
	}
	return r
}

// fitNotes has a note for each model and method that priced some of a pool's usage.
func (u *usage) fitNotes(pool *pricing.Pool) (notes []string) {
	byTitle := make(map[string][]*gputime.Fit)
	for _, fit := range pool.Fits {
		if u.fits[fit] {
			title := fmt.Sprintf("Pool %s, %s: %s.", pool.Name, fitview.Name(fit), fitview.Basis(fit.Method))
			byTitle[title] = append(byTitle[title], fit)
		}
	}
	for _, title := range slices.Sorted(maps.Keys(byTitle)) {
		fits, worst := byTitle[title], -1.0
		for _, fit := range fits {
			if fit.Steps != nil && fit.Steps.HeldOut > 0 {
				worst = max(worst, fit.Steps.Error)
			}
		}
		note := fmt.Sprintf("%s Daily fits used: %d.", title, len(fits))
		if worst >= 0 {
			note += fmt.Sprintf(" The worst has a median error of %.1f%% on held-out requests.", 100*worst)
		}
		if slices.ContainsFunc(fits, func(fit *gputime.Fit) bool { return !fit.Final }) {
			note += " Not all were final."
		}
		notes = append(notes, note)
	}
	return notes
}

// addDecimals adds sign times a line's GPU-hours and US dollars to a correction.
func (l *Line) addDecimals(other Line, sign int64) {
	plus := func(sum, more *decimal.Decimal) *decimal.Decimal {
		if sum == nil || more == nil {
			return sum
		}
		return new(sum.Add(more.Mul(decimal.NewFromInt(sign))))
	}
	l.GPUHours, l.GatewayCostUSD = plus(l.GPUHours, other.GPUHours), plus(l.GatewayCostUSD, other.GatewayCostUSD)
}
