// Package statement shares each pool's monthly cost among the teams that used it.
//
// Invariants: a pool's lines, corrections and adjustments aside, sum to its cost to the cent.
// No usage, unattributed, idle or unmetered line is negative. A closed statement
// never changes; what changes afterwards stands as corrections in the next open month.
package statement

import (
	"time"

	"github.com/shopspring/decimal"

	"github.com/gputoll/gputoll/costsvc/costcentre"
	"github.com/gputoll/gputoll/costsvc/pricing"
)

// Status is open or closed.
type Status string

// The statuses.
const (
	Open   Status = "open"
	Closed Status = "closed"
)

// Kind is what a line stands for.
type Kind string

// The kinds, in the order in which they are listed.
const (
	KindUsage        Kind = "usage"
	KindUnattributed Kind = "unattributed"
	KindTrueUp       Kind = "true_up"
	// KindIdle has a team under the spread policy.
	KindIdle      Kind = "idle"
	KindUnmetered Kind = "unmetered"
	// KindTransfer moves cost between the pools of a price group, so that each one's lines sum to its bill. A group's sum to 0, and have no team.
	KindTransfer Kind = "transfer"
	// KindExternal is spend at a provider, under `external: charge`. It has no pool.
	KindExternal Kind = "external"
	// KindAdjustment is entered by hand. The lines of one adjustment sum to 0.
	KindAdjustment Kind = "adjustment"
	KindCorrection Kind = "correction"
)

// Cause is why usage has no team.
type Cause string

// The causes.
const (
	// CauseNoTeam is a gateway call by a key without a team.
	CauseNoTeam Cause = "no_team"
	// CauseNoGateway is an engine request that no gateway call claims.
	CauseNoGateway Cause = "no_gateway_call"
	// CauseShortfall is what the engines counted and the ledger lacks. It is an estimate.
	CauseShortfall Cause = "coverage_shortfall"
)

// Statement is one month. Closed ones are stored as JSON, so fields may only be added.
type Statement struct {
	Month    Month  `json:"month"`
	Status   Status `json:"status"`
	Currency string `json:"currency"`
	Timezone string `json:"timezone"`
	// Revision counts the month's closings. It is 0 while the month is open, and where an earlier release closed it.
	Revision int `json:"revision,omitempty"`
	// Issuer is who charges: the platform team.
	Issuer string `json:"issuer"`
	// From and To bound the month, and Through is how far it has accrued.
	From    time.Time `json:"from"`
	To      time.Time `json:"to"`
	Through time.Time `json:"through"`

	// These four sum to Total. In a team's statement they are that team's share, and only there can Adjustments be other than 0.
	PoolCost     Money `json:"pool_cost"`
	ExternalCost Money `json:"external_cost,omitempty"`
	Adjustments  Money `json:"adjustments,omitempty"`
	Corrections  Money `json:"corrections"`
	Total        Money `json:"total"`

	Lines []Line `json:"lines"`
	// Teams adds the lines up by team and cost centre. The entry without a team is what stays with the platform.
	Teams []TeamTotal `json:"teams"`
	// Organizations and CostCentres add the teams up. Each sums to Total, or is empty where no team has one.
	Organizations []Subtotal `json:"organizations,omitempty"`
	CostCentres   []Subtotal `json:"cost_centres,omitempty"`
	Pools         []Pool     `json:"pools"`
	// ExchangeRates are those at which the month's pools and providers were converted.
	ExchangeRates []ExchangeRate `json:"exchange_rates,omitempty"`
	// Unpriced and External are not part of any sum. Provider usage that is charged is in Lines instead.
	Unpriced []Apart `json:"unpriced"`
	External []Apart `json:"external"`
	// Accounts are those configured for the journal.
	Accounts Accounts `json:"journal_accounts,omitzero"`
	// Method says in plain words how the figures came about.
	Method []string `json:"method"`

	// Forecast is set for a month that has not ended.
	Forecast *Forecast `json:"forecast,omitempty"`
	// Blockers are the reasons why an open month is not ready to close.
	Blockers []Blocker `json:"blockers,omitempty"`
	// Team is set in one team's statement.
	Team *Reconciliation `json:"team,omitempty"`
	// Closing and Basis are set once the month is closed. A team's statement has no Basis.
	Closing *Closing `json:"closing,omitempty"`
	Basis   *Basis   `json:"basis,omitempty"`
}

// Quantities are token counts. Unlike elsewhere, input is split, so that each has one rate.
type Quantities struct {
	UncachedInputTokens int64 `json:"uncached_input_tokens"`
	CachedInputTokens   int64 `json:"cached_input_tokens"`
	OutputTokens        int64 `json:"output_tokens"`
}

// Total is the number of tokens.
func (q Quantities) Total() int64 {
	return q.UncachedInputTokens + q.CachedInputTokens + q.OutputTokens
}

