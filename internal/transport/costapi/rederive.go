package costapi

import (
	"time"

	"github.com/shopspring/decimal"
)

// Rederivation is what today's rules change in the stored requests.
type Rederivation struct {
	// DryRun is set when nothing was stored.
	DryRun  bool  `json:"dry_run"`
	Added   int64 `json:"added"`
	Removed int64 `json:"removed"`
	Changed int64 `json:"changed"`
	// Months are those with such a request, in order.
	Months   []MonthChange `json:"months"`
	Examples []Example     `json:"examples"`
}

// Change is what today's rules count, less what was stored.
type Change struct {
	Requests          int64 `json:"requests"`
	InputTokens       int64 `json:"input_tokens"`
	CachedInputTokens int64 `json:"cached_input_tokens"`
	OutputTokens      int64 `json:"output_tokens"`
	UnpricedTokens    int64 `json:"unpriced_tokens"`
	// Cost covers the priced tokens only, at the month's own rates.
	Cost decimal.Decimal `json:"cost"`
}

// MonthChange is one month's. That of a closed month becomes corrections in the next open statement.
type MonthChange struct {
	Month    string `json:"month"`
	Closed   bool   `json:"closed"`
	Currency string `json:"currency"`
	Change
	Lines []LineChange `json:"lines"`
	// Truncated is set when there were too many lines to list. The month's own figures are whole.
	Truncated bool `json:"truncated,omitempty"`
}

// LineChange is that of one team and model.
type LineChange struct {
	Team  string `json:"team"`
	Model string `json:"model"`
	Change
}

// Effect is what today's rules do to a request.
type Effect string

// The effects.
const (
	Added   Effect = "added"
	Removed Effect = "removed"
	Changed Effect = "changed"
)

// Example is one request that differs.
type Example struct {
	Effect     Effect    `json:"effect"`
	End        time.Time `json:"end"`
	TraceID    string    `json:"trace_id"`
	ResponseID string    `json:"response_id,omitempty"`
	Team       string    `json:"team"`
	Model      string    `json:"model"`
	// Fields are those that differ in a changed request.
	Fields []FieldChange `json:"fields,omitempty"`
}

// FieldChange has a field's stored and derived values as text.
type FieldChange struct {
	Name   string `json:"name"`
	Before string `json:"before"`
	After  string `json:"after"`
}
