package langfusetest

import (
	"encoding/json"
	"strings"

	"github.com/shopspring/decimal"
	"go.opentelemetry.io/collector/pdata/pcommon"
)

// numbers are the numeric members of a JSON object.
type numbers map[string]decimal.Decimal

// details parses usage_details or cost_details. It reports whether the attribute ends the search:
// all but a missing attribute and broken JSON do.
func details(attrs pcommon.Map, key string) (numbers, bool) {
	value, ok := attrs.Get(key)
	if !ok || (value.Type() == pcommon.ValueTypeStr && !json.Valid([]byte(value.Str()))) {
		return nil, false
	}
	found := numbers{}
	found.read("", []byte(value.Str()))
	return found, true
}

// read names the members of a nested object "outer.inner".
func (n numbers) read(prefix string, object []byte) {
	var members map[string]json.RawMessage
	if json.Unmarshal(object, &members) != nil {
		return
	}
	for name, raw := range members {
		if number, err := decimal.NewFromString(strings.Trim(string(raw), `"`)); err == nil {
			n[prefix+name] = number
		} else if prefix == "" {
			n.read(name+".", raw)
		}
	}
}

type buckets map[string]int64

func usageOf(attrs pcommon.Map) buckets {
	if sent, ok := details(attrs, "langfuse.observation.usage_details"); ok {
		return explicitUsage(sent)
	}
	return genericUsage(attrs)
}

// explicitUsage subtracts nothing, unless the object has one of OpenAI's two shapes.
func explicitUsage(sent numbers) buckets {
	usage, nested := buckets{}, buckets{}
	for name, n := range sent {
		switch {
		case !n.IsInteger() || n.IsNegative():
		case strings.Contains(name, "."):
			nested[name] = n.IntPart()
		default:
			usage[name] = n.IntPart()
		}
	}
	for _, shape := range [][2]string{{"prompt_tokens", "completion_tokens"}, {"input_tokens", "output_tokens"}} {
		if len(usage) != 3 || !usage.has(shape[0]) || !usage.has(shape[1]) || !usage.has("total_tokens") {
			continue
		}
		converted := buckets{"total": usage["total_tokens"]}
		for i, side := range []string{"input", "output"} {
			converted[side] = usage[shape[i]]
			for name, n := range nested {
				if detail, ok := strings.CutPrefix(name, shape[i]+"_details."); ok {
					converted[side+"_"+detail] = n
					converted[side] = max(converted[side]-n, 0)
				}
			}
		}
		return converted
	}
	return usage
}

func (b buckets) has(name string) bool {
	_, ok := b[name]
	return ok
}

// genericBuckets lists each whole before the parts that are taken out of it.
var genericBuckets = []struct {
	name, partOf string
	suffixes     []string
}{
	{"input", "", []string{"prompt_tokens", "input_tokens", "prompt"}},
	{"output", "", []string{"completion_tokens", "output_tokens", "completion"}},
	{"total", "", []string{"total_tokens", "total"}},
	{"input_cached_tokens", "input", []string{
		"cache_read.input_tokens", "cache_read_input_tokens", "cache_read_tokens", "details.cache_read_tokens",
		"details.cache_read_input_tokens", "prompt_details.cache_read", "input_cached_tokens",
	}},
	{"input_cache_creation", "input", []string{
		"cache_creation.input_tokens", "cache_creation_input_tokens", "cache_write_tokens", "details.cache_write_tokens",
		"details.cache_creation_input_tokens", "prompt_details.cache_write", "input_cache_creation",
	}},
	{"output_reasoning_tokens", "output", []string{"reasoning.output_tokens", "completion_details.reasoning"}},
	{"output_audio_tokens", "output", []string{"completion_details.audio"}},
}

func genericUsage(attrs pcommon.Map) buckets {
	sent := buckets{}
	for key, value := range attrs.All() {
		suffix, ok := strings.CutPrefix(key, "gen_ai.usage.")
		if !ok {
			suffix, ok = strings.CutPrefix(key, "llm.token_count.")
		}
		if !ok || key == "gen_ai.usage.cost" {
			continue
		}
		if n, ok := numberOf(value); ok && n.IsInteger() && !n.IsNegative() {
			sent[suffix] = n.IntPart()
		}
	}
	usage := buckets{}
	for _, bucket := range genericBuckets {
		for _, suffix := range bucket.suffixes {
			if sent.has(suffix) && !usage.has(bucket.name) {
				usage[bucket.name] = sent[suffix]
			}
			delete(sent, suffix)
		}
		if usage.has(bucket.partOf) {
			usage[bucket.partOf] = max(usage[bucket.partOf]-usage[bucket.name], 0)
		}
	}
	for suffix, n := range sent {
		usage[suffix] = n
	}
	return usage
}

func numberOf(value pcommon.Value) (decimal.Decimal, bool) {
	number, err := decimal.NewFromString(value.AsString())
	return number, err == nil
}

func costOf(attrs pcommon.Map) numbers {
	sent, ok := details(attrs, "langfuse.observation.cost_details")
	for _, key := range []string{"gen_ai.usage.cost", "llm.cost.total"} {
		if value, has := attrs.Get(key); has && !ok {
			if total, isNumber := numberOf(value); isNumber {
				sent, ok = numbers{"total": total}, true
			}
		}
	}
	// The column is Decimal(18,12).
	cost, limit := numbers{}, decimal.New(999_999_999_999, -6)
	for name, amount := range sent {
		if !strings.Contains(name, ".") {
			cost[name] = decimal.Min(amount, limit).Truncate(12)
		}
	}
	return cost
}
