package doctor

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/gputoll/gputoll/costsvc/api"
	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/internal/litellm"
	"github.com/gputoll/gputoll/internal/model/match"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

// Probe says how to send one request and follow it.
type Probe struct {
	// Model is a chat model's name in LiteLLM. When it is "", one that a pool prices is chosen.
	Model string
	// Wait is how long each hop may take.
	Wait time.Duration
}

const (
	gatewayHop  check = "probe.gateway"
	ledgerHop   check = "probe.ledger"
	engineHop   check = "probe.engine"
	priceHop    check = "probe.price"
	langfuseHop check = "probe.langfuse"

	ledgerInterval = 250 * time.Millisecond
)

var hops = []check{gatewayHop, ledgerHop, engineHop, priceHop, langfuseHop}

func (d *Doctor) probe(ctx context.Context) []Finding {
	if d.Probe == nil {
		return []Finding{check("probe").found(Unchecked, "Add --probe.", "No request was sent through the gateway.")}
	}
	findings := d.follow(ctx)
	last := findings[len(findings)-1].Check
	for _, hop := range hops[len(findings):] {
		findings = append(findings, hop.found(Unchecked, "Settle "+last+" first.", "The probe did not get this far."))
	}
	return findings
}

// follow returns a finding for each hop, up to the first that ends the journey.
func (d *Doctor) follow(ctx context.Context) []Finding {
	mark := newMarker(d.Config)
	responseID, sent := d.sendProbe(ctx, mark)
	if sent.Status != OK {
		return []Finding{sent}
	}
	var call *api.Request
	var currency string
	var err error
	arrives := func(patience time.Duration, test func(*api.Request) bool) bool {
		return await(ctx, patience, ledgerInterval, func(ctx context.Context) bool {
			var found *api.Requests
			if found, err = d.findProbe(ctx, mark.traceID, responseID); err != nil {
				return true
			}
			if len(found.Requests) > 0 {
				call, currency = &found.Requests[0], found.Currency
			}
			return call != nil && test(call)
		})
	}
	reported := arrives(d.Probe.Wait, func(r *api.Request) bool { return r.MatchRule != match.Alone })
	if reported && err == nil && call.Pricing != pricing.External {
		arrives(min(d.Probe.Wait, d.Config.Correlate.Grace), func(r *api.Request) bool { return served(*r) })
	}
	switch {
	case err != nil:
		return []Finding{sent, unreadable(ledgerHop, err)}
	case call == nil:
		return []Finding{sent, ledgerHop.found(Problem, fixGatewayTracing, "The call did not reach the ledger within %s.", d.Probe.Wait)}
	}
	return []Finding{sent, judgeProbe(call, mark), judgeProbeEngine(call), judgeProbePrice(call, currency), d.awaitLangfuse(ctx, call)}
}

// findProbe puts the successful attempt first. It also asks by response id, because some LiteLLM versions start a trace of their own.
func (d *Doctor) findProbe(ctx context.Context, ids ...string) (*api.Requests, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	all := &api.Requests{}
	for _, id := range ids {
		found, err := d.API.Find(ctx, id)
		if err != nil {
			return nil, err
		}
		all.Currency, all.Requests = found.Currency, append(all.Requests, found.Requests...)
	}
	all.Requests = slices.DeleteFunc(all.Requests, func(r api.Request) bool { return r.Status == match.StatusFailed })
	if i := slices.IndexFunc(all.Requests, func(r api.Request) bool { return r.MatchRule != match.Alone }); i > 0 {
		all.Requests = all.Requests[i:]
	}
	return all, nil
}

var notForChat = regexp.MustCompile(`(?i)embed|rerank|whisper`)

// chooseModel never picks a provider's model, which would cost money and leave the network.
func (d *Doctor) chooseModel(ctx context.Context) (string, error) {
	deployments, err := d.deployments(ctx)
	if err != nil {
		return "", err
	}
	var chats, others []string
	for _, deployment := range deployments {
		charge := d.Config.Tariff.Price(litellm.SubjectOf(deployment), sighting.Tokens{Output: 1}, time.Now())
		// Output has no price in a pool for embeddings. The file has no price at all for a measured pool, so there only the name tells.
		if (charge.Output.IsPositive() || charge.Cause != "") && !strings.Contains(deployment.Name, "*") && !notForChat.MatchString(deployment.Name+deployment.Model) {
			chats = append(chats, deployment.Name)
		} else {
			others = append(others, deployment.Name)
		}
	}
	for _, name := range chats {
		if !slices.Contains(others, name) {
			return name, nil
		}
	}
	return "", errors.New("the proxy has no chat model that only pools serve")
}

type chatRequest struct {
	Model     string        `json:"model"`
	Messages  []chatMessage `json:"messages"`
	MaxTokens int           `json:"max_tokens"`
	Metadata  chatMetadata  `json:"metadata"`
}

