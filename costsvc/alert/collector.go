package alert

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/gputoll/gputoll/costsvc/internal/words"
	"github.com/gputoll/gputoll/costsvc/scrape"
)

// The queues of QueueBacklog.
const (
	QueueEngine   = "engine"
	QueueGateway  = "gateway"
	QueueExporter = "exporter"
	QueueLangfuse = "langfuse"
)

// loss is a counter of data that is gone for good.
type loss struct {
	cause, metric string
	// by is the label that says why, and only is the one value of it that is a loss, if not all are.
	by, only      string
	noun, summary string
	severity      Severity
	fix           string
}

var losses = []loss{
	{
		cause: "export_too_large", metric: "otelcol_llm_ingest_refused_requests", by: "reason", only: "too_large", severity: Critical,
		noun: "export", summary: "The receiver refused %s as too large in the last %s, so usage and traces are missing.",
		fix: "The log names the sender and the limit. Lower OTEL_BSP_MAX_EXPORT_BATCH_SIZE there, or have it send less content.",
	},
	{
		cause: "receiver_busy", metric: "otelcol_llm_ingest_refused_requests", by: "reason", only: "busy", severity: Warning,
		noun: "export", summary: "The receiver turned away %s in the last %s, for want of memory or for arriving slowly. Senders retry for 10 s by default, and then drop the spans.",
		fix: "Lower OTEL_BSP_MAX_EXPORT_BATCH_SIZE and raise OTEL_EXPORTER_OTLP_TIMEOUT on the senders, or add collectors.",
	},
	{
		cause: "correlator_shed", metric: "otelcol_llm_correlate_spans", by: "outcome", only: "shed", severity: Warning,
		noun: "span", summary: "The correlator shed %s in the last %s. Their usage is in the ledger.",
		fix: "Free disk space under data_dir if less than queues.min_free_bytes is left. Otherwise clear the backlog towards Langfuse, or raise correlate.max_bytes and correlate.max_memory_bytes.",
	},
	{
		cause: "correlator_damaged", metric: "otelcol_llm_correlate_damaged_records", severity: Warning,
		noun: "record", summary: "The correlator could not read %s of its log in the last %s.",
		fix: "Check the disk under data_dir. Set queues.fsync: true if the machine can lose power.",
	},
	{
		cause: "queue_damaged", metric: "otelcol_llm_storage_damaged_records", severity: Warning,
		noun: "record", summary: "A disk queue could not read %s in the last %s. Unless a crash cut the write short, usage or traces are missing.",
		fix: "The log names the queue. Check the disk under data_dir. Set queues.fsync: true if the machine can lose power.",
	},
	{
		cause: "dead_letters_dropped", metric: "otelcol_langfuse_dropped_dead_letters", by: "cause", severity: Warning,
		noun: "dead letter", summary: "There was no room for %s in the last %s. Their usage is in the ledger.",
		fix: "For store_full, run gputoll dead-letters replay or raise queues.dead_letter_bytes. For disk_low, free disk space under data_dir.",
	},
	{
		cause: "langfuse_refused", metric: "otelcol_langfuse_refused_spans", by: "reason", severity: Warning,
		noun: "span", summary: "%s of the last %s did not reach Langfuse. Their usage is in the ledger.",
		fix: "For queue_reserved and queue_full, restore Langfuse or raise queues.langfuse_bytes. For disk_low, free disk space under data_dir. " +
			"For bad_request, too_large and always_fails, see gputoll dead-letters list. For partial_success, see the log.",
	},
	{
		cause: "otlp_dropped", metric: "otelcol_otlp_dropped_spans", by: "reason", severity: Warning,
		noun: "span", summary: "%s of the last %s did not reach a destination under otlp. Their usage is in the ledger.",
		fix: "The metric otelcol_otlp_dropped_spans names the destination. For queue_full, restore it or raise queues.otlp_bytes. " +
			"For disk_low and not_queued, free disk space under data_dir. For rejected and partial_success, the log has its answers.",
	},
	{
		cause: "edge_dropped", metric: "otelcol_llm_forward_dropped_spans", by: "reason", severity: Warning,
		noun: "span", summary: "%s of the last %s did not reach the trace collector. Their usage is in the ledger.",
		fix: "For queue_full, restore the trace collector or raise llm_forward's sending_queue.queue_size. For disk_low and not_queued, free disk space on the edge. " +
			"For rejected, raise max_request_body_size on the trace collector.",
	},
	{
		cause: "kafka_dropped", metric: "otelcol_llm_kafka_dropped_spans", by: "reason", severity: Warning,
		noun: "span", summary: "%s of the last %s did not reach Kafka. Their usage is in the ledger.",
		fix: "For queue_full, restore the brokers or raise llm_kafka's sending_queue.queue_size. For disk_low, not_queued and damaged, check the edge's disk. " +
			"For too_large, raise max_message_bytes and the topic's max.message.bytes.",
	},
	{
		cause: "kafka_lost", metric: "otelcol_llm_kafka_lost_records", by: "reason", severity: Warning,
		noun: "record", summary: "A trace collector could not read %s from Kafka in the last %s. Their usage is in the ledger.",
		fix: "For expired, raise the topic's retention. For unreadable, find what else writes to the topic.",
	},
	{
		cause: "ledger_set_aside", metric: "gputoll_ledger_set_aside", by: "reason", severity: Critical,
		noun: "report", summary: "The ledger set aside %s of calls in the last %s, so usage is missing from the bill.",
		fix: "For impossible_time, set the sender's clock. For past_retention, raise request_retention. Otherwise find the sender of the impossible token counts.",
	},
}

