package litellm

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/costsvc/statement"
	"github.com/gputoll/gputoll/internal/model/gputime"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

// floor stands in for a price of 0, with which LiteLLM stops checking budgets. A billion tokens cost a millionth of a dollar.
var floor = decimal.New(1, -15)

// floatError is the relative error that the proxy's floats may add to a price.
var floatError = decimal.New(1, -12)

// Terms are what prices are worked out from.
type Terms struct {
	Tariff *pricing.Tariff
	// Idle is set when prices include idle cost. It covers the last IdleDays.
	Idle []statement.Suggestion
	// Tolerance is the share by which the proxy may be off a price that moves by itself: a measured one, or one with idle cost.
	Tolerance float64
	// Unmeasured says why the tariff lacks its fits, if it does.
	Unmeasured string
}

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
	// Note says why a model in a pool has no prices, or what they are if not the pool's configured rates.
	Note string `json:"note,omitempty"`
	// Outcome and Error are set by Apply.
	Outcome Outcome `json:"outcome,omitempty"`
	Error   string  `json:"error,omitempty"`

	deployment     Deployment
	own, measuring bool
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

	// unknown is set for a rate that the pool lacks. It is printed as the floor, and neither compared nor written.
	unknown bool
}

// NeedsAttention reports whether a self-hosted model has no pool or a price that has drifted.
func (m Model) NeedsAttention() bool { return m.HasNoPool() || m.drifted() }

// HasNoPool reports whether the model is self-hosted and no pool takes it.
func (m Model) HasNoPool() bool { return m.State == pricing.Unpriced && m.Pool == "" }

// Measuring reports whether the model's price is yet to come.
func (m Model) Measuring() bool { return m.measuring }

// MeasuredSince reports whether a deployment that was being measured for the list no longer is.
func (l *PriceList) MeasuredSince(tariff *pricing.Tariff) bool {
	return slices.ContainsFunc(l.Models, func(m Model) bool {
		if !m.measuring {
			return false
		}
		now, err := DeploymentPrices(tariff, []Deployment{m.deployment}, time.Now())
		return err == nil && !now.Models[0].measuring
	})
}

func (m Model) drifted() bool {
	return slices.ContainsFunc(m.Prices, func(p Price) bool { return p.Drifted })
}

// compared returns the prices beside those that a deployment has.
func compared(prices []Price, proxy Prices, tolerance decimal.Decimal) []Price {
	prices = slices.Clone(prices)
	for i := range prices {
		price, has := &prices[i], proxy.inOrder()[i]
		price.Proxy, price.Drifted = has, !price.unknown && (has == nil || has.Sub(price.USD).Abs().GreaterThan(price.USD.Mul(tolerance)))
	}
	return prices
}

// PoolPrices lists the prices of each pool in force, with models that have rates of their own first.
func (t Terms) PoolPrices(at time.Time) (*PriceList, error) {
	list, err := newPriceList(t.Tariff, at)
	if err != nil {
		return nil, err
	}
	for _, pool := range t.Tariff.Pools {
		period := pool.PeriodAt(at)
		if period == nil {
			continue
		}
		add := func(patterns []string, rates *pricing.Rates) {
			list.Models = append(list.Models, t.offer(list, Model{Patterns: patterns, Pool: pool.Name}, rates))
		}
		if period.Measured == nil {
			for _, group := range period.ModelRates {
				add(group.Models, &group.Rates)
			}
			add(pool.Models, &period.Rates)
			continue
		}
		fits := pool.PricingFits(period, at)
		if len(fits) == 0 {
			add(pool.Models, nil)
			continue
		}
		for _, fit := range fits[1:] {
			if named := slices.DeleteFunc(slices.Clone(fit.Models), func(m string) bool { return m == "" }); len(named) > 0 {
				add(named, pool.FitRates(period, fit, at))
			}
		}
		add(pool.Models, pool.FitRates(period, fits[0], at))
	}
	return list, nil
}

// DeploymentPrices is that of Terms with nothing but a tariff.
func DeploymentPrices(tariff *pricing.Tariff, deployments []Deployment, at time.Time) (*PriceList, error) {
	return Terms{Tariff: tariff}.DeploymentPrices(deployments, at)
}

// DeploymentPrices lists the prices of each deployment, beside those that it has.
func (t Terms) DeploymentPrices(deployments []Deployment, at time.Time) (*PriceList, error) {
	list, err := newPriceList(t.Tariff, at)
	if err != nil {
		return nil, err
	}
	for _, d := range deployments {
		subject := SubjectOf(d)
		charge := t.Tariff.Price(subject, sighting.Tokens{}, at)
		model := Model{Name: d.Name, Model: d.Model, State: charge.State, Pool: charge.Pool, deployment: d}
		if pool := t.Tariff.Pool(charge.Pool); pool != nil {
			period, rates, tolerance := pool.PeriodAt(at), charge.Rates, floatError
			// A wildcard is never measured under its own name, so the busiest model stands for it.
			if fits := pool.PricingFits(period, at); rates == nil && len(fits) > 0 && strings.Contains(d.Model, "*") {
				rates = pool.FitRates(period, fits[0], at)
			}
			if period.Measured != nil || t.Idle != nil {
				tolerance = decimal.Max(tolerance, decimal.NewFromFloat(t.Tolerance))
			}
			model = t.offer(list, model, rates)
			model.Prices, model.own = compared(model.Prices, d.Prices, tolerance), isOwn(t.Tariff, subject, at)
		}
		list.Models = append(list.Models, model)
	}
	return list, nil
}

// offer gives a model in a pool its prices, or the reason why it has none. The rates are nil while it is being measured.
func (t Terms) offer(list *PriceList, m Model, rates *pricing.Rates) Model {
	m.State = pricing.Unpriced
	if rates == nil {
		m.measuring, m.Note = true, cmp.Or(t.Unmeasured, string(gputime.Measuring)+", so there is no price yet")
		return m
	}
	offered, notes := *rates, []string{}
	if rates.Measured != nil {
		if rates.Input.IsZero() && rates.CachedInput.IsZero() && rates.Output.IsZero() {
			m.Note = "priced by time or by the request, so there is no price per token"
			return m
		}
		notes = append(notes, "measured averages")
	}
	if t.Idle != nil {
		var note string
		offered, note = t.withIdle(m.Pool, offered)
		notes = append(notes, note)
	}
	if rates.Measured != nil && rates.Output.IsZero() {
		offered.Output = nil // no output was measured
	}
	m.State, m.Prices, m.Note = pricing.Priced, list.prices(&offered), strings.Join(notes, ", ")
	return m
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
		return Price{Key: key, USD: floor, Note: "the pool has no such rate" + why, unknown: true}
	case !perMillion.IsPositive():
		return Price{Key: key, USD: floor, Note: "the rate is 0" + why}
	}
	return Price{Key: key, USD: pricing.Amount(1, *perMillion).Mul(l.USDRate)}
}
