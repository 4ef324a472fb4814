package pricing_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
	"github.com/gputoll/gputoll/costsvc/pricing"
)

func TestTheEngineDecidesThenTheAddressThenTheProviderThenTheModel(t *testing.T) {
	const figures = "from: 2020-01-01, gpus: 1, cost_per_gpu_hour: 1, price_per_million: {input: 1}"
	tariff := ledgertest.Config(t, `pools:
  - {name: called, endpoints: ["http://router:80/c/v1"], `+figures+`}
  - {name: first, models: ["*"], services: [vllm-a, sglang], endpoints: [router], `+figures+`}
  - {name: second, models: [m], services: [vllm-b, sglang], metrics: ["http://b:8000/metrics"], `+figures+`}
  - {name: reserved, models: [azure/gpt-4o], `+figures+`}
`).Tariff
	poolOf := func(s pricing.Subject) string {
		if s.Served = s.Service != ""; tariff.PoolFor(s, time.Now()) == nil {
			return ""
		}
		return tariff.PoolFor(s, time.Now()).Name
	}
	for subject, want := range map[pricing.Subject]string{
		{Model: "m", Service: "vllm-a", Endpoint: "b:8000"}:            "first",
		{Model: "m", Service: "sglang", Endpoint: "b:8000"}:            "second",
		{Model: "m", Endpoint: "b:8000"}:                               "second",
		{Model: "m", Endpoint: "b:8000", Provider: "deepseek"}:         "second",
		{Model: "m", Endpoint: "router:80/c"}:                          "called",
		{Model: "m", Endpoint: "router:80/d"}:                          "first",
		{Model: "m", Provider: "openai"}:                               "first",
		{Model: "m", Provider: "anthropic", Endpoint: "other:1"}:       "first",
		{Model: "m", Provider: "deepinfra"}:                            "",
		{Model: "m", Provider: "openai", Endpoint: "api.groq.com:443"}: "",
		{Model: "gpt-4o", Provider: "azure"}:                           "reserved",
	} {
		assert.Equal(t, want, poolOf(subject), "%+v", subject)
	}
	tariff.VendorsApart = false // as in a month that an earlier release closed
	assert.Equal(t, "first", poolOf(pricing.Subject{Model: "m", Provider: "deepinfra"}))
}
