package metrics

import "github.com/prometheus/client_golang/prometheus"

var descriptions []*prometheus.Desc

func describe(name, help string, labels ...string) *prometheus.Desc {
	desc := prometheus.NewDesc(name, help, labels, nil)
	descriptions = append(descriptions, desc)
	return desc
}

var (
	requestsDesc = describe("gputoll_requests_total", "Calls in the ledger, by how they ended.", "team", "model", "pool", "status")
	tokensDesc   = describe("gputoll_tokens_total", "Tokens in the ledger. The kinds do not overlap.", "team", "model", "pool", "kind")
	unpricedDesc = describe("gputoll_unpriced_tokens_total", "Tokens that have no price.", "team", "model", "pool")
	costDesc     = describe("gputoll_cost_total", "Priced tokens times their rates, in the configured currency.", "team", "model", "pool")
	servedDesc   = describe("gputoll_served_requests_total", "Requests with an engine span, by the rule that matched it to a gateway call.", "rule")
	flaggedDesc  = describe("gputoll_flagged_requests_total", "Calls in the ledger whose team or tokens are in doubt, by their flag.", "flag")
	countedDesc  = describe("gputoll_counted_through_timestamp_seconds", "The counters hold the requests that ended before this time.")

	queueDesc      = describe("gputoll_request_queue_seconds", "Time that requests waited in the engine's queue.", "model")
	prefillDesc    = describe("gputoll_request_prefill_seconds", "Time that requests spent in prefill.", "model")
	decodeDesc     = describe("gputoll_request_decode_seconds", "Time that requests spent in decode.", "model")
	firstTokenDesc = describe("gputoll_request_first_token_seconds", "Time to the first token.", "model")
	perTokenDesc   = describe("gputoll_request_per_output_token_seconds", "Each request's mean time per output token.", "model")
	durationDesc   = describe("gputoll_request_duration_seconds", "Time from a call's start to its end.", "model")

	replicaQueueDesc      = describe("gputoll_replica_queue_seconds", "Time that requests waited in one replica's queue.", "model", "replica")
	replicaFirstTokenDesc = describe("gputoll_replica_first_token_seconds", "Time to the first token on one replica.", "model", "replica")
	replicaPerTokenDesc   = describe("gputoll_replica_per_output_token_seconds", "Each request's mean time per output token on one replica.", "model", "replica")

	teamDesc     = describe("gputoll_team_info", "The name of a team: its alias, or else its id.", "team", "name")
	currencyDesc = describe("gputoll_currency_info", "The currency of all amounts.", "currency")
	budgetDesc   = describe("gputoll_team_budget", "A team's budget per month.", "team")

	teamCostDesc    = describe("gputoll_team_month_cost", "A team's total on the open statement.", "team")
	forecastDesc    = describe("gputoll_team_month_forecast", "A team's total for the whole month, if the rest is like the metered hours so far.", "team")
	poolCostDesc    = describe("gputoll_pool_month_cost", "A pool's lines on the open statement, by kind.", "pool", "kind")
	hourlyDesc      = describe("gputoll_pool_cost_per_hour", "What a pool of a fixed size costs per hour now.", "pool")
	idleDesc        = describe("gputoll_pool_idle_ratio", "The share of this month's metered cost that was idle.", "pool")
	utilizationDesc = describe("gputoll_pool_utilization_ratio", "The share of this month's metered capacity that was used.", "pool")
	priceDesc       = describe("gputoll_pool_price_per_million_tokens",
		"The rate that is charged, and the real one that would have recovered this month's metered cost.", "pool", "models", "kind", "basis")
)

// The values of the label kind, for tokens.
const (
	kindUncachedInput = "uncached_input"
	kindCachedInput   = "cached_input"
	kindOutput        = "output"
)

func counter(desc *prometheus.Desc, value float64, labels ...string) prometheus.Metric {
	return constant(desc, prometheus.CounterValue, value, labels)
}

func gauge(desc *prometheus.Desc, value float64, labels ...string) prometheus.Metric {
	return constant(desc, prometheus.GaugeValue, value, labels)
}

func constant(desc *prometheus.Desc, kind prometheus.ValueType, value float64, labels []string) prometheus.Metric {
	metric, err := prometheus.NewConstMetric(desc, kind, value, labels...)
	if err != nil {
		return prometheus.NewInvalidMetric(desc, err)
	}
	return metric
}
