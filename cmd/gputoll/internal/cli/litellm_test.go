package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/gputoll/gputoll/internal/litellm"
)

const (
	pricedPools = `
pools:
  - {name: main, from: 2020-01-01, gpus: 4, cost_per_gpu_hour: 2.50, models: ["acme/chat*"], price_per_million: {input: 0.20, cached_input: 0.02, output: 1}}
  - {name: embed, from: 2020-01-01, gpus: 1, cost_per_gpu_hour: 3.60, models: ["acme/embed*"], input_tokens_per_second: 1000, cached_input_factor: 0,
     model_throughputs: [{models: [acme/embed-small], input_tokens_per_second: 4000}]}
`
	pricedInUSD = "usd_rate: 1.10" + pricedPools

	rightDeployment = `{"model_name": "chat", "litellm_params": {"model": "hosted_vllm/acme/chat", "input_cost_per_token": 2.2000000000000004e-07,
		"output_cost_per_token": "1.1e****e-06"}, "model_info": {"output_cost_per_token": 1.1e-06, "cache_read_input_token_cost": 2.2e-08}}`
	externalDeployment = `{"model_name": "claude", "litellm_params": {"model": "anthropic/*"}}`
	staleDeployment    = `{"model_name": "old", "litellm_params": {"model": "hosted_vllm/acme/chat-old", "input_cost_per_token": 2e-07, "output_cost_per_token": 1.1e-06}}`
	strayDeployment    = `{"model_name": "stray", "litellm_params": {"model": "hosted_vllm/other", "input_cost_per_token": 1e-06}}`
)

func runPrices(t *testing.T, g globals, config string, args ...string) (string, error) {
	t.Helper()
	g.configFile = filepath.Join(t.TempDir(), "gputoll.yaml")
	require.NoError(t, os.WriteFile(g.configFile, []byte(config), 0o600))
	var out bytes.Buffer
	cmd := g.litellmCommand()
	cmd.SilenceUsage, cmd.SilenceErrors = true, true
	cmd.SetOut(&out)
	cmd.SetArgs(append([]string{"prices"}, args...))
	err := cmd.ExecuteContext(t.Context())
	return out.String(), err
}

func mockProxy(t *testing.T, deployments ...string) string {
	t.Helper()
	t.Setenv("LITELLM_MASTER_KEY", "sk-test")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path != "/model/info":
			fmt.Fprint(w, "{}")
		case r.Header.Get("Authorization") != "Bearer sk-test":
			w.WriteHeader(http.StatusUnauthorized)
		default:
			fmt.Fprintf(w, `{"data": [%s]}`, strings.Join(deployments, ","))
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestPricesFromTheConfiguration(t *testing.T) {
	out, err := runPrices(t, globals{}, pricedInUSD)
	require.NoError(t, err)
	assert.Contains(t, out, `models: ["acme/chat*"]
  litellm_params:
    input_cost_per_token: 0.00000022
    output_cost_per_token: 0.0000011
    cache_read_input_token_cost: 0.000000022
`)
	assert.Regexp(t, `embed-small"]\n.*\n +input_cost_per_token: 0.000000275\n.*: 0.000000000000001 # the pool has no such rate.*\n.*: 0.000000000000001 # the rate is 0`, out)
	var parsed []struct {
		Params map[string]float64 `yaml:"litellm_params"`
	}
	require.NoError(t, yaml.Unmarshal([]byte(out), &parsed))
	require.Len(t, parsed, 3)
	assert.InEpsilon(t, 1.1e-6, parsed[2].Params["input_cost_per_token"], 1e-12)
}

func TestPricesOfAProxy(t *testing.T) {
	out, err := runPrices(t, globals{}, pricedInUSD, "--proxy", mockProxy(t, staleDeployment, externalDeployment, strayDeployment))
	require.NoError(t, err)
	assert.Regexp(t, `- model_name: "old".*\n.*\n +model: "hosted_vllm/acme/chat-old"\n +input_cost_per_token: 0.00000022\n`, out)
	assert.Regexp(t, `# "claude".*external`, out)
	assert.Regexp(t, `# "stray".*no pool`, out)
}

func TestCheckingPrices(t *testing.T) {
	out, err := runPrices(t, globals{}, pricedInUSD, "--check", "--proxy", mockProxy(t, rightDeployment, externalDeployment)+"/")
	require.NoError(t, err)
	assert.Equal(t, "No price has drifted. Deployments checked: 1; external, left alone: 1.\n", out)

	out, err = runPrices(t, globals{}, pricedInUSD, "--check", "--proxy", mockProxy(t, rightDeployment, staleDeployment))
	require.Error(t, err)
	assert.Regexp(t, `GPUTOLL\nold .* input_cost_per_token +0.0000002 +0.00000022\nold .* cache_read_input_token_cost +not set +0.000000022\n$`, out)

	out, err = runPrices(t, globals{json: true}, pricedInUSD, "--check", "--proxy", mockProxy(t, strayDeployment))
	require.Error(t, err)
	var list litellm.PriceList
	require.NoError(t, json.Unmarshal([]byte(out), &list))
	assert.Equal(t, []litellm.Model{{Name: "stray", Model: "hosted_vllm/other", State: "unpriced"}}, list.Models)
}

func TestPricesRefusals(t *testing.T) {
	_, err := runPrices(t, globals{}, pricedPools)
	require.ErrorContains(t, err, "set usd_rate to the US dollars that one EUR buys")

	_, err = runPrices(t, globals{}, "currency: EUR\nusd_rate:\u00a01.10"+pricedPools)
	require.ErrorContains(t, err, "line 2 has a non-breaking space")
	_, err = runPrices(t, globals{}, "```yaml\n"+pricedInUSD+"```\n")
	require.ErrorContains(t, err, "remove the Markdown fence on line 1")

	proxy := mockProxy(t)
	t.Setenv("LITELLM_MASTER_KEY", "wrong")
	for want, args := range map[string][]string{
		"--check needs --proxy":              {"--check"},
		"no pool is in force on 2019-01-01":  {"--at", "2019-01-01"},
		"must begin with http://":            {"--proxy", strings.TrimPrefix(proxy, "http://")},
		"check LITELLM_MASTER_KEY":           {"--proxy", proxy},
		"does not answer like a LiteLLM pro": {"--proxy", proxy + "/other"},
	} {
		_, err := runPrices(t, globals{}, pricedInUSD, args...)
		require.ErrorContains(t, err, want)
	}
}
