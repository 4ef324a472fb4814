package api

import (
	"net/http"
	"time"

	"github.com/shopspring/decimal"

	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/internal/model/match"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

const requestsRoute = "/api/v1/requests"

// Requests is the answer of /api/v1/requests.
type Requests struct {
	Currency string    `json:"currency"`
	Requests []Request `json:"requests"`
	// Next is the value of "after" for the following page, and "" on the last one.
	Next string `json:"next,omitempty"`
}

// Request is one call. Nil means unknown.
type Request struct {
	TraceID        string    `json:"trace_id"`
	SpanID         string    `json:"span_id"`
	ResponseID     string    `json:"response_id,omitempty"`
	CallID         string    `json:"call_id,omitempty"`
	LiteLLMTraceID string    `json:"litellm_trace_id,omitempty"`
	Start          time.Time `json:"start"`
	End            time.Time `json:"end"`

	Status    match.Status `json:"status"`
	ErrorType string       `json:"error_type,omitempty"`
	Retried   bool         `json:"retried"`

	Team      string   `json:"team"`
	TeamAlias string   `json:"team_alias,omitempty"`
	Key       string   `json:"key,omitempty"`
	KeyAlias  string   `json:"key_alias,omitempty"`
	User      string   `json:"user,omitempty"`
	EndUser   string   `json:"end_user,omitempty"`
	Session   string   `json:"session,omitempty"`
	Tags      []string `json:"tags,omitempty"`

	Model       string     `json:"model"`
	PublicModel string     `json:"public_model,omitempty"`
	Engine      string     `json:"engine"`
	MatchRule   match.Rule `json:"match_rule,omitempty"`
	Pool        string     `json:"pool"`

	DurationSeconds   float64  `json:"duration_seconds"`
	QueueSeconds      *float64 `json:"queue_seconds"`
	FirstTokenSeconds *float64 `json:"time_to_first_token_seconds"`
	PrefillSeconds    *float64 `json:"prefill_seconds"`
	DecodeSeconds     *float64 `json:"decode_seconds"`

	Usage             match.UsageSource `json:"usage"`
	Flag              sighting.Fault    `json:"flag,omitempty"`
	InputTokens       int64             `json:"input_tokens"`
	CachedInputTokens int64             `json:"cached_input_tokens"`
	OutputTokens      int64             `json:"output_tokens"`
	ReasoningTokens   int64             `json:"reasoning_tokens"`

	Pricing        pricing.State    `json:"pricing"`
	Cost           *decimal.Decimal `json:"cost"`
	GatewayCostUSD *decimal.Decimal `json:"gateway_cost_usd"`
	// LangfuseURL leads to the trace if the sampler kept it.
	LangfuseURL string `json:"langfuse_url,omitempty"`
	// KeptFor is why the sampling settings in force keep the request, and "" when only the rest of its trace could.
	KeptFor string `json:"kept_for,omitempty"`
}

func seconds(d time.Duration) *float64 {
	if d == 0 {
		return nil
	}
	return new(d.Seconds())
}

func (s *Server) requestView(r *match.Request, tariff *pricing.Tariff) Request {
	zone := tariff.Zone.Location
	end := time.Unix(0, r.End).In(zone)
	charge := tariff.Price(pricing.SubjectOf(r), r.Tokens, end)
	view := Request{
		TraceID: r.Trace.String(), SpanID: r.Span.String(), ResponseID: r.ResponseID, CallID: r.CallID, LiteLLMTraceID: r.LiteLLMTraceID,
		Start: time.Unix(0, r.Start).In(zone), End: end, Status: r.Status, ErrorType: r.ErrorType, Retried: r.Retried,
		Team: r.Caller.Team, TeamAlias: r.Caller.TeamAlias, Key: r.Caller.Key, KeyAlias: r.Caller.KeyAlias,
		User: r.Caller.KeyOwner, EndUser: r.Caller.EndUser, Session: r.Caller.Session, Tags: r.Caller.Tags,
		Model: r.Model, PublicModel: r.PublicModel, Engine: r.Service, MatchRule: r.Rule, Pool: charge.Pool,
		DurationSeconds: r.Duration().Seconds(), QueueSeconds: seconds(r.Timings.Queue), FirstTokenSeconds: seconds(r.Timings.FirstToken),
		PrefillSeconds: seconds(r.Timings.Prefill), DecodeSeconds: seconds(r.Timings.Decode),
		Usage: r.Usage, Flag: r.Fault, InputTokens: r.Tokens.Input, CachedInputTokens: r.Tokens.Cached,
		OutputTokens: r.Tokens.Output, ReasoningTokens: r.Tokens.Reasoning,
		Pricing: charge.State, LangfuseURL: s.TraceURL(r.Caller.Team, r.Trace.String()),
	}
	if r.Usage == match.UsageNone || (charge.State == pricing.Priced && charge.UnpricedTokens == 0 && r.Usage != match.UsageMissing) {
		view.Pricing, view.Cost = pricing.Priced, new(charge.Total())
	} else if charge.UnpricedTokens > 0 {
		view.Pricing = pricing.Unpriced
	}
	if view.LangfuseURL != "" {
		view.KeptFor = s.Keeps(r)
	}
	if r.Trace.IsEmpty() { // a spend-log row's key is no span id
		view.SpanID = ""
	}
	if r.GatewayCost > 0 {
		view.GatewayCostUSD = new(r.GatewayCost.Dollars())
	}
	return view
}

func (s *Server) getRequests(w http.ResponseWriter, r *http.Request) error {
	id := r.URL.Query().Get("id")
	if id == "" {
		return s.listRequests(w, r)
	}
	found, err := s.Ledger.Find(r.Context(), id)
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, s.requestsView(found, s.Tariff))
}

func (s *Server) requestsView(requests []*match.Request, tariff *pricing.Tariff) Requests {
	view := Requests{Currency: tariff.Currency, Requests: make([]Request, len(requests))}
	for i, request := range requests {
		view.Requests[i] = s.requestView(request, tariff)
	}
	return view
}
