package statement

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
)

// unpricedBlockers says what to do about each kind of usage that has no amount.
func unpricedBlockers(s *Statement) (blockers []Blocker) {
	block := func(format string, args ...any) {
		blockers = append(blockers, Blocker{ReasonUnpriced, fmt.Sprintf(format, args...)})
	}
	var tokens, calls int64
	var poolless, costless, unconverted []string
	measuring := make(map[string][]string)
	for _, entry := range s.Unpriced {
		switch model := cmp.Or(entry.Model, "usage without a model"); entry.Cause {
		case "":
			tokens, poolless = tokens+entry.Total(), append(poolless, cmp.Or(entry.Model, "the engine "+entry.Engine))
		case causeNoProviderCost:
			calls, costless = calls+entry.Requests, append(costless, model)
		case causeNoExchangeRate:
			unconverted = append(unconverted, model)
		default:
			measuring[entry.Pool] = append(measuring[entry.Pool], model)
		}
	}
	if tokens > 0 {
		block("%d tokens have no price: add a pool for %s.", tokens, few(poolless))
	}
	for _, pool := range slices.Sorted(maps.Keys(measuring)) {
		block("Pool %s is still measuring, so %s has no price yet: wait until it has served about 250 requests, "+
			"or give the pool price_per_million for this month. A forced close leaves that usage unbilled.", pool, few(measuring[pool]))
	}
	if len(costless) > 0 {
		block("LiteLLM gave no cost for %d provider calls to %s: give it their prices for the calls to come, "+
			"or add a pool if they run on your own GPUs. A forced close leaves them unbilled.", calls, few(costless))
	}
	if len(unconverted) > 0 {
		block("Spend on %s is in USD, and no rate held when it was made: set usd_rate to the US dollars that one %s buys. "+
			"A forced close leaves it unbilled.", few(unconverted), s.Currency)
	}
	return blockers
}
