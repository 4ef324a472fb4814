package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/gputoll/gputoll/costsvc/coverage"
	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/internal/model/gputime"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

// decimals is the precision of loads and ratios.
const decimals = 4

var one = decimal.NewFromInt(1)

// reason is why a load is unknown.
type reason string

const (
	unobserved reason = "gputoll did not run and knows of no request"
	setPrices  reason = "set prices say nothing of GPU time; leave out price_per_million to have it measured"
	measuring  reason = "a model is still being measured"
	sharedCost reason = "the cost is shared by a fallback, which says nothing of GPU time; see gputoll rates --explain"
	noDecoding reason = "output tokens have no output_tokens_per_second"
	freeGPUs   reason = "GPU time is not kept for GPUs that cost nothing"
)

// hour is one of a pool on the local clock. It is shorter where the clocks are set by half an hour.
type hour struct {
	ledger.Range
	// gpus and costPerHour are means. They are nil where the replicas were not counted all the time.
	gpus, costPerHour *decimal.Decimal
	unknown           reason
	used              bool
	gpuSeconds        decimal.Decimal
	tokens            sighting.Tokens
	// uncounted are successful calls without tokens.
	uncounted int64
}

// StartOfHour returns the beginning of the local hour, which Truncate does not in a zone such as India's.
func StartOfHour(at time.Time, zone *time.Location) time.Time {
	return at.Add(-wallClock(at.In(zone)) % time.Hour).In(zone)
}

// wallClock is the time since 1970 as the local clock shows it.
func wallClock(at time.Time) time.Duration {
	_, offset := at.Zone()
	return time.Duration(at.UnixNano()) + time.Duration(offset)*time.Second
}

func seconds(r ledger.Range) decimal.Decimal { return decimal.New(r.Duration().Milliseconds(), -3) }

// hoursOf lists the hours in all of which a pool existed.
func hoursOf(pool *pricing.Pool, within ledger.Range, gaps []ledger.Range, counts []coverage.Interval) (hours []hour) {
	for from := within.From; from.Before(within.To); {
		_, clocksSet := from.ZoneBounds()
		h := hour{Range: ledger.Range{From: from, To: StartOfHour(from, from.Location()).Add(time.Hour)}.Clip(from, clocksSet)}
		from = h.To
		if pool.PeriodAt(h.From) == nil || pool.PeriodAt(h.To.Add(-1)) == nil {
			continue
		}
		for len(gaps) > 0 && !gaps[0].To.After(h.From) {
			gaps = gaps[1:]
		}
		for len(counts) > 0 && !counts[0].To.After(h.From) {
			counts = counts[1:]
		}
		if h.unknown = whyUnknown(pool, h.From); len(gaps) > 0 && !gaps[0].From.After(h.From) {
			h.unknown = unobserved
		}
		h.countGPUs(pool, counts)
		hours = append(hours, h)
	}
	return hours
}

// whyUnknown is "" where a lack of requests means no load.
func whyUnknown(pool *pricing.Pool, at time.Time) reason {
	switch period, fits := pool.PeriodAt(at), pool.FitsAt(at); {
	case period.Measured == nil && period.Throughput.Input == nil:
		return setPrices
	case period.Measured == nil:
		return ""
	case len(fits) == 0:
		return measuring
	case slices.Contains(gputime.Fallbacks, fits[0].Method):
		return sharedCost
	}
	return ""
}

func (h *hour) countGPUs(pool *pricing.Pool, counts []coverage.Interval) {
	var counted time.Duration
	var gpuSeconds, cost decimal.Decimal
	for _, period := range pool.Periods {
		add := func(held ledger.Range, gpus decimal.Decimal) {
			own := gpus.Mul(seconds(held))
			counted, gpuSeconds, cost = counted+held.Duration(), gpuSeconds.Add(own), cost.Add(own.Mul(period.CostPerGPUHour))
		}
		held := h.Clip(period.From, period.Until)
		if !period.Observed {
			add(held, period.GPUs)
			continue
		}
		for i := 0; i < len(counts) && counts[i].From.Before(held.To); i++ {
			add(counts[i].Intersect(held), period.GPUsPerReplica.Mul(decimal.NewFromInt(int64(counts[i].Replicas))))
		}
	}
	if counted >= h.Duration() {
		h.gpus, h.costPerHour = new(gpuSeconds.Div(seconds(h.Range))), new(cost.Div(seconds(h.Range)))
	}
}

