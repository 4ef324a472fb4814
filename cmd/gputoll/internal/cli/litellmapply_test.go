package cli

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	fake "github.com/gputoll/gputoll/internal/testutil/litellmtest"
	"github.com/gputoll/gputoll/internal/transport/costapi"
)

func TestApplyingPrices(t *testing.T) {
	inFile := fake.Served("file", "acme/chat")
	inFile.InFile = true
	proxy := &fake.Proxy{Models: []*fake.Model{fake.Served("chat", "acme/chat"), fake.Served("embed", "acme/embed"), inFile}}
	server := httptest.NewServer(proxy)
	defer server.Close()
	gateway := "\nlitellm: {url: " + server.URL + ", key: " + fake.Admin + "}"
	t.Setenv("LITELLM_MASTER_KEY", "")

	_, err := runPrices(t, globals{}, pricedPools+gateway, "--apply")
	require.ErrorContains(t, err, "set usd_rate")

	out, err := runPrices(t, globals{}, pricedInUSD+gateway, "--apply")
	require.ErrorContains(t, err, "still not gputoll's")
	assert.Regexp(t, `^chat .*: written and read back.\nembed .*: written.*\nfile .*YAML file.*\n\n#.*\n#.*\n- model_name: "file"`, out)

	proxy.Models = proxy.Models[:2]
	out, err = runPrices(t, globals{json: true}, pricedInUSD+gateway, "--apply")
	require.NoError(t, err)
	assert.Contains(t, out, `"outcome": "unchanged"`)
	_, err = runPrices(t, globals{}, pricedInUSD+gateway, "--check")
	require.NoError(t, err)

	t.Setenv("LITELLM_MASTER_KEY", "sk-canary-wrong")
	_, err = runPrices(t, globals{}, pricedInUSD+gateway, "--apply")
	require.ErrorContains(t, err, "401 Unauthorized: check LITELLM_MASTER_KEY")
	assert.NotContains(t, err.Error(), "canary")
}

func TestPricesThatNeedTheService(t *testing.T) {
	service := httptest.NewServer(nil)
	defer service.Close()
	g := globals{url: service.URL}
	out, err := runPrices(t, g, pricedInUSD+"  - {name: new, from: 2020-01-01, gpus: 1, cost_per_gpu_hour: 2}")
	require.ErrorContains(t, err, "measured prices come from the running cost service")
	assert.Regexp(t, `(?s)- pool: "main".*# \["\*"] in pool "new": measured, and the cost service could not be asked.\n$`, out)

	_, err = runPrices(t, g, pricedInUSD+"litellm: {prices: {spread_idle: true}}")
	require.ErrorContains(t, err, "idle cost comes from the running cost service")
	_, err = runPrices(t, g, pricedInUSD+"litellm: {prices: {spread_idle: true}}", "--spread-idle=false")
	require.NoError(t, err)
}

func TestMeasuredPricesAndIdleCostComeFromTheService(t *testing.T) {
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, map[string]string{
			costapi.FitsRoute: `{"pools": [{"name": "main", "fits": [{"models": ["m"], "replicas": 1, "averages": {"input": 100000000, "output": 1000000000}}]}]}`,
			"/api/v1/rates/suggestions": `{"pools": [{"pool": "main", "rates": [
				{"charged_per_million": {"input": "0.1", "output": "1"}, "real_per_million": {"input": "0.250001", "output": "2.5"}}]}]}`,
		}[r.URL.Path])
	}))
	defer service.Close()
	const file = "{currency: USD, pools: [{name: main, from: 2020-01-01, gpus: 1, cost_per_gpu_hour: 3.6, utilization: 1}]}"
	out, err := runPrices(t, globals{url: service.URL}, file)
	require.NoError(t, err)
	assert.Contains(t, out, "# measured averages\n    input_cost_per_token: 0.0000001\n    output_cost_per_token: 0.000001\n")

	out, err = runPrices(t, globals{url: service.URL}, file, "--spread-idle")
	require.NoError(t, err)
	assert.Contains(t, out, "times 2.5 for the idle cost of 7 days\n    input_cost_per_token: 0.000000250001\n    output_cost_per_token: 0.0000025\n")
}

func TestRefusalsOfPriceSettings(t *testing.T) {
	for settings, want := range map[string]string{
		"prices: {interval: 1h}":                  "prices.interval needs url",
		"prices: {interval: 1h}, url: litellm:80": "litellm: url: ",
		"prices: {interval: 10ms}":                "at least 1s",
		"prices: {tolerance: 2}":                  "0.02 for 2%",
	} {
		_, err := runPrices(t, globals{}, pricedInUSD+"litellm: {"+settings+"}")
		require.ErrorContains(t, err, want)
	}
	_, err := runPrices(t, globals{}, pricedInUSD, "--apply", "--at", "2030-01-01")
	require.ErrorContains(t, err, "[apply at]")
}
