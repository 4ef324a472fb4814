package requestlog

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/shopspring/decimal"

	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/internal/model/gputime"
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
			if c.Rates == nil {
				return "NULL"
			}
			perUnit := perUnitOf(c.Rates)
			return costOf(func(term int) string {
				if rate := *perUnit.Terms()[term]; rate != NoRate {
					return strconv.FormatInt(rate, 10)
				}
				return "NULL"
			})
		}, "NULL")))
	default:
		return fmt.Sprintf("nullif(r.%s_ns, 0)", m)
	}
}

// perUnitOf returns the price of each quantity in the units of Cost, or NoRate.
func perUnitOf(rates *pricing.Rates) gputime.Vector {
	if rates.Measured != nil {
		return rates.Measured.PerUnit
	}
	perUnit := gputime.Vector{Input: perToken(rates.Input), CachedInput: perToken(rates.CachedInput), Output: NoRate}
	if rates.Output != nil {
		perUnit.Output = perToken(*rates.Output)
	}
	return perUnit
}

// terms are those of gputime.Vector: the SQL of each amount, and the column of its price.
var terms = []struct{ amount, rate string }{
	{"(r.input_tokens - r.cached_tokens)", "input_rate"},
	{"r.cached_tokens", "cached_rate"},
	{"r.output_tokens", "output_rate"},
	{"r.work_pairs", "pairs_rate"},
	{"r.work_context", "context_rate"},
	{"r.engine_us", "engine_rate"},
	{"r.call_us", "call_rate"},
	{"(r.requests - r.cache_hits)", "request_rate"},
}

const inputTerm, outputTerm = 0, 2

// costOf takes the SQL of each term's rate. It is NULL if one is, except for output of which there is none.
func costOf(rate func(term int) string) string {
	products := []string{"0"}
	for i, term := range terms {
		switch rate := rate(i); {
		case rate == "0":
		case i == outputTerm:
			products = append(products, fmt.Sprintf("CASE WHEN %s = 0 THEN 0 ELSE %[1]s * %s END", term.amount, rate))
		default:
			products = append(products, term.amount+" * "+rate)
		}
	}
	return strings.Join(products, " + ")
}

// requestCost is the SQL of CostOf.
func requestCost(ofUsage string) string {
	return fmt.Sprintf("CASE WHEN r.usage = '%s' THEN 0 WHEN r.usage <> '%s' THEN %s ELSE nullif(%[3]s, 0) END", match.UsageNone, match.UsageMissing, ofUsage)
}

// CostOf returns a request's state and cost as the API gives them. The cost is nil when it is unknown: without tokens, unless time sets it.
func CostOf(r *match.Request, charge pricing.Charge) (pricing.State, *decimal.Decimal) {
	switch {
	case r.Usage == match.UsageNone || (charge.State == pricing.Priced && charge.UnpricedTokens == 0 && (r.Usage != match.UsageMissing || charge.Total().IsPositive())):
		return pricing.Priced, new(charge.Total())
	case charge.UnpricedTokens > 0:
		return pricing.Unpriced, nil
	default:
		return charge.State, nil
	}
}
