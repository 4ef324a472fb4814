package pricing

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/shopspring/decimal"
	"golang.org/x/text/unicode/norm"

	"github.com/gputoll/gputoll/internal/model/gputime"
)

// A price group charges the mean of its pools' own prices, weighted by what each can serve.
// That is the group's whole cost over its whole capacity.

// weightDecimals keep a weight's rounding far below that of a rate.
const weightDecimals = 24

// SharedPrice marks a period in which a pool charges its price group's prices.
type SharedPrice struct {
	Group string `json:"price_group"`
	// Pools are those of the group that exist in the period.
	Pools []string `json:"pools"`
	// PerGPUHour is the group's cost over the GPU-hours that it expects to be used.
	PerGPUHour decimal.Decimal `json:"per_gpu_hour"`
}

// UnmarshalJSON also lets the pools of each price group find each other.
func (t *Tariff) UnmarshalJSON(data []byte) error {
	type fields Tariff
	if err := json.Unmarshal(data, (*fields)(t)); err != nil {
		return err
	}
	t.linkGroups()
	return nil
}

// checkGroupNames refuses two spellings of one name, which would silently be two prices.
func (t *Tariff) checkGroupNames() error {
	first := make(map[string]*Pool)
	for _, pool := range t.Pools {
		folded := strings.ToLower(norm.NFKC.String(pool.PriceGroup))
		if other := first[folded]; other != nil && other.PriceGroup != pool.PriceGroup {
			return fmt.Errorf("pool %q: price_group %+q is spelt %+q in pool %q: write both alike", pool.Name, pool.PriceGroup, other.PriceGroup, other.Name)
		}
		first[folded] = pool
	}
	return nil
}

func (t *Tariff) linkGroups() {
	for _, pool := range t.Pools {
		if pool != nil && pool.PriceGroup != "" {
			pool.group = where(t.Pools, func(other *Pool) bool { return other != nil && other.PriceGroup == pool.PriceGroup })
		}
	}
}

// shareRates cuts the periods of each group's pools at the same times, and gives them the group's flat rates.
func (t *Tariff) shareRates() {
	t.linkGroups()
	for _, leader := range t.Pools {
		if len(leader.group) < 2 || leader.group[0] != leader {
			continue
		}
		cuts := (&Tariff{Pools: leader.group}).Changes()
		for _, pool := range leader.group {
			pool.cutAt(cuts)
		}
		for _, at := range cuts {
			shared, periods := &SharedPrice{Group: leader.PriceGroup}, []*Period{}
			for _, pool := range leader.group {
				if period := pool.PeriodAt(at); period != nil {
					shared.Pools, periods = append(shared.Pools, pool.Name), append(periods, period)
				}
			}
			if len(periods) > 1 {
				shared.applyTo(periods)
			}
		}
	}
}

func (p *Pool) cutAt(cuts []time.Time) {
	var periods []*Period
	for _, whole := range p.Periods {
		for i, start := range startsIn(whole.From, whole.Until, cuts) {
			if i > 0 {
				periods[len(periods)-1].Until = start
			}
			periods = append(periods, new(*whole))
			periods[len(periods)-1].From = start
		}
	}
	p.Periods = periods
}

// expectedGPUs is how many the pool expects to be busy. An autoscaled one counts as one replica, so that a price is known in advance.
func (p *Period) expectedGPUs() decimal.Decimal {
	if p.Observed {
		return p.GPUsPerReplica.Mul(p.Utilization)
	}
	return p.GPUs.Mul(p.Utilization)
}

func (s *SharedPrice) applyTo(periods []*Period) {
	var hour weightedMean
	for _, period := range periods {
		hour.add(period.ownPerGPUHour(), period.expectedGPUs())
		period.Shared = s
	}
	s.PerGPUHour = hour.round(rateDecimals)
	flat := slices.DeleteFunc(slices.Clone(periods), func(p *Period) bool { return p.Measured != nil })
	if len(flat) == 0 {
		return
	}
	general, globs := flatMean(flat, Subject{}), modelGlobs(flat)
	byModel := make([]Rates, len(globs))
	for i, pattern := range globs {
		byModel[i] = flatMean(flat, Subject{Model: pattern})
	}
	for _, period := range periods {
		var own []ModelRates
		for i, pattern := range globs {
			_, throughput := period.RatesFor(Subject{Model: pattern})
			own = append(own, ModelRates{[]string{pattern}, throughput, byModel[i]})
		}
		// A measured pool takes the flat rates too, since measured ones cannot be the same for every request.
		period.Rates, period.ModelRates, period.Measured, period.Method = general, own, nil, ""
	}
}

// modelGlobs lists all that have a throughput of their own. Plain names come first, so that another pool's glob hides none.
func modelGlobs(periods []*Period) []string {
	var names, globs []string
	for _, period := range periods {
		for _, own := range period.ModelRates {
			for _, pattern := range own.Models {
				list := &names
				if strings.Contains(pattern, "*") {
					list = &globs
				}
				if !slices.Contains(*list, pattern) {
					*list = append(*list, pattern)
				}
			}
		}
	}
	return append(names, globs...)
}

