package main

var (
	payers  = []dimension{byOrganization, byTeam, byKey, byModel, byPool}
	charged = totalsView.chosenBy(payers...)
)

func costOverTime(title string, d dimension) panel {
	return panel{
		title: title + " ($currency)", style: columns, unit: money, interval: "15m",
		description: "The cost of the priced usage in each interval.",
		queries:     charged.overTimeBy(d, costSum),
	}
}

func costTable(title string, d dimension) panel {
	return panel{
		title: title + " ($currency)", style: list, unit: money,
		description: "The 1,000 costliest. Cost leaves out the unpriced tokens, and GPU-hours are known only in measured pools.",
		queries: charged.ranking(d, 1000,
			as("Cost", costSum), as("Requests", "sum(requests)"), as("Input tokens", "sum(input_tokens)"), as("Of them cached", "sum(cached_input_tokens)"),
			as("Output tokens", "sum(output_tokens)"), as("Unpriced tokens", "sum(unpriced_tokens)"), as("GPU-hours", "sum(gpu_seconds) / 3600")),
	}
}

var chargeback = board{
	uid: "gputoll-chargeback", title: "gputoll: chargeback from the ledger", from: "now/M", refresh: "15m", source: clickHouseSource,
	description: "Usage at the pools' rates, for any period. Idle cost, corrections and cost centres are in the statement, which is what bills.",
	variables:   append(variablesOf(totalsView, payers...), currencyVariable),
	rows: []row{
		{"Usage at the pools' rates", [][]panel{{
			{
				title: "Cost of usage ($currency)", style: number, unit: money, queries: charged.total(costSum),
				description: "The priced usage of the quarters of an hour that begin in the time range. The statement adds idle cost and corrections.",
			},
			{title: "Requests", style: number, unit: count, queries: charged.total("sum(requests)"), description: "Successful calls and the gateway's cache hits."},
			{title: "Tokens", style: number, unit: count, queries: charged.total("sum(input_tokens + output_tokens)"), description: "Input, cached or not, and output."},
			{
				title: "Unpriced tokens", style: number, unit: count, queries: charged.total("sum(unpriced_tokens)"),
				description: "Tokens that no pool prices. They are in no cost here.",
			},
			{
				title: "Calls without usage", style: number, unit: count, queries: charged.total("sum(missing_usage)"),
				description: "Calls whose tokens nobody reported, so that their cost is unknown.",
			},
			{
				title: "At providers (USD)", style: number, unit: money, empty: "None reported", queries: charged.total("toFloat64(sum(external_cost_usd))"),
				description: "What LiteLLM says that other providers cost. It is in no other panel's cost.",
			},
		}, {
			costOverTime("Cost by team", byTeam), costOverTime("Cost by model", byModel),
		}}},
		{"Who used it", [][]panel{{costTable("Teams", byTeam)}, {costTable("Organisations", byOrganization), costTable("Keys", byKey)}}},
		{"What they used", [][]panel{{costTable("Models", byModel), costTable("Pools", byPool)}}},
	},
}