// collectorState is what is remembered of one collector between runs.
type collectorState struct {
	counters map[counterKey]*counter
	queues   map[string]*exporterQueue
	// known is set once a counter that appears can be taken to have started at zero.
	known bool
}

type counterKey struct{ metric, value string }

// Collectors checks the collectors' own metrics for QueueBacklog, DataDropped and LangfuseRefusesKeys.
func Collectors(name string, source Source, window time.Duration) Check {
	states := make(map[string]*collectorState)
	// By then a queue has shown which way it moves, and a refused batch has been sent again.
	const trend = 2 * time.Minute
	warmup := map[Name]time.Duration{DataDropped: window, QueueBacklog: trend, LangfuseRefusesKeys: trend}
	return Check{Name: name, Warmup: warmup, Forget: func() { clear(states) }, Run: func(ctx context.Context, now time.Time, found *Findings) error {
		for _, page := range source(ctx) {
			if page.Err != nil {
				raiseDown(found, Labels{Component: "collector", Target: page.Address}, "The collector", page.Err.Error(),
					"Start the collector, or correct alerts.collectors.", QueueBacklog, DataDropped, LangfuseRefusesKeys)
				continue
			}
			state := states[page.Address]
			if state == nil {
				// This process's counters began with the check. Another's may hold last week's losses.
				state = &collectorState{counters: map[counterKey]*counter{}, queues: map[string]*exporterQueue{}, known: page.Address == ""}
				states[page.Address] = state
			}
			state.checkLosses(found, page, now, window)
			state.checkKeys(found, page, now, window)
			state.checkQueues(found, page, now, window)
			checkKafka(found, page)
			state.known = true
		}
		return nil
	}}
}

func (s *collectorState) observe(key counterKey, total float64, now time.Time, window time.Duration) *counter {
	c := s.counters[key]
	if c == nil {
		if c = (&counter{}); !s.known {
			c.total = total
		}
		s.counters[key] = c
	}
	c.observe(total, now, window)
	return c
}

func (s *collectorState) checkLosses(found *Findings, page scrape.Result, now time.Time, window time.Duration) {
	for _, loss := range losses {
		for reason, total := range sumBy(page, loss.metric, loss.by) {
			labels := Labels{Cause: loss.cause, Component: reason, Target: page.Address}
			if loss.only != "" {
				if labels.Component = ""; reason != loss.only {
					continue
				}
			}
			if lost := s.observe(counterKey{loss.metric, reason}, total, now, window).increase(); lost > 0 {
				found.Raise(DataDropped, labels, loss.severity, fmt.Sprintf(loss.summary, words.Plural(int64(lost), loss.noun), words.Brief(window)), loss.fix)
			}
		}
	}
}

func (s *collectorState) checkKeys(found *Findings, page scrape.Result, now time.Time, window time.Duration) {
	const responses = "otelcol_langfuse_responses"
	accepted := sumBy(page, responses, "project", Label{"status", "ok"})
	for project, total := range sumBy(page, responses, "project", Label{"status", "unauthorized"}) {
		refusals := s.observe(counterKey{"unauthorized", project}, total, now, window)
		_, seen := s.counters[counterKey{"ok", project}]
		successes := s.observe(counterKey{"ok", project}, accepted[project], now, window)
		if !seen {
			successes.rises = nil // they came before the first refusal
		}
		if refusals.increase() > 0 && refusals.lastRise().After(successes.lastRise()) {
			found.Raise(LangfuseRefusesKeys, Labels{Component: project, Target: page.Address}, Critical,
				"Langfuse refuses the keys of project "+project+". Its traces wait on disk until the queue is half full, and then healthy ones are shed.",
				"Correct public_key and secret_key under langfuse, or under the team's langfuse, and restart.")
		}
	}
}

// counter follows a total that may reset, and keeps its rises within a window.
type counter struct {
	total float64
	rises []sample
}

type sample struct {
	at    time.Time
	value float64
}

func (c *counter) observe(total float64, now time.Time, window time.Duration) {
	if total < c.total {
		c.total = 0
	}
	if total > c.total {
		c.rises = append(c.rises, sample{now, total - c.total})
	}
	c.total, c.rises = total, within(c.rises, now, window)
}

func within(samples []sample, now time.Time, window time.Duration) []sample {
	return slices.DeleteFunc(samples, func(s sample) bool { return now.Sub(s.at) > window })
}

func (c *counter) increase() (sum float64) {
	for _, rise := range c.rises {
		sum += rise.value
	}
	return sum
}

func (c *counter) lastRise() time.Time {
	if len(c.rises) == 0 {
		return time.Time{}
	}
	return c.rises[len(c.rises)-1].at
}
