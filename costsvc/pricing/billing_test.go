package pricing_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gputoll/gputoll/internal/config"
)

func TestWrongCurrenciesAndCommitmentsNameTheirCause(t *testing.T) {
	pool := func(keys string) string { return "pools: [{name: p, from: 2026-10-01, " + keys + "}]\n" }
	pounds := pool("gpus: 1, cost_per_gpu_hour: 1, currency: GBP")
	for text, want := range map[string]string{
		pounds: "no exchange rate for GBP holds on 2026-10-01",
		pounds + "exchange_rates: {GBP: [{from: 2026-10-02, rate: 0.8}]}": "no exchange rate for GBP holds on 2026-10-01",
		"exchange_rates: {GBP: 0}":                                        "exchange_rates.GBP: a rate must be above 0",
		"exchange_rates: {GBP: }":                                         "exchange_rates.GBP",
		"exchange_rates: {pounds: 0.8}":                                   `"pounds" is not a three-letter code`,
		"exchange_rates: {EUR: 2}":                                        "the currency is EUR already",
		"exchange_rates: {USD: 1.1}\nusd_rate: 1.2":                       "the same setting",
		pool("gpus: 1, monthly_commitment: 0"):                            "monthly_commitment must be above 0",
		pool("gpus: observed, monthly_commitment: 9"):                     "needs a fixed number of gpus",
		pool("gpus: 1, monthly_commitment: 9, cost_per_gpu_hour: 1"):      "give only one",
		strings.Replace(twoPools("", ""), "group: g", "group: G", 1):      `price_group "g" is spelt "G"`,
		"external: bill":                                                  "external",
	} {
		_, err := config.Parse([]byte(text))
		assert.ErrorContains(t, err, want, text)
	}
}
