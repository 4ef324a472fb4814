package doctor

import (
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/api"
	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/internal/model/match"
	"github.com/gputoll/gputoll/internal/model/sighting"
	"github.com/gputoll/gputoll/internal/standin/langfusetest"
)

func TestWhatCannotBeCheckedIsNotOK(t *testing.T) {
	d := newDoctor(t, "")
	d.API = &api.Client{URL: hangingUp(t)}
	report := d.Run(t.Context())
	expect(t, report.Findings, "warning config: No pools", "warning config: usd_rate", "warning config: langfuse.host",
		"problem gputoll: listen.http", "unchecked ledger: Start", "unchecked langfuse: langfuse.host",
		"unchecked litellm: litellm.url", "unchecked file: --litellm-config", "unchecked probe: --probe")
	assert.Zero(t, report.Count(OK))
}

func langfuseAt(host string) string {
	return fmt.Sprintf("langfuse: {host: %q, public_key: pk, secret_key: SECRET}\n", host)
}

func TestEveryProjectsKeysAreTriedAndNothingIsStored(t *testing.T) {
	server := langfusetest.New(langfusetest.Project{PublicKey: "pk", SecretKey: "SECRET"})
	defer server.Close()
	d := newDoctor(t, langfuseAt(server.URL+"/api/public/otel")+"teams: {legal: {langfuse: {public_key: pk2, secret_key: SECRET2}}, other: {baseline: 1}}")
	expect(t, d.checkLangfuse(t.Context()), "problem langfuse: teams.legal.langfuse.secret_key")
	server.AddProject(langfusetest.Project{PublicKey: "pk2", SecretKey: "SECRET2"})
	expect(t, d.checkLangfuse(t.Context()))
	assert.Equal(t, []int{200, 401, 200, 200}, server.Statuses())
	assert.Empty(t, server.Observations())
}

func TestLangfuseFaults(t *testing.T) {
	elsewhere := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("a redirect was followed") })
	redirecting := serve(t, func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, elsewhere, http.StatusTemporaryRedirect)
	})
	for host, want := range map[string]string{
		strings.Replace(hangingUp(t), "//", "//SECRET:SECRET@", 1): "problem langfuse: cannot be reached",
		answering(t, 200, "<html>Sign in"):                         "problem langfuse: base URL",
		answering(t, 403, "SECRET"):                                "problem langfuse: suspended",
		answering(t, 429, "{}"):                                    "warning langfuse: sampling.baseline",
		answering(t, 503, "{}"):                                    "problem langfuse: HTTP 503",
		redirecting:                                                "problem langfuse: HTTP 307",
	} {
		expect(t, newDoctor(t, langfuseAt(host)).checkLangfuse(t.Context()), want)
	}
}