// Line is one amount.
type Line struct {
	Kind         Kind   `json:"kind"`
	Pool         string `json:"pool"`
	Team         string `json:"team"`
	TeamAlias    string `json:"team_alias,omitempty"`
	CostCentre   string `json:"cost_centre,omitempty"`
	Organization string `json:"organization,omitempty"`
	Model        string `json:"model,omitempty"`
	Cause        Cause  `json:"cause,omitempty"`
	Estimate     bool   `json:"estimate,omitempty"`
	// From and To are the part of the month in which the line's rates and cost centre held. A correction has its own month's.
	From time.Time `json:"from"`
	To   time.Time `json:"to"`

	// Requests, the quantities and Rates are set for usage and unattributed lines, and for corrections to them, which hold differences.
	Requests int64 `json:"requests"`
	Quantities
	Rates *pricing.Rates `json:"per_million,omitempty"`
	// In a measured pool GPUHours and PerGPUHour take the place of Rates. GPUHours is nil where they cost nothing.
	GPUHours   *decimal.Decimal `json:"gpu_hours,omitempty"`
	PerGPUHour *decimal.Decimal `json:"per_gpu_hour,omitempty"`
	// Provisional is what a measured line's requests cost, unrounded. A correction has none.
	Provisional *decimal.Decimal `json:"provisional,omitempty"`
	// An external line has its provider, what the gateway says that it cost, and the US dollars per unit of the currency.
	Provider       string           `json:"provider,omitempty"`
	GatewayCostUSD *decimal.Decimal `json:"gateway_cost_usd,omitempty"`
	USDRate        *decimal.Decimal `json:"usd_rate,omitempty"`
	// Adjustment is the id of the adjustment that the line is part of, and Reason why it was made.
	Adjustment string `json:"adjustment,omitempty"`
	Reason     string `json:"reason,omitempty"`
	// Amount is within a cent of the quantities times the rates, or of the GPU-hours times their price, except in a correction.
	Amount Money `json:"amount"`

	// CorrectsMonth and CorrectsKind name the line that a correction changes.
	CorrectsMonth Month `json:"corrects_month,omitzero"`
	CorrectsKind  Kind  `json:"corrects_kind,omitempty"`
}

// TeamTotal is what one team pays through one cost centre.
type TeamTotal struct {
	Team         string `json:"team"`
	TeamAlias    string `json:"team_alias,omitempty"`
	CostCentre   string `json:"cost_centre,omitempty"`
	Organization string `json:"organization,omitempty"`
	// Usage includes unattributed usage, and Idle includes unmetered hours, in the entry without a team.
	Usage       Money `json:"usage"`
	Idle        Money `json:"idle"`
	TrueUp      Money `json:"true_up"`
	External    Money `json:"external,omitempty"`
	Adjustments Money `json:"adjustments,omitempty"`
	Corrections Money `json:"corrections"`
	Total       Money `json:"total"`
}

// Subtotal is what the teams of one organization, or of one cost centre, pay. The entry without a name is the rest.
type Subtotal struct {
	Organization string `json:"organization,omitempty"`
	CostCentre   string `json:"cost_centre,omitempty"`
	Usage        Money  `json:"usage"`
	Idle         Money  `json:"idle"`
	TrueUp       Money  `json:"true_up"`
	External     Money  `json:"external,omitempty"`
	Adjustments  Money  `json:"adjustments,omitempty"`
	Corrections  Money  `json:"corrections"`
	Total        Money  `json:"total"`
}

// ExchangeRate is how much of Currency one unit of the statement's bought in a part of the month.
type ExchangeRate struct {
	Currency string          `json:"currency"`
	From     time.Time       `json:"from"`
	To       time.Time       `json:"to"`
	Rate     decimal.Decimal `json:"rate"`
}

// Pool is one pool's month.
type Pool struct {
	Name       string `json:"pool"`
	PriceGroup string `json:"price_group,omitempty"`
	// Cost is Invoice where one was recorded, and ComputedCost otherwise.
	Cost           Money           `json:"cost"`
	ComputedCost   Money           `json:"computed_cost"`
	Invoice        *Money          `json:"invoice"`
	GPUHours       decimal.Decimal `json:"gpu_hours"`
	UnmeteredHours decimal.Decimal `json:"unmetered_hours"`
	// Utilization is the share of the metered hours' capacity that was used. It is nil without metered hours, and without throughputs or measured GPU time.
	Utilization *decimal.Decimal `json:"utilization"`
	// Recovery is the share of the metered hours' cost that the rates brought in. It is nil without metered hours.
	Recovery *decimal.Decimal `json:"recovery"`
	// Coverage is the share of the engines' own token counts that the ledger has. Nil is unknown.
	Coverage *decimal.Decimal `json:"coverage"`
	Rates    []PoolRate       `json:"rates"`
	// Metering is set for a pool with `gpus: observed`.
	Metering []Metering `json:"metering,omitempty"`
}

