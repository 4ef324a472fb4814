package pricing

import (
	"fmt"
	"strings"
)

// Explain returns the arithmetic behind the period's rates, a step a line.
func (p *Period) Explain() []string {
	if p.Shared == nil {
		return p.explainOwn()
	}
	return append(p.explainOwn(), p.Shared.explain(p)...)
}

func (p *Period) explainOwn() (steps []string) {
	step := func(format string, args ...any) { steps = append(steps, fmt.Sprintf(format, args...)) }
	if b := p.BuildUp; b != nil {
		switch in := b.Inputs; {
		case in.PurchasePrice != nil && b.Amortisation.IsZero():
			step("amortisation = 0: the purchase is written off")
		case in.PurchasePrice != nil:
			step("amortisation = %s / (%s months × %s h) = %s per hour", in.PurchasePrice, in.AmortisationMonths, hoursPerMonth, b.Amortisation)
		}
		if in := b.Inputs; in.PowerKW != nil {
			step("electricity = %s kW × PUE %s × %s per kWh = %s per hour", in.PowerKW, in.PUE, in.ElectricityPerKWh, b.Electricity)
		}
		if in := b.Inputs; in.MonthlyOverheads != nil {
			step("overheads = %s / %s h = %s per hour", in.MonthlyOverheads, hoursPerMonth, b.Overheads)
		}
		step("GPU-hour = (%s + %s + %s) / %s GPUs = %s", b.Amortisation, b.Electricity, b.Overheads, p.GPUs, b.PerGPUHour(p.GPUs))
	}
	if p.Billing != nil {
		steps = append(steps, p.Billing.explain(p))
	}
	if p.Measured != nil {
		step("price of a GPU-hour = %s / utilization %s = %s", p.CostPerGPUHour, p.Utilization, p.ownPerGPUHour())
		return steps
	}
	step("replica-hour = %s GPUs × %s = %s", p.GPUsPerReplica, p.CostPerGPUHour, p.Hourly())
	for _, own := range append([]ModelRates{{Throughput: p.Throughput, Rates: p.Rates}}, p.ModelRates...) {
		if own.Throughput.Input == nil {
			if p.Shared == nil {
				step("the rates are set by price_per_million")
			}
			continue
		}
		if p.Shared != nil {
			own.Rates, _ = p.computeRates(own.Throughput) // checked when the period was made
		}
		whose := ""
		if len(own.Models) > 0 {
			whose = strings.Join(own.Models, ", ") + ": "
		}
		const formula = "%s%s = %s / (3600 s × %s tokens/s × utilization %s) × 1,000,000 = %s"
		step(formula, whose, "input", p.Hourly(), own.Throughput.Input, p.Utilization, own.Rates.Input.StringFixed(rateDecimals))
		step("%scached input = %s × %s = %s", whose, own.Rates.Input, p.CachedInputFactor, own.Rates.CachedInput.StringFixed(rateDecimals))
		if own.Rates.Output != nil {
			step(formula, whose, "output", p.Hourly(), own.Throughput.Output, p.Utilization, own.Rates.Output.StringFixed(rateDecimals))
		}
	}
	return steps
}

// Size says how many GPUs the pool has in the period.
func (p *Period) Size() string {
	if p.Observed {
		return "observed replicas of " + p.GPUsPerReplica.String() + " GPUs each"
	}
	return p.GPUs.String() + " GPUs"
}