func TestLangfuseBehindAPrivateAuthority(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"data": [{"id": "p"}]}`) }))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	d := newDoctor(t, langfuseAt(server.URL))
	expect(t, d.checkLangfuse(t.Context()), "problem langfuse: not trusted")
	d.Config.Langfuse.CAFile = filepath.Join(t.TempDir(), "ca.pem")
	expect(t, d.checkLangfuse(t.Context()), "problem langfuse: Correct langfuse.ca_file")
	require.NoError(t, os.WriteFile(d.Config.Langfuse.CAFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	expect(t, d.checkLangfuse(t.Context()))
}

func TestMetricsTargets(t *testing.T) {
	for address, want := range map[string]string{
		answering(t, 200, "vllm:prompt_tokens_total 0\n"):     "",
		answering(t, 200, "ray_vllm_prompt_tokens_total 0\n"): "",
		answering(t, 200, "ray_vllm:prompt_tokens_total 0\n"): "",
		answering(t, 200, "sglang:num_queue_reqs 0\n"):        "",
		answering(t, 200, "vllm:num_requests_waiting 0\n"):    "problem metrics: lacks vLLM's token counters",
		answering(t, 200, "llm_d_epp_request_total 3\n"):      "problem metrics: endpoint picker",
		answering(t, 200, "ray_node_cpu_count 3\n"):           "problem metrics: log_engine_metrics",
		answering(t, 200, "up 1\n"):                           "problem metrics: SGLang with --enable-metrics",
		answering(t, 200, "process_open_fds 3\n"):             "problem metrics: --disable-log-stats",
		answering(t, 500, "SECRET") + "/metrics?token=SECRET": "problem metrics: cannot be scraped",
	} {
		expect(t, newDoctor(t, testPool+fmt.Sprintf("    metrics: [%q]", address)).checkTargets(t.Context()), lines(want)...)
	}
	expect(t, newDoctor(t, testPool).checkTargets(t.Context()), "unchecked metrics: has no metrics")
	expect(t, judgeScrapes(&pricing.Pool{Name: "main"}, nil), "unchecked metrics: scaled to zero")
	assert.Empty(t, newDoctor(t, testPool+"    until: 2021-01-01").checkTargets(t.Context()))
}

func healthyCall() api.Request {
	return api.Request{
		Status: match.StatusOK, Model: "acme/chat", Team: "search", Engine: "vllm-a", MatchRule: match.ByResponseID, Usage: match.UsageEngine,
		Pool: "main", Pricing: pricing.Priced, Cost: new(decimal.New(1, -5)),
	}
}

func changed(change func(*api.Request)) api.Request {
	call := healthyCall()
	change(&call)
	return call
}

func untraced(r *api.Request)  { r.Engine, r.MatchRule, r.Usage = "", "", match.UsageGateway }
func external(r *api.Request)  { untraced(r); r.Pricing, r.Cost = pricing.External, nil }
func nameless(r *api.Request)  { r.Engine = "vllm" }
func alone(r *api.Request)     { r.MatchRule = match.Alone }
func unpriced(r *api.Request)  { r.Pricing, r.Cost = pricing.Unpriced, nil }
func uncounted(r *api.Request) { r.Usage, r.Cost = match.UsageMissing, nil }

func TestRecentLedger(t *testing.T) {
	good := healthyCall()
	for want, requests := range map[string][]api.Request{
		"":                                    {good, changed(external)},
		"unchecked ledger: No call succeeded": nil,
		"problem ledger.gateway: litellm_settings.callbacks":                                {changed(alone)},
		"warning ledger.gateway: 1 of 2":                                                    {good, changed(alone)},
		"problem ledger.engines: --otlp-traces-endpoint; unchecked ledger.names: No engine": {changed(untraced)},
		`problem ledger.engines: "acme/small"`:                                              {good, changed(func(r *api.Request) { untraced(r); r.Model = "acme/small" })},
		"warning ledger.engines: 1 of 2":                                                    {good, changed(untraced)},
		"unchecked ledger.engines: external; unchecked ledger.names: No engine":             {changed(external)},
		"warning ledger.names: OTEL_SERVICE_NAME":                                           {good, changed(nameless)},
		"problem ledger.usage: always_include_stream_usage":                                 {good, changed(uncounted)},
		"problem ledger.engines: SGLang with --enable-trace; unchecked ledger.names: llm-d": {changed(untraced)},
		"warning ledger.flags: OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT":                             {good, changed(func(r *api.Request) { r.Flag = sighting.FaultAttributes })},
		"warning ledger.flags: 1 of 2 recent calls had a call type":                         {good, changed(func(r *api.Request) { r.Flag = sighting.FaultCallType })},
		"problem ledger.prices: pools":                                                      {good, changed(unpriced)},
	} {
		d := newDoctor(t, testPool)
		d.API = ledgerOf(t, func() []api.Request { return requests })
		expect(t, d.checkService(t.Context()), lines(want)...)
	}
	d := newDoctor(t, testPool)
	d.API = &api.Client{URL: answering(t, 401, "")}
	expect(t, d.checkLedger(t.Context()), "unchecked ledger: GPUTOLL_TOKEN")
}

func proxyAt(url string) string { return fmt.Sprintf("litellm: {url: %q, key: SECRET}\n", url) }

func TestProxyPricesAndVersion(t *testing.T) {
	const right = `"model": "hosted_vllm/acme/chat", "input_cost_per_token": 2.2e-7, "output_cost_per_token": 1.1e-6, "cache_read_input_token_cost": 2.2e-8`
	for _, c := range []struct{ params, version, want string }{
		{right, "1.98.0", ""},
		{`"model": "anthropic/claude"`, "1.100.1", ""},
		{`"model": "hosted_vllm/other"`, "2.0.0", `problem litellm.prices: No pool prices "chat"`},
		{`"model": "hosted_vllm/acme/chat"`, "1.99.0", "warning litellm.prices: budgets never run out"},
		{strings.Replace(right, "2.2e-7", "3e-7", 1), "1.99.0", "warning litellm.prices: not gputoll's"},
		{right, "1.82.6", "warning litellm.version: has not been verified"},
		{right, "1.9.0", "warning litellm.version: 1.9.0 is below"},
		{right, "", "unchecked litellm.version: litellm --version"},
	} {
		url := answering(t, 200, fmt.Sprintf(`{"litellm_version": %q, "data": [{"model_name": "chat", "litellm_params": {%s}}]}`, c.version, c.params))
		expect(t, newDoctor(t, testPool+proxyAt(url)).checkProxy(t.Context()), lines(c.want)...)
	}
	for _, url := range []string{answering(t, 401, "SECRET"), hangingUp(t)} {
		expect(t, newDoctor(t, testPool+proxyAt(url)).checkProxy(t.Context()), "problem litellm.prices: litellm.key", "unchecked litellm.version: ")
	}
	expect(t, newDoctor(t, testPool+proxyAt(answering(t, 200, `{"data": []}`))).checkPrices(t.Context()), "unchecked litellm.prices: no models")
}

func TestAFixedServiceNameNeedsEndpoints(t *testing.T) {
	pool := func(name, service string) string {
		return fmt.Sprintf("  - {name: %s, from: 2020-01-01, gpus: 1, cost_per_gpu_hour: 2, price_per_million: {input: 1}, services: [%s], metrics: [%q]}\n",
			name, service, answering(t, 200, "sglang:num_queue_reqs 0\n"))
	}
	calls := []api.Request{changed(func(r *api.Request) { r.Engine = "sglang" })}
	one := newDoctor(t, "pools:\n"+pool("a", "sglang"))
	expect(t, append(one.checkTargets(t.Context()), one.judgeNames(calls)))
	expect(t, newDoctor(t, "pools:\n"+pool("a", "sglang-a")).checkTargets(t.Context()), "warning metrics: endpoints")
	two := newDoctor(t, "pools:\n"+pool("a", "sglang")+pool("b", "sglang"))
	expect(t, []Finding{two.judgeNames(calls)}, "warning ledger.names: endpoints")
}

// guarded answers a route only to the key SECRET, and has an empty /health/readiness.
func guarded(t *testing.T, route, body string) string {
	return serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == route && r.Header.Get("Authorization") == "Bearer SECRET":
			fmt.Fprint(w, body)
		case r.URL.Path == route:
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path != "/health/readiness":
			w.WriteHeader(http.StatusNotFound)
		}
	})
}

func TestTheVersionIsReadFromEitherRoute(t *testing.T) {
	for _, route := range versionRoutes {
		finding := newDoctor(t, proxyAt(guarded(t, route, `{"litellm_version": "1.109.1"}`))).checkVersion(t.Context())
		assert.Equal(t, "LiteLLM 1.109.1 is not below 1.98.", finding.Summary, route)
	}
	d := newDoctor(t, proxyAt(guarded(t, "/health/readiness/details", "")))
	d.Config.LiteLLM.Key = "a user's"
	expect(t, []Finding{d.checkVersion(t.Context())}, "unchecked litellm.version: /health/readiness/details (HTTP 401)")
}

func TestTheProxysMetricsGetItsKey(t *testing.T) {
	url := guarded(t, "/metrics", "up 1\n")
	for settings, want := range map[string]string{
		"key: SECRET, metrics: [%q]":         "",
		"metrics: [%q]":                      "problem litellm.metrics: needs a key: set litellm.key",
		"key: SECRET, metrics: ['%s/other']": "problem litellm.metrics: Add prometheus",
	} {
		expect(t, newDoctor(t, "litellm: {"+fmt.Sprintf(settings, url)+"}").checkProxyMetrics(t.Context()), lines(want)...)
	}
}

func TestAPoolThatIsStillMeasuringIsFine(t *testing.T) {
	proxy := answering(t, 200, `{"data": [{"model_name": "chat", "litellm_params": {"model": "hosted_vllm/acme/chat"}}]}`)
	d := newDoctor(t, strings.Replace(testPool, "price_per_million", "# ", 1)+proxyAt(proxy))
	call := changed(func(r *api.Request) { unpriced(r); r.Cause = "still measuring" })
	d.API = ledgerOf(t, func() []api.Request { return []api.Request{call} })
	expect(t, append(d.checkLedger(t.Context()), judgeProbePrice(&call, "EUR")))
	expect(t, d.checkPrices(t.Context()))
	model, err := d.chooseModel(t.Context())
	require.NoError(t, err)
	assert.Equal(t, "chat", model)

	d.API = &api.Client{URL: answering(t, 200, `{"rates": [{"pool": "main", "per_million": {"input": "0.2"}}]}`)}
	expect(t, d.checkPrices(t.Context()), "warning litellm.prices: budgets never run out")
}
