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
	"github.com/gputoll/gputoll/internal/model/sighting"
	"github.com/gputoll/gputoll/internal/testutil/spantest"
)

func TestRatesFromTheCostOfAGPUHour(t *testing.T) {
	for _, row := range [][4]string{{"2.40", "3000", "1", "0.888889"}, {"2.40", "3000", "0.3", "2.962963"}, {"2.75", "3330", "1", "0.917584"}} {
		tariff := ledgertest.Config(t, fmt.Sprintf(`pools: [{name: p, from: 2026-01-01, gpus: 16, gpus_per_replica: 4, cost_per_gpu_hour: %s,
  input_tokens_per_second: %[2]s, output_tokens_per_second: %[2]s, utilization: %s}]`, row[0], row[1], row[2])).Tariff
		rates := tariff.Pools[0].Periods[0].Rates
		assert.Equal(t, row[3], rates.Output.String())
		assert.Equal(t, row[3], rates.Input.String())
		assert.Equal(t, rates.Input.Shift(-1).Round(6).String(), rates.CachedInput.String())
	}
}

func TestAnHourOfThePoolCostsTen(t *testing.T) {
	assert.Equal(t, "10.00", ledgertest.Config(t, ledgertest.Pool).Tariff.Pools[0].Periods[0].Hourly().StringFixed(2))
}

func TestWhichPoolARequestBelongsTo(t *testing.T) {
	const figures = "from: 2026-01-01, gpus: 1, cost_per_gpu_hour: 1, price_per_million: {input: 1, output: 1}"
	named := fmt.Sprintf(`pools:
- {name: ended, until: 2026-02-01, models: "*", %[1]s}
- {name: a, models: "acme/*", services: [vllm-a, shared], %[1]s}
- {name: b, models: [small, hosted_vllm/x], services: [vllm-b, shared], %[1]s}
`, figures)
	open := named + "- {name: open, " + figures + "}"
	for _, c := range []struct {
		config  string
		subject pricing.Subject
		want    string
	}{
		{named, pricing.Subject{Model: "acme/large", Service: "vllm-b"}, "b"},
		{named, pricing.Subject{Model: "small", Service: "shared"}, "b"},
		{named, pricing.Subject{Model: "acme/org/lora", Service: "other"}, "a"},
		{named, pricing.Subject{Model: "y", PublicModel: "small"}, "b"},
		{named, pricing.Subject{Model: "x", Provider: "hosted_vllm"}, "b"},
		{named, pricing.Subject{Service: "shared", Served: true}, "unpriced"},
		{named, pricing.Subject{Model: "gpt", GatewayPriced: true}, "external"},
		{named, pricing.Subject{Model: "y", GatewayPriced: true, Served: true}, "unpriced"},
		{open, pricing.Subject{Model: "y", GatewayPriced: true, Provider: "hosted_vllm"}, "open"},
		{open, pricing.Subject{Model: "gpt", GatewayPriced: true, Provider: "openai"}, "external"},
	} {
		charge := ledgertest.Config(t, c.config).Tariff.Price(c.subject, sighting.Tokens{Input: 1}, spantest.Epoch)
		if charge.State != pricing.Priced {
			charge.Pool = string(charge.State)
		}
		assert.Equal(t, c.want, charge.Pool, "%+v", c.subject)
	}
}

func TestDatedFiguresSurviveJSON(t *testing.T) {
	encoded, err := json.Marshal(ledgertest.Config(t, `
timezone: Europe/Madrid
usd_rate: [{from: 2026-10-01, rate: 1.2}, {from: 2026-09-01, rate: 1.1}]
pools:
- name: p
  from: 2026-09-01
  gpus: 1
  cost_per_gpu_hour: 3.6
  input_tokens_per_second: 1000
  changes: [{from: 2026-11-01, price_per_million: {input: 5, output: 6}}, {from: 2026-10-01, cost_per_gpu_hour: 7.2}]
`).Tariff)
	require.NoError(t, err)
	var tariff pricing.Tariff
	require.NoError(t, json.Unmarshal(encoded, &tariff))

	for at, want := range map[string]string{
		"2026-08-31T21:59:59Z": "0 2000000 0", "2026-09-30T21:59:59Z": "1 1000000 1.1",
		"2026-09-30T22:00:00Z": "2 1000000 1.2", "2026-10-31T23:00:00Z": "11 0 1.2",
	} {
		charge := tariff.Price(pricing.Subject{}, sighting.Tokens{Input: 1e6, Output: 1e6}, ledgertest.At(t, at))
		usd, _ := tariff.USDRateAt(ledgertest.At(t, at))
		assert.Equal(t, want, fmt.Sprint(charge.Total(), charge.UnpricedTokens, usd), at)
	}
}

func TestADayWhoseMidnightIsSkippedBeginsAtOne(t *testing.T) {
	zone, err := time.LoadLocation("America/Santiago")
	require.NoError(t, err)
	assert.Equal(t, "2026-09-06T01:00:00-03:00", pricing.Midnight(2026, 9, 6, zone).Format(time.RFC3339))
}
