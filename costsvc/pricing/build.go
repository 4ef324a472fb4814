package pricing

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // a static binary has no zone files beside it

	"github.com/shopspring/decimal"

	"github.com/gputoll/gputoll/internal/model/gputime"
)

// rateDecimals is the precision of a rate per million tokens. With it a controller can redo any line by hand.
const rateDecimals = 6

var (
	one                = decimal.NewFromInt(1)
	secondsPerHour     = decimal.NewFromInt(3600)
	defaultCachedShare = decimal.New(1, -1)
	currencyCode       = regexp.MustCompile(`^[A-Z]{3}$`)
)

// NewTariff checks the configuration and works out every rate.
func NewTariff(config Config) (*Tariff, error) {
	if !currencyCode.MatchString(config.Currency) {
		return nil, fmt.Errorf("currency: %q is not a three-letter code such as EUR", config.Currency)
	}
	t := &Tariff{Currency: config.Currency, VendorsApart: true}
	if err := t.Zone.UnmarshalText([]byte(config.Timezone)); err != nil {
		return nil, fmt.Errorf("timezone: %w", err)
	}
	if err := t.setExchangeRates(config); err != nil {
		return nil, err
	}
	for i, poolConfig := range config.Pools {
		if poolConfig.Name == "" {
			return nil, fmt.Errorf("pools[%d]: name is required", i)
		}
		if t.Pool(poolConfig.Name) != nil {
			return nil, fmt.Errorf("pools[%d]: there is already a pool named %q; use changes for dated figures", i, poolConfig.Name)
		}
		pool, err := t.newPool(poolConfig)
		if err != nil {
			return nil, fmt.Errorf("pool %q: %w", poolConfig.Name, err)
		}
		t.Pools = append(t.Pools, pool)
	}
	if err := t.checkGroupNames(); err != nil {
		return nil, err
	}
	t.shareRates()
	return t, nil
}

func (t *Tariff) newPool(config PoolConfig) (*Pool, error) {
	if config.Currency = cmp.Or(config.Currency, t.Currency); !currencyCode.MatchString(config.Currency) {
		return nil, fmt.Errorf("currency: %q is not a three-letter code such as USD", config.Currency)
	}
	zone := t.Zone.Location
	from, until := config.From.In(zone), config.Until.In(zone)
	if from.IsZero() {
		return nil, errors.New("from is required: the day on which the pool began to cost money")
	}
	if !until.IsZero() && !until.After(from) {
		return nil, errors.New("until must be after from")
	}
	steps := slices.Clone(config.Changes)
	slices.SortStableFunc(steps, func(a, b Change) int { return a.From.In(zone).Compare(b.From.In(zone)) })
	steps = append([]Change{{From: config.From, Figures: config.Figures}}, steps...)

	pool := &Pool{Name: config.Name, Models: config.Models, Services: config.Services, PriceGroup: strings.TrimSpace(config.PriceGroup)}
	if err := pool.setEndpoints(config); err != nil {
		return nil, err
	}
	var figures Figures
	for i, step := range steps {
		start, end := step.From.In(zone), until
		if i+1 < len(steps) {
			if end = steps[i+1].From.In(zone); !end.After(start) || (!until.IsZero() && !end.Before(until)) {
				return nil, errors.New("changes: each needs a date of its own in from, after the pool's from and before its until")
			}
		}
		figures = figures.with(step.Figures)
		periods, err := t.newPeriods(config, figures, start, end)
		if err = cmp.Or(step.Figures.checkAlternatives(), err); err != nil && i > 0 {
			err = fmt.Errorf("the change from %s: %w", start.Format(time.DateOnly), err)
		}
		if err != nil {
			return nil, err
		}
		pool.Periods = append(pool.Periods, periods...)
	}
	return pool, nil
}

func (f Figures) checkAlternatives() error {
	switch {
	case f.PricePerMillion != nil && f.Throughput != (Throughput{}):
		return errors.New("give either price_per_million or the throughputs, not both")
	case f.Method != nil && *f.Method != gputime.StepTime:
		return errors.New("method can only be measured: for another, give the throughputs or price_per_million")
	case f.Method != nil && (f.PricePerMillion != nil || f.Throughput != (Throughput{}) || f.ModelThroughputs != nil):
		return errors.New("method: measured takes the place of the throughputs and of price_per_million: remove those")
	case f.CostPerGPUHour != nil && f.Ownership != nil:
		return errors.New("give either cost_per_gpu_hour or ownership, not both")
	case f.MonthlyCommitment != nil && (f.CostPerGPUHour != nil || f.Ownership != nil):
		return errors.New("monthly_commitment takes the place of cost_per_gpu_hour and of ownership: give only one")
	}
	return nil
}

// newPeriods cuts the time of some figures where a purchase is written off, and where the exchange rate changes.
func (t *Tariff) newPeriods(pool PoolConfig, f Figures, from, until time.Time) ([]*Period, error) {
	if err := f.checkCost(); err != nil {
		return nil, err
	}
	var writtenOff time.Time
	if f.Ownership != nil {
		writtenOff = f.Ownership.writtenOff(pool.From, t.Zone.Location)
	}
	cuts := []time.Time{writtenOff}
	for _, rate := range t.ExchangeRates(pool.Currency) {
		cuts = append(cuts, rate.From)
	}
	var periods []*Period
	for i, start := range startsIn(from, until, cuts) {
		f := f
		var buildUp *BuildUp
		if f.Ownership != nil {
			buildUp = f.Ownership.buildUp(start.Before(writtenOff))
			f.CostPerGPUHour = new(buildUp.PerGPUHour(f.GPUs.Count))
		}
		billing, err := t.billingAt(f, pool.Currency, start)
		if err != nil {
			return nil, err
		}
		if billing != nil {
			f.CostPerGPUHour = new(billing.perGPUHour(f.GPUs.Count))
		}
		period, err := newPeriod(f, buildUp)
		if err != nil {
			return nil, err
		}
		if period.From, period.Until, period.Billing = start, until, billing; i > 0 {
			periods[i-1].Until = start
		}
		periods = append(periods, period)
	}
	return periods, nil
}

