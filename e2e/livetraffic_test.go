//go:build live

package e2e

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/internal/standin/langfusetest"
	"github.com/gputoll/gputoll/internal/transport/replay"
)

const ingestToken = "an-ingest-token-for-litellm"

// trafficSetup has a pool that also serves the provider's model.
var trafficSetup = setup{extra: strings.Replace(testPool, `"m"`, `"openai/gpt-oss-120b"`, 1) + "auth: {ingest: [" + ingestToken + "]}\n"}

// gateway is one way to set LiteLLM up.
type gateway struct {
	name      string
	callbacks []string
	// requestSpan and alwaysOn are USE_OTEL_LITELLM_REQUEST_SPAN and OTEL_TRACES_SAMPLER.
	requestSpan, alwaysOn bool
}

// A proxy is slow to start, so each also has one of the two samplers.
var gateways = []gateway{
	{name: "otel", callbacks: []string{"otel"}, requestSpan: true, alwaysOn: true},
	{name: "otel on the root span", callbacks: []string{"otel"}},
	{name: "langfuse_otel", callbacks: []string{"langfuse_otel"}, alwaysOn: true},
	{name: "both callbacks", callbacks: []string{"langfuse_otel", "otel"}, requestSpan: true},
}

func (g gateway) hasOTel() bool { return slices.Contains(g.callbacks, "otel") }

func (g gateway) onRootSpan() bool { return g.hasOTel() && !g.requestSpan }

func (g gateway) env() []string {
	env := []string{"OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT=4096"}
	if g.hasOTel() { // langfuse_otel authenticates with the Langfuse project's keys
		env = append(env, "OTEL_HEADERS=Authorization=Bearer "+ingestToken)
	}
	if g.requestSpan {
		env = append(env, "USE_OTEL_LITELLM_REQUEST_SPAN=true")
	}
	if g.alwaysOn {
		env = append(env, "OTEL_TRACES_SAMPLER=always_on")
	}
	return env
}

// trafficRun is a real proxy between the scenarios and the stand-ins, reporting to a stack.
type trafficRun struct {
	gateway
	stack            *stack
	proxy            *litellm
	engine, provider *modelServer
	played           []playedScenario
}

// playedScenario has a team for its state of message logging.
type playedScenario struct {
	scenario
	logging logging
}

func startTraffic(t *testing.T, s *stack, g gateway) *trafficRun {
	t.Helper()
	traces := &replay.Sender{URL: "http://" + s.otlpHTTP + "/v1/traces", HTTP: http.DefaultClient, Token: ingestToken}
	r := &trafficRun{gateway: g, stack: s, engine: startModelServer(t, traces), provider: startModelServer(t, nil)}
	r.proxy = startLiteLLM(t, s, litellmSetup{callbacks: g.callbacks, env: g.env(), amend: trafficConfig(r.engine.URL, r.provider.URL)})
	return r
}

// play runs the scenarios, and returns when the proxy has reported them.
func (r *trafficRun) play(t *testing.T, state logging) {
	t.Helper()
	if state == messagesRedacted {
		r.proxy.do(t, http.MethodPost, "/turn_off_message_logging", "", nil)
	}
	var together sync.WaitGroup
	var alone []func()
	for _, s := range scenarios {
		if cmp.Or(s.only, state) != state {
			continue
		}
		s.team = teamWhen(s.team, state)
		r.played = append(r.played, playedScenario{s, state})
		run := func() {
			assert.NoError(t, s.play(caller{order{s.team, s.work}, t, r.proxy, teamKey(s.team)}), s.team)
		}
		if s.alone {
			alone = append(alone, run)
		} else {
			together.Go(run)
		}
	}
	together.Wait()
	for _, run := range alone {
		r.awaitReports(t)
		run()
	}
	r.awaitReports(t)
}

// awaitReports relies on spans leaving in order: once a later request is through, silence is final.
func (r *trafficRun) awaitReports(t *testing.T) {
	t.Helper()
	last := r.proxy.chat(t, http.Header{"Authorization": {"Bearer " + teamKey("last")}})
	await(t, func() error {
		if len(last.inLedger(t, r.stack)) == 0 {
			return fmt.Errorf("%s is not yet in the ledger", last.ID)
		}
		return nil
	})
}

func TestLiveLiteLLMTraffic(t *testing.T) {
	for _, g := range gateways {
		t.Run(g.name, func(t *testing.T) {
			startTraffic(t, newStack(t, trafficSetup), g).check(t)
		})
	}
}

func (r *trafficRun) check(t *testing.T) {
	plain := r.proxy.chat(t, nil)
	unsampled := r.proxy.chat(t, http.Header{
		"Authorization": {"Bearer " + teamKey("unsampled")}, "Traceparent": {"00-11111111111111111111111111111111-1111111111111111-00"},
	})
	r.play(t, messagesLogged)
	r.play(t, messagesRedacted)
	r.stack.drain(t)

	bills := readBills(t, r.stack)
	t.Run("a call is priced once, in the ledger and in Langfuse", func(t *testing.T) { r.checkPricedOnce(t, plain, bills["team-search"]) })
	t.Run("an unsampled caller is billed only with the always_on sampler", func(t *testing.T) {
		assert.Equal(t, r.alwaysOn, len(unsampled.inLedger(t, r.stack)) == 1)
	})
	t.Run("Langfuse gets no prompt, answer or key", func(t *testing.T) {
		received := string(r.stack.langfuse.Raw())
		for _, private := range []string{litellmPrompt, litellmAnswer, litellmTeamKey, teamKey("")} {
			assert.Zero(t, strings.Count(received, private), private)
		}
	})
	for _, s := range r.played {
		t.Run(string(s.logging)+"/"+s.holds, func(t *testing.T) { r.checkBill(t, s, bills) })
	}
	t.Run("no other work is left without a team", func(t *testing.T) { r.checkUnattributed(t, bills) })
}

func (r *trafficRun) checkPricedOnce(t *testing.T, call completion, got bill) {
	requests := call.inLedger(t, r.stack)
	require.Len(t, requests, 1)
	assert.Equal(t, "acme/chat-large", requests[0].Model)
	// 10 at 0.20 and 20 at 1.00 per million
	assert.Equal(t, bill{Requests: 1, Pool: "main", Work: work{10, 0, 20}, Cost: "0.000022", ExternalUSD: "0"}, got)

	priced := slices.DeleteFunc(pricedObservations(r.stack), func(o langfusetest.Observation) bool { return o.TraceID != requests[0].TraceID })
	require.Len(t, priced, 1)
	assert.Equal(t, "GENERATION", priced[0].Type)
	assert.Equal(t, []int64{10, 20}, []int64{priced[0].InputTokens(), priced[0].OutputTokens()})
	assert.Equal(t, "0.0000242", priced[0].Cost["total"].String()) // in USD
}
