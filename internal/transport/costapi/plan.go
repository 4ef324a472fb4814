package costapi

import (
	"time"

	"github.com/shopspring/decimal"
)

// PlanRoute answers with a Plan.
const PlanRoute = "/api/v1/plan"

// Plan says how many GPUs the pools need. Load is in GPUs' worth: GPU time over the time on the clock. Nil is unknown.
type Plan struct {
	Currency string          `json:"currency"`
	Timezone string          `json:"timezone"`
	From     time.Time       `json:"from"`
	To       time.Time       `json:"to"`
	Headroom decimal.Decimal `json:"headroom"`
	Pools    []PoolPlan      `json:"pools"`
	// Teams are in the order of what they lost.
	Teams []TeamPlan `json:"teams"`
	// LossesFrom is later than From where single requests are past their retention.
	LossesFrom time.Time `json:"losses_from"`
}

// PoolPlan is one pool's part of a plan.
type PoolPlan struct {
	Pool string `json:"pool"`
	// Hours are those in which the pool existed, and KnownHours those of them with a known load.
	Hours      int `json:"hours"`
	KnownHours int `json:"known_hours"`
	// Week has the mean load of each local hour, from Monday at 00:00.
	Week     [7][24]*decimal.Decimal `json:"week"`
	MeanLoad *decimal.Decimal        `json:"mean_load"`
	Peak     *Peak                   `json:"peak"`
	Growth   *Growth                 `json:"growth"`
	// Size is nil without a peak, and for a pool that has ended.
	Size *Size `json:"size"`
	// BreakEven is nil without an API price, or without an hour whose cost and usage are both known.
	BreakEven *BreakEven  `json:"break_even"`
	Cache     CacheSaving `json:"prefix_cache"`
	// Notes say what is unknown, and why.
	Notes []string `json:"notes"`
}

// Peak is the busiest hour.
type Peak struct {
	Load decimal.Decimal `json:"load"`
	At   time.Time       `json:"at"`
}

// Growth compares the last week with the same hours some Weeks before.
type Growth struct {
	PerWeek decimal.Decimal `json:"per_week"`
	Weeks   int             `json:"weeks"`
	// WeeksLeft is how long the peak can grow so before a fixed pool has less than its headroom.
	WeeksLeft *int `json:"weeks_left,omitempty"`
}

// Size is what a pool has beside what it needs, in GPUs.
type Size struct {
	// GPUs is the mean for an Autoscaled pool, which has `gpus: observed`.
	GPUs           *decimal.Decimal `json:"gpus"`
	Autoscaled     bool             `json:"autoscaled"`
	GPUsPerReplica decimal.Decimal  `json:"gpus_per_replica"`
	// Replicas and Needed hold the peak with its headroom. MeanNeeded is what whole replicas come to if they follow each hour's load.
	Replicas   int64           `json:"replicas_needed"`
	Needed     decimal.Decimal `json:"gpus_needed"`
	MeanNeeded decimal.Decimal `json:"mean_gpus_needed"`
	// Spare could be given back, and is negative where GPUs are lacking. SparePerMonth is its cost.
	Spare         *decimal.Decimal `json:"spare_gpus"`
	SparePerMonth *decimal.Decimal `json:"spare_cost_per_month"`
	// Provisional is set when the true peak may lie in an hour of unknown load.
	Provisional bool `json:"provisional"`
}

// BreakEven sets a pool's cost against that of the same tokens from an API, over the same Hours.
type BreakEven struct {
	Hours    int             `json:"hours"`
	PoolCost decimal.Decimal `json:"pool_cost"`
	APICost  decimal.Decimal `json:"api_cost"`
	// The two are equal at Volume times the traffic, which is TokensPerMonth, and Load, or Utilization of the pool's GPUs.
	Volume         *decimal.Decimal `json:"volume"`
	TokensPerMonth *decimal.Decimal `json:"tokens_per_month"`
	Load           *decimal.Decimal `json:"load"`
	Utilization    *decimal.Decimal `json:"utilization"`
}

// CacheSaving is how much more cached input would have been charged as fresh input.
type CacheSaving struct {
	CachedTokens int64 `json:"cached_input_tokens"`
	// Saved leaves out the UnknownTokens, and is nil if that is all of them.
	Saved         *decimal.Decimal `json:"saved"`
	UnknownTokens int64            `json:"unknown_tokens"`
}

// TeamPlan is what a team paid the pools, and how much of it for answers that reached nobody.
type TeamPlan struct {
	Team      string `json:"team"`
	TeamAlias string `json:"team_alias,omitempty"`
	// Cost covers the priced usage only. Lost is the sum of the three losses.
	Cost           decimal.Decimal `json:"cost"`
	Lost           decimal.Decimal `json:"lost"`
	Timeouts       Loss            `json:"timeout"`
	FailedAttempts Loss            `json:"failed_attempt"`
	Abandoned      Loss            `json:"abandoned"`
	// OtherFailures are failed attempts, retried or not, of which no span shows any work.
	OtherFailures int64       `json:"other_failures"`
	Cache         CacheSaving `json:"prefix_cache"`
}

// Loss is the calls of one outcome. Cost leaves out the UnknownCalls, which have no tokens or no price.
type Loss struct {
	Calls        int64           `json:"calls"`
	Cost         decimal.Decimal `json:"cost"`
	UnknownCalls int64           `json:"unknown_calls"`
}
