package litellm

import (
	"fmt"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

// floor stands in for a price of 0, with which LiteLLM stops checking budgets. A billion tokens cost a millionth of a dollar.
var floor = decimal.New(1, -15)

// tolerance is the relative error that the proxy's floats may add to a price.
var tolerance = decimal.New(1, -12)

// PriceList holds the prices that the proxy should have.
type PriceList struct {
	At       time.Time       `json:"at"`
	Currency string          `json:"currency"`
	USDRate  decimal.Decimal `json:"usd_rate"`
	Models   []Model         `json:"models"`
}

// Model is a deployment, or some of a pool's models when no proxy was asked.
type Model struct {
	Name  string `json:"model_name,omitempty"`
	Model string `json:"model,omitempty"`
	// Patterns are the configuration's. None stands for all the pool's other models.
	Patterns []string      `json:"patterns,omitempty"`
	State    pricing.State `json:"state"`
	Pool     string        `json:"pool,omitempty"`
	Prices   []Price       `json:"prices,omitempty"`
}

// Price is one of LiteLLM's price keys.
type Price struct {
	Key string          `json:"key"`
	USD decimal.Decimal `json:"usd"`
	// Note says why the price is not the pool's rate.
	Note string `json:"note,omitempty"`
	// Proxy is what the proxy has, if it was asked and has a price.
	Proxy   *decimal.Decimal `json:"proxy,omitempty"`
	Drifted bool             `json:"drifted,omitempty"`
}

// NeedsAttention reports whether a self-hosted model has no pool or a price that has drifted.
func (m Model) NeedsAttention() bool {
	return m.State == pricing.Unpriced || slices.ContainsFunc(m.Prices, func(p Price) bool { return p.Drifted })
}

// PoolPrices lists the prices of each pool in force, with models that have a throughput of their own first.
func PoolPrices(tariff *pricing.Tariff, at time.Time) (*PriceList, error) {
	list, err := newPriceList(tariff, at)
	if err != nil {
		return nil, err
	}
	for _, pool := range tariff.Pools {
		period := pool.PeriodAt(at)
		if period == nil {
			continue
		}
		for _, group := range slices.Concat(period.ModelRates, []pricing.ModelRates{{Models: pool.Models, Rates: period.Rates}}) {
			list.Models = append(list.Models, Model{Patterns: group.Models, State: pricing.Priced, Pool: pool.Name, Prices: list.prices(&group.Rates)})
		}
	}
	return list, nil
}

// DeploymentPrices lists the prices of each deployment, beside those that it has.
func DeploymentPrices(tariff *pricing.Tariff, deployments []Deployment, at time.Time) (*PriceList, error) {
	list, err := newPriceList(tariff, at)
	if err != nil {
		return nil, err
	}
	for _, d := range deployments {
		charge := tariff.Price(SubjectOf(d), sighting.Tokens{}, at)
		model := Model{Name: d.Name, Model: d.Model, State: charge.State, Pool: charge.Pool}
		if charge.State == pricing.Priced {
			model.Prices = list.prices(charge.Rates)
			for i, has := range []*decimal.Decimal{d.Prices.Input, d.Prices.Output, d.Prices.CacheRead} {
				price := &model.Prices[i]
				price.Proxy, price.Drifted = has, has == nil || has.Sub(price.USD).Abs().GreaterThan(price.USD.Mul(tolerance))
			}
		}
		list.Models = append(list.Models, model)
	}
	return list, nil
}

func newPriceList(tariff *pricing.Tariff, at time.Time) (*PriceList, error) {
	at = at.In(tariff.Zone.Location)
	rate, known := tariff.USDRateAt(at)
	if !known {
		return nil, fmt.Errorf("LiteLLM's prices are in USD, and no usd_rate holds on %s: set usd_rate to the US dollars that one %s buys",
			at.Format(time.DateOnly), tariff.Currency)
	}
	return &PriceList{At: at.Truncate(time.Second), Currency: tariff.Currency, USDRate: rate, Models: []Model{}}, nil
}

func (l *PriceList) prices(rates *pricing.Rates) []Price {
	return []Price{
		l.price("input_cost_per_token", &rates.Input),
		l.price("output_cost_per_token", rates.Output),
		l.price("cache_read_input_token_cost", &rates.CachedInput),
	}
}

func (l *PriceList) price(key string, perMillion *decimal.Decimal) Price {
	const why = ", but prices of 0 can turn off LiteLLM's budget checks"
	switch {
	case perMillion == nil:
		return Price{Key: key, USD: floor, Note: "the pool has no such rate" + why}
	case !perMillion.IsPositive():
		return Price{Key: key, USD: floor, Note: "the rate is 0" + why}
	}
	return Price{Key: key, USD: pricing.Amount(1, *perMillion).Mul(l.USDRate)}
}
