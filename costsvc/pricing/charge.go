package pricing

import (
	"cmp"
	"time"

	"github.com/shopspring/decimal"

	"github.com/gputoll/gputoll/internal/model/gputime"
	"github.com/gputoll/gputoll/internal/model/match"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

// Subject is what decides a request's pool.
type Subject struct {
	Model, PublicModel, Provider string
	// Service is the engine's service name, and "" when no engine reported the call.
	Service string
	Served  bool
	// GatewayPriced is set when LiteLLM had a price for the call.
	GatewayPriced bool
	// Endpoint is the address that the gateway called, or "".
	Endpoint string
}

// SubjectOf returns what decides the request's pool.
func SubjectOf(r *match.Request) Subject {
	return Subject{r.Model, r.PublicModel, r.Provider, r.Service, r.Served, r.GatewayCost > 0, r.Endpoint}
}

// State says whether and how tokens have a price.
type State string

// The states. Unpriced is not free.
const (
	Priced   State = "priced"
	Unpriced State = "unpriced"
	// External is a provider's call, which the gateway priced and no pool pays for.
	External State = "external"
)

// Charge is the exact, unrounded price of some tokens.
type Charge struct {
	State State
	// Pool is "" unless the state is Priced, or Cause says that the pool is still measuring.
	Pool  string
	Cause gputime.Method
	// GPUSeconds is set in a measured pool.
	GPUSeconds *decimal.Decimal
	// Rates points into the tariff, so equal pointers mean one rate. Measured ones are made anew for each charge.
	Rates                      *Rates
	Input, CachedInput, Output decimal.Decimal
	UnpricedTokens             int64
}

// Total is the sum of the three parts.
func (c Charge) Total() decimal.Decimal { return c.Input.Add(c.CachedInput).Add(c.Output) }

// Amount is the price of tokens at a rate per million.
func Amount(tokens int64, perMillion decimal.Decimal) decimal.Decimal {
	return decimal.New(tokens, -6).Mul(perMillion)
}

// Price prices tokens that were used at a time. A measured pool takes them for one request's.
func (t *Tariff) Price(subject Subject, tokens sighting.Tokens, at time.Time) Charge {
	return t.PriceUsage(subject, gputime.Plain(tokens), at)
}

// PriceUsage prices one request or the sum of many.
func (t *Tariff) PriceUsage(subject Subject, usage gputime.Usage, at time.Time) Charge {
	tokens := usage.Tokens
	pool := t.PoolFor(subject, at)
	switch {
	case pool != nil:
	case subject.GatewayPriced && !subject.Served:
		return Charge{State: External}
	default:
		return Charge{State: Unpriced, UnpricedTokens: tokens.Total()}
	}
	period := pool.PeriodAt(at)
	if period.Measured == nil {
		rates, _ := period.RatesFor(subject)
		return rates.Charge(pool.Name, tokens)
	}
	rates := pool.MeasuredRates(period, subject, at)
	if rates == nil {
		return Charge{State: Unpriced, Pool: pool.Name, Cause: gputime.Measuring, UnpricedTokens: tokens.Total()}
	}
	return rates.ChargeUsage(pool.Name, usage)
}

// PriceRequest adds up what each engine of a request did, at its own pool's rates. Pool and Rates are those of the last engine.
func (t *Tariff) PriceRequest(r *match.Request) (sum Charge) {
	for part, isPrefill := range r.Parts() {
		charge := t.PriceUsage(SubjectOf(part), part.Billable(isPrefill), time.Unix(0, r.End))
		if !isPrefill {
			sum = charge
			continue
		}
		sum.Input, sum.CachedInput, sum.Output = sum.Input.Add(charge.Input), sum.CachedInput.Add(charge.CachedInput), sum.Output.Add(charge.Output)
		sum.UnpricedTokens, sum.Cause = sum.UnpricedTokens+charge.UnpricedTokens, cmp.Or(sum.Cause, charge.Cause)
		sum.GPUSeconds = gputime.AddSeconds(sum.GPUSeconds, charge.GPUSeconds)
	}
	return sum
}

// Charge prices tokens at these rates of a pool.
func (r *Rates) Charge(pool string, tokens sighting.Tokens) Charge {
	return r.ChargeUsage(pool, gputime.Plain(tokens))
}

// ChargeUsage is Charge for the sum of any number of requests.
func (r *Rates) ChargeUsage(pool string, usage gputime.Usage) Charge {
	if r.Measured != nil {
		charge := Charge{State: Priced, Pool: pool, Rates: r}
		charge.Input, charge.CachedInput, charge.Output = r.Measured.Amounts(usage)
		charge.GPUSeconds = r.Measured.Seconds(charge.Total())
		return charge
	}
	tokens := usage.Tokens
	charge := Charge{
		State: Priced, Pool: pool, Rates: r,
		Input: Amount(tokens.Input-tokens.Cached, r.Input), CachedInput: Amount(tokens.Cached, r.CachedInput),
	}
	if r.Output == nil {
		charge.UnpricedTokens = tokens.Output
	} else {
		charge.Output = Amount(tokens.Output, *r.Output)
	}
	return charge
}
