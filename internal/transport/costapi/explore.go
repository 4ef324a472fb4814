package costapi

import (
	"time"

	"github.com/shopspring/decimal"
)

// The routes behind the explorer.
const (
	SeriesRoute     = "/api/v1/series"
	HeatmapRoute    = "/api/v1/heatmap"
	ComparisonRoute = "/api/v1/comparison"
	RunRoute        = "/api/v1/run"
)

// Steps cuts a period on the local clock. Each step lasts from its time until the next one, and the last until To.
type Steps struct {
	Timezone    string      `json:"timezone"`
	From        time.Time   `json:"from"`
	To          time.Time   `json:"to"`
	StepSeconds int64       `json:"step_seconds"`
	Times       []time.Time `json:"times"`
}

// Sample says which single requests an answer rests on.
type Sample struct {
	// OneIn is 1 where every request was read.
	OneIn    int64 `json:"one_in"`
	Requests int64 `json:"requests"`
}

// Figures are sums over every request. None is sampled.
type Figures struct {
	Requests          int64 `json:"requests"`
	FailedAttempts    int64 `json:"failed_attempts"`
	MissingUsage      int64 `json:"missing_usage"`
	InputTokens       int64 `json:"input_tokens"`
	CachedInputTokens int64 `json:"cached_input_tokens"`
	OutputTokens      int64 `json:"output_tokens"`
	// Cost leaves out the UnpricedTokens.
	Cost            decimal.Decimal `json:"cost"`
	UnpricedTokens  int64           `json:"unpriced_tokens"`
	ExternalCostUSD decimal.Decimal `json:"external_cost_usd"`
	// TotalCost adds what is charged for providers, if anything is. It is nil without an exchange rate.
	TotalCost *decimal.Decimal `json:"total_cost"`
	// GPUSeconds leaves out the UntimedTokens, and is nil if that is all of them.
	GPUSeconds    *decimal.Decimal `json:"gpu_seconds"`
	UntimedTokens int64            `json:"untimed_tokens"`
}

// Point is one step of a line, or all of them.
type Point struct {
	Figures
	// Load is GPU time over the time on the clock.
	Load *decimal.Decimal `json:"load"`
	Percentiles
}

// Line is one group over time, or several together.
type Line struct {
	// Value is "" for the requests that have none.
	Value  string  `json:"value"`
	Alias  string  `json:"alias,omitempty"`
	Total  Point   `json:"total"`
	Points []Point `json:"points"`
	// Peak is the step with the highest load.
	Peak *Peak `json:"peak"`
}

// Series is usage and latency over time.
type Series struct {
	Steps
	Currency string `json:"currency"`
	GroupBy  string `json:"group_by"`
	// Groups is how many there are. Lines has those from Offset on, and Others the sum of all that it lacks.
	Groups int    `json:"groups"`
	Offset int    `json:"offset"`
	Lines  []Line `json:"lines"`
	Others *Line  `json:"others"`
	All    Line   `json:"all"`
	// SumsOneIn is 1 where costs and counts are exact. Otherwise they are scaled up from one in so many requests.
	SumsOneIn int64 `json:"sums_one_in"`
	// LatencyFrom is later than From where single requests are past their retention. Sample is nil without latencies.
	LatencyFrom time.Time `json:"latency_from"`
	Sample      *Sample   `json:"sample"`
	Notes       []string  `json:"notes"`
}

// Heatmap counts requests by time and latency.
type Heatmap struct {
	Steps
	Measure string `json:"measure"`
	// Bounds are seconds. Bucket i includes Bounds[i] and not Bounds[i+1].
	Bounds []float64 `json:"bounds"`
	// Counts has the buckets of each step, scaled up from the sample. Unknown counts the requests that lack the measure.
	Counts      [][]int64 `json:"counts"`
	Unknown     int64     `json:"unknown"`
	LatencyFrom time.Time `json:"latency_from"`
	Sample      Sample    `json:"sample"`
	Notes       []string  `json:"notes"`
}

// RegionComparison says how the requests in a region of a heat map differ from the rest.
type RegionComparison struct {
	Selected Sample `json:"selected"`
	Rest     Sample `json:"rest"`
	// Dimensions begin with the one that differs most.
	Dimensions []Contrast `json:"dimensions"`
	Notes      []string   `json:"notes"`
}

// Contrast is one dimension of a comparison.
type Contrast struct {
	Name string `json:"name"`
	// Difference is the most by which a value's share of the selected requests exceeds its share of the rest.
	Difference float64 `json:"difference"`
	// StandsOut is set where that is large, and more than chance would give.
	StandsOut bool `json:"stands_out"`
	// Values are those that differ most. MoreValues counts the others.
	Values     []Shares `json:"values"`
	MoreValues int      `json:"more_values"`
}

// Shares are from 0 to 1.
type Shares struct {
	Value    string  `json:"value"`
	Alias    string  `json:"alias,omitempty"`
	Selected float64 `json:"selected_share"`
	Rest     float64 `json:"rest_share"`
	// Filter is the query that narrows any route to this value.
	Filter string `json:"filter"`
}

// RunSummary covers every call of a trace or session.
type RunSummary struct {
	Currency string `json:"currency"`
	Calls    int64  `json:"calls"`
	// Start and End are nil without calls. BusySeconds is the part of DurationSeconds in which any call ran.
	Start           *time.Time `json:"start"`
	End             *time.Time `json:"end"`
	DurationSeconds float64    `json:"duration_seconds"`
	BusySeconds     float64    `json:"busy_seconds"`
	Total           Figures    `json:"total"`
	Waste           []RunWaste `json:"waste"`
	Timeline        []RunBar   `json:"timeline"`
}

// RunWaste is the calls of one kind. Cost and Seconds leave out what is unknown.
type RunWaste struct {
	Kind string `json:"kind"`
	Loss
	Seconds float64 `json:"seconds"`
}

// RunBar is one call, or in a long run several that ended in a row.
type RunBar struct {
	Start time.Time `json:"start"`
	End   time.Time `json:"end"`
	Calls int64     `json:"calls"`
	// ID finds the costliest of them, and Model is that one's.
	ID    string `json:"id"`
	Model string `json:"model"`
	// Cost leaves out the UnknownCalls.
	Cost         decimal.Decimal `json:"cost"`
	UnknownCalls int64           `json:"unknown_calls"`
	WastedCalls  int64           `json:"wasted_calls"`
	InputTokens  int64           `json:"input_tokens"`
	OutputTokens int64           `json:"output_tokens"`
}
