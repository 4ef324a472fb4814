// Package pricing turns the cost of GPU-hours into prices per token. Everything here is a pure function.
package pricing

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/shopspring/decimal"

	"github.com/gputoll/gputoll/internal/model/gputime"
)

// Config is the part of the configuration file that sets prices.
type Config struct {
	Currency string       `yaml:"currency"`
	Timezone string       `yaml:"timezone"`
	USDRate  USDRates     `yaml:"usd_rate"`
	Pools    []PoolConfig `yaml:"pools"`
	// ExchangeRates are by currency code. USD is another spelling of USDRate.
	ExchangeRates map[string]DatedRates `yaml:"exchange_rates"`
}

// USDRates are exchange rates in US dollars per unit of the currency.
type USDRates []DatedRate

// DatedRates are the same for any currency.
type DatedRates = USDRates

// DatedRate holds from its date until the next one.
type DatedRate struct {
	From Date            `yaml:"from"`
	Rate decimal.Decimal `yaml:"rate"`
}

// SetNumber takes a single rate that holds at all times.
func (r *USDRates) SetNumber(rate decimal.Decimal) { *r = USDRates{{Rate: rate}} }

// PoolConfig describes a set of GPUs with one bill.
type PoolConfig struct {
	Name string `yaml:"name"`
	From Date   `yaml:"from"`
	// Until is the first moment at which the pool no longer exists.
	Until    Date     `yaml:"until"`
	Models   []string `yaml:"models"`
	Services []string `yaml:"services"`
	// Endpoints are the addresses at which the gateway calls the pool's engines.
	Endpoints []string `yaml:"endpoints"`
	Metrics   []string `yaml:"metrics"`
	Figures   Figures  `yaml:",inline"`
	Changes   []Change `yaml:"changes"`
	// Currency is that of the pool's cost. Prices are in the tariff's.
	Currency string `yaml:"currency"`
	// PriceGroup names the pools that share their cost and charge one price.
	PriceGroup string `yaml:"price_group"`
}

// Change replaces the figures that it names from a date on.
type Change struct {
	From    Date    `yaml:"from"`
	Figures Figures `yaml:",inline"`
}

// Figures are the numbers of a pool. Nil means not given.
type Figures struct {
	GPUs           *GPUCount        `yaml:"gpus"`
	GPUsPerReplica *decimal.Decimal `yaml:"gpus_per_replica"`
	CostPerGPUHour *decimal.Decimal `yaml:"cost_per_gpu_hour"`
	Ownership      *Ownership       `yaml:"ownership"`
	Throughput     Throughput       `yaml:",inline"`
	// ModelThroughputs are tried in order, before Throughput.
	ModelThroughputs  []ModelThroughput `yaml:"model_throughputs"`
	Utilization       *decimal.Decimal  `yaml:"utilization"`
	CachedInputFactor *decimal.Decimal  `yaml:"cached_input_factor"`
	PricePerMillion   *Prices           `yaml:"price_per_million"`
	// Method is "measured" in a change that drops the throughputs or the set prices. A pool without either is measured anyway.
	Method *gputime.Method `yaml:"method"`
	// These are for a measured pool, and are those of one replica.
	KVCacheTokens *int64          `yaml:"kv_cache_tokens"`
	MaxNumSeqs    *int64          `yaml:"max_num_seqs"`
	Fallback      *gputime.Method `yaml:"fallback"`
	// MonthlyCommitment is what the whole pool costs in a calendar month.
	MonthlyCommitment *decimal.Decimal `yaml:"monthly_commitment"`
}

// Throughput is what one replica does per second when it only prefills or only decodes.
type Throughput struct {
	Input  *decimal.Decimal `yaml:"input_tokens_per_second" json:"input_tokens_per_second,omitempty"`
	Output *decimal.Decimal `yaml:"output_tokens_per_second" json:"output_tokens_per_second,omitempty"`
}

// ModelThroughput is the throughput of some of a pool's models.
type ModelThroughput struct {
	Models     []string   `yaml:"models"`
	Throughput Throughput `yaml:",inline"`
}

// Prices are rates that were set rather than computed.
type Prices struct {
	Input       *decimal.Decimal `yaml:"input"`
	CachedInput *decimal.Decimal `yaml:"cached_input"`
	Output      *decimal.Decimal `yaml:"output"`
}

