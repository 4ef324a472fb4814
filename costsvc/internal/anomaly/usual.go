package anomaly

import (
	"context"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
	"github.com/gputoll/gputoll/costsvc/pricing"
)

const (
	day = 24 * time.Hour
	// historyDays has a weekly job twice.
	historyDays = 15
	// nearby is how far from the time of day an hour still counts as the same time.
	nearby = 150 * time.Minute
	// established is the age at which a history has a working day in it, whenever it began.
	established = 3 * day
)

// payer is a team, or one of its keys.
type payer struct{ team, key string }

// history has the spend of each hour, by its start in Unix seconds.
type history map[int64]decimal.Decimal

// usual is what someone spends in a busy hour: at this time of day, and at any.
type usual struct {
	nearby, peak decimal.Decimal
	// age is the time since their first spend.
	age time.Duration
}

// usualAt takes the second highest of the days, so that an earlier incident does not hide the next.
// Before a weekly job can have run twice, it takes the highest.
func (h history) usualAt(now time.Time) (u usual) {
	var near, peaks [historyDays + 2]decimal.Decimal
	for start, spent := range h {
		if spent.IsPositive() {
			age := now.Sub(time.Unix(start, 0))
			days := min(max(age.Round(day)/day, 0), historyDays+1)
			if u.age, peaks[days] = max(u.age, age), decimal.Max(peaks[days], spent); (age - days*day).Abs() <= nearby {
				near[days] = decimal.Max(near[days], spent)
			}
		}
	}
	rank := 0
	if u.age > (historyDays-1)*day {
		rank = 1
	}
	pick := func(days []decimal.Decimal) decimal.Decimal {
		slices.SortFunc(days, func(a, b decimal.Decimal) int { return b.Cmp(a) })
		return days[rank]
	}
	u.nearby, u.peak = pick(near[:]), pick(peaks[:])
	return u
}

// histories reads the teams' or, with keys, those keys'. The last half day is left out, or an incident would become its own baseline.
func (t Traffic) histories(ctx context.Context, now time.Time, keys ...string) (map[payer]history, error) {
	log, err := t.Ledger.Log(ctx)
	if err != nil {
		return nil, err
	}
	to := now.Add(-day / 2).Truncate(time.Hour)
	query := requestlog.BreakdownQuery{
		Selection: requestlog.Selection{Span: requestlog.SpanOf(to.Add(-historyDays*day), to), Timeline: requestlog.Uniform(t.Tariff)},
		Columns:   []string{"team"}, Step: time.Hour,
	}
	if len(keys) > 0 {
		query.Columns, query.Filters = append(query.Columns, "key"), []requestlog.Filter{{Name: "key", Values: keys}}
	}
	all := make(map[payer]history)
	err = log.Breakdown(ctx, query, func(sum requestlog.Part) {
		// At today's prices, so that a new price is no spike. A pool that has ended has only its old ones.
		spent := t.cost(sum.Subject(), &sum.Counts, now)
		if spent.IsZero() {
			spent = t.cost(sum.Subject(), &sum.Counts, sum.From)
		}
		who := payer{sum.Caller.Team, sum.Caller.Key}
		if all[who] == nil {
			all[who] = history{}
		}
		hour := sum.From.Truncate(time.Hour).Unix() // a change of price can cut one
		all[who][hour] = all[who][hour].Add(spent)
	})
	return all, err
}

// cost includes spend at providers where there is a rate for it. What is unpriced has an alert of its own.
func (t Traffic) cost(subject pricing.Subject, counts *requestlog.Counts, at time.Time) decimal.Decimal {
	charge := t.Tariff.PriceUsage(subject, counts.Billable(), at)
	if rate, known := t.Tariff.USDRateAt(at); known && charge.State == pricing.External {
		return counts.GatewayCost.Dollars().Div(rate)
	}
	return charge.Total()
}
