package api

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/shopspring/decimal"

	"github.com/gputoll/gputoll/costsvc/internal/explore"
	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/internal/transport/costapi"
)

var usageParameters = slices.Concat(selectionParameters(), []costapi.Parameter{
	{Name: "group_by", Description: "any of " + strings.Join(requestlog.GroupNames(), ", ") + ", with commas (default: team)"},
	{Name: "percentiles", Kind: costapi.Boolean, Description: "add p50, p95 and p99 of duration, queue and first token"},
	formatParameter,
})

// Usage is the answer of /api/v1/usage.
type Usage struct {
	Currency string         `json:"currency"`
	GroupBy  []ledger.Group `json:"group_by"`
	Rows     []UsageRow     `json:"rows"`
	// IgnoredParameters had no effect on the answer.
	IgnoredParameters []string `json:"ignored_parameters,omitempty"`
}

// UsageRow has a value for each group that was asked for. An empty one means unattributed.
type UsageRow struct {
	Team      *string `json:"team,omitempty"`
	TeamAlias string  `json:"team_alias,omitempty"`
	Key       *string `json:"key,omitempty"`
	KeyAlias  string  `json:"key_alias,omitempty"`
	User      *string `json:"user,omitempty"`
	Model     *string `json:"model,omitempty"`
	Pool      *string `json:"pool,omitempty"`
	Session   *string `json:"session,omitempty"`
	Tag       *string `json:"tag,omitempty"`
	Day       *string `json:"day,omitempty"`

	Requests          int64 `json:"requests"`
	FailedAttempts    int64 `json:"failed_attempts"`
	CacheHits         int64 `json:"cache_hits"`
	MissingUsage      int64 `json:"missing_usage"`
	Flagged           int64 `json:"flagged"`
	InputTokens       int64 `json:"input_tokens"`
	CachedInputTokens int64 `json:"cached_input_tokens"`
	OutputTokens      int64 `json:"output_tokens"`
	ReasoningTokens   int64 `json:"reasoning_tokens"`
	UnpricedTokens    int64 `json:"unpriced_tokens"`
	// Cost covers the priced tokens only.
	Cost            decimal.Decimal `json:"cost"`
	ExternalCostUSD decimal.Decimal `json:"external_cost_usd"`
	// ExternalCost is what is charged for providers and TotalCost its sum with Cost, under `external: charge`. Without an exchange rate both are nil.
	ExternalCost *decimal.Decimal `json:"external_cost,omitempty"`
	TotalCost    *decimal.Decimal `json:"total_cost,omitempty"`
	// GPUSeconds is that of the measured pools. Cause is "still measuring" where that is why tokens are unpriced, or "no exchange rate".
	GPUSeconds *decimal.Decimal `json:"gpu_seconds,omitempty"`
	Cause      string           `json:"unpriced_cause,omitempty"`
	// Percentiles is nil unless they were asked for.
	*costapi.Percentiles

	labels *label
}

// label is the value of a group that has no field. They form a list, because a map would keep rows from being compared.
type label struct {
	group ledger.Group
	value *string
	next  *label
}

// Label returns the row's place for a group's value, whether or not the group has a field.
func (r *UsageRow) Label(group ledger.Group) **string {
	if i := slices.Index(ledger.Groups, group); i >= 0 {
		return [...]**string{&r.Team, &r.Key, &r.User, &r.Model, &r.Pool, &r.Session, &r.Tag, &r.Day}[i]
	}
	for l := r.labels; l != nil; l = l.next {
		if l.group == group {
			return &l.value
		}
	}
	r.labels = &label{group: group, next: r.labels}
	return &r.labels.value
}

func (s *Server) getUsage(w http.ResponseWriter, r *http.Request) error {
	var query requestlog.UsageQuery
	answer := &Usage{Rows: []UsageRow{}, IgnoredParameters: ignore(w, r, usageParameters)}
	for name := range strings.SplitSeq(cmp.Or(r.URL.Query().Get("group_by"), string(ledger.GroupTeam)), ",") {
		if name = strings.TrimSpace(name); !slices.Contains(requestlog.GroupNames(), name) {
			return badRequest("group_by: cannot group by %q: choose from %v", name, requestlog.GroupNames())
		}
		if !slices.Contains(query.Groups, name) {
			query.Groups, answer.GroupBy = append(query.Groups, name), append(answer.GroupBy, ledger.Group(name))
		}
	}
	asCSV, err := wantsCSV(r)
	if err != nil {
		return err
	}
	if query.Percentiles, err = boolParam(r, "percentiles"); err != nil {
		return err
	}
	if query.Selection, answer.Currency, err = s.selection(r); err != nil {
		return err
	}
	log, err := s.Ledger.Log(r.Context())
	if err != nil {
		return err
	}
	rows, err := log.Usage(r.Context(), query)
	if err != nil {
		return err
	}
	for _, row := range rows {
		answer.Rows = append(answer.Rows, usageView(row, query))
	}
	if asCSV {
		return s.writeUsageCSV(w, r, answer, query)
	}
	return writeJSON(w, http.StatusOK, answer)
}

func chargesExternal(prices requestlog.Timeline) bool {
	return slices.ContainsFunc(prices.Bases, func(basis requestlog.Basis) bool { return basis.ChargesExternal })
}

func usageView(row *requestlog.Usage, query requestlog.UsageQuery) UsageRow {
	view := UsageRow{
		TeamAlias: row.TeamAlias, KeyAlias: row.KeyAlias,
		Requests: row.Requests, FailedAttempts: row.Failed, CacheHits: row.CacheHits, MissingUsage: row.MissingUsage, Flagged: row.Flagged,
		InputTokens: row.Tokens.Input, CachedInputTokens: row.Tokens.Cached, OutputTokens: row.Tokens.Output, ReasoningTokens: row.Tokens.Reasoning,
		UnpricedTokens: row.UnpricedTokens, Cost: row.Cost, ExternalCostUSD: row.ExternalUSD, GPUSeconds: row.GPUSeconds, Cause: string(row.Cause),
	}
	if row.Unconverted {
		view.Cause = cmp.Or(view.Cause, costapi.NoExchangeRate)
	} else if chargesExternal(query.Timeline) {
		view.ExternalCost, view.TotalCost = &row.External, new(row.Cost.Add(row.External))
	}
	for i, group := range query.Groups {
		*view.Label(ledger.Group(group)) = &row.Labels[i]
	}
	if query.Percentiles {
		view.Percentiles = new(explore.Percentiles(row.Percentiles))
	}
	return view
}
