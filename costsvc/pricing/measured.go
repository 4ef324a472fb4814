package pricing

import (
	"errors"
	"fmt"
	"slices"
	"sort"
	"time"

	"github.com/shopspring/decimal"

	"github.com/gputoll/gputoll/internal/model/gputime"
)

func (f Figures) settings() (*gputime.Settings, error) {
	s := &gputime.Settings{SizedReplicas: f.GPUsPerReplica != nil}
	for to, given := range map[*int64]*int64{&s.KVCacheTokens: f.KVCacheTokens, &s.MaxNumSeqs: f.MaxNumSeqs} {
		if given != nil {
			if *to = *given; *given <= 0 {
				return nil, errors.New("kv_cache_tokens and max_num_seqs must be above 0: leave them out to have them measured")
			}
		}
	}
	if f.Fallback != nil {
		if s.Fallback = *f.Fallback; !slices.Contains(gputime.Fallbacks, s.Fallback) {
			return nil, fmt.Errorf("fallback: %q is not one of %v", s.Fallback, gputime.Fallbacks)
		}
	}
	return s, nil
}

// FitFor returns the latest fit of a model up to a time, else its first. It is nil while the model is being measured.
func (p *Pool) FitFor(subject Subject, at time.Time) *gputime.Fit {
	later := sort.Search(len(p.Fits), func(i int) bool { return p.Fits[i].From.After(at) })
	covers := func(fit *gputime.Fit) bool { return fit.Covers(subject.Model, subject.Service) }
	for end := later; end > 0; {
		day := p.day(end - 1)
		if i := slices.IndexFunc(day, covers); i >= 0 {
			return day[i]
		}
		end -= len(day)
	}
	if i := slices.IndexFunc(p.Fits[later:], covers); i >= 0 {
		return p.Fits[later+i]
	}
	return nil
}

// day returns the fits that begin together with the last of them.
func (p *Pool) day(last int) []*gputime.Fit {
	first := last
	for first > 0 && p.Fits[first-1].From.Equal(p.Fits[last].From) {
		first--
	}
	return p.Fits[first : last+1]
}

// FitsAt returns the fits of the latest day up to a time, else those of the first. The busiest model's leads.
func (p *Pool) FitsAt(at time.Time) []*gputime.Fit {
	if len(p.Fits) == 0 {
		return nil
	}
	if at.Before(p.Fits[0].From) {
		at = p.Fits[0].From
	}
	return p.day(sort.Search(len(p.Fits), func(i int) bool { return p.Fits[i].From.After(at) }) - 1)
}

// PerGPUHour is what a measured pool charges for one: its cost, over the expected utilization. In a price group it is the group's.
func (p *Period) PerGPUHour() decimal.Decimal {
	if p.Shared != nil {
		return p.Shared.PerGPUHour
	}
	return p.ownPerGPUHour()
}

func (p *Period) ownPerGPUHour() decimal.Decimal {
	return p.CostPerGPUHour.DivRound(p.Utilization, rateDecimals)
}

// GPUsBehind returns how many GPUs one replica of a fit has. Replicas that their spans do not tell apart were measured as one.
func (p *Period) GPUsBehind(fit *gputime.Fit) decimal.Decimal {
	if p.Observed || (fit.Named && p.Measured != nil && p.Measured.SizedReplicas) {
		return p.GPUsPerReplica
	}
	return p.GPUs.DivRound(decimal.NewFromInt(max(1, fit.Replicas)), gputime.Decimals)
}

// RatesOf puts a fit into money at the pool's own cost. Pool.MeasuredRates has what is charged.
func (p *Period) RatesOf(fit *gputime.Fit) *Rates {
	gpus, hour := p.GPUsBehind(fit), p.ownPerGPUHour()
	return measuredRates(gputime.PriceOf(fit.Picoseconds, gpus, hour), gputime.PriceOf(fit.Averages, gpus, hour).PerUnit)
}