// PoolRate is a rate that was charged, beside what the tokens really cost.
type PoolRate struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
	// Models are the globs of a rate for some models only.
	Models []string `json:"models,omitempty"`
	// Method and PerGPUHour are set for a measured pool. Charged then holds the last day's averages, and is the zero value without any.
	Method     string           `json:"method,omitempty"`
	PerGPUHour *decimal.Decimal `json:"per_gpu_hour,omitempty"`
	Charged    pricing.Rates    `json:"charged_per_million,omitzero"`
	// Real is what would have recovered the metered hours' cost. It is nil for a pool without usage.
	Real *pricing.Rates `json:"real_per_million"`
}

// Apart is usage that no pool pays for.
type Apart struct {
	Team         string `json:"team"`
	TeamAlias    string `json:"team_alias,omitempty"`
	Model        string `json:"model"`
	Engine       string `json:"engine,omitempty"`
	Organization string `json:"organization,omitempty"`
	Requests     int64  `json:"requests"`
	Quantities
	// Cause is "still measuring" where Pool has no price for it yet, and "no provider cost" or "no exchange rate" for a provider that is to be charged.
	Cause string `json:"cause,omitempty"`
	Pool  string `json:"pool,omitempty"`
	// GatewayCostUSD is set for external providers.
	GatewayCostUSD *decimal.Decimal `json:"gateway_cost_usd,omitempty"`
}

// Forecast is the whole month, if the rest is like the metered hours so far.
type Forecast struct {
	PoolCost     Money       `json:"pool_cost"`
	ExternalCost Money       `json:"external_cost,omitempty"`
	Teams        []TeamTotal `json:"teams"`
}

// Blocker is one reason not to close.
type Blocker struct {
	Reason  Reason `json:"reason"`
	Message string `json:"message"`
}

// Reason is the kind of a Blocker.
type Reason string

// The reasons. All but the first can be overridden.
const (
	ReasonUnfinished Reason = "unfinished"
	ReasonSettling   Reason = "settling"
	ReasonUnpriced   Reason = "unpriced_tokens"
	ReasonUnmapped   Reason = "unmapped_teams"
	ReasonUnmetered  Reason = "unmetered_hours"
	ReasonCoverage   Reason = "low_coverage"
	// ReasonStrayInvoice is an invoice for a pool that has left the configuration.
	ReasonStrayInvoice Reason = "stray_invoice"
	// ReasonEmpty is a month without pools or usage, which is most likely a mistyped one.
	ReasonEmpty Reason = "empty"
)

// Reconciliation leads from the prices that a team saw during the month to what it pays.
// Provisional, Rounding, Idle, TrueUp, External, Adjustments and Corrections sum to Total.
type Reconciliation struct {
	Team      string `json:"team"`
	TeamAlias string `json:"team_alias,omitempty"`
	// Provisional is the team's tokens at the rates, unrounded, as /api/v1/usage shows it.
	Provisional decimal.Decimal `json:"provisional"`
	Rounding    decimal.Decimal `json:"rounding"`
	Idle        Money           `json:"idle"`
	TrueUp      Money           `json:"true_up"`
	External    Money           `json:"external,omitempty"`
	Adjustments Money           `json:"adjustments,omitempty"`
	Corrections Money           `json:"corrections"`
	Total       Money           `json:"total"`
	Explanation []string        `json:"explanation"`
}

// Closing records how a month was closed.
type Closing struct {
	By string    `json:"by"`
	At time.Time `json:"at"`
	// ForceReason is the reason given for closing despite the Overridden blockers.
	ForceReason string    `json:"force_reason,omitempty"`
	Overridden  []Blocker `json:"overridden,omitempty"`
	// Checksum is the SHA-256 of the statement's JSON export with this field left empty.
	Checksum string `json:"checksum"`
}

// IdlePolicy says who pays for idle hours.
type IdlePolicy string

// The policies.
const (
	IdlePlatform IdlePolicy = "platform"
	IdleSpread   IdlePolicy = "spread"
)

// ExternalPolicy says what a statement does with spend at providers. Empty is ExternalList.
type ExternalPolicy string

// The policies.
const (
	ExternalList   ExternalPolicy = "list"
	ExternalCharge ExternalPolicy = "charge"
)

// Basis is all of the configuration that a month's amounts depend on.
type Basis struct {
	Tariff      *pricing.Tariff  `json:"tariff"`
	CostCentres costcentre.Table `json:"cost_centres"`
	Idle        IdlePolicy       `json:"idle"`
	External    ExternalPolicy   `json:"external,omitempty"`
}