func (f Figures) checkCost() error {
	switch {
	case f.GPUs == nil:
		return errors.New("gpus is required")
	case f.Ownership != nil:
		if err := f.Ownership.check(f.GPUs.Count); err != nil {
			return fmt.Errorf("ownership: %w", err)
		}
	case f.MonthlyCommitment == nil && f.CostPerGPUHour == nil:
		return errors.New("cost_per_gpu_hour, or ownership, is required, unless there is a monthly_commitment")
	case f.MonthlyCommitment == nil:
	case !f.MonthlyCommitment.IsPositive():
		return errors.New("monthly_commitment must be above 0")
	case !f.GPUs.Count.IsPositive():
		return errors.New("monthly_commitment needs a fixed number of gpus above 0")
	}
	return nil
}

func newPeriod(f Figures, buildUp *BuildUp) (*Period, error) {
	p := &Period{
		GPUs:              f.GPUs.Count,
		Observed:          f.GPUs.Observed,
		GPUsPerReplica:    *cmp.Or(f.GPUsPerReplica, &f.GPUs.Count),
		CostPerGPUHour:    *f.CostPerGPUHour,
		BuildUp:           buildUp,
		Throughput:        f.Throughput,
		Utilization:       *cmp.Or(f.Utilization, &one),
		CachedInputFactor: *cmp.Or(f.CachedInputFactor, &defaultCachedShare),
	}
	switch {
	case p.GPUs.IsNegative():
		return nil, errors.New("gpus must not be negative")
	case p.Observed && f.GPUsPerReplica == nil:
		return nil, errors.New("gpus: observed needs gpus_per_replica")
	case !p.GPUsPerReplica.IsPositive():
		return nil, errors.New("gpus_per_replica, which defaults to gpus, must be above 0")
	case !p.CostPerGPUHour.IsPositive() && buildUp == nil:
		return nil, errors.New("cost_per_gpu_hour must be above 0")
	case !p.Utilization.IsPositive() || p.Utilization.GreaterThan(one):
		return nil, errors.New("utilization must be above 0 and at most 1: write 60% as 0.6")
	case p.CachedInputFactor.IsNegative() || p.CachedInputFactor.GreaterThan(one):
		return nil, errors.New("cached_input_factor must be between 0 and 1")
	}
	for i, own := range f.ModelThroughputs {
		rates, err := p.computeRates(own.Throughput)
		if len(own.Models) == 0 {
			err = errors.New("models is required")
		}
		if err != nil {
			return nil, fmt.Errorf("model_throughputs[%d]: %w", i, err)
		}
		p.ModelRates = append(p.ModelRates, ModelRates{own.Models, own.Throughput, rates})
	}
	var err error
	switch {
	case f.PricePerMillion != nil:
		p.Rates, err = p.setRates(*f.PricePerMillion)
	case f.Throughput == (Throughput{}) && len(f.ModelThroughputs) == 0:
		p.Measured, err = f.settings()
		p.Method = gputime.Measuring
	default:
		p.Rates, err = p.computeRates(f.Throughput)
	}
	return p, err
}

func (p *Period) setRates(prices Prices) (Rates, error) {
	if prices.Input == nil {
		return Rates{}, errors.New("price_per_million.input is required")
	}
	for _, price := range []*decimal.Decimal{prices.Input, prices.CachedInput, prices.Output} {
		if price != nil && (price.IsNegative() || !price.Equal(price.Round(rateDecimals))) {
			return Rates{}, fmt.Errorf("price_per_million: %s must not be negative or have more than six decimals", price)
		}
	}
	cached := prices.Input.Mul(p.CachedInputFactor).Round(rateDecimals)
	return Rates{Input: *prices.Input, CachedInput: *cmp.Or(prices.CachedInput, &cached), Output: prices.Output}, nil
}

func (p *Period) computeRates(throughput Throughput) (Rates, error) {
	if throughput.Input == nil {
		return Rates{}, errors.New("input_tokens_per_second and output_tokens_per_second, or price_per_million, are required")
	}
	if !throughput.Input.IsPositive() || (throughput.Output != nil && !throughput.Output.IsPositive()) {
		return Rates{}, errors.New("input_tokens_per_second and output_tokens_per_second must be above 0")
	}
	perMillion := func(tokensPerSecond decimal.Decimal) decimal.Decimal {
		return p.Hourly().Shift(6).DivRound(secondsPerHour.Mul(tokensPerSecond).Mul(p.Utilization), rateDecimals)
	}
	rates := Rates{Input: perMillion(*throughput.Input)}
	rates.CachedInput = rates.Input.Mul(p.CachedInputFactor).Round(rateDecimals)
	if throughput.Output != nil {
		rates.Output = new(perMillion(*throughput.Output))
	}
	return rates, nil
}
