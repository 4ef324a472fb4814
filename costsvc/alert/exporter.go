package alert

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/gputoll/gputoll/costsvc/internal/words"
	"github.com/gputoll/gputoll/costsvc/scrape"
)

const (
	// stuckAfter is how long a queue may hold something and send nothing. Batches flush every second.
	stuckAfter = 15 * time.Second
	// fullSoon is the time until full below which a growing queue is a backlog.
	fullSoon = 12 * time.Hour
	// highFill is the share of its capacity above which a queue is a backlog, whichever way it moves.
	highFill = 0.5
)

// exporterQueue is the recent past of a sending queue since it was last empty.
type exporterQueue struct {
	sizes []sample
	sent  float64
	// moved is when the queue was last empty or sent something.
	moved time.Time
}

func (s *collectorState) checkQueues(found *Findings, page scrape.Result, now time.Time, window time.Duration) {
	capacities, sent := sumBy(page, "otelcol_exporter_queue_capacity", "exporter"), sumBy(page, "otelcol_exporter_sent_spans", "exporter")
	for exporter, size := range sumBy(page, "otelcol_exporter_queue_size", "exporter") {
		if size <= 0 {
			delete(s.queues, exporter)
			continue
		}
		q := cmp.Or(s.queues[exporter], &exporterQueue{moved: now})
		if q.sent != sent[exporter] {
			q.sent, q.moved = sent[exporter], now
		}
		q.sizes, s.queues[exporter] = append(within(q.sizes, now, max(window, 2*stuckAfter)), sample{now, size}), q
		trouble := q.trouble(size, capacities[exporter], now)
		if trouble == "" {
			continue
		}
		severity, fix := adviceFor(exporter)
		found.Raise(QueueBacklog, Labels{Queue: QueueExporter, Component: exporter, Target: page.Address}, severity, "The queue of exporter "+exporter+" "+trouble, fix)
	}
}

func adviceFor(exporter string) (Severity, string) {
	switch kind, _, _ := strings.Cut(exporter, "/"); kind {
	case "llm_usage":
		return Critical, "Restore the cost service and its disk, or raise queues.usage_bytes. A full queue refuses the senders, which then drop spans."
	case "langfuse":
		return Warning, "Restore Langfuse (the log has its answers), lower sampling.baseline or raise queues.langfuse_bytes. From half full, the queue sheds healthy traces."
	case "llm_kafka":
		return Warning, "Restore the brokers or correct tls and sasl (the edge's log has their answers), or raise sending_queue.queue_size. A full queue sheds traces; metering goes on."
	case "llm_forward":
		return Warning, "Restore the trace collector or correct its token (the edge's log has its answers), or raise sending_queue.queue_size. A full queue sheds traces; metering goes on."
	case "otlp_http", "otlp_grpc":
		return Warning, "Restore the destination or correct its headers (the log has its answers), or raise queues.otlp_bytes. A full queue takes no new traces."
	default:
		return Warning, "Restore the exporter's destination. A stock exporter drops data or refuses it once its queue is full."
	}
}

// trouble completes a sentence about the queue, or is "" when all is well.
func (q *exporterQueue) trouble(size, capacity float64, now time.Time) string {
	holds := "holds " + humanize.IBytes(uint64(size))
	stuck, backlog := now.Sub(q.moved) >= stuckAfter, capacity > 0 && size >= highFill*capacity
	if capacity > 0 {
		holds += fmt.Sprintf(" (%.0f%% full)", 100*size/capacity)
	}
	if stuck {
		holds += " and has sent nothing for " + words.Brief(now.Sub(q.moved))
	}
	if perSecond := q.growth(); perSecond > 0 && capacity > size {
		const never = 365 * 24 * time.Hour
		if seconds := (capacity - size) / perSecond; seconds < never.Seconds() {
			untilFull := time.Duration(seconds * float64(time.Second))
			holds, backlog = holds+". At this rate it is full in "+words.Brief(untilFull), backlog || untilFull < fullSoon
		}
	}
	if !stuck && !backlog {
		return ""
	}
	return holds + "."
}

// growth is in bytes a second. It is 0 unless the last third of the samples lies wholly above the first, which jitter does not.
func (q *exporterQueue) growth() float64 {
	first, last, third := q.sizes[0], q.sizes[len(q.sizes)-1], len(q.sizes)/3
	byValue := func(a, b sample) int { return cmp.Compare(a.value, b.value) }
	if third < 2 || last.at.Sub(first.at) < stuckAfter ||
		slices.MinFunc(q.sizes[len(q.sizes)-third:], byValue).value <= slices.MaxFunc(q.sizes[:third], byValue).value {
		return 0
	}
	return (last.value - first.value) / last.at.Sub(first.at).Seconds()
}
