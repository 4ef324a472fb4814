package statement

import (
	"context"
	"time"

	"github.com/shopspring/decimal"

	"github.com/gputoll/gputoll/costsvc/internal/fitview"
	"github.com/gputoll/gputoll/costsvc/ledger"
)

// Suggestion is what would have made a pool's usage pay for its metered hours.
type Suggestion struct {
	Pool         string          `json:"pool"`
	MeteredHours decimal.Decimal `json:"metered_hours"`
	Cost         Money           `json:"cost"`
	Charged      Money           `json:"charged"`
	// Utilization is the value to configure. It is nil for set prices, without usage, and where GPU time is not measured.
	// Above 1 it means that the pool is faster than its configured throughputs.
	Utilization           *decimal.Decimal `json:"utilization"`
	ConfiguredUtilization decimal.Decimal  `json:"configured_utilization"`
	// Rates are the pool's latest, as charged and as they would have to be.
	Rates []PoolRate `json:"rates"`
}

// Suggest looks at the whole hours of the time just past, and at the hour in progress.
func (b *Books) Suggest(ctx context.Context, past time.Duration) ([]Suggestion, error) {
	now := time.Now()
	d, err := b.draft(ctx, &b.settings.Basis, ledger.Range{From: now.Add(-past).Truncate(time.Hour), To: now}, now, nil, nil)
	if err != nil {
		return nil, err
	}
	suggestions := []Suggestion{}
	for _, p := range d.pools {
		summary, period := p.summary(), p.pool.Nearest(now)
		latest := summary.Rates[len(summary.Rates)-1].From
		s := Suggestion{
			Pool: p.pool.Name, MeteredHours: decimal.NewFromBigRat(minus(&p.accrued.hours, &p.unmetered.hours), 2),
			Cost: MoneyOf(p.meteredCost()), Charged: MoneyOf(p.charged), ConfiguredUtilization: period.Utilization,
			Rates: keep(summary.Rates, func(rate PoolRate) bool { return rate.From.Equal(latest) }),
		}
		if len(p.usage) > 0 && summary.Utilization != nil && summary.Utilization.IsPositive() {
			s.Utilization = summary.Utilization
			// From the throughputs, so that a change of utilization within the time does not count twice. A price group keeps its common real price.
			for i, rate := range s.Rates {
				if fitview.Known(rate.Charged) && period.Shared == nil {
					s.Rates[i].Real = scale(rate.Charged, period.Utilization.Rat(), s.Utilization.Rat())
				}
			}
		}
		suggestions = append(suggestions, s)
	}
	return suggestions, nil
}
