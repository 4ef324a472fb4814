//go:build live

package e2e

import (
	"errors"
	"net/http"
)

// scenario is what one team does. Its tokens are known only to the stand-ins that did the work.
type scenario struct {
	team string
	// holds names the subtest.
	holds string
	// work differs between scenarios, so that calls without an id can run side by side.
	work work
	play func(caller) error
	// alone keeps other requests away from one that stalls the proxy, or that only its times tell from another.
	alone bool
	// only restricts it to one state of message logging.
	only logging

	// payer is the team that pays, if not the caller.
	payer                         string
	cacheHits, failures, timeouts int64
	tags                          []string

	// undecided says where no span has the truth, which is then only an upper bound.
	undecided func(gateway, logging) bool
	// estimate bounds what LiteLLM makes up in that case, on top of the truth.
	estimate work
}

type logging string

const (
	messagesLogged   logging = "logged"
	messagesRedacted logging = "redacted"
)

const (
	// innerTeam has the key with which the proxy calls itself, as if it were a second gateway.
	innerTeam      = "inner-gateway"
	abandoningTeam = "abandoned"
)

// teamWhen keeps a scenario's two runs apart.
func teamWhen(team string, state logging) string { return team + "-" + string(state) }

func chatWith(model string, more object) func(caller) error {
	return func(c caller) error { return c.chat(model, more) }
}

func messageWith(model string, more object) func(caller) error {
	return func(c caller) error { return c.post("/v1/messages", c.conversation(model, more)) }
}

var streamed = object{"stream": true}

var scenarios = []scenario{
	{team: "tools", holds: "a call with 60 tools keeps its team", work: work{1010, 100, 510}, play: chatWith("large", object{"tools": tools(60)})},
	{
		team: "tools-stream", holds: "a stream with 60 tools keeps its cached tokens", work: work{1020, 200, 520},
		play: chatWith("large", object{"tools": tools(60), "stream": true}),
	},
	{
		team: "batch", holds: "a batch of embeddings that the gateway ends late counts once", work: work{Input: 43}, alone: true, only: messagesRedacted,
		play: func(c caller) error { return c.embed("embed", 256) },
	},
	{
		team: "embed-openai", holds: "an embedding through the openai provider is no cache hit", work: work{Input: 1170},
		play: func(c caller) error { return c.embed("embed-openai", 1) },
	},
	{team: "stored", holds: "a response that is fetched twice counts once", work: work{1030, 300, 530}, play: caller.respondAndFetchTwice},
	{
		team: "response-stream", holds: "a streamed response counts once", work: work{1040, 400, 540},
		play: func(c caller) error {
			return c.post("/v1/responses", object{"model": "large", "input": c.prompt(), "stream": true})
		},
	},
	{team: "native", holds: "a message that is passed on keeps its cached tokens", work: work{1050, 500, 550}, play: messageWith("large-anthropic", nil)},
	{
		team: "native-stream", holds: "a streamed message that is passed on keeps its cached tokens", work: work{1060, 600, 560},
		play: messageWith("large-anthropic", streamed),
	},
	{team: "translated", holds: "a message that becomes a chat keeps its cached tokens", work: work{1070, 700, 570}, play: messageWith("large", nil)},
	{
		team: "translated-stream", holds: "a streamed message that becomes a chat keeps its cached tokens", work: work{1080, 800, 580},
		play: messageWith("large", streamed),
	},
	{team: "audio", holds: "a transcription costs its team the engine's tokens", work: work{4, 0, 120}, alone: true, play: caller.transcribe},
	{
		// Only time joins this call to its engine span, so the lone span of the abandoned stream could be a rival.
		team: "blocked", holds: "an answer that a guardrail blocks is paid for once", work: work{1090, 0, 590}, failures: 1, alone: true,
		play: func(c caller) error {
			return c.failToChat("large", object{"guardrails": []string{"refuse-answers"}}, http.StatusBadRequest)
		},
	},
	{
		team: "fallback", holds: "a fallback to a provider of the same model is external", work: work{1100, 0, 600}, failures: 1,
		play: chatWith("open", nil),
		// The root span ends at the first failure, and only the raw child has the provider's tokens.
		undecided: func(g gateway, state logging) bool { return g.onRootSpan() && state == messagesRedacted },
	},
	{
		team: "fallback-stream", holds: "a streamed fallback to a provider is external", work: work{1110, 0, 610}, failures: 1,
		play: chatWith("open", streamed),
		// A stream's raw child has no tokens either.
		undecided: func(g gateway, _ logging) bool { return g.onRootSpan() },
	},
	{
		team: "cached", holds: "an embedding from the gateway's cache is free", work: work{Input: 1120}, cacheHits: 1,
		play: func(c caller) error { return errors.Join(c.embed("embed", 1), c.embed("embed", 1)) },
		// On langfuse_otel only the empty raw child tells the hit from a call whose engine span was lost.
		undecided: func(g gateway, state logging) bool { return !g.hasOTel() && state == messagesRedacted },
		estimate:  work{Input: 30},
	},
	{
		team: "tags", holds: "a call has its key's tags and its own", work: work{1130, 0, 630}, tags: []string{"project:atlas", "run:7"},
		play: func(c caller) error {
			c.key += ",project:atlas"
			return c.chat("large", object{"metadata": object{"tags": []string{"run:7"}}})
		},
	},
	{
		team: "outer-gateway", holds: "a call through two gateways counts once", work: work{1140, 0, 640}, payer: innerTeam, only: messagesLogged,
		play: chatWith("large-by-proxy", nil),
	},
	{
		team: abandoningTeam, holds: "an abandoned stream counts at most once", work: work{1150, 0, 650}, play: caller.abandonStream,
		// The engine finishes it, but LiteLLM names the team in no span.
		undecided: func(gateway, logging) bool { return true },
	},
	{
		team: "timeout", holds: "a timeout is its team's and costs nothing", work: work{1160, 0, 660}, failures: 1, timeouts: 1, alone: true,
		play: func(c caller) error { return c.failToChat("stuck", nil, http.StatusRequestTimeout) },
	},
}