// flatMean weighs by tokens per second, or by GPUs where a pool has set prices.
func flatMean(periods []*Period, subject Subject) Rates {
	own := func(p *Period) (*Rates, Throughput) {
		if subject == (Subject{}) {
			return &p.Rates, p.Throughput
		}
		return p.RatesFor(subject)
	}
	anySet := slices.ContainsFunc(periods, func(p *Period) bool { _, throughput := own(p); return throughput.Input == nil })
	var input, cached, output weightedMean
	for _, period := range periods {
		weight := func(tokensPerSecond *decimal.Decimal) decimal.Decimal {
			if anySet {
				return period.expectedGPUs()
			}
			return period.expectedGPUs().Mul(*tokensPerSecond).DivRound(period.GPUsPerReplica, weightDecimals)
		}
		rates, throughput := own(period)
		input.add(rates.Input, weight(throughput.Input))
		cached.add(rates.CachedInput, weight(throughput.Input))
		if rates.Output != nil {
			output.add(*rates.Output, weight(throughput.Output))
		}
	}
	mean := Rates{Input: input.round(rateDecimals), CachedInput: cached.round(rateDecimals)}
	if output.count > 0 {
		mean.Output = new(output.round(rateDecimals))
	}
	return mean
}

// weightedMean is the plain mean where all weights are 0, as for pools that are scaled to no GPUs.
type weightedMean struct {
	weighted, weights, plain decimal.Decimal
	count                    int64
}

func (m *weightedMean) add(value, weight decimal.Decimal) {
	m.weighted, m.weights, m.plain, m.count = m.weighted.Add(value.Mul(weight)), m.weights.Add(weight), m.plain.Add(value), m.count+1
}

func (m *weightedMean) round(places int32) decimal.Decimal {
	if m.weights.IsZero() {
		return m.plain.DivRound(decimal.NewFromInt(m.count), places)
	}
	return m.weighted.DivRound(m.weights, places)
}

// sharedFit is one pool's fit of a model.
type sharedFit struct {
	period *Period
	fit    *gputime.Fit
}

// sharedRates weighs each pool by how many of a typical request it can serve. It is nil until some pool has a fit of the model.
func (p *Pool) sharedRates(period *Period, subject Subject, at time.Time) *Rates {
	if subject.Model == "" { // the other pools do not know this one's engines
		if own := p.FitFor(subject, at); own != nil && len(own.Models) > 0 {
			subject.Model = slices.Max(own.Models)
		}
	}
	var fits []sharedFit
	for _, pool := range p.group {
		if theirs, fit := pool.PeriodAt(period.From), pool.FitFor(subject, at); theirs != nil && fit != nil {
			fits = append(fits, sharedFit{theirs, fit})
		}
	}
	if len(fits) == 0 {
		return nil
	}
	weights := capacities(fits)
	mean := func(of func(*gputime.Fit) gputime.Vector) (vector gputime.Vector) {
		terms := make([]weightedMean, len(gputime.Units))
		for i, f := range fits {
			price := gputime.PriceOf(of(f.fit), f.period.GPUsBehind(f.fit), f.period.ownPerGPUHour())
			for j, term := range price.PerUnit.Terms() {
				terms[j].add(decimal.NewFromInt(*term), weights[i])
			}
		}
		for j, term := range vector.Terms() {
			*term = terms[j].round(0).IntPart()
		}
		return vector
	}
	return measuredRates(gputime.Price{PerUnit: mean(whereverServed), GPUHour: period.PerGPUHour()}, mean(func(fit *gputime.Fit) gputime.Vector { return fit.Averages }))
}

// whereverServed prefers tokens to the time that a request ran, which is longer on a slower pool.
func whereverServed(fit *gputime.Fit) gputime.Vector {
	if fit.Picoseconds.Engine+fit.Picoseconds.Call > 0 && fit.Averages != (gputime.Vector{}) {
		return fit.Averages
	}
	return fit.Picoseconds
}

// capacities are typical requests per second, or GPUs where a fit gives that request no time.
func capacities(fits []sharedFit) []decimal.Decimal {
	typical := fits[0].fit.Example.Vector()
	gpus, requests := make([]decimal.Decimal, len(fits)), []decimal.Decimal{}
	for i, f := range fits {
		var seconds decimal.Decimal
		for j, picoseconds := range new(whereverServed(f.fit)).Terms() {
			seconds = seconds.Add(decimal.New(*picoseconds, -gputime.Decimals).Mul(decimal.NewFromInt(*typical.Terms()[j])))
		}
		gpus[i] = f.period.expectedGPUs()
		if gpuSeconds := seconds.Mul(f.period.GPUsBehind(f.fit)); gpuSeconds.IsPositive() {
			requests = append(requests, gpus[i].DivRound(gpuSeconds, weightDecimals))
		}
	}
	if len(requests) < len(fits) {
		return gpus
	}
	return requests
}

func (s *SharedPrice) explain(p *Period) []string {
	lead := fmt.Sprintf("price group %s charges the mean of %s, weighted by capacity", s.Group, strings.Join(s.Pools, ", "))
	if p.Measured != nil {
		return []string{fmt.Sprintf("%s, and %s for a GPU-hour", lead, s.PerGPUHour)}
	}
	steps := []string{lead + ": " + p.Rates.text()}
	for _, own := range p.ModelRates {
		steps = append(steps, fmt.Sprintf("and for %s: %s", strings.Join(own.Models, ", "), own.Rates.text()))
	}
	return steps
}

func (r *Rates) text() string {
	text := fmt.Sprintf("input %s, cached input %s", r.Input.StringFixed(rateDecimals), r.CachedInput.StringFixed(rateDecimals))
	if r.Output != nil {
		text += ", output " + r.Output.StringFixed(rateDecimals)
	}
	return text
}
