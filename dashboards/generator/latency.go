package main

const modelFilter = `{job=~"$job", model=~"$model"}`

func phaseMetric(phase string) string { return "gputoll_request_" + phase + "_seconds" }

func headline(title, phase string) panel {
	return panel{
		title: title + ", p95", style: number, unit: seconds,
		description: "Over the time range, for the chosen models together.",
		queries:     one(title, "histogram_quantile(0.95, "+increase("le", phaseMetric(phase)+"_bucket"+modelFilter)+")"),
	}
}

func percentiles(title, phase, description string) panel {
	return panel{title: title, description: description, unit: seconds, queries: []query{
		{"{{model}} p50", quantile(0.5, "model", phaseMetric(phase), modelFilter)},
		{"{{model}} p95", quantile(0.95, "model", phaseMetric(phase), modelFilter)},
	}}
}

func mean(phase string) query {
	return query{phase, rate("", phaseMetric(phase)+"_sum"+modelFilter) + " / " + rate("", phaseMetric(phase)+"_count"+modelFilter)}
}

func byReplica(title, phase string, q float64, description string) panel {
	return panel{title: title, description: description, unit: seconds, queries: one(
		"{{model}} {{replica}}", quantile(q, "model, replica", "gputoll_replica_"+phase+"_seconds", modelFilter),
	)}
}

var engineQueue = panel{
	title: "Engine queue", unit: count,
	description: "Requests waiting in each replica. A lasting queue needs more replicas or less traffic.",
	queries:     one("{{model_name}} {{instance}}", perReplica("sum", waiting)),
}

var latency = board{
	uid: "gputoll-latency", title: "gputoll: where the time goes", from: "now-3h",
	description: "Timings of all successful requests, and not only of those that Langfuse gets.",
	variables:   []variable{jobVariable, modelVariable, engineVariable},
	rows: []row{
		{"Overview", [][]panel{{
			headline("Queue", "queue"), headline("First token", "first_token"),
			headline("Time per output token", "per_output_token"), headline("Duration", "duration"),
		}, {
			{
				title: "Mean time in the engine", style: stacked, unit: seconds,
				description: "Each phase's mean, over the requests whose engine span reported it.",
				queries:     []query{mean("queue"), mean("prefill"), mean("decode")},
			}, {
				title: "Requests by model", style: stacked, unit: requests,
				description: "The successful requests behind these timings. Failed calls and the gateway's cache hits are left out.",
				queries:     one("{{model}}", rate("model", phaseMetric("duration")+"_count"+modelFilter)),
			},
		}}},
		{"By model", [][]panel{{
			percentiles("Queue", "queue", "From arrival at the engine to being scheduled."),
			percentiles("Prefill", "prefill", "Reading the prompt. It grows with uncached input."),
			percentiles("Decode", "decode", "Writing the answer. It grows with output and with the batch."),
		}, {
			percentiles("First token", "first_token", "The engine's figure, or the gateway's for a call without an engine span."),
			percentiles("Time per output token", "per_output_token", "Each request's mean, for its slowest sequence."),
			percentiles("Duration", "duration", "The whole call as the gateway saw it, or the engine for a direct request."),
		}}},
		{"By replica", [][]panel{{
			byReplica("Queue by replica, p95", "queue", 0.95, "One line above the others is a replica that gets too much of the load."),
			byReplica("First token by replica, p95", "first_token", 0.95, "Queue and prefill together. A replica that sends no spans has no line."),
			byReplica("Time per output token by replica, p50", "per_output_token", 0.5, "One line above the others is a slow GPU, or a larger batch."),
		}}},
		{"Engines, from their own metrics", [][]panel{{
			engineQueue,
			{
				title: "Requests running", unit: count,
				description: "The size of each replica's batch.",
				queries:     one("{{model_name}} {{instance}}", perReplica("sum", running)),
			},
			{
				title: "KV cache in use", unit: ratio, empty: "No data: the engines export no KV cache metric",
				description: "The share in use on each replica's fullest rank.",
				queries:     one("{{model_name}} {{instance}}", perReplica("max", kvCache)),
			},
			{
				title: "Preemptions", unit: perSec,
				description: "Requests set aside because the KV cache was full. Their work is done again.",
				queries:     one("{{model_name}}", rate("model_name", ofEngines(preemptions))),
			},
		}}},
	},
}
