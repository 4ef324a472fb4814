package litellm

import (
	"fmt"
	"slices"

	"github.com/shopspring/decimal"

	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/costsvc/statement"
)

// IdleDays is how far back idle cost is taken. A whole week keeps weekends from moving the prices.
const IdleDays = 7

// withIdle returns the rates that would have recovered a pool's cost, and says what was done.
func (t Terms) withIdle(pool string, rates pricing.Rates) (pricing.Rates, string) {
	var suggested []statement.PoolRate
	for _, s := range t.Idle {
		if s.Pool == pool {
			suggested = slices.DeleteFunc(slices.Clone(s.Rates), func(r statement.PoolRate) bool {
				return r.Real == nil || !total(*r.Real).IsPositive() || !total(r.Charged).IsPositive()
			})
		}
	}
	if len(suggested) == 0 {
		return rates, "without idle cost, as there was no usage to spread it over"
	}
	// Rates that the service does not list, such as another day's, grow by the same factor.
	like := suggested[max(0, slices.IndexFunc(suggested, func(r statement.PoolRate) bool { return total(r.Charged).Equal(total(rates)) }))]
	scale := func(rate decimal.Decimal, charged, recovering *decimal.Decimal) decimal.Decimal {
		if charged != nil && recovering != nil && charged.Equal(rate) {
			return *recovering
		}
		return rate.Mul(total(*like.Real)).DivRound(total(like.Charged), 6)
	}
	spread := pricing.Rates{
		Input: scale(rates.Input, &like.Charged.Input, &like.Real.Input), CachedInput: scale(rates.CachedInput, &like.Charged.CachedInput, &like.Real.CachedInput),
	}
	if rates.Output != nil {
		spread.Output = new(scale(*rates.Output, like.Charged.Output, like.Real.Output))
	}
	return spread, fmt.Sprintf("times %s for the idle cost of %d days", total(*like.Real).DivRound(total(like.Charged), 2), IdleDays)
}

func total(rates pricing.Rates) decimal.Decimal {
	sum := rates.Input.Add(rates.CachedInput)
	if rates.Output != nil {
		sum = sum.Add(*rates.Output)
	}
	return sum
}
