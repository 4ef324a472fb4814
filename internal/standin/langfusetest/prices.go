package langfusetest

import (
	"maps"

	"github.com/shopspring/decimal"
)

// KnownModel is the one model for which the stand-in has a definition, so that it counts tokens and prices them.
const KnownModel = "gpt-4o"

// knownPrices are USD per token. A bucket without a price is free.
var knownPrices = numbers{"input": decimal.New(25, -7), "input_cached_tokens": decimal.New(125, -8), "output": decimal.New(1, -5)}

type tokenizer func(text string) int64

// estimateTokens takes the place of the model's vocabulary: which rows are counted is as in Langfuse, the count is not.
func estimateTokens(text string) int64 { return int64(len(text)+3) / 4 }

// derive fills Usage and Cost from what was sent.
func (o *Observation) derive(count tokenizer) {
	usage, cost := buckets{}, numbers{}
	maps.Copy(usage, o.sentUsage)
	maps.Copy(cost, o.sentCost)
	if o.Tokenized && o.Model == KnownModel {
		for side, text := range map[string]string{"input": o.Input, "output": o.Output} {
			if text != "" {
				usage[side] = count(text)
			}
		}
	}
	if !usage.has("total") && len(usage) > 0 {
		var total int64
		for _, n := range usage {
			total += n
		}
		usage["total"] = total
	}
	derivable := true
	for name := range cost {
		derivable = derivable && (name == "input" || name == "output")
	}
	if len(cost) == 0 && o.Model == KnownModel {
		for name, price := range knownPrices {
			if usage.has(name) {
				cost[name] = price.Mul(decimal.NewFromInt(usage[name]))
			}
		}
	}
	if derivable && len(cost) > 0 {
		var total decimal.Decimal
		for _, amount := range cost {
			total = total.Add(amount)
		}
		cost["total"] = total
	}
	o.Usage, o.Cost = usage, cost
}
