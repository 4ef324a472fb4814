package main

import (
	"fmt"
	"slices"
)

var (
	logged = requestsView.chosenBy(byTeam, byKey, byModel, byReplicaName, byOutcome).
		where(whenSet("id", "has([trace_id, response_id, call_id, session, end_user], trimBoth("+textOf("id")+"))"))
	// Refusals and cache hits take no time, and would make a model look fast.
	succeeded = logged.where("status = 'ok'")
	served    = succeeded.where("replica != ''")
)

// p95 is in seconds, and NULL where no request reported the phase.
func p95(phase string) string {
	return fmt.Sprintf("toFloat64(quantileTDigestOrNull(0.95)(%s_ms)) / 1000", phase)
}

const failedShare = "countIf(status = 'failed') / nullIf(count(), 0)"

func replicaPercentile(title, phase, description string) panel {
	return panel{title: title, description: description, unit: seconds, queries: served.overTimeBy(byReplicaName, p95(phase))}
}

func requestTable(title, description string, rows selection, order string) panel {
	return panel{title: title, description: description, style: list, unit: money, queries: one("", rows.sql("ORDER BY "+order+" LIMIT 100",
		as("Ended", "ended"), as("Team", orNone(byTeam.label)), as("Key", orNone(byKey.label)), as("Model", "model"), as("Replica", "replica"),
		as("Outcome", "outcome"), as("Error", "error_type"),
		as("Duration, ms", "round(duration_ms)"), as("Queue, ms", "round(queue_ms)"), as("Prefill, ms", "round(prefill_ms)"), as("Decode, ms", "round(decode_ms)"),
		as("Input", "if(usage = 'missing', NULL, input_tokens)"), as("Output", "if(usage = 'missing', NULL, output_tokens)"),
		as("Cost", "toFloat64(cost)"), as("Currency", "currency"), as("Session", "session"), as("Trace", "trace_id"), as("Response", "response_id"),
	))}
}

func heaviest(title string, d dimension) panel {
	return panel{
		title: title + " ($currency)", style: list, unit: money, description: "The 100 costliest. Paste one into the id box to see its requests.",
		queries: logged.where(d.column+" != ''").ranking(d, 100,
			as("Cost", costSum), as("Calls", "count()"), as("Of unknown cost", "countIf("+costInCurrency+" IS NULL)"), as("Largest prompt", "max(input_tokens)")),
	}
}

var requestLog = board{
	uid: "gputoll-requests", title: "gputoll: requests", from: "now-3h", source: clickHouseSource,
	description: "Every request in the ledger, whether or not Langfuse has its trace.",
	variables: slices.Concat(
		variablesOf(totalsView, byTeam, byKey, byModel), variablesOf(requestsView, byReplicaName, byOutcome),
		[]variable{{name: "id", title: "Trace, response, call, session or end user"}, currencyVariable},
	),
	rows: []row{
		{"Overview", [][]panel{{
			{title: "Calls", style: number, unit: count, queries: logged.total("count()"), description: "All that ended in the time range, failed ones included."},
			{title: "Failed", style: number, unit: ratio, queries: logged.total(failedShare), description: "The share of the calls. One that a retry made good is not among them."},
			{title: "Queue, p95", style: number, unit: seconds, queries: succeeded.total(p95("queue")), description: "Of the successful calls that have an engine span."},
			{title: "First token, p95", style: number, unit: seconds, queries: succeeded.total(p95("first_token")), description: "Of the successful calls."},
			{title: "Duration, p95", style: number, unit: seconds, queries: succeeded.total(p95("duration")), description: "Of the successful calls."},
			{title: "Cost ($currency)", style: number, unit: money, queries: logged.total(costSum), description: "Of the calls whose tokens are all counted and priced."},
		}, {
			{title: "Calls by outcome", style: columns, unit: count, queries: logged.overTimeBy(byOutcome, "count()"), description: "The calls that ended in each interval."},
			{
				title: "Uncached input by team", style: columns, unit: count, queries: logged.overTimeBy(byTeam, "sum(input_tokens - cached_input_tokens)"),
				description: "The prefill of these tokens is what keeps other requests waiting.",
			},
			{
				title: "Mean time by phase", style: stacked, unit: seconds, description: "Of the successful calls that have an engine span.",
				queries: served.overTime(as("Queue", "avg(queue_ms) / 1000"), as("Prefill", "avg(prefill_ms) / 1000"), as("Decode", "avg(decode_ms) / 1000")),
			},
		}}},
		{"By replica", [][]panel{{
			replicaPercentile("Queue by replica, p95", "queue", "One line above the others is a replica that gets too much of the load."),
			replicaPercentile("First token by replica, p95", "first_token", "Queue and prefill together. A replica that sends no spans has no line."),
			{
				title: "Time per output token by replica", unit: seconds, description: "All decoding time over all tokens. One line above the others is a slow GPU, or a larger batch.",
				queries: served.where("decode_ms IS NOT NULL AND output_tokens > 1").overTimeBy(byReplicaName, "sum(decode_ms) / sum(output_tokens - 1) / 1000"),
			},
		}}},
		{"Single requests", [][]panel{
			{requestTable("Slowest", "The 100 that took longest. gputoll trace explains one by its id.", logged, "duration_ms DESC")},
			{requestTable("Latest failed or retried", "The last 100.", logged.where("(status = 'failed' OR retried)"), "ended DESC")},
			{heaviest("Sessions", dimension{column: "session", title: "Session"}), heaviest("End users", dimension{column: "end_user", title: "End user"})},
		}},
	},
}
