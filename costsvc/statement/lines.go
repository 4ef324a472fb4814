package statement

import (
	"maps"
	"math/big"
	"slices"
	"time"

	"github.com/gputoll/gputoll/costsvc/ledger"
)

// priceGroup returns the pools that share their cost with one, itself among them.
func (d *draft) priceGroup(p *poolMonth) []*poolMonth {
	if p.pool.PriceGroup == "" {
		return []*poolMonth{p}
	}
	return keep(d.pools, func(other *poolMonth) bool { return other.pool.PriceGroup == p.pool.PriceGroup })
}

// poolLines returns the lines of all pools, and their cost.
func (d *draft) poolLines(billOf func(*poolMonth) poolBill) (lines []Line, total Money) {
	lines = []Line{}
	for _, p := range d.pools {
		if group := d.priceGroup(p); group[0] == p {
			bills := make(groupBill, len(group))
			for i, member := range group {
				bills[i] = billOf(member)
			}
			lines, total = append(lines, bills.lines()...), total+bills.cost()
		}
	}
	slices.SortStableFunc(lines, compareLines)
	return lines, total
}

// lines returns the pools' lines and then the providers'.
func (d *draft) lines() []Line {
	lines, _ := d.poolLines((*poolMonth).bill)
	return append(lines, d.usage.externalLines(big.NewRat(1, 1))...)
}

// forecast carries the usage so far over the whole month. Further lines, such as corrections, count as they are.
func (d *draft) forecast(further []Line) *Forecast {
	lines, poolCost := d.poolLines((*poolMonth).forecast)
	external := d.usage.externalLines(d.growth)
	forecast := &Forecast{PoolCost: poolCost, Teams: teamTotals(slices.Concat(lines, external, further))}
	for _, line := range external {
		forecast.ExternalCost += line.Amount
	}
	return forecast
}

// growthOver is the factor by which usage grows if the time ahead is like the observed time so far.
func growthOver(past, ahead ledger.Range, gaps []ledger.Range) *big.Rat {
	observed := past.Duration()
	for _, gap := range gaps {
		observed -= gap.Duration()
	}
	if observed < time.Second {
		return big.NewRat(1, 1)
	}
	return big.NewRat(int64(observed+ahead.Duration()), int64(observed))
}

// exchangeRates lists the month's rates of each currency that a pool or a provider is paid in.
func (d *draft) exchangeRates() (rates []ExchangeRate) {
	tariff, used := d.usage.basis.Tariff, make(map[string]bool)
	if len(d.usage.providers) > 0 {
		used[usd] = true
	}
	for _, p := range d.pools {
		for _, period := range p.pool.Periods {
			if period.Billing != nil && !p.within.Clip(period.From, period.Until).IsEmpty() {
				used[period.Billing.Currency] = true
			}
		}
	}
	delete(used, tariff.Currency)
	for _, currency := range slices.Sorted(maps.Keys(used)) {
		rates = append(rates, ratesIn(tariff, currency, d.usage.within)...)
	}
	return rates
}
