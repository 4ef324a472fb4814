package langfuseexporter

import (
	"fmt"
	"strings"

	"github.com/shopspring/decimal"
	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/model/match"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

// Langfuse stores cost as Decimal(18,12).
const costDecimals = 12

var costLimit = decimal.NewFromInt(1_000_000)

// tokensOf reports false when the usage is not known, which is not the same as zero.
func tokensOf(attrs pcommon.Map) (sighting.Tokens, bool) {
	// Without llm_correlate a cache hit still repeats the tokens of the call that filled the cache.
	if attr.Bool(attrs, attr.GatewayCacheHit) && !has(attrs, attr.UsageOwner) {
		return sighting.Tokens{}, true
	}
	tokens := sighting.Tokens{
		Input: attr.Int(attrs, attr.InputTokens), Cached: attr.Int(attrs, attr.CachedTokens),
		Output: attr.Int(attrs, attr.OutputTokens), Reasoning: attr.Int(attrs, attr.ReasoningTokens),
	}
	if tokens == (sighting.Tokens{}) {
		reported := has(attrs, attr.InputTokens) || has(attrs, attr.OutputTokens)
		return tokens, reported && match.UsageSource(attr.Str(attrs, attr.UsageSource)) != match.UsageMissing
	}
	return tokens, tokens.Plausible()
}

// usageJSON takes the parts out of their wholes, because Langfuse adds the buckets up.
func usageJSON(t sighting.Tokens) string {
	cached, reasoning := min(t.Cached, t.Input), min(t.Reasoning, t.Output)
	return fmt.Sprintf(`{"input":%d,"input_cached_tokens":%d,"output":%d,"output_reasoning_tokens":%d,"total":%d}`,
		t.Input-cached, cached, t.Output-reasoning, reasoning, t.Input+t.Output)
}

// costJSON returns "" when the cost is not known: Langfuse would take a zero for a price.
func costJSON(attrs pcommon.Map) string {
	total, ok := dollars(attrs, attr.CostTotalUSD)
	if !ok {
		return ""
	}
	var parts strings.Builder
	for _, part := range [...]struct{ bucket, key string }{
		{"input", attr.CostInputUSD}, {"input_cached_tokens", attr.CostCachedUSD}, {"output", attr.CostOutputUSD},
	} {
		if amount, ok := dollars(attrs, part.key); ok {
			fmt.Fprintf(&parts, "%q:%s,", part.bucket, amount)
		}
	}
	return fmt.Sprintf(`{%s"total":%s}`, parts.String(), total)
}

func dollars(attrs pcommon.Map, key string) (decimal.Decimal, bool) {
	amount, err := decimal.NewFromString(attr.Str(attrs, key))
	// Rounding builds a power of ten as long as the exponent.
	if err != nil || amount.Exponent() < -100 || amount.Exponent() > 100 {
		return decimal.Zero, false
	}
	amount = amount.Round(costDecimals)
	return amount, !amount.IsNegative() && amount.LessThan(costLimit)
}

// putNoUsage says that a failure used nothing. Langfuse would otherwise count and price its prompt.
func putNoUsage(attrs pcommon.Map) {
	attrs.PutStr(usageDetails, usageJSON(sighting.Tokens{}))
	attrs.PutStr(costDetails, `{"total":0}`)
}

func isUsage(key string) bool {
	return hasAnyPrefix(key, "gen_ai.usage.", "llm.token_count.", "ai.usage.")
}

func reportsUsage(attrs pcommon.Map) bool {
	for key := range attrs.All() {
		if isUsage(key) || key == usageDetails || key == costDetails || key == "llm.cost.total" {
			return true
		}
	}
	return false
}

// hideUsage moves usage and cost to names that Langfuse does not add up. It does so on every type of span.
func hideUsage(attrs pcommon.Map) {
	hideCost(attrs)
	rename(attrs, usageDetails, attr.ReportedPrefix+"usage_details")
	var keys []string
	for key := range attrs.All() {
		if isUsage(key) {
			keys = append(keys, key)
		}
	}
	for _, key := range keys {
		rename(attrs, key, attr.ReportedPrefix+strings.TrimPrefix(key, "gen_ai.usage."))
	}
}

func hideCost(attrs pcommon.Map) {
	rename(attrs, costDetails, attr.ReportedPrefix+"cost_details")
	rename(attrs, "gen_ai.usage.cost", attr.ReportedPrefix+"cost")
	rename(attrs, "llm.cost.total", attr.ReportedPrefix+"cost")
}
