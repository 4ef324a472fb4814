// Package fitview shows a measured pool's fits to people: as averages at a time, and in words.
package fitview

import (
	"slices"
	"time"

	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/internal/model/gputime"
)

// At returns a measured period with the averages of a time, or of its nearest day, and the fits behind them.
// Averages that are not known are the zero Rates. Any other period is returned as it is.
func At(pool *pricing.Pool, period *pricing.Period, at time.Time) (*pricing.Period, []*gputime.Fit) {
	if period.Measured == nil {
		return period, nil
	}
	if at.Before(period.From) {
		at = period.From
	} else if !period.Until.IsZero() && !at.Before(period.Until) {
		at = period.Until.Add(-1)
	}
	fits, then := pool.FitsAt(at), pool.WithAverages(*period, at)
	then.Rates = ofTokensSeen(then.Rates)
	for i, own := range then.ModelRates {
		then.ModelRates[i].Rates = ofTokensSeen(own.Rates)
	}
	// Rates without a model's name would read as the pool's own.
	then.ModelRates = slices.DeleteFunc(then.ModelRates, func(own pricing.ModelRates) bool { return len(own.Models) == 0 || !Known(own.Rates) })
	return then, fits
}

// ofTokensSeen leaves out the averages of tokens that a model does not have, which would read as free.
func ofTokensSeen(rates pricing.Rates) pricing.Rates {
	if rates.Output != nil && rates.Output.IsZero() {
		rates.Output = nil
	}
	if rates.Output == nil && rates.Input.IsZero() {
		return pricing.Rates{}
	}
	return rates
}

// Known tells rates, even of 0, from those that were never set.
func Known(rates pricing.Rates) bool { return rates != pricing.Rates{} }

// IsTime reports whether a fit's GPU time was measured. A fallback only shares out the pool's hours.
func IsTime(fit *gputime.Fit) bool {
	return fit != nil && !slices.Contains(gputime.Fallbacks, fit.Method)
}
