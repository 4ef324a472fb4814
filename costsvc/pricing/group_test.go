package pricing_test

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/internal/litellm"
	"github.com/gputoll/gputoll/internal/model/gputime"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

// twoPools is a price group whose pools cost 3.60 and 14.40 an hour. The second exists from the 10th.
func twoPools(first, second string) string {
	return fmt.Sprintf(`
usd_rate: 1.25
pools:
- {name: a, price_group: g, from: 2026-10-01, gpus: 1, cost_per_gpu_hour: 3.6, services: [a], endpoints: ["http://a"], %s}
- {name: b, price_group: g, from: 2026-10-10, gpus: 2, cost_per_gpu_hour: 9, currency: USD, services: [b], endpoints: ["http://b"], %s}
`, first, second)
}

func TestARequestCostsTheSameOnEachPoolOfAGroup(t *testing.T) {
	const (
		slow = "input_tokens_per_second: 10000, output_tokens_per_second: 1000"
		fast = "input_tokens_per_second: 30000, output_tokens_per_second: 3000"
	)
	fits := func(microseconds map[string]int64) func(*pricing.Pool) []*gputime.Fit {
		return func(pool *pricing.Pool) []*gputime.Fit {
			if microseconds[pool.Name] == 0 {
				return nil
			}
			perToken := gputime.Vector{Output: microseconds[pool.Name] * 1e6}
			fit := &gputime.Fit{From: pool.Periods[0].From, Models: []string{"m"}, Method: gputime.StepTime, Picoseconds: perToken, Averages: perToken}
			fit.Example.Tokens.Output = 100
			return []*gputime.Fit{fit}
		}
	}
	for name, c := range map[string]struct {
		config       string
		microseconds map[string]int64
		want         string
	}{
		"the group's cost over its throughput": {twoPools(slow, fast), nil, "1.25"},
		"a model's own throughput":             {twoPools(slow, slow+", model_throughputs: [{models: [m], "+fast+"}]"), nil, "1.25"},
		"set prices, by GPUs":                  {twoPools("price_per_million: {input: 1, output: 1}", "price_per_million: {input: 1, output: 4}"), nil, "3"},
		"measured":                             {twoPools("", ""), map[string]int64{"a": 1000, "b": 250}, "1"},
		"one is still measuring":               {twoPools("", ""), map[string]int64{"a": 1000}, "1"},
		"one is measured and one is not":       {twoPools(slow, ""), map[string]int64{"b": 250}, "1"},
	} {
		t.Run(name, func(t *testing.T) {
			tariff, at := ledgertest.Config(t, c.config).Tariff.WithFits(fits(c.microseconds)), ledgertest.At(t, "2026-10-20T00:00:00Z")
			encoded, err := json.Marshal(tariff)
			require.NoError(t, err)
			var inCollector pricing.Tariff
			require.NoError(t, json.Unmarshal(encoded, &inCollector))
			for _, tariff := range []*pricing.Tariff{tariff, &inCollector, tariff.Within(at, at.Add(time.Hour))} {
				for _, pool := range []string{"a", "b"} {
					charge := tariff.Price(pricing.Subject{Model: "m", Service: pool, Served: true}, sighting.Tokens{Output: 1e6}, at)
					assert.Equal(t, pool+" "+c.want, fmt.Sprint(charge.Pool, " ", charge.Total()))
				}
			}
			list, err := litellm.Terms{Tariff: tariff}.PoolPrices(at)
			require.NoError(t, err)
			half := len(list.Models) / 2
			for i, onA := range list.Models[:half] {
				require.NotEmpty(t, onA.Prices)
				assert.Equal(t, fmt.Sprint(onA.Patterns, onA.Prices), fmt.Sprint(list.Models[half+i].Patterns, list.Models[half+i].Prices))
			}
		})
	}

	alone := ledgertest.Config(t, twoPools(slow, fast)).Tariff.Price(pricing.Subject{Service: "a"}, sighting.Tokens{Output: 1e6}, ledgertest.At(t, "2026-10-09T00:00:00Z"))
	assert.Equal(t, "1", alone.Total().String(), "before the other pool exists")
}
