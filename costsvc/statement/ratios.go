package statement

import (
	"context"
	"math/big"
	"slices"
	"time"

	"github.com/gputoll/gputoll/costsvc/coverage"
	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/pricing"
)

// alignRatios gives a pool's ratios the same hours above and below the line. Its bill stays as it is.
// A fixed pool's unmetered hours have no usage, but those in which no replicas were counted can have.
func (b *Books) alignRatios(ctx context.Context, p *poolMonth, used *usage, past ledger.Range, gaps []ledger.Range, counts []coverage.Interval) error {
	var uncounted time.Duration
	for _, within := range uncountedIn(p.pool, past, gaps, counts) {
		apart, err := readUsage(ctx, b.ledger, used.basis, within)
		if err != nil {
			return err
		}
		uncounted, p.charged = uncounted+within.Duration(), minus(p.charged, sum(apart.linesOf(p.pool.Name)))
		if busy := apart.busy[p.pool.Name]; busy != nil && p.busy != nil {
			p.busy = minus(p.busy, busy)
		}
	}
	if p.charged.Cmp(sum(p.usage)) != 0 {
		p.usageHours.Add(p.usageHours, big.NewRat(int64(uncounted), int64(time.Hour)))
	}
	for key := range used.unpriced {
		p.measuring = p.measuring || key.pool == p.pool.Name
	}
	return nil
}

// uncountedIn returns the time of a pool's observed periods in which usage could be seen and the replicas were not counted.
func uncountedIn(pool *pricing.Pool, past ledger.Range, gaps []ledger.Range, counts []coverage.Interval) (uncounted []ledger.Range) {
	others := slices.Clone(gaps)
	for _, count := range counts {
		others = append(others, count.Range)
	}
	slices.SortFunc(others, func(a, b ledger.Range) int { return a.From.Compare(b.From) })
	for _, period := range pool.Periods {
		if !period.Observed {
			continue
		}
		rest := past.Clip(period.From, period.Until)
		for _, other := range others {
			if before := rest.Clip(time.Time{}, other.From); !before.IsEmpty() {
				uncounted = append(uncounted, before)
			}
			rest = rest.Clip(other.To, time.Time{})
		}
		if !rest.IsEmpty() {
			uncounted = append(uncounted, rest)
		}
	}
	return uncounted
}
