package main

const gatewayFilter = `{job=~"$gateway_job"}`

// fromSenders is the rate of a receivers' counter, without the trace collectors, which get the same spans again from the edges.
func fromSenders(metric string) string {
	return sum("", "rate("+own(metric)+"[$__rate_interval]) unless on (instance) ("+own("otelcol_llm_edges_awaited")+" or "+own("otelcol_llm_kafka_group_member")+")")
}

func ago(timestamp string) string { return "time() - max(" + own(timestamp) + " > 0)" }

var pipeline = board{
	uid: "gputoll-pipeline", title: "gputoll: pipeline health", from: "now-3h",
	description: "Whether every request gets from the engines and the gateway to the ledger and to Langfuse.",
	variables: []variable{
		jobVariable, engineVariable,
		{name: "gateway_job", title: "LiteLLM job", series: "litellm_proxy_total_requests_metric_total", label: "job"},
	},
	rows: []row{
		{"Is anything missing?", [][]panel{{
			{
				title: "Firing alerts", style: number, unit: count,
				description: "gputoll's own alerts. /api/v1/alerts says what to change.",
				// The second half makes it zero while gputoll is up, and unknown when it is not.
				queries: one("Firing", `sum(max without (instance, pod) (gputoll_alert{job=~"$job", state="firing"})) or 0 * max(`+own("gputoll_build_info")+")"),
			}, {
				title: "Lowest coverage", style: number, unit: ratio,
				description: "The pool in which the ledger has the smallest share of the tokens that the engines counted.",
				queries:     one("Coverage", "min("+own("gputoll_coverage_ratio")+")"),
			}, {
				title: "Ledger last up to date", style: number, unit: seconds,
				description: "Time since the ledger last had nothing left to derive. Ten seconds and a scrape interval are normal.",
				queries:     one("Age", ago("gputoll_ledger_settled_timestamp_seconds")),
			}, {
				title: "Counters behind by", style: number, unit: seconds,
				description: "The age of the newest requests that the counters can hold. 35 seconds and a scrape interval are normal.",
				queries:     one("Lag", ago("gputoll_counted_through_timestamp_seconds")),
			},
		}, {
			{
				title: "Requests at each stage", unit: requests,
				description: "The ledger trails by half a minute, and only the sample goes to Langfuse. The engines count each sequence and no aborts. " +
					"The gateway also counts refusals, cache hits and other routes.",
				queries: []query{
					{"Engines", rate("", ofEngines(finished))},
					{"Gateway", rate("", "litellm_proxy_total_requests_metric_total"+gatewayFilter)},
					{"Ledger", rate("", own("gputoll_requests_total"))},
					{"Kept for Langfuse", rate("", `otelcol_llm_tail_sampling_calls{job=~"$job", decision!="dropped"}`)},
				},
			}, {
				title: "Alerts", style: stacked, unit: count, empty: "None",
				description: "Pending and firing alerts, by name.",
				queries:     one("{{name}} ({{state}})", sum("name, state", "max without (instance, pod) ("+own("gputoll_alert")+")")+" > 0"),
			},
		}, {
			{
				title: "Coverage", unit: ratio,
				description: "The ledger's tokens as a share of the engines' own counts. It is unknown for a pool that gputoll does not scrape.",
				queries:     one("{{pool}}", "min by (pool) ("+own("gputoll_coverage_ratio")+")"),
			}, {
				title: "Engine replicas", unit: count,
				description: "Replicas that gputoll could scrape, and those that a pool of a fixed size is billed for.",
				queries: []query{
					{"{{pool}}: scraped", sum("pool", "max by (pool, replica) ("+own("gputoll_engine_scrape_up")+")")},
					{"{{pool}}: billed", "max by (pool) (" + own("gputoll_engine_replicas_expected") + ")"},
				},
			}, {
				title: "Engine requests by matching rule", style: stacked, unit: requests,
				description: `"alone" found no gateway call, so its usage is unattributed.`,
				queries:     one("{{rule}}", rate("rule", own("gputoll_served_requests_total"))),
			}, {
				title: "Calls in the ledger by status", style: stacked, unit: requests,
				description: "A cache hit was answered by the gateway, and has no tokens.",
				queries:     one("{{status}}", rate("status", own("gputoll_requests_total"))),
			},
		}}},
		{"Queues and disks", [][]panel{{
			engineQueue,
			{
				title: "Gateway spend queues", unit: count, empty: `No data: LiteLLM needs service_callback: ["prometheus_system"]`,
				description: "Spend updates that LiteLLM has not yet written to its database. Its budgets lag by as much.",
				queries:     one("{{__name__}} {{instance}}", `{__name__=~"litellm_(in_memory|redis)_(daily_)?spend_update_queue_size", job=~"$gateway_job"}`),
			},
			{
				title: "Langfuse ingestion queue", unit: count, empty: "No data: set alerts.statsd",
				description: "Batches that Langfuse has accepted and not yet processed, as it reports by DogStatsD.",
				queries:     one("{{queue}}", "max by (queue) ("+own("gputoll_langfuse_queue_depth")+")"),
			},
		}, {
			{
				title: "Exporter queues, share full", unit: ratio,
				description: "A full usage queue refuses senders. A full Langfuse queue drops spans.",
				queries: one("{{exporter}} {{instance}}",
					sum("exporter, instance", own("otelcol_exporter_queue_size"))+" / "+sum("exporter, instance", own("otelcol_exporter_queue_capacity"))),
			}, {
				title: "Spans waiting for their call", unit: count,
				description: "Spans that llm_correlate holds until their call has finished.",
				queries:     one("{{instance}}", sum("instance", own("otelcol_llm_correlate_held_spans"))),
			}, {
				title: "Lag of traces", unit: seconds, empty: "No data: there is no trace collector behind edges",
				description: "How far each domain on Kafka, or the slowest edge, is behind. Traces reach Langfuse this much later.",
				queries: []query{
					{"{{domain}}", "max by (domain) (" + own("otelcol_llm_kafka_lag") + ")"},
					{"{{instance}}", "max by (instance) (" + own("otelcol_llm_edges_lag") + ")"},
				},
			}, {
				title: "Free on the ledger's disk", unit: size,
				description: "Under data_dir, or on ClickHouse. DiskFilling fires when it will last less than 14 days.",
				queries:     one("{{disk}}", "min by (disk) ("+own("gputoll_disk_free_bytes")+")"),
			},
		}}},
		{"Delivery", [][]panel{{
			{
				title: "Spans", unit: perSec,
				description: "Spans received, and the sample that Langfuse accepted. Senders may retry refused spans.",
				queries: []query{
					{"Received", fromSenders("otelcol_receiver_accepted_spans")},
					{"Refused", fromSenders("otelcol_receiver_refused_spans")},
					{"Accepted by Langfuse", rate("", own("otelcol_langfuse_delivered_spans"))},
				},
			}, {
				title: "Sampling decisions", style: stacked, unit: requests,
				description: "Why calls were kept. Dropped ones are still in the ledger.",
				queries:     one("{{decision}}", rate("decision", own("otelcol_llm_tail_sampling_calls"))),
			}, {
				title: "Answers from Langfuse", style: stacked, unit: requests,
				description: "Export requests by the class of the answer.",
				queries:     one("{{project}}: {{status}}", rate("project, status", own("otelcol_langfuse_responses"))),
			}, {
				title: "Lost data", unit: perSec,
				description: "Exports that were refused, spans that will never reach Langfuse, and sightings that the ledger set aside. All should be zero.",
				queries: []query{
					{"Exports: {{reason}}", rate("reason", own("otelcol_llm_ingest_refused_requests"))},
					{"Langfuse: {{reason}}", rate("reason", own("otelcol_langfuse_refused_spans"))},
					{"Shed by llm_correlate", rate("", `otelcol_llm_correlate_spans{job=~"$job", outcome="shed"}`)},
					{"Edge: {{reason}}", rate("reason", own("otelcol_llm_forward_dropped_spans"))},
					{"Edge to Kafka: {{reason}}", rate("reason", own("otelcol_llm_kafka_dropped_spans"))},
					{"Ledger: {{reason}}", rate("reason", own("gputoll_ledger_set_aside_total"))},
				},
			},
		}}},
		{"Gateway, from LiteLLM's own metrics", [][]panel{{
			{
				title: "LiteLLM's overhead", unit: seconds,
				description: "Time that LiteLLM adds to a call, by its own measure.",
				queries: []query{
					{"p50", quantile(0.5, "", "litellm_overhead_latency_metric", gatewayFilter)},
					{"p95", quantile(0.95, "", "litellm_overhead_latency_metric", gatewayFilter)},
				},
			}, {
				title: "Callback failures since LiteLLM started", unit: count, empty: "None reported",
				// The series begins at 1, so a rate would hide the first failure.
				description: "Failed logging callbacks. LiteLLM does not count spans that its exporter drops: coverage shows those.",
				queries:     one("{{callback_name}}", sum("callback_name", "litellm_callback_logging_failures_metric_total"+gatewayFilter)),
			}, {
				title: "Requests in flight", unit: count,
				description: "Requests that each proxy is handling.",
				queries:     one("{{instance}}", sum("instance", "litellm_in_flight_requests"+gatewayFilter)),
			},
		}}},
	},
}
