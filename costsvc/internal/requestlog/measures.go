package requestlog

import (
	"fmt"

	"github.com/shopspring/decimal"

	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/internal/model/match"
)

// Measure is a number by which requests are sorted or held to a threshold.
type Measure string

// The measures. Times are in nanoseconds, and cost in units of 10^-CostDecimals of the currency.
const (
	Duration   Measure = "duration"
	FirstToken Measure = "first_token"
	Queue      Measure = "queue"
	Cost       Measure = "cost"
	Tokens     Measure = "tokens"
)

var (
	// Measures lists them all.
	Measures = []Measure{Duration, FirstToken, Queue, Cost, Tokens}
	// Latencies are the measures of time.
	Latencies = Measures[:3:3]
)

const (
	rateDecimals = 6
	// CostDecimals are enough for any number of tokens at a rate per million, so SQL can work in integers.
	CostDecimals = rateDecimals + 6
)

// perToken is a rate per million in the units of Cost.
func perToken(perMillion decimal.Decimal) int64 { return perMillion.Shift(rateDecimals).IntPart() }

// measure returns SQL that is NULL where the value is unknown.
func (p *plan) measure(m Measure, in period) string {
	switch m {
	case Duration:
		return "r.ended_ns - r.started_ns"
	case Tokens:
		return fmt.Sprintf("CASE WHEN r.usage <> '%s' THEN r.input_tokens + r.output_tokens + r.other_input_tokens + r.other_output_tokens END", match.UsageMissing)
	case Cost:
		return requestCost(ofBoth(p.byPrice(in, func(c pricing.Charge) string {
			switch {
			case c.Rates == nil:
				return "NULL"
			case c.Rates.Output == nil:
				return tokenCost(perToken(c.Rates.Input), perToken(c.Rates.CachedInput), "NULL")
			default:
				return tokenCost(perToken(c.Rates.Input), perToken(c.Rates.CachedInput), perToken(*c.Rates.Output))
			}
		}, "NULL")))
	default:
		return fmt.Sprintf("nullif(r.%s_ns, 0)", m)
	}
}

// tokenCost takes three rates, as numbers or SQL. It is NULL if a rate that it needs is.
func tokenCost[I, O int64 | string](input, cached I, output O) string {
	return fmt.Sprintf("(r.input_tokens - r.cached_tokens) * %v + r.cached_tokens * %v + CASE WHEN r.output_tokens = 0 THEN 0 ELSE r.output_tokens * %v END",
		input, cached, output)
}

// requestCost is the SQL of CostOf.
func requestCost(ofTokens string) string {
	return fmt.Sprintf("CASE WHEN r.usage = '%s' THEN 0 WHEN r.usage <> '%s' THEN %s END", match.UsageNone, match.UsageMissing, ofTokens)
}

// CostOf returns a request's state and cost as the API gives them. The cost is nil when it is unknown.
func CostOf(r *match.Request, charge pricing.Charge) (pricing.State, *decimal.Decimal) {
	switch {
	case r.Usage == match.UsageNone || (charge.State == pricing.Priced && charge.UnpricedTokens == 0 && r.Usage != match.UsageMissing):
		return pricing.Priced, new(charge.Total())
	case charge.UnpricedTokens > 0:
		return pricing.Unpriced, nil
	default:
		return charge.State, nil
	}
}
