package measuring

import (
	"context"
	"time"

	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/internal/model/gputime"
)

// fitWithoutSpans shares the whole pool among all its models, once enough calls show that its engines send few spans or none.
func (p *poolJob) fitWithoutSpans(ctx context.Context, within ledger.Range, models []string) ([]*gputime.Fit, error) {
	// Without text to generate there is nothing to fit, and the wait is only for spans on their way.
	const enoughWithoutText = 10
	total := p.census.within(p.pool.Name, within).of()
	switch {
	case total.Tokens.Output > 0:
		if all := p.census.within(p.pool.Name, p.census.widen(p.pool.Name, within, nil, p.tariff.Zone.Location)).of(); all.calls < enough || 2*all.served > all.calls {
			return nil, nil
		}
	case total.calls < enoughWithoutText && within.To.After(p.now):
		return nil, nil
	}
	fit := &gputime.Fit{Models: models, Replicas: 1, Requests: total.calls, Notes: []string{"The pool's cost is shared by the fallback, because its engines send too few spans."}}
	return []*gputime.Fit{fit}, p.shareCost(ctx, fit, within, total, 1)
}

// shareCost prices a quantity so that the usage of a range pays for some replicas in all its metered time.
func (p *poolJob) shareCost(ctx context.Context, fit *gputime.Fit, within ledger.Range, total tally, replicas int64) error {
	within = within.Clip(p.period.From, p.period.Until).Clip(time.Time{}, p.now)
	gaps, err := p.usage.Unobserved(ctx, within)
	metered := within.Duration()
	for _, gap := range gaps {
		metered -= gap.Duration()
	}
	// The price of a GPU-hour is divided by the utilization again.
	seconds := max(metered, time.Second).Seconds() * float64(replicas) * p.period.Utilization.InexactFloat64()
	cachedShare := p.period.CachedInputFactor.InexactFloat64()
	tokens := float64(total.Tokens.Total()-total.Tokens.Cached) + cachedShare*float64(total.Tokens.Cached)
	describeSum(fit, total, seconds)

	mostlyCounted := 10*total.counted >= 9*total.calls
	switch asked := p.period.Measured.Fallback; {
	case tokens > 0 && (asked == gputime.ByTokens || (asked == "" && mostlyCounted)):
		each := seconds / tokens
		fit.Method, fit.Picoseconds = gputime.ByTokens, gputime.Vector{Input: picoseconds(each), CachedInput: picoseconds(each * cachedShare), Output: picoseconds(each)}
		fit.Averages = fit.Picoseconds
	case total.Work.CallMicros > 0 && asked != gputime.ByRequests:
		fit.Method, fit.Picoseconds.Call = gputime.ByCallSeconds, picoseconds(seconds/float64(total.Work.CallMicros))
	default:
		fit.Method, fit.Picoseconds.Request = gputime.ByRequests, picoseconds(seconds/float64(max(1, total.Requests)))
	}
	return err
}