func measuredRates(price gputime.Price, averages gputime.Vector) *Rates {
	perMillion := func(perToken int64) decimal.Decimal { return decimal.New(perToken, -rateDecimals) }
	return &Rates{Input: perMillion(averages.Input), CachedInput: perMillion(averages.CachedInput), Output: new(perMillion(averages.Output)), Measured: &price}
}

// MeasuredRates returns what a measured period charges for a model at a time, or nil while that is being measured.
func (p *Pool) MeasuredRates(period *Period, subject Subject, at time.Time) *Rates {
	if period.Shared != nil && len(p.group) > 0 {
		return p.sharedRates(period, subject, at)
	}
	if fit := p.FitFor(subject, at); fit != nil {
		return period.RatesOf(fit)
	}
	return nil
}

// FitRates is MeasuredRates for the model of a fit.
func (p *Pool) FitRates(period *Period, fit *gputime.Fit, at time.Time) *Rates {
	if period.Shared != nil && len(fit.Models) > 0 {
		if rates := p.sharedRates(period, Subject{Model: slices.Max(fit.Models)}, at); rates != nil {
			return rates
		}
	}
	return period.RatesOf(fit)
}

// PricingFits returns FitsAt, or for a pool that has none yet those of the first pool in its price group that has.
func (p *Pool) PricingFits(period *Period, at time.Time) []*gputime.Fit {
	fits := p.FitsAt(at)
	for _, pool := range p.group {
		if len(fits) == 0 && pool.PeriodAt(period.From) != nil {
			fits = pool.FitsAt(at)
		}
	}
	return fits
}

// WithFits returns the tariff with other fits. Each measured period gets the averages of its last day.
func (t *Tariff) WithFits(fitsOf func(*Pool) []*gputime.Fit) *Tariff {
	next := *t
	next.Pools = make([]*Pool, len(t.Pools))
	var latest time.Time
	for i, before := range t.Pools {
		pool := new(*before)
		next.Pools[i], pool.Fits, pool.Periods = pool, fitsOf(before), slices.Clone(before.Periods)
		if n := len(pool.Fits); n > 0 && pool.Fits[n-1].From.After(latest) {
			latest = pool.Fits[n-1].From
		}
	}
	next.linkGroups()
	for _, pool := range next.Pools {
		for j, period := range pool.Periods {
			switch {
			case period.Measured == nil:
			case period.Until.IsZero():
				pool.Periods[j] = pool.WithAverages(*period, latest)
			default:
				pool.Periods[j] = pool.WithAverages(*period, period.Until.Add(-1))
			}
		}
	}
	return &next
}

// WithAverages returns a measured period with the averages of a time.
func (p *Pool) WithAverages(period Period, at time.Time) *Period {
	period.Rates, period.ModelRates, period.Method = Rates{}, nil, gputime.Measuring
	for i, fit := range p.PricingFits(&period, at) {
		averages := *p.FitRates(&period, fit, at)
		if averages.Measured = nil; i == 0 {
			period.Rates, period.Method = averages, fit.Method
		} else {
			period.ModelRates = append(period.ModelRates, ModelRates{Models: slices.DeleteFunc(slices.Clone(fit.Models), func(m string) bool { return m == "" }), Rates: averages})
		}
	}
	return &period
}

// Within returns the tariff with only the fits that price a stretch of time.
func (t *Tariff) Within(from, to time.Time) *Tariff {
	return t.WithFits(func(pool *Pool) (fits []*gputime.Fit) {
		needed := make(map[*gputime.Fit]bool)
		for _, fit := range pool.Fits {
			needed[fit] = needed[fit] || (!fit.From.Before(from) && fit.From.Before(to))
			for _, model := range fit.Models {
				needed[pool.FitFor(Subject{Model: model}, from)] = true
			}
		}
		for _, fit := range pool.Fits {
			if needed[fit] {
				fits = append(fits, fit)
			}
		}
		return fits
	})
}
