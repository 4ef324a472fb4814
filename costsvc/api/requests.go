package api

import (
	"context"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/gputoll/gputoll/costsvc/internal/explore"
	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
	"github.com/gputoll/gputoll/costsvc/internal/timeline"
	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/internal/model/match"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

// Requests is the answer of /api/v1/requests.
type Requests struct {
	Currency string    `json:"currency"`
	Requests []Request `json:"requests"`
	// Next is the value of "after" for the following page, and "" on the last one.
	Next string `json:"next,omitempty"`
	// IgnoredParameters had no effect on the answer.
	IgnoredParameters []string `json:"ignored_parameters,omitempty"`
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
	// With prefill and decode apart, Engine and Pool are those of the decoding, and Cost is that of both.
	PrefillEngine string `json:"prefill_engine,omitempty"`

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
	// GPUSeconds is set in a measured pool. Cause is "still measuring" until that has a price.
	GPUSeconds *decimal.Decimal `json:"gpu_seconds,omitempty"`
	Cause      string           `json:"unpriced_cause,omitempty"`
	// LangfuseURL leads to the trace if the sampler kept it.
	LangfuseURL string `json:"langfuse_url,omitempty"`
	// LangfuseURLMissing says why there is no LangfuseURL although there is a Langfuse.
	LangfuseURLMissing string `json:"langfuse_url_missing,omitempty"`
	// KeptFor is why the sampling settings in force keep the request, and "" when only the rest of its trace could.
	KeptFor string `json:"kept_for,omitempty"`

	// FailedAttemptsSeconds passed before the attempt that succeeded, after a retry. GatewaySeconds is what is left of the duration beside that and the engine's time.
	FailedAttemptsSeconds *float64 `json:"failed_attempts_seconds,omitempty"`
	GatewaySeconds        *float64 `json:"gateway_seconds,omitempty"`
	// CallerFirstTokenSeconds counts from the start of the call, where FirstTokenSeconds counts from that of the engine's work.
	CallerFirstTokenSeconds *float64    `json:"caller_first_token_seconds,omitempty"`
	Waste                   match.Waste `json:"waste,omitempty"`

	// Labels are the further dimensions that it has, such as organization and replica. In JSON they stand beside the fields.
	Labels map[string]string `json:"-"`
}

func seconds(d time.Duration) *float64 {
	if d == 0 {
		return nil
	}
	return new(d.Seconds())
}

// billedPrices returns the prices at which some requests were billed, even in a currency that is no longer the configured one.
// An answer has one currency, so requests that were billed in several get the configured one.
func (s *Server) billedPrices(ctx context.Context, requests []*match.Request) (prices requestlog.Timeline, currency string, err error) {
	log, err := s.Ledger.Log(ctx)
	if err != nil {
		return prices, "", err
	}
	if prices, err = timeline.Of(ctx, s.Books, log); err != nil || len(requests) == 0 {
		return prices, s.Tariff.Currency, err
	}
	currency = prices.At(requests[0].End).Tariff.Currency
	if !slices.ContainsFunc(requests, func(r *match.Request) bool { return prices.At(r.End).Tariff.Currency != currency }) {
		return prices, currency, nil
	}
	prices, err = timeline.InOneCurrency(ctx, s.Books, log)
	return prices, s.Tariff.Currency, err
}

func (s *Server) requestView(r *match.Request, prices requestlog.Timeline) Request {
	zone := prices.Zone
	end := time.Unix(0, r.End).In(zone)
	charge := prices.At(r.End).Tariff.PriceRequest(r)
	view := Request{
		TraceID: r.Trace.String(), SpanID: r.Span.String(), ResponseID: r.ResponseID, CallID: r.CallID, LiteLLMTraceID: r.LiteLLMTraceID,
		Start: time.Unix(0, r.Start).In(zone), End: end, Status: r.Status, ErrorType: r.ErrorType, Retried: r.Retried,
		Team: r.Caller.Team, TeamAlias: r.Caller.TeamAlias, Key: r.Caller.Key, KeyAlias: r.Caller.KeyAlias,
		User: r.Caller.KeyOwner, EndUser: r.Caller.EndUser, Session: r.Caller.Session, Tags: r.Caller.Tags,
		Model: r.Model, PublicModel: r.PublicModel, Engine: r.Service, MatchRule: r.Rule, Pool: charge.Pool, PrefillEngine: r.Other.Service,
		DurationSeconds: r.Duration().Seconds(), QueueSeconds: seconds(r.Timings.Queue), FirstTokenSeconds: seconds(r.Timings.FirstToken),
		PrefillSeconds: seconds(r.Timings.Prefill), DecodeSeconds: seconds(r.Timings.Decode),
		Usage: r.Usage, Flag: r.Fault, InputTokens: r.Tokens.Input, CachedInputTokens: r.Tokens.Cached,
		OutputTokens: r.Tokens.Output, ReasoningTokens: r.Tokens.Reasoning,
		Waste: r.Waste, Labels: make(map[string]string),
	}
	phases := explore.PhasesOf(r)
	view.FailedAttemptsSeconds, view.GatewaySeconds, view.CallerFirstTokenSeconds = phases.FailedAttempts, phases.Gateway, phases.FirstToken
	if view.Pricing, view.Cost = requestlog.CostOf(r, charge); view.Cost != nil {
		view.GPUSeconds = charge.GPUSeconds
	} else {
		view.Cause = string(charge.Cause)
	}
	row := &requestlog.Row{Request: *r}
	for _, field := range requestLabels {
		if value := *field.Text(row); value != "" {
			view.Labels[field.Name] = value
		}
	}
	if s.TraceURLMissing != nil && view.TraceID != "" {
		view.LangfuseURLMissing = s.TraceURLMissing(view.Team)
	}
	if view.LangfuseURLMissing == "" {
		view.LangfuseURL = s.TraceURL(view.Team, view.TraceID)
	}
	if view.LangfuseURL != "" || view.LangfuseURLMissing != "" {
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
