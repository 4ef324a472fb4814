package pricing_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/internal/model/sighting"
	"github.com/gputoll/gputoll/internal/testutil/spantest"
)

func TestTheCostOfOwnershipAndModelsOwnThroughputs(t *testing.T) {
	tariff := ledgertest.Config(t, `
pools:
- name: owned
  from: 2026-01-01
  gpus: 8
  ownership: {purchase_price: 262800, amortisation_months: 36, purchased: 2024-03-01, power_kw: 8, pue: 1.5, electricity_per_kwh: 0.25, monthly_overheads: 2190}
  input_tokens_per_second: 10000
  output_tokens_per_second: 4000
  model_throughputs: [{models: "embed*", input_tokens_per_second: 100000}]
`).Tariff
	periods := tariff.Pools[0].Periods
	require.Len(t, periods, 2)
	assert.Equal(t, []string{
		"amortisation = 262800 / (36 months × 730 h) = 10 per hour",
		"electricity = 8 kW × PUE 1.5 × 0.25 per kWh = 3 per hour",
		"overheads = 2190 / 730 h = 3 per hour",
		"GPU-hour = (10 + 3 + 3) / 8 GPUs = 2",
		"replica-hour = 8 GPUs × 2 = 16",
		"input = 16 / (3600 s × 10000 tokens/s × utilization 1) × 1,000,000 = 0.444444",
	}, periods[0].Explain()[:6])
	assert.Equal(t, "2027-03-01 0.75", periods[1].From.Format(time.DateOnly)+" "+periods[1].CostPerGPUHour.String(), "once written off")

	tokens := sighting.Tokens{Input: 1_000_000}
	assert.Equal(t, "0.044444", tariff.Price(pricing.Subject{Model: "embed-small"}, tokens, spantest.Epoch).Total().String())
	assert.Equal(t, "0.444444", tariff.Price(pricing.Subject{Model: "chat"}, tokens, spantest.Epoch).Total().String())
}