type chatMessage struct {
	Role    string `json:"role"`
	Content string `json:"content"`
}

type chatMetadata struct {
	Session string `json:"session_id"`
}

func (d *Doctor) sendProbe(ctx context.Context, mark marker) (responseID string, _ Finding) {
	const c = gatewayHop
	if d.Config.LiteLLM.URL == "" {
		return "", c.found(Problem, "Set litellm.url and litellm.key.", "The probe has no gateway to go through.")
	}
	model := d.Probe.Model
	if model == "" {
		var err error
		if model, err = d.chooseModel(ctx); err != nil {
			return "", c.found(Problem, "Name a chat model with --model.", "No model could be chosen: %v.", err)
		}
	}
	body, _ := json.Marshal(chatRequest{ // strings and numbers always encode
		Model: model, MaxTokens: 1, Metadata: chatMetadata{mark.session},
		// The id keeps the answer from coming out of LiteLLM's cache.
		Messages: []chatMessage{{"user", "Say OK. " + mark.traceID}},
	})
	header := bearer(cmp.Or(d.Getenv("GPUTOLL_PROBE_KEY"), d.proxyKey()))
	header.Set("Content-Type", "application/json")
	header.Set("Traceparent", "00-"+mark.traceID+"-"+mark.traceID[16:]+"-01")
	got, err := send(ctx, newClient(max(d.Probe.Wait, timeout), d.tls), http.MethodPost, d.proxyRoute("/v1/chat/completions"), header, bytes.NewReader(body))
	var completion struct {
		ID string `json:"id"`
	}
	switch {
	case err != nil:
		return "", c.found(Problem, fixFor(err, "Correct litellm.url, or raise --wait."), "LiteLLM did not answer: %v.", err)
	case got.status == http.StatusUnauthorized || got.status == http.StatusForbidden:
		return "", c.found(Problem, "Put a key that may call this model in GPUTOLL_PROBE_KEY or litellm.key.", "LiteLLM refused the key for %q (HTTP %d).", model, got.status)
	case got.status != http.StatusOK:
		return "", c.found(Problem, "Read LiteLLM's log, check litellm.key, or name another chat model with --model.", "LiteLLM answered HTTP %d for %q.", got.status, model)
	case json.Unmarshal(got.body, &completion) != nil || completion.ID == "":
		return "", c.found(Problem, "Set litellm.url to the proxy's base URL.", "The answer is not a chat completion.")
	}
	return completion.ID, c.ok("%q answered the request with trace id %s.", model, mark.traceID)
}

func judgeProbe(call *api.Request, mark marker) Finding {
	switch {
	case call.MatchRule == match.Alone:
		return ledgerHop.found(Problem, fixGatewayTracing, "Only the engine reported the call, so it has no team.")
	case call.TraceID != mark.traceID:
		return ledgerHop.found(Warning, "Use otel in litellm_settings.callbacks, and let proxies in front of LiteLLM pass traceparent.",
			"The call is in the ledger, but as trace %s: LiteLLM did not continue the caller's trace.", call.TraceID)
	case call.Team == "":
		return ledgerHop.ok("The call is in the ledger under its trace id. Its key has no team.")
	}
	return ledgerHop.ok("The call is in the ledger under its trace id, for team %q.", call.Team)
}

func judgeProbeEngine(call *api.Request) Finding {
	switch {
	case call.Pricing == pricing.External:
		return engineHop.found(Unchecked, "Name a self-hosted model with --model.", "An external provider served the call.")
	case !served(*call):
		return engineHop.found(Problem, fixEngineTracing, "No engine span came for the call.")
	case call.Engine == fallbackName:
		return engineHop.found(Warning, fixEngineName, "The engine's span came, under the fallback name %q.", fallbackName)
	}
	return engineHop.ok("The span of engine %q came (match rule: %s).", call.Engine, call.MatchRule)
}

func judgeProbePrice(call *api.Request, currency string) Finding {
	switch {
	case call.Usage == match.UsageMissing:
		return priceHop.found(Problem, fixEngineTracing, "The call has no token counts, and so no price.")
	case call.Usage == match.UsageNone:
		return priceHop.found(Unchecked, "Turn off LiteLLM's semantic cache for this key, or name another --model.", "LiteLLM answered from its cache.")
	case call.Pricing == pricing.External:
		return priceHop.found(Unchecked, "Name a self-hosted model with --model.", "The call is listed at LiteLLM's price, and no pool's.")
	case call.Cause != "":
		return priceHop.ok("Pool %q is still measuring, and prices the call once it has served about 250 requests.", call.Pool)
	case call.Cost == nil:
		return priceHop.found(Problem, fixPool, "The tokens of %q are unpriced.", call.Model)
	}
	return priceHop.ok("%d tokens in and %d out cost %s %s on pool %q.", call.InputTokens, call.OutputTokens, call.Cost, currency, call.Pool)
}
