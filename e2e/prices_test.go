//go:build live

package e2e

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
)

func TestLiveLiteLLMChargesWhatGputollDoes(t *testing.T) {
	const pool = `
usd_rate: 1.0837
pools:
  - {name: main, from: 2020-01-01, gpus: 4, cost_per_gpu_hour: 2.40, models: ["acme/*"],
     input_tokens_per_second: 8600, output_tokens_per_second: 3000, utilization: 0.6}
`
	s := newStack(t, setup{extra: pool})
	var printed []struct {
		Params map[string]string `yaml:"litellm_params"`
	}
	require.NoError(t, yaml.Unmarshal([]byte(s.cli(t, "litellm", "prices")), &printed))
	require.Len(t, printed, 1)
	params := make(map[string]any)
	for key, price := range printed[0].Params {
		params[key] = json.Number(price) // reaches LiteLLM's YAML spelled as it was printed
	}

	proxy := startLiteLLM(t, s, litellmSetup{
		callbacks: []string{"otel"}, params: params, env: []string{"USE_OTEL_LITELLM_REQUEST_SPAN=true"},
		amend: func(config object, _ string) {
			config["general_settings"].(object)["custom_auth"] = "stored.authenticate"
		},
	})
	call := proxy.chat(t, nil)
	call.settle(t, s)
	rows := s.usage(t, "team")
	require.Len(t, rows, 1)
	ours := rows[0].Cost.Mul(decimal.RequireFromString("1.0837"))
	theirs, err := decimal.NewFromString(call.header.Get("X-Litellm-Response-Cost"))
	require.NoError(t, err)
	t.Logf("USD %s in gputoll, %s in LiteLLM", ours, theirs)
	assert.InEpsilon(t, ours.InexactFloat64(), theirs.InexactFloat64(), 1e-12)

	t.Setenv("LITELLM_MASTER_KEY", litellmTeamKey)
	assert.Contains(t, s.cli(t, "litellm", "prices", "--proxy", proxy.url), `- model_name: "chat"`)
	assert.Contains(t, s.cli(t, "litellm", "prices", "--check", "--proxy", proxy.url), "No price has drifted. Deployments checked: 1;")

	dearer := writeFile(t, "dearer.yaml", strings.Replace(pool, "2.40", "2.41", 1))
	output, err := gputoll(t, "litellm", "prices", "--check", "--proxy", proxy.url, "--config", dearer)
	require.Error(t, err)
	assert.Regexp(t, `chat .* main +output_cost_per_token +`+printed[0].Params["output_cost_per_token"], output)

	output, err = gputoll(t, "litellm", "prices", "--apply", "--proxy", proxy.url, "--config", dearer)
	require.Error(t, err)
	assert.Regexp(t, `(?s)chat .*: not written, because it is in the proxy's YAML file.*- model_name: "chat"`, output)

	t.Setenv("LITELLM_MASTER_KEY", "sk-live-viewer") // from here on the proxy also has the model "stored"
	output, err = gputoll(t, "litellm", "prices", "--apply", "--proxy", proxy.url, "--config", writeFile(t, "same.yaml", pool))
	require.Error(t, err)
	assert.Regexp(t, `stored .*: failed: .* 403 Forbidden: .* a proxy admin's`, output)

	t.Setenv("LITELLM_MASTER_KEY", "sk-live-admin")
	assert.Regexp(t, `stored .*: written and read back`, s.cli(t, "litellm", "prices", "--apply", "--proxy", proxy.url))
	assert.Regexp(t, `stored .*: already right`, s.cli(t, "litellm", "prices", "--apply", "--proxy", proxy.url))
	header, _ := proxy.do(t, http.MethodPost, "/v1/chat/completions", `{"model": "stored", "messages": [{"role": "user", "content": "hi"}]}`, nil)
	assert.Equal(t, call.header.Get("X-Litellm-Response-Cost"), header.Get("X-Litellm-Response-Cost"))
	_, listed := proxy.do(t, http.MethodGet, "/model/info", "", nil)
	assert.Contains(t, string(listed), `"merge_reasoning_content_in_choices":true`, "an update turns it off unless it is repeated")
}
