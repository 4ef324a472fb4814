package doctor

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gputoll/gputoll/costsvc/api"
)

func TestMarkerIsKeptForEveryTeam(t *testing.T) {
	cfg := newDoctor(t, "sampling: {baseline: 0.1}\nteams: {rare: {baseline: 0.00001}, never: {baseline: 0}}").Config
	mark := newMarker(cfg)
	assert.True(t, kept(cfg, "rare", "", mark.traceID))
	assert.True(t, kept(cfg, "rare", mark.session, ""))
	assert.False(t, kept(cfg, "never", "", mark.traceID))
	assert.NotEqual(t, mark, newMarker(cfg))
}

func TestProbe(t *testing.T) {
	const (
		models = `{"data": [{"model_name": "paid", "litellm_params": {"model": "anthropic/claude"}},
			{"model_name": "vectors", "litellm_params": {"model": "hosted_vllm/acme/embed"}},
			{"model_name": "chat", "litellm_params": {"model": "hosted_vllm/acme/chat"}}]}`
		inLangfuse = `{"data": [{"id": "span", "totalCost": 0.000011}, {"id": "child", "totalCost": null}]}`
		notReached = "unchecked probe.engine: this far; unchecked probe.price: this far; unchecked probe.langfuse: this far"
	)
	for name, c := range map[string]struct {
		config, observations, want string
		gateway, langfuse          int
		lost                       bool
		change                     func(*api.Request)
	}{
		"healthy":         {},
		"refused":         {gateway: 401, want: "problem probe.gateway: GPUTOLL_PROBE_KEY; unchecked probe.ledger: this far; " + notReached},
		"failed":          {gateway: 500, want: "problem probe.gateway: HTTP 500; unchecked probe.ledger: this far; " + notReached},
		"lost":            {lost: true, want: "problem probe.ledger: OTEL_ENDPOINT; " + notReached},
		"engine only":     {change: alone, want: "problem probe.ledger: Only the engine"},
		"another trace":   {change: func(r *api.Request) { r.TraceID = "ab" }, want: "warning probe.ledger: did not continue"},
		"no engine":       {change: untraced, want: "problem probe.engine: --otlp-traces-endpoint"},
		"nameless":        {change: nameless, want: "warning probe.engine: OTEL_SERVICE_NAME"},
		"unpriced":        {change: unpriced, want: "problem probe.price: pools"},
		"no usage":        {change: uncounted, want: "problem probe.price: no token counts"},
		"external":        {change: external, want: "unchecked probe.engine: --model; unchecked probe.price: --model"},
		"baseline 0":      {config: "sampling: {baseline: 0}", want: "unchecked probe.langfuse: cannot be checked: with a baseline of 0"},
		"team at 0":       {config: "teams: {search: {baseline: 0}}", want: "unchecked probe.langfuse: teams.search.baseline"},
		"another session": {config: "sampling: {baseline: 0.001}", change: func(r *api.Request) { r.Session = "s" }, want: "unchecked probe.langfuse: outside the baseline"},
		"not in Langfuse": {observations: `{"data": []}`, want: "problem probe.langfuse: did not show"},
		"Langfuse v3":     {langfuse: 404, want: "unchecked probe.langfuse: v4"},
		"counted twice":   {observations: strings.Replace(inLangfuse, "null", "0.000011", 1), want: "warning probe.langfuse: 0.000022 USD in Langfuse"},
	} {
		t.Run(name, func(t *testing.T) {
			var call atomic.Pointer[api.Request]
			gateway := serve(t, func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path == "/model/info" {
					fmt.Fprint(w, models)
					return
				}
				var sent chatRequest
				assert.NoError(t, json.NewDecoder(r.Body).Decode(&sent))
				assert.Equal(t, "chat", sent.Model)
				assert.Equal(t, "Bearer SECRET", r.Header.Get("Authorization"))
				assert.Regexp(t, `^00-[0-9a-f]{32}-[0-9a-f]{16}-01$`, r.Header.Get("Traceparent"))
				seen := healthyCall()
				seen.TraceID, seen.SpanID, seen.Session, seen.End = r.Header.Get("Traceparent")[3:35], "span", sent.Metadata.Session, time.Now()
				if c.change != nil {
					c.change(&seen)
				}
				assert.Nil(t, call.Swap(&seen), "a second request was sent")
				w.WriteHeader(cmp.Or(c.gateway, http.StatusOK))
				fmt.Fprint(w, `{"id": "chatcmpl-1", "error": "SECRET"}`)
			})
			langfuse := answering(t, cmp.Or(c.langfuse, http.StatusOK), cmp.Or(c.observations, inLangfuse))
			d := newDoctor(t, testPool+proxyAt(gateway)+langfuseAt(langfuse)+c.config)
			d.Probe = &Probe{Wait: time.Nanosecond}
			d.API = ledgerOf(t, func() []api.Request {
				if c.lost {
					return nil
				}
				return []api.Request{*call.Load()}
			})
			findings := d.probe(t.Context())
			assert.Len(t, findings, len(hops))
			expect(t, findings, lines(c.want)...)
		})
	}
}

func TestProbeSendsNothingWithoutAModelOfOurOwn(t *testing.T) {
	gateway := serve(t, func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, http.MethodGet, r.Method)
		fmt.Fprint(w, `{"data": [{"model_name": "chat", "litellm_params": {"model": "hosted_vllm/acme/chat"}},
			{"model_name": "chat", "litellm_params": {"model": "anthropic/claude"}}]}`)
	})
	for text, want := range map[string]string{testPool: "litellm.url", testPool + proxyAt(gateway): "--model"} {
		d := newDoctor(t, text)
		d.Probe = &Probe{Wait: time.Nanosecond}
		expect(t, d.follow(t.Context()), "problem probe.gateway: "+want)
	}
}
