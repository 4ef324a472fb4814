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
	// tokenKind is "" for GPU time and for a provider's charge.
	tokenKind                 string
	consumed, priced, price   decimal.Decimal
	consumedUnit, pricingUnit string
}

func tokenMeter(kind string, tokens int64, perMillion decimal.Decimal) meter {
	return meter{kind, decimal.NewFromInt(tokens), decimal.New(tokens, -6), perMillion, "Tokens", "1000000 Tokens"}
}

// providerMeter is one unit at the line's amount, because the gateway reports a provider's cost and not its prices.
func (l line) providerMeter() meter {
	m := meter{"", decimal.NewFromInt(l.Total()), decimal.NewFromInt(1), l.Amount.Decimal().Abs(), "Tokens", "Units"}
	if l.Amount < 0 { // a price may not be negative
		m.priced = m.priced.Neg()
	}
	if l.Total() == 0 {
		m.consumed, m.consumedUnit = decimal.NewFromInt(l.Requests), "Requests"
	}
	return m
}

func (m meter) cost() decimal.Decimal { return m.priced.Mul(m.price) }

// charges splits a line by token kind, because a FOCUS row has one unit price.
func (l line) charges() []charge {
	parts := l.meters()
	switch len(parts) {
	case 0:
		return []charge{{line: l, billed: l.Amount}}
	case 1:
		return []charge{{line: l, billed: l.Amount, metered: &parts[0]}}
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
	case l.subject() == statement.KindExternal:
		return []meter{l.providerMeter()}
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
