package costprocessor

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/testutil/spantest"
)

func serveTariff(t *testing.T, text string) (*Config, *httptest.Server) {
	t.Helper()
	tariff := ledgertest.Config(t, text).Tariff
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		assert.NoError(t, json.NewEncoder(w).Encode(tariff))
	}))
	t.Cleanup(server.Close)
	config := NewFactory().CreateDefaultConfig().(*Config)
	config.CostService.HTTP.Endpoint, config.Directory = server.URL, t.TempDir()
	return config, server
}

func process(t *testing.T, config *Config, span spantest.Span) pcommon.Map {
	t.Helper()
	return spantest.Spans(spantest.Process(t, NewFactory(), config, spantest.Traces(span)))[0].Attributes()
}

func owner(model string) spantest.Span {
	return spantest.Call(1, 1, "id").With(spantest.Attrs{attr.UsageOwner: true, attr.Model: model})
}

func summary(attrs pcommon.Map) (parts []string) {
	for _, key := range []string{attr.CostState, attr.CostAmount, attr.CostCurrency, attr.CostTotalUSD, attr.CostUSDRate} {
		parts = append(parts, attr.Str(attrs, key))
	}
	return parts
}

func TestEurosAreConvertedAndTheRateIsRecorded(t *testing.T) {
	config, _ := serveTariff(t, ledgertest.Pool+"usd_rate: 1.10")
	assert.Equal(t, []string{"priced", "10", "EUR", "11", "1.1"}, summary(process(t, config, owner("m").Tokens(0, 10_000_000))))

	config, _ = serveTariff(t, ledgertest.Pool)
	assert.Equal(t, []string{"priced", "0.0007", "EUR", "", ""}, summary(process(t, config, owner("m"))), "euros never pass for dollars")
}

func TestUnknownIsNeverZero(t *testing.T) {
	config, server := serveTariff(t, ledgertest.Pool+"usd_rate: 1.10")
	assert.Equal(t, []string{"unpriced", "", "", "", ""}, summary(process(t, config, owner("stray"))))
	assert.Equal(t, []string{"external", "", "", "0.02", ""}, summary(process(t, config, owner("gpt").With(spantest.Attrs{attr.GatewayCost: 0.02}))))
	assert.Equal(t, []string{"free", "0", "EUR", "0", "1.1"}, summary(process(t, config, owner("m").Tokens(0, 0).With(spantest.Attrs{attr.UsageSource: "none"}))))

	server.Close()
	assert.Equal(t, "0.00077", attr.Str(process(t, config, owner("m")), attr.CostTotalUSD), "the last known rates outlast a restart")
	config.Directory = t.TempDir()
	assert.Equal(t, []string{"unknown", "", "", "", ""}, summary(process(t, config, owner("m"))))
}

func TestOnlyTheOwnerKeepsUsage(t *testing.T) {
	config, _ := serveTariff(t, ledgertest.Pool)
	engine := process(t, config, spantest.Engine(1, 2, "id"))
	assert.Zero(t, attr.Int(engine, attr.OutputTokens))
	assert.EqualValues(t, 500, attr.Int(engine, attr.ReportedPrefix+"output_tokens"))
	assert.Empty(t, attr.Str(engine, attr.CostState))

	other := process(t, config, spantest.Span{Trace: 1, ID: 3}.Tokens(7, 7))
	assert.EqualValues(t, 7, attr.Int(other, attr.OutputTokens), "an application's call to another provider is not ours")
}