func (h *hour) add(s sum) {
	if s.Counts.Billable() == (gputime.Usage{}) {
		return
	}
	gpuSeconds, unknown := s.gpuSeconds()
	h.used, h.gpuSeconds, h.unknown = true, h.gpuSeconds.Add(gpuSeconds), cmp.Or(h.unknown, unknown)
	h.tokens.Add(s.Counts.Tokens, 1)
	if gpuSeconds.IsZero() || s.Counts.Tokens.Total() > 0 { // otherwise time sets the price, as in transcription
		h.uncounted += s.Counts.MissingSuccesses
	}
}

func (h hour) load() decimal.Decimal { return h.gpuSeconds.DivRound(seconds(h.Range), decimals) }

// method is "" unless the pool is measured.
func (s sum) method() gputime.Method {
	if s.charge.Rates == nil || s.charge.Rates.Measured == nil {
		return s.charge.Cause
	}
	if fit := s.pool.FitFor(s.Subject(), s.from); fit != nil {
		return fit.Method
	}
	return gputime.Measuring // priced by the other pools of its price group
}

func (s sum) gpuSeconds() (decimal.Decimal, reason) {
	period, tokens := s.pool.PeriodAt(s.from), s.Counts.Tokens
	_, throughput := period.RatesFor(s.Subject())
	switch method := s.method(); {
	case method == gputime.Measuring:
		return decimal.Zero, measuring
	case slices.Contains(gputime.Fallbacks, method):
		return decimal.Zero, sharedCost
	case s.charge.GPUSeconds != nil && period.Shared != nil: // the charge is in the group's GPU time
		if own := period.RatesOf(s.pool.FitFor(s.Subject(), s.from)).ChargeUsage("", s.Counts.Billable()).GPUSeconds; own != nil {
			return *own, ""
		}
		return decimal.Zero, freeGPUs
	case s.charge.GPUSeconds != nil:
		return *s.charge.GPUSeconds, ""
	case method != "":
		return decimal.Zero, freeGPUs
	case throughput.Input == nil:
		return decimal.Zero, setPrices
	case throughput.Output == nil && tokens.Output > 0:
		return decimal.Zero, noDecoding
	}
	prefilled := decimal.NewFromInt(tokens.Cached).Mul(period.CachedInputFactor).Add(decimal.NewFromInt(tokens.Input - tokens.Cached))
	busy := prefilled.Div(*throughput.Input)
	if tokens.Output > 0 {
		busy = busy.Add(decimal.NewFromInt(tokens.Output).Div(*throughput.Output))
	}
	return busy.Mul(period.GPUsPerReplica), ""
}

// mean takes at least one hour.
func mean(hours []hour, of func(hour) decimal.Decimal) decimal.Decimal {
	var total decimal.Decimal
	for _, h := range hours {
		total = total.Add(of(h))
	}
	return total.DivRound(decimal.NewFromInt(int64(len(hours))), decimals)
}

func unknowns(hours []hour) []string {
	notes, counts, uncounted := []string{}, make(map[reason]int), int64(0)
	for _, h := range hours {
		if uncounted += h.uncounted; h.unknown != "" {
			counts[h.unknown]++
		}
	}
	for _, why := range slices.Sorted(maps.Keys(counts)) {
		notes = append(notes, fmt.Sprintf("The load is unknown in %d of %d hours: %s.", counts[why], len(hours), why))
	}
	if uncounted > 0 {
		notes = append(notes, fmt.Sprintf("Successful calls without token counts are left out: %d.", uncounted))
	}
	return notes
}
