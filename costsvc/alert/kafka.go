package alert

import (
	"time"

	"github.com/gputoll/gputoll/costsvc/internal/words"
	"github.com/gputoll/gputoll/costsvc/scrape"
)

const (
	queueKafka = "kafka"
	// longestLag is well above what a takeover or an edge's restart causes.
	longestLag = 2 * time.Minute
)

// checkKafka looks at a trace collector's domains. One that is in no group has none, so that is a backlog too.
func checkKafka(found *Findings, page scrape.Result) {
	for domain, seconds := range sumBy(page, "otelcol_llm_kafka_lag", "domain") {
		if seconds > longestLag.Seconds() {
			found.Raise(QueueBacklog, Labels{Queue: queueKafka, Component: domain, Target: page.Address}, Warning,
				"The traces of domain "+domain+" are "+words.Brief(time.Duration(seconds)*time.Second)+" behind. Metering goes on.",
				"Restore Langfuse, the brokers or the domain's edges: the trace collector's log names the first two. If its CPU is full, add collectors or split the domain.")
		}
	}
	if member, reported := sumBy(page, "otelcol_llm_kafka_group_member", "")[""]; reported && member == 0 {
		found.Raise(QueueBacklog, Labels{Queue: queueKafka, Target: page.Address}, Warning,
			"The trace collector is not in its consumer group, so it can take no domain.",
			"Its log has the brokers' answers: check brokers, tls and sasl. If the log is silent, no edge has made a topic under its topic_prefix yet.")
	}
}
