package pricing

import (
	"cmp"
	"fmt"
	"math/big"
	"slices"
	"time"

	"github.com/shopspring/decimal"
)

// Billing is a period's cost as its supplier states it, where that is by the month or in another currency.
type Billing struct {
	Currency string `json:"currency"`
	// Rate is how much of Currency one unit of the tariff's buys.
	Rate decimal.Decimal `json:"rate"`
	// One of these two is set. Months begin in Zone.
	PerGPUHour *decimal.Decimal `json:"per_gpu_hour,omitempty"`
	PerMonth   *decimal.Decimal `json:"per_month,omitempty"`
	Zone       Zone             `json:"timezone"`
}

// billingAt returns nil for a cost per GPU-hour in the tariff's own currency.
func (t *Tariff) billingAt(f Figures, currency string, at time.Time) (*Billing, error) {
	if currency == t.Currency && f.MonthlyCommitment == nil {
		return nil, nil
	}
	rate, err := t.ExchangeRateAt(currency, at)
	return &Billing{Currency: currency, Rate: rate.Rate, PerGPUHour: f.CostPerGPUHour, PerMonth: f.MonthlyCommitment, Zone: t.Zone}, err
}

// perGPUHour is what rates are made from. It takes every month for 730 hours, so that they are steady.
func (b *Billing) perGPUHour(gpus decimal.Decimal) decimal.Decimal {
	if b.PerMonth != nil {
		return b.PerMonth.DivRound(hoursPerMonth.Mul(gpus).Mul(b.Rate), rateDecimals)
	}
	return b.PerGPUHour.DivRound(b.Rate, rateDecimals)
}

// CostOf returns the unrounded cost of some of the period's time, which had a number of GPU-hours.
// A commitment accrues evenly over each calendar month, so a whole one costs exactly the commitment.
func (p *Period) CostOf(from, to time.Time, gpuHours *big.Rat) *big.Rat {
	b := cmp.Or(p.Billing, &Billing{PerGPUHour: &p.CostPerGPUHour, Rate: one})
	if b.PerMonth == nil {
		return ExchangeRate{Rate: b.Rate}.Convert(new(big.Rat).Mul(gpuHours, b.PerGPUHour.Rat()))
	}
	months := new(big.Rat)
	for from.Before(to) {
		year, month, _ := from.In(b.Zone.Location).Date()
		start, end := Midnight(year, month, 1, b.Zone.Location), Midnight(year, month+1, 1, b.Zone.Location)
		months, from = months.Add(months, big.NewRat(int64(min(end.Sub(from), to.Sub(from))), int64(end.Sub(start)))), end
	}
	return ExchangeRate{Rate: b.Rate}.Convert(months.Mul(months, b.PerMonth.Rat()))
}

func (b *Billing) explain(p *Period) string {
	conversion := ""
	if !b.Rate.Equal(one) {
		conversion = " / exchange rate " + b.Rate.String()
	}
	if b.PerMonth != nil {
		return fmt.Sprintf("GPU-hour = %s %s a month / (%s h × %s GPUs)%s = %s", b.Currency, b.PerMonth, hoursPerMonth, p.GPUs, conversion, p.CostPerGPUHour)
	}
	return fmt.Sprintf("GPU-hour = %s %s%s = %s", b.Currency, b.PerGPUHour, conversion, p.CostPerGPUHour)
}

// startsIn returns from, and in order those cuts that lie before until, which may be zero.
func startsIn(from, until time.Time, cuts []time.Time) []time.Time {
	starts := []time.Time{from}
	for _, cut := range cuts {
		if cut.After(from) && (until.IsZero() || cut.Before(until)) {
			starts = append(starts, cut)
		}
	}
	slices.SortFunc(starts, time.Time.Compare)
	return slices.CompactFunc(starts, time.Time.Equal)
}
