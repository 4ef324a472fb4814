package pricing

import (
	"fmt"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/gputoll/gputoll/internal/model/gputime"
)

// TariffRoute is where the cost service gives collectors the whole Tariff.
const TariffRoute = "/api/v1/tariff"

// Tariff is every rate at every time. It is stored and sent as JSON.
type Tariff struct {
	Currency string         `json:"currency"`
	Zone     Zone           `json:"timezone"`
	USD      []ExchangeRate `json:"usd_rates"`
	Pools    []*Pool        `json:"pools"`
	// VendorsApart keeps vendors' calls out of pools whose models fit. A month that was closed without it stays as it was billed.
	VendorsApart bool `json:"vendors_apart,omitempty"`
	// Exchange has the rates of all currencies but USD.
	Exchange map[string][]ExchangeRate `json:"exchange_rates,omitempty"`
}

// Zone is a time zone that is written as its name.
type Zone struct {
	*time.Location
}

// MarshalText implements encoding.TextMarshaler.
func (z Zone) MarshalText() ([]byte, error) { return []byte(z.String()), nil }

// UnmarshalText refuses "Local", which would make a month depend on the machine.
func (z *Zone) UnmarshalText(name []byte) (err error) {
	if z.Location, err = time.LoadLocation(string(name)); err != nil || z.Location == time.Local {
		return fmt.Errorf("%q is not a zone name such as Europe/Madrid", name)
	}
	return nil
}

// Pool is a set of GPUs over time.
type Pool struct {
	Name     string   `json:"name"`
	Models   []string `json:"models,omitempty"`
	Services []string `json:"services,omitempty"`
	// Endpoints are the addresses as configured. Addresses are those of its metrics, and those at which its engines have answered.
	Endpoints []string  `json:"endpoints,omitempty"`
	Addresses []string  `json:"addresses,omitempty"`
	Periods   []*Period `json:"periods"`
	// Fits price the measured periods. They are in the order of their days, and a day's busiest model is first.
	Fits       []*gputime.Fit `json:"fits,omitempty"`
	PriceGroup string         `json:"price_group,omitempty"`

	// group has all pools of the price group, in the tariff's order.
	group []*Pool
}

// Period is a stretch of time in which none of a pool's figures changes.
type Period struct {
	From time.Time `json:"from"`
	// Until is zero for a period without an end.
	Until             time.Time       `json:"until,omitzero"`
	GPUs              decimal.Decimal `json:"gpus"`
	GPUsPerReplica    decimal.Decimal `json:"gpus_per_replica"`
	CostPerGPUHour    decimal.Decimal `json:"cost_per_gpu_hour"`
	Throughput        Throughput      `json:"throughput,omitzero"`
	Utilization       decimal.Decimal `json:"utilization"`
	CachedInputFactor decimal.Decimal `json:"cached_input_factor"`
	Rates             Rates           `json:"per_million"`
	// Observed is set when the replicas are counted by scraping. GPUs is then 0.
	Observed bool `json:"observed,omitempty"`
	// BuildUp is set when the cost per GPU-hour was worked out from the cost of ownership.
	BuildUp    *BuildUp     `json:"build_up,omitempty"`
	ModelRates []ModelRates `json:"model_rates,omitempty"`
	// Measured is set when GPU time sets the prices. Rates and ModelRates are then the latest averages, and unknown while Method is Measuring.
	Measured *gputime.Settings `json:"measured,omitempty"`
	Method   gputime.Method    `json:"method,omitempty"`
	// Billing is set where CostPerGPUHour was worked out from a commitment or another currency.
	Billing *Billing `json:"billing,omitempty"`
	// Shared is set where the rates are those of a price group. The costs and throughputs are still the pool's own.
	Shared *SharedPrice `json:"shared,omitempty"`
}

// ModelRates are the rates of the models that have a throughput of their own.
type ModelRates struct {
	Models     []string   `json:"models"`
	Throughput Throughput `json:"throughput"`
	Rates      Rates      `json:"per_million"`
}

// RatesFor returns the rates of a model, and the throughput that they came from, which is zero for set prices.
func (p *Period) RatesFor(subject Subject) (*Rates, Throughput) {
	for i, own := range p.ModelRates {
		if subject.fits(own.Models) {
			return &p.ModelRates[i].Rates, own.Throughput
		}
	}
	return &p.Rates, p.Throughput
}

// Hourly is what one replica costs per hour.
func (p *Period) Hourly() decimal.Decimal { return p.GPUsPerReplica.Mul(p.CostPerGPUHour) }

// Rates are prices per million tokens.
type Rates struct {
	Input       decimal.Decimal `json:"input"`
	CachedInput decimal.Decimal `json:"cached_input"`
	// Output is nil for a pool that only embeds. Output tokens are then unpriced.
	Output *decimal.Decimal `json:"output"`
	// Measured is set in a charge of a measured pool, and is what counts. The three above are then averages.
	Measured *gputime.Price `json:"-"`
}

// Pool returns the pool with the name, or nil.
func (t *Tariff) Pool(name string) *Pool {
	if i := slices.IndexFunc(t.Pools, func(p *Pool) bool { return p.Name == name }); i >= 0 {
		return t.Pools[i]
	}
	return nil
}

// PeriodAt returns the figures that held at a time, or nil when the pool did not exist.
func (p *Pool) PeriodAt(at time.Time) *Period {
	for _, period := range p.Periods {
		if !at.Before(period.From) && (period.Until.IsZero() || at.Before(period.Until)) {
			return period
		}
	}
	return nil
}

// Changes returns the instants at which any pool's figures or fits change, in order.
func (t *Tariff) Changes() []time.Time {
	var changes []time.Time
	for _, pool := range t.Pools {
		for _, period := range pool.Periods {
			if changes = append(changes, period.From); !period.Until.IsZero() {
				changes = append(changes, period.Until)
			}
		}
		for _, fit := range pool.Fits {
			changes = append(changes, fit.From)
		}
	}
	slices.SortFunc(changes, time.Time.Compare)
	return slices.CompactFunc(changes, time.Time.Equal)
}

// Nearest returns the period at a time, or the first or last one for a time at which the pool did not exist.
func (p *Pool) Nearest(at time.Time) *Period {
	nearest := p.Periods[0]
	for _, period := range p.Periods {
		if !at.Before(period.From) {
			nearest = period
		}
	}
	return nearest
}
