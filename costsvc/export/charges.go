package export

import (
	"math/big"

	"github.com/shopspring/decimal"

	"github.com/gputoll/gputoll/costsvc/statement"
)

// charge is one FOCUS row: a whole line, or one kind of its tokens.
type charge struct {
	line
	billed statement.Money
	// metered is nil for a charge without a unit price.
	metered *meter
}

// meter is a quantity with one price: tokens of a kind, or GPU time.
type meter struct {
	// tokenKind is "" for GPU time.
	tokenKind                 string
	consumed, priced, price   decimal.Decimal
	consumedUnit, pricingUnit string
}

func tokenMeter(kind string, tokens int64, perMillion decimal.Decimal) meter {
	return meter{kind, decimal.NewFromInt(tokens), decimal.New(tokens, -6), perMillion, "Tokens", "1000000 Tokens"}
}

func (m meter) cost() decimal.Decimal { return m.priced.Mul(m.price) }

// charges splits a line by token kind, because a FOCUS row has one unit price.
func (l line) charges() []charge {
	parts := l.meters()
	if len(parts) == 0 {
		return []charge{{line: l, billed: l.Amount}}
	}
	exact := make([]*big.Rat, len(parts))
	for i, part := range parts {
		exact[i] = part.cost().Rat()
	}
	charges := make([]charge, len(parts))
	for i, billed := range statement.Allocate(l.Amount, exact) {
		charges[i] = charge{line: l, billed: billed, metered: &parts[i]}
	}
	return charges
}

func (l line) meters() []meter {
	var all []meter
	switch {
	case l.GPUHours != nil:
		all = []meter{{"", *l.GPUHours, *l.GPUHours, *l.PerGPUHour, "GPU-Hours", "GPU-Hours"}}
	case l.Rates == nil:
		return nil
	default:
		all = []meter{tokenMeter("uncached_input", l.UncachedInputTokens, l.Rates.Input), tokenMeter("cached_input", l.CachedInputTokens, l.Rates.CachedInput)}
		if l.Rates.Output != nil {
			all = append(all, tokenMeter("output", l.OutputTokens, *l.Rates.Output))
		}
	}
	var used []meter
	for _, part := range all {
		if !part.consumed.IsZero() {
			used = append(used, part)
		}
	}
	if len(used) == 0 && l.Kind != statement.KindCorrection {
		return all[:1] // FOCUS wants a quantity on a usage row, even if it is zero
	}
	return used
}