// with returns f after a change. Set prices and throughputs replace each other, as do the three ways to give the cost.
func (f Figures) with(change Figures) Figures {
	if change.Method != nil {
		f.Throughput, f.ModelThroughputs, f.PricePerMillion = Throughput{}, nil, nil
	}
	f.KVCacheTokens, f.MaxNumSeqs, f.Fallback = cmp.Or(change.KVCacheTokens, f.KVCacheTokens), cmp.Or(change.MaxNumSeqs, f.MaxNumSeqs), cmp.Or(change.Fallback, f.Fallback)
	if change.Throughput != (Throughput{}) {
		f.PricePerMillion = nil
	}
	if change.PricePerMillion != nil {
		f.Throughput = Throughput{}
		before := cmp.Or(f.PricePerMillion, &Prices{})
		f.PricePerMillion = &Prices{
			Input:       cmp.Or(change.PricePerMillion.Input, before.Input),
			CachedInput: cmp.Or(change.PricePerMillion.CachedInput, before.CachedInput),
			Output:      cmp.Or(change.PricePerMillion.Output, before.Output),
		}
	}
	f.GPUs = cmp.Or(change.GPUs, f.GPUs)
	f.GPUsPerReplica = cmp.Or(change.GPUsPerReplica, f.GPUsPerReplica)
	if change.CostPerGPUHour != nil {
		f.CostPerGPUHour, f.Ownership, f.MonthlyCommitment = change.CostPerGPUHour, nil, nil
	}
	if change.MonthlyCommitment != nil {
		f.CostPerGPUHour, f.Ownership, f.MonthlyCommitment = nil, nil, change.MonthlyCommitment
	}
	if change.Ownership != nil {
		f.CostPerGPUHour, f.MonthlyCommitment, f.Ownership = nil, nil, cmp.Or(f.Ownership, &Ownership{}).with(change.Ownership)
	}
	if change.ModelThroughputs != nil {
		f.ModelThroughputs = change.ModelThroughputs
	}
	f.Throughput = Throughput{cmp.Or(change.Throughput.Input, f.Throughput.Input), cmp.Or(change.Throughput.Output, f.Throughput.Output)}
	f.Utilization = cmp.Or(change.Utilization, f.Utilization)
	f.CachedInputFactor = cmp.Or(change.CachedInputFactor, f.CachedInputFactor)
	return f
}

// GPUCount is a number of GPUs, which may be a fraction.
type GPUCount struct {
	Count decimal.Decimal
	// Observed is set for an autoscaled pool, whose replicas are counted by scraping. Count is then 0.
	Observed bool
}

const observed = "observed"

func (g GPUCount) String() string {
	if g.Observed {
		return observed
	}
	return g.Count.String()
}

// MarshalText implements encoding.TextMarshaler.
func (g GPUCount) MarshalText() ([]byte, error) { return []byte(g.String()), nil }

var plainCount = regexp.MustCompile(`^\d{1,18}(\.\d{1,24})?$`)

// UnmarshalText reads a number or "observed".
func (g *GPUCount) UnmarshalText(text []byte) (err error) {
	switch *g = (GPUCount{Observed: string(text) == observed}); {
	case g.Observed:
		return nil
	case !plainCount.Match(text):
		return fmt.Errorf("%q is not a plain number: write it as 4 or 0.5, or as %s for an autoscaled pool", text, observed)
	}
	g.Count, err = decimal.NewFromString(string(text))
	return err
}

// SetNumber sets a fixed count.
func (g *GPUCount) SetNumber(count decimal.Decimal) { g.Count = count }

// Date is a day, which starts at midnight in the configured time zone, or an instant.
type Date struct {
	at       time.Time
	absolute bool
}

// Day returns the date of a day.
func Day(year int, month time.Month, day int) Date {
	return Date{at: time.Date(year, month, day, 0, 0, 0, 0, time.UTC)}
}

// UnmarshalText reads 2026-09-01, 2026-09-01T08:00, or RFC 3339.
func (d *Date) UnmarshalText(text []byte) error {
	for _, layout := range []string{"2006-1-2", "2006/1/2", "2006-1-2T15:04", "2006-1-2T15:04:05", "2006-1-2 15:04", "2006-1-2 15:04:05", time.RFC3339, "2006-01-02 15:04:05Z07:00"} {
		if at, err := time.Parse(layout, string(text)); err == nil {
			if at.Year() < 1970 || at.Year() > 2200 {
				return errors.New("the year must be between 1970 and 2200")
			}
			*d = Date{at: at, absolute: layout[len(layout)-6:] == "Z07:00"}
			return nil
		}
	}
	return fmt.Errorf("%q is not a date: write it year first, as 2026-09-01 or 2026-09-01T08:00:00Z", text)
}

// IsZero reports whether the date was left out.
func (d Date) IsZero() bool { return d.at.IsZero() }

// In returns the instant at which the date begins in a zone, or the zero time for a date left out.
func (d Date) In(zone *time.Location) time.Time {
	if d.IsZero() || d.absolute {
		return d.at
	}
	if hour, minute, second := d.at.Clock(); hour+minute+second > 0 {
		return time.Date(d.at.Year(), d.at.Month(), d.at.Day(), hour, minute, second, 0, zone)
	}
	return Midnight(d.at.Year(), d.at.Month(), d.at.Day(), zone)
}

// Midnight returns the first instant of a day, also where daylight saving skips 00:00.
func Midnight(year int, month time.Month, day int, zone *time.Location) time.Time {
	at := time.Date(year, month, day, 0, 0, 0, 0, zone)
	if at.Day() != time.Date(year, month, day, 0, 0, 0, 0, time.UTC).Day() {
		_, at = at.ZoneBounds()
	}
	return at
}
