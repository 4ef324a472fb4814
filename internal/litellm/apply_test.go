package litellm

import (
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/internal/config"
	"github.com/gputoll/gputoll/internal/model/gputime"
	fake "github.com/gputoll/gputoll/internal/testutil/litellmtest"
)

const (
	input, output, cached = "input_cost_per_token", "output_cost_per_token", "cache_read_input_token_cost"

	flat     = `from: 1990-01-01, gpus: 1, cost_per_gpu_hour: 2, price_per_million: {input: 0.2, cached_input: 0.02, output: 1}`
	onePool  = `[{name: main, ` + flat + `}]`
	measured = `[{name: main, from: 1990-01-01, gpus: 1, cost_per_gpu_hour: 3.6, utilization: 1}]`
)

func termsOf(t *testing.T, pools string, fits ...*gputime.Fit) Terms {
	t.Helper()
	cfg, err := config.Parse([]byte("currency: USD\npools: " + pools))
	require.NoError(t, err)
	return Terms{Tariff: cfg.Tariff.WithFits(func(*pricing.Pool) []*gputime.Fit { return fits }), Tolerance: 0.02}
}

// apply returns each deployment by its name.
func apply(t *testing.T, proxy *fake.Proxy, key string, terms Terms) map[string]Model {
	t.Helper()
	list, err := (&Client{URL: "http://127.0.0.1", Key: key, HTTP: &http.Client{Transport: proxy}}).Apply(t.Context(), terms)
	require.NoError(t, err)
	models := make(map[string]Model)
	for _, m := range list.Models {
		assert.NotContains(t, m.Explain(), key)
		models[m.Name] = m
	}
	return models
}

func patched(proxy *fake.Proxy) []string {
	_, ids := proxy.Calls()
	return ids
}

func pricesOf(m *fake.Model) []any { return []any{m.Params[input], m.Params[output], m.Params[cached]} }

func TestApplyWritesOnlyWhatDiffers(t *testing.T) {
	chat, embed, inFile := fake.Served("a chat?", "chat"), fake.Served("embed", "embed"), fake.Served("file", "chat")
	chat.Params["merge_reasoning_content_in_choices"], chat.Params["use_litellm_proxy"], inFile.InFile = true, "None", true
	proxy := &fake.Proxy{Models: []*fake.Model{inFile, chat, chat, embed, fake.Served("stray", "other")}}
	terms := termsOf(t, `[{name: main, models: [chat], `+flat+`},
  {name: embed, models: [embed], from: 1990-01-01, gpus: 1, cost_per_gpu_hour: 2, price_per_million: {input: 0.01, cached_input: 0}}]`)

	models := apply(t, proxy, fake.Admin, terms)
	assert.Equal(t, []string{"a chat?", "embed"}, patched(proxy))
	assert.Equal(t, []Outcome{Written, Written, InFile, Skipped}, []Outcome{models["a chat?"].Outcome, models["embed"].Outcome, models["file"].Outcome, models["stray"].Outcome})
	assert.Equal(t, []any{2e-7, 1e-6, 2e-8}, pricesOf(chat))
	assert.Equal(t, []any{1e-8, nil, 1e-15}, pricesOf(embed))
	assert.Equal(t, true, chat.Params["merge_reasoning_content_in_choices"])

	assert.Equal(t, Unchanged, apply(t, proxy, fake.Admin, terms)["embed"].Outcome)
	assert.Empty(t, patched(proxy))
	chat.Params[output] = 1.001e-6
	apply(t, proxy, fake.Admin, terms)
	assert.Equal(t, []string{"a chat?"}, patched(proxy), "a configured price has no tolerance")
}

func TestApplyNeverTouchesAVendor(t *testing.T) {
	at := func(id, model, base string) *fake.Model {
		return &fake.Model{ID: id, Params: fake.Params{"model": model, "api_base": base}}
	}
	for pools, want := range map[string][]string{
		onePool: {"private"},
		`[{name: main, models: ["*", azure/gpt], ` + flat + `}]`: {"private", "public"},
	} {
		proxy := &fake.Proxy{Models: []*fake.Model{
			at("claude", "anthropic/claude", ""), at("bare", "gpt-4o", ""), at("default", "openai/gpt-4o", ""),
			at("named", "openai/gpt-4o", "https://api.openai.com/v1"), at("reserved", "azure/gpt", "https://tenant.example.com"),
			at("private", "openai/m", "http://vllm:8000/v1"), at("public", "openai/m", "https://llm.example.com/v1"),
		}}
		apply(t, proxy, fake.Admin, termsOf(t, pools))
		assert.Equal(t, want, patched(proxy), pools)
	}
}

