package costapi

import (
	"net/url"
	"time"

	"github.com/shopspring/decimal"
)

// WhyRoute compares a period with the one before.
const WhyRoute = "/api/v1/why"

// Why is the answer of WhyRoute.
type Why struct {
	// The period is from Since to Until, and the one before it from Before to Since.
	Before   time.Time `json:"before"`
	Since    time.Time `json:"since"`
	Until    time.Time `json:"until"`
	Currency string    `json:"currency"`
	Verdict  Verdict   `json:"verdict"`
	// Summary is the first finding's sentence, or says why there is none.
	Summary string `json:"summary"`
	// Findings are ranked: what got worse comes first, and the larger change before the smaller.
	Findings []Finding `json:"findings"`
	// Measures are latency, failures and cost, in that order.
	Measures []Comparison `json:"measures"`
	// Notes say what the answer could not take into account.
	Notes             []string `json:"notes"`
	IgnoredParameters []string `json:"ignored_parameters,omitempty"`
}

// Verdict says whether there are findings, or why not.
type Verdict string

// The verdicts.
const (
	StandsOut        Verdict = "stands_out"
	NothingStandsOut Verdict = "nothing_stands_out"
	TooLittleData    Verdict = "too_little_data"
)

// Measure is something that Why compares.
type Measure string

// The measures.
const (
	// Latency is the mean duration of the successful requests, in seconds.
	Latency Measure = "latency"
	// Failures is the share of calls with a failed attempt, from 0 to 1.
	Failures Measure = "failures"
	// Cost is the total, in the answer's currency.
	Cost Measure = "cost"
)

// Comparison is one measure in both periods. Before and Now are nil where they are unknown.
type Comparison struct {
	Measure Measure          `json:"measure"`
	Verdict Verdict          `json:"verdict"`
	Summary string           `json:"summary"`
	Before  *decimal.Decimal `json:"before,omitempty"`
	Now     *decimal.Decimal `json:"now,omitempty"`
	// Parts add up to Now less Before: by phase for latency, by type of error for failures, and by factor for cost.
	Parts []Part `json:"parts"`
}

// Part is a share of a measure's change.
type Part struct {
	Name   string          `json:"name"`
	Change decimal.Decimal `json:"change"`
}

// Cause is the kind of a finding.
type Cause string

// The causes. The first six are changes in what callers ask for.
const (
	Volume Cause = "volume"
	// Session is volume that comes from one session, as that of an agent in a loop does.
	Session       Cause = "session"
	ModelMix      Cause = "model_mix"
	ContextLength Cause = "context_length"
	OutputLength  Cause = "output_length"
	CacheHits     Cause = "cache_hits"
	Price         Cause = "price"
	SlowReplica   Cause = "slow_replica"
	// Slowdown is a phase that takes longer, which neither one replica nor any visible load explains.
	Slowdown Cause = "slowdown"
	Errors   Cause = "errors"
)

// Finding is one cause of a change.
type Finding struct {
	Measure Measure `json:"measure"`
	Cause   Cause   `json:"cause"`
	// Phase is where most of a change in latency lies: queue, prefill, decode, gateway, or unknown without engine spans.
	Phase string `json:"phase,omitempty"`
	// Change is how much of the measure's change this accounts for, in the measure's unit.
	Change   decimal.Decimal `json:"change"`
	Sentence string          `json:"sentence"`
	// Filters are the whole query of RequestsRoute for the requests behind it, with from and to.
	Filters url.Values `json:"filters"`
}
