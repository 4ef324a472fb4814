//go:build live

package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/api"
	"github.com/gputoll/gputoll/internal/standin/langfusetest"
)

const (
	litellmTeamKey   = "sk-live-search" // as in testdata/litellm/hooks.py
	litellmMasterKey = "sk-live-master"
	litellmPrompt    = "a prompt that must stay private"
	litellmAnswer    = "an answer that must stay private"
)

// litellmSetup says how to run a LiteLLM proxy with one model, "chat".
type litellmSetup struct {
	callbacks []string
	// params is laid over the model's litellm_params, which by default mock an answer of 10 tokens in and 20 out.
	params map[string]any
	env    []string
	// amend changes the configuration of the proxy that will be at the URL.
	amend func(config object, url string)
}

// object is a JSON object.
type object = map[string]any

// litellm is a real LiteLLM proxy.
type litellm struct{ url string }

// startLiteLLM starts the proxy of the environment in LITELLM_ENV, with both callbacks pointed at the stack.
func startLiteLLM(t *testing.T, s *stack, options litellmSetup) *litellm {
	t.Helper()
	bin := filepath.Join(os.Getenv("LITELLM_ENV"), "bin")
	require.NotEmpty(t, os.Getenv("LITELLM_ENV"), "set LITELLM_ENV to an environment with LiteLLM; .ci/install makes one")
	require.FileExists(t, filepath.Join(bin, "litellm"))

	addresses := freeAddresses(t, 2)
	host, port, err := net.SplitHostPort(addresses[0])
	require.NoError(t, err)
	params := map[string]any{
		"model": "hosted_vllm/acme/chat-large", "api_base": "http://" + addresses[1] + "/v1", "api_key": "unused", "mock_response": litellmAnswer,
	}
	maps.Copy(params, options.params)
	proxy := &litellm{url: "http://" + addresses[0]}
	settings := object{
		"model_list":       []any{map[string]any{"model_name": "chat", "litellm_params": yamlNumbers(params)}},
		"litellm_settings": map[string]any{"callbacks": append([]string{}, options.callbacks...), "telemetry": false, "disable_hf_tokenizer_download": true},
		"general_settings": map[string]any{"master_key": litellmMasterKey, "custom_auth": "hooks.authenticate", "always_include_stream_usage": true},
	}
	if options.amend != nil {
		options.amend(settings, proxy.url)
	}
	config, err := json.Marshal(settings) // JSON is YAML
	require.NoError(t, err)
	// LiteLLM looks for the hooks beside its configuration.
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/litellm")))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "config.yaml"), config, 0o600))

	// An empty environment keeps the developer's own keys and endpoints from the proxy.
	args := append([]string{
		"-i", "PATH=" + bin + ":/usr/bin:/bin", "HOME=" + dir, "PYTHONPATH=" + dir, "TZ=UTC",
		// Without these it downloads at start-up.
		"LITELLM_LOCAL_MODEL_COST_MAP=True", "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS=True", "LITELLM_LOCAL_BLOG_POSTS=True",
		"LITELLM_LOCAL_POLICY_TEMPLATES=True", "HF_HUB_OFFLINE=1", "DO_NOT_TRACK=1", "DISABLE_ADMIN_UI=True",
		"LANGFUSE_HOST=http://" + s.otlpHTTP, "LANGFUSE_OTEL_HOST=http://" + s.otlpHTTP,
		"LANGFUSE_PUBLIC_KEY=" + publicKey, "LANGFUSE_SECRET_KEY=" + secretKey,
		"OTEL_EXPORTER=otlp_http", "OTEL_ENDPOINT=http://" + s.otlpHTTP + "/v1/traces", "OTEL_BSP_SCHEDULE_DELAY=100",
	}, options.env...)
	start(t, "env", nil, append(args,
		filepath.Join(bin, "litellm"), "--config", filepath.Join(dir, "config.yaml"), "--host", host, "--port", port, "--telemetry", "False")...)

	await(t, func() error {
		_, err := (&api.Client{URL: proxy.url}).Do(t.Context(), http.MethodGet, "/health/liveliness", nil)
		return err
	})
	return proxy
}

// yamlNumbers spells out floats, because Python's YAML reads 2e-7 as a string.
func yamlNumbers(params map[string]any) map[string]any {
	for name, value := range params {
		if number, ok := value.(float64); ok {
			params[name] = json.Number(decimal.NewFromFloat(number).String())
		}
	}
	return params
}

// do makes a request with the team's key, requires success, and returns the answer.
func (l *litellm) do(t *testing.T, method, path, body string, header http.Header) (http.Header, []byte) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, l.url+path, strings.NewReader(body))
	require.NoError(t, err)
	request.Header.Set("Authorization", "Bearer "+litellmTeamKey)
	request.Header.Set("Content-Type", "application/json")
	maps.Copy(request.Header, header)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, response.StatusCode, "%s", answer)
	return response.Header, answer
}

// completion is what a client learns of a chat request.
type completion struct {
	ID     string `json:"id"`
	header http.Header
}

func (l *litellm) chat(t *testing.T, header http.Header) (c completion) {
	t.Helper()
	var answer []byte
	c.header, answer = l.do(t, http.MethodPost, "/v1/chat/completions",
		fmt.Sprintf(`{"model": "chat", "messages": [{"role": "user", "content": %q}]}`, litellmPrompt), header)
	require.NoError(t, json.Unmarshal(answer, &c))
	require.NotEmpty(t, c.ID)
	return c
}

func (c completion) inLedger(t *testing.T, s *stack) []api.Request {
	t.Helper()
	found, err := s.client.Find(t.Context(), c.ID)
	require.NoError(t, err)
	return found.Requests
}

// settle waits until the request has gone all the way to Langfuse.
func (c completion) settle(t *testing.T, s *stack) {
	t.Helper()
	await(t, func() error {
		if len(c.inLedger(t, s)) == 0 || len(pricedObservations(s)) == 0 {
			return fmt.Errorf("%s is not yet in the ledger and in Langfuse", c.ID)
		}
		return nil
	})
	s.drain(t)
}

func pricedObservations(s *stack) (priced []langfusetest.Observation) {
	for _, o := range s.langfuse.Observations() {
		if len(o.Cost) > 0 || len(o.Usage) > 0 {
			priced = append(priced, o)
		}
	}
	return priced
}