func TestApplyWritesMeasuredAveragesAndNothingUnknown(t *testing.T) {
	fit := func(model string, averages gputime.Vector) *gputime.Fit {
		return &gputime.Fit{Models: []string{model}, Method: gputime.StepTime, Replicas: 1, Averages: averages}
	}
	withChatInput := func(picoseconds int64) Terms {
		return termsOf(t, measured, fit("chat", gputime.Vector{Input: picoseconds, CachedInput: 1, Output: 1e9}),
			fit("embed", gputime.Vector{Input: 1e7}), fit("whisper", gputime.Vector{}), fit("tiny", gputime.Vector{Input: 1}))
	}
	proxy := &fake.Proxy{}
	for _, model := range []string{"chat", "embed", "*", "whisper", "tiny", "new"} {
		proxy.Models = append(proxy.Models, fake.Served(model, model))
	}
	assert.Contains(t, apply(t, proxy, fake.Admin, termsOf(t, measured))["chat"].Explain(), "still measuring")
	assert.Empty(t, patched(proxy))

	models := apply(t, proxy, fake.Admin, withChatInput(1e8))
	assert.Equal(t, []string{"chat", "embed", "*"}, patched(proxy))
	assert.Equal(t, []any{1e-7, 1e-6, 1e-15}, pricesOf(proxy.Models[0]))
	assert.Equal(t, []any{1e-8, nil, 1e-15}, pricesOf(proxy.Models[1]))
	assert.Contains(t, models["whisper"].Explain(), "no price per token")
	assert.True(t, models["new"].Measuring())
	assert.False(t, models["new"].NeedsAttention())

	apply(t, proxy, fake.Admin, withChatInput(1.01e8))
	assert.Empty(t, patched(proxy))
	apply(t, proxy, fake.Admin, withChatInput(1.03e8))
	assert.Equal(t, []string{"chat", "*"}, patched(proxy))

	list, err := withChatInput(1e8).PoolPrices(time.Now())
	require.NoError(t, err)
	var text strings.Builder
	require.NoError(t, list.WriteYAML(&text))
	assert.Regexp(t, `(?s)models: \["embed"].*# \["whisper"] in pool "main": priced by time.*models: \["\*"].*measured averages\n +input_cost_per_token: 0.0000001\n`, text.String())
}

func TestApplyNamesTheCauseOfAFailure(t *testing.T) {
	for want, c := range map[string]struct {
		spoil  func(*fake.Proxy)
		key    string
		second Outcome
	}{
		"500 Internal Server Error: the proxy has no database":      {func(p *fake.Proxy) { p.NoDatabase = true }, fake.Admin, Failed},
		"400 Bad Request: set general_settings.store_model_in_db":   {func(p *fake.Proxy) { p.NotStoring = true }, fake.Admin, Failed},
		"must be the master key or a proxy admin's":                 {func(*fake.Proxy) {}, fake.Reader, Failed},
		"404 Not Found: the model has just been deleted":            {func(p *fake.Proxy) { p.Models[0].Deleted = true }, fake.Admin, Written},
		"reading back " + cached + " is not set instead of 0.00000": {func(p *fake.Proxy) { p.Models[0].Loses = cached }, fake.Admin, Written},
	} {
		proxy := &fake.Proxy{Models: []*fake.Model{fake.Served("a", "m"), fake.Served("b", "m")}}
		c.spoil(proxy)
		models := apply(t, proxy, c.key, termsOf(t, onePool))
		assert.Equal(t, []string{"a", "b"}, patched(proxy))
		assert.Contains(t, models["a"].Error, want)
		assert.True(t, models["a"].NeedsAttention())
		assert.Equal(t, c.second, models["b"].Outcome, want)
	}
}

func TestApplyWaitsForTheProxysOtherProcesses(t *testing.T) {
	for lag, want := range map[time.Duration]Outcome{30 * time.Second: Written, time.Hour: Failed} {
		synctest.Test(t, func(t *testing.T) {
			proxy, began := &fake.Proxy{Models: []*fake.Model{fake.Served("a", "m")}, Lag: lag}, time.Now()
			assert.Equal(t, want, apply(t, proxy, fake.Admin, termsOf(t, onePool))["a"].Outcome)
			assert.Equal(t, []string{"a"}, patched(proxy))
			assert.Less(t, time.Since(began), 40*time.Second)
		})
	}
}
