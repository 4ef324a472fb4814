package statement

import (
	"fmt"
	"math/big"
	"slices"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/gputoll/gputoll/costsvc/pricing"
)

const minuteFormat = "2006-01-02 15:04"

// method says how the statement's figures came about and what they assume.
func method(s *Statement, d *draft, invoices []Invoice) []string {
	idle := "Idle cost stays with the platform."
	if d.usage.basis.Idle == IdleSpread {
		idle = "Idle cost is shared among the teams that used the pool, in proportion to their charges."
	}
	notes := []string{
		fmt.Sprintf("The month has %s hours in %s. A request belongs to the month in which it ended.",
			decimal.NewFromBigRat(big.NewRat(int64(s.To.Sub(s.From)), int64(time.Hour)), 2), s.Timezone),
		"A pool costs its GPUs × the cost per GPU-hour × the hours in which each setting held, or its invoice where one was recorded.",
		"Usage is tokens × the rate per million, over all requests and not a sample. The engines' counts win over the gateway's.",
		"What usage leaves of a pool's cost is idle, or unmetered for hours in which gputoll did not run and has no request. " + idle,
		"Where usage exceeds a pool's cost, true-up lines return the excess in proportion.",
		"Amounts are rounded to the cent by largest remainder, first by team and then by line, so that they sum to the pool's cost.",
		"The real price is the rate scaled so that usage would have paid for the metered hours.",
	}
	if slices.ContainsFunc(s.Pools, func(pool Pool) bool {
		return slices.ContainsFunc(pool.Rates, func(rate PoolRate) bool { return rate.PerGPUHour != nil })
	}) {
		notes = append(notes, "In a measured pool, usage is GPU-hours × the price of one, and each day's fit gives a request its GPU time. "+
			"Its rates per million are the last day's averages, and price only a shortfall.")
	}
	notes = append(notes, d.sharingNotes(s.Currency)...)
	for _, p := range d.pools {
		for _, period := range p.pool.Periods {
			if held := p.within.Clip(period.From, period.Until).In(s.From.Location()); !held.IsEmpty() {
				notes = append(notes, fmt.Sprintf("Pool %s from %s, %s: %s.", p.pool.Name, held.From.Format(minuteFormat), period.Size(), strings.Join(period.Explain(), "; ")))
			}
		}
		notes = slices.Concat(notes, d.usage.fitNotes(p.pool), p.engineNotes())
	}
	for _, invoice := range invoices {
		notes = append(notes, fmt.Sprintf("An invoice of %s %s for pool %s was recorded by %s on %s. The latest one stands for the whole month.",
			s.Currency, invoice.Amount, invoice.Pool, invoice.By, invoice.At.In(s.From.Location()).Format(minuteFormat)))
	}
	if d.usage.missing > 0 {
		notes = append(notes, fmt.Sprintf("%d successful calls reported no tokens and are in no line.", d.usage.missing))
	}
	if s.Forecast != nil {
		notes = append(notes, "The forecast assumes that the rest of the month is used like its metered hours so far.")
	}
	if len(s.Lines) > 0 && s.Lines[len(s.Lines)-1].Kind == KindCorrection {
		notes = append(notes, "A correction is a closed month worked out again with its frozen rates and cost centres, less what was booked for it. Corrections stand outside this month's pool cost.")
	}
	return notes
}

// sharingNotes explain price groups, commitments, providers and exchange rates, where the month has any.
func (d *draft) sharingNotes(currency string) (notes []string) {
	var committed bool
	for _, p := range d.pools {
		if group := d.priceGroup(p); len(group) > 1 && group[0] == p {
			var names []string
			for _, member := range group {
				names = append(names, member.pool.Name)
			}
			notes = append(notes, fmt.Sprintf("Pools %s are the price group %s: they charge the same rates, and share their cost, idle hours, recovery and real price. "+
				"Transfer lines, which sum to 0, bring each pool's lines to its own cost.", strings.Join(names, ", "), p.pool.PriceGroup))
		}
		committed = committed || slices.ContainsFunc(p.pool.Periods, func(period *pricing.Period) bool { return period.Billing != nil && period.Billing.PerMonth != nil })
	}
	if committed {
		notes = append(notes, "A monthly commitment accrues evenly over the month's own hours. Its rates take a month for 730.")
	}
	if d.usage.basis.chargesExternal() {
		notes = append(notes, "Providers are charged at the cost in USD that the gateway gave each call, over the exchange rate that held when it ended. They bear no idle cost.")
	}
	for _, rate := range d.exchangeRates() {
		notes = append(notes, fmt.Sprintf("From %s, %s 1 is %s %s.", rate.From.Format(minuteFormat), currency, rate.Currency, rate.Rate))
	}
	return notes
}

// engineNotes says what the pool's figures owe to the engines' own metrics.
func (p *poolMonth) engineNotes() (notes []string) {
	if c := p.coverage; c.Ratio() != nil {
		notes = append(notes, fmt.Sprintf("Pool %s: in the %s hours that could be compared, the engines counted %d tokens and the ledger has %d.",
			p.pool.Name, decimal.NewFromBigRat(big.NewRat(int64(c.Compared), int64(time.Hour)), 2), c.Engine.Total(), c.Ledger.Total()))
	}
	if slices.ContainsFunc(p.usage, func(line exactLine) bool { return line.Cause == CauseShortfall }) {
		notes = append(notes, fmt.Sprintf("Pool %s: the shortfall of each kind of token is booked as unattributed. It is an estimate, at the pool's general rates and with input taken as uncached.", p.pool.Name))
	}
	if len(p.metering) > 0 {
		notes = append(notes, fmt.Sprintf("Pool %s: GPU-hours are those of the replicas that the scrapes found. Hours without a count are unmetered, and estimated at the mean of the others and at least one replica.", p.pool.Name))
	}
	if p.charged.Cmp(sum(p.usage)) != 0 {
		notes = append(notes, fmt.Sprintf("Pool %s: usage in unmetered hours is charged, and left out of utilization, recovery and the real price. A forecast uses all hours in which usage could be seen.", p.pool.Name))
	}
	return notes
}
