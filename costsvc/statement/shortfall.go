package statement

import (
	"github.com/gputoll/gputoll/costsvc/coverage"
	"github.com/gputoll/gputoll/costsvc/internal/fitview"
	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/internal/model/gputime"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

// addShortfall books what a pool's engines counted and the ledger lacks. It is net of all
// models, since the engines and the ledger name adapters and unclaimed requests differently.
func (u *usage) addShortfall(pool *pricing.Pool, comparison coverage.Comparison, closed *Statement) {
	for _, period := range pool.Periods {
		held := u.within.Clip(period.From, period.Until)
		short := comparison.Periods[period].Shortfall()
		if closed != nil {
			short = u.stillShort(pool.Name, held, short, closed)
		}
		period = averagesIn(pool, period, held)
		measuring := period.Method == gputime.Measuring
		if period.Rates.Output == nil && !measuring {
			short.Output = 0
		}
		if short.Total() == 0 {
			continue
		}
		tokens := sighting.Tokens{Input: short.Input, Output: short.Output}
		charge := period.Rates.Charge(pool.Name, tokens)
		switch {
		case measuring:
			charge = pricing.Charge{State: pricing.Unpriced, Pool: pool.Name, Cause: gputime.Measuring}
		case !fitview.Known(period.Rates): // priced by time, so there are no averages to estimate with
			continue
		}
		u.add(ledger.Slice{Counts: ledger.Counts{Tokens: tokens}, Range: held, Charge: charge}, Attribution{Kind: KindUnattributed, Cause: CauseShortfall})
	}
}

// stillShort returns what is left of a closed month's shortfall. Only late usage may
// shrink it and nothing raises it, so a comparison that comes out differently corrects nothing.
func (u *usage) stillShort(pool string, held ledger.Range, measured coverage.Tokens, closed *Statement) coverage.Tokens {
	var booked, usedThen, usedNow coverage.Tokens
	count := func(line Line, used *coverage.Tokens) {
		if line.Pool != pool || line.Kind == KindCorrection || line.From.Before(held.From) || !line.From.Before(held.To) {
			return
		}
		if line.Cause == CauseShortfall {
			used = &booked
		}
		*used = used.Plus(coverage.Tokens{Input: line.UncachedInputTokens + line.CachedInputTokens, Output: line.OutputTokens})
	}
	for _, line := range closed.Lines {
		count(line, &usedThen)
	}
	for _, line := range u.lines {
		count(line.Line, &usedNow)
	}
	least := booked.Beyond(usedNow.Beyond(usedThen))
	return coverage.Tokens{Input: min(max(measured.Input, least.Input), booked.Input), Output: min(max(measured.Output, least.Output), booked.Output)}
}
