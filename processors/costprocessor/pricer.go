package costprocessor

import (
	"context"
	"strings"

	"github.com/shopspring/decimal"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/model/gputime"
	"github.com/gputoll/gputoll/internal/model/match"
	"github.com/gputoll/gputoll/internal/model/sighting"
	"github.com/gputoll/gputoll/processors/costprocessor/internal/metadata"
)

// The states that only a span can have.
const (
	stateFree    pricing.State = "free"
	stateUnknown pricing.State = "unknown"
)

// usdDecimals is the precision at which Langfuse stores cost.
const usdDecimals = 12

type pricer struct {
	rates     *rateSource
	telemetry *metadata.TelemetryBuilder
}

func (p *pricer) priceTraces(ctx context.Context, td ptrace.Traces) (ptrace.Traces, error) {
	td = attr.Writable(td)
	tariff := p.rates.tariff.Load()
	states := make(map[pricing.State]int64)
	for _, span := range attr.Spans(td) {
		attrs := span.Attributes()
		role := attr.RoleOf(span)
		mark, marked := attrs.Get(attr.UsageOwner)
		// Without llm_correlate before us nothing is marked, and the gateway's call span is the owner.
		if (marked && mark.Bool()) || (!marked && role == attr.RoleCall) {
			state := price(tariff, span)
			attrs.PutStr(attr.CostState, string(state))
			states[state]++
		} else if marked || role != attr.RoleOther {
			disown(attrs)
		}
	}
	for state, n := range states {
		p.telemetry.LlmCostRequests.Add(ctx, n, metric.WithAttributes(attribute.String("state", string(state))))
	}
	return td, nil
}

// disown keeps a span's token counts under names that no backend adds up.
func disown(attrs pcommon.Map) {
	reported := pcommon.NewMap()
	attrs.RemoveIf(func(key string, value pcommon.Value) bool {
		name, isUsage := strings.CutPrefix(key, "gen_ai.usage.")
		if isUsage {
			value.CopyTo(reported.PutEmpty(attr.ReportedPrefix + name))
		}
		return isUsage
	})
	for key, value := range reported.All() {
		value.CopyTo(attrs.PutEmpty(key))
	}
}

func price(tariff *pricing.Tariff, span ptrace.Span) pricing.State {
	attrs := span.Attributes()
	if tariff == nil {
		return stateUnknown
	}
	tokens := sighting.Tokens{
		Input: attr.Int(attrs, attr.InputTokens), Cached: attr.Int(attrs, attr.CachedTokens), Output: attr.Int(attrs, attr.OutputTokens),
	}
	tokens.Cached = min(tokens.Cached, tokens.Input)
	var gatewayCost sighting.NanoUSD
	if value, ok := attrs.Get(attr.GatewayCost); ok {
		gatewayCost = sighting.NanoUSDOf(value.Double())
	}
	engine := attr.Str(attrs, attr.CallEngine)
	ended := span.EndTimestamp().AsTime()
	request := &match.Request{
		Status: match.StatusOK, Work: gputime.Plain(tokens).Work,
		ID: sighting.IDOf(span), Tokens: tokens, GatewayCost: gatewayCost, Endpoint: attr.Str(attrs, attr.Endpoint),
		Model: attr.Str(attrs, attr.Model), PublicModel: attr.Str(attrs, attr.PublicModel), Provider: attr.Str(attrs, attr.Provider),
		Service: engine, Served: engine != "" || attr.Str(attrs, attr.UsageSource) == string(match.UsageEngine),
		Other: match.Share{Service: attr.Str(attrs, attr.CallPrefillEngine), Tokens: sighting.Tokens{
			Input: attr.Int(attrs, attr.CallPrefillInput), Cached: attr.Int(attrs, attr.CallPrefillCached), Output: attr.Int(attrs, attr.CallPrefillOutput),
		}},
	}
	if work, ok := attrs.Get(attr.CallWork); ok && work.Type() == pcommon.ValueTypeSlice {
		for i, place := range append(request.Work.Terms(), request.Other.Work.Terms()...) {
			if i < work.Slice().Len() {
				*place = work.Slice().At(i).Int()
			}
		}
	}
	attrs.Remove(attr.CallWork)
	charge := tariff.PriceRequest(request)
	// Only now, so that the price stays the ledger's.
	if request.Model == "" && attr.RoleOf(span) == attr.RoleEngine {
		attr.PutStr(attrs, attr.Model, modelOf(tariff, engine, ended))
	}

	switch {
	case attr.Str(attrs, attr.UsageSource) == string(match.UsageNone):
		charge = pricing.Charge{State: stateFree}
	case charge.State == pricing.External:
		attrs.PutStr(attr.CostTotalUSD, gatewayCost.Dollars().String())
		return pricing.External
	case charge.State == pricing.Unpriced, charge.UnpricedTokens > 0, tokens.Total() == 0, !tokens.Plausible():
		return pricing.Unpriced
	}
	attr.PutStr(attrs, attr.CostPool, charge.Pool)
	attrs.PutStr(attr.CostAmount, charge.Total().String())
	if charge.GPUSeconds != nil {
		attrs.PutStr(attr.CostGPUSeconds, charge.GPUSeconds.String())
	}
	attrs.PutStr(attr.CostCurrency, tariff.Currency)
	if rate, known := tariff.USDRateAt(ended); known {
		putUSD(attrs, charge, rate)
	}
	return charge.State
}

// putUSD rounds the parts and adds those up, so that the total is their sum.
func putUSD(attrs pcommon.Map, charge pricing.Charge, rate decimal.Decimal) {
	var total decimal.Decimal
	put := func(key string, amount decimal.Decimal) {
		usd := amount.Mul(rate).Round(usdDecimals)
		attrs.PutStr(key, usd.String())
		total = total.Add(usd)
	}
	put(attr.CostInputUSD, charge.Input)
	put(attr.CostCachedUSD, charge.CachedInput)
	put(attr.CostOutputUSD, charge.Output)
	attrs.PutStr(attr.CostTotalUSD, total.String())
	attrs.PutStr(attr.CostUSDRate, rate.String())
}
