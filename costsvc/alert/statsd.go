package alert

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/gputoll/gputoll/costsvc/internal/words"
)

// depthExpiry is how long a reported depth stays believable. Langfuse's workers report every second.
const depthExpiry = time.Minute

// langfuseQueues are the queues that OTLP batches wait in. The list is fixed, so a sender cannot add series.
var langfuseQueues = []string{"otel_ingestion", "secondary_otel_ingestion"}

var depthDesc = prometheus.NewDesc("gputoll_langfuse_queue_depth", "Batches that wait in Langfuse's ingestion queue, as its workers report by DogStatsD.", []string{"queue"}, nil)

// LangfuseQueue holds the queue depths that Langfuse sends by DogStatsD. The zero value is ready.
type LangfuseQueue struct {
	mu     sync.Mutex
	depths map[string]depth
}

type depth struct {
	waiting float64
	at      time.Time
}

// Serve reads datagrams until the context ends, and then closes the connection.
func (q *LangfuseQueue) Serve(ctx context.Context, conn net.PacketConn) {
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	buffer := make([]byte, math.MaxUint16)
	for {
		n, _, err := conn.ReadFrom(buffer)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		q.read(string(buffer[:n]))
	}
}

// read takes lines such as langfuse.queue.otel_ingestion.depth:12|g|#type:waiting,shard:all and ignores all others.
func (q *LangfuseQueue) read(datagram string) {
	for line := range strings.Lines(datagram) {
		name, rest, _ := strings.Cut(strings.TrimSpace(line), ":")
		queue := slices.IndexFunc(langfuseQueues, func(queue string) bool { return name == "langfuse.queue."+queue+".depth" })
		fields := strings.Split(rest, "|")
		if queue < 0 || len(fields) < 3 || fields[1] != "g" || !isWaitingInAllShards(fields[2:]) {
			continue
		}
		// A client may pack several values into one line. The last is the newest.
		waiting, err := strconv.ParseFloat(fields[0][strings.LastIndex(fields[0], ":")+1:], 64)
		if err != nil || !(waiting >= 0 && waiting <= math.MaxInt32) {
			continue
		}
		q.mu.Lock()
		if q.depths == nil {
			q.depths = make(map[string]depth)
		}
		q.depths[langfuseQueues[queue]] = depth{waiting, time.Now()}
		q.mu.Unlock()
	}
}

func isWaitingInAllShards(fields []string) bool {
	var tags []string
	for _, field := range fields {
		if list, is := strings.CutPrefix(field, "#"); is {
			tags = strings.Split(list, ",")
		}
	}
	oneShard := func(tag string) bool { return strings.HasPrefix(tag, "shard:") && tag != "shard:all" }
	return slices.Contains(tags, "type:waiting") && !slices.ContainsFunc(tags, oneShard)
}

func (q *LangfuseQueue) depth(queue string) (d depth, fresh bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	d = q.depths[queue]
	return d, time.Since(d.at) < depthExpiry
}

// Check raises QueueBacklog above a depth, and TargetDown when reports that used to come have stopped.
func (q *LangfuseQueue) Check(limit float64) Check {
	warmup := map[Name]time.Duration{QueueBacklog: depthExpiry}
	return Check{Name: "langfuse", Warmup: warmup, Run: func(_ context.Context, now time.Time, found *Findings) error {
		for i, queue := range langfuseQueues {
			labels := Labels{Queue: QueueLangfuse, Component: queue}
			switch d, fresh := q.depth(queue); {
			case fresh && d.waiting > limit:
				found.Raise(QueueBacklog, labels, Warning,
					fmt.Sprintf("%.0f batches wait in Langfuse's %s queue, so traces appear late.", d.waiting, queue),
					"Add Langfuse workers, check its ClickHouse and Redis, or lower sampling.baseline.")
			case !fresh && !d.at.IsZero():
				found.Unknown(QueueBacklog, labels)
				if i == 0 {
					found.Raise(TargetDown, Labels{Component: "langfuse"}, Warning,
						"Langfuse last reported its queue depth "+words.Brief(now.Sub(d.at))+" ago.", "Check that a Langfuse worker runs and can reach alerts.statsd.")
				}
			}
		}
		return nil
	}}
}

// Describe implements prometheus.Collector.
func (*LangfuseQueue) Describe(out chan<- *prometheus.Desc) { out <- depthDesc }

// Collect implements prometheus.Collector. A depth that is unknown is absent.
func (q *LangfuseQueue) Collect(out chan<- prometheus.Metric) {
	for _, queue := range langfuseQueues {
		if d, fresh := q.depth(queue); fresh {
			out <- prometheus.MustNewConstMetric(depthDesc, prometheus.GaugeValue, d.waiting, queue)
		}
	}
}
