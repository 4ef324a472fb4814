package kafkareceiver

import (
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/gputoll/gputoll/internal/transport/kafka"
)

const (
	// longestSilence is the most that a gap between records counts towards edge_timeout: no edge can write while the broker is away.
	longestSilence = 2 * time.Second
	// backlogAge is the age of a record from which its edge has evidently been kept from writing.
	backlogAge = 5 * time.Second
	// unheard stands for the edges that may be as far behind as a new one, and have not written yet.
	unheard = ""
)

// watermark is the time before which every edge has written all that it received. Append time alone would not do:
// after an outage the edges drain at different speeds, and a call's spans are appended far apart.
// It depends on the records alone, so a replay finds the same times.
type watermark struct {
	timeout time.Duration
	// appended is the latest timestamp, and uptime how far it has moved, less the gaps.
	appended time.Time
	uptime   time.Duration
	edges    map[string]edge
}

type edge struct {
	reached time.Time
	// heard is the uptime of its last record, and delay how long after sending that was appended, clocks' offset included.
	heard, delay time.Duration
}

// observe returns when the record's spans reached their edge, and the watermark. Both are on the broker's clock.
func (w *watermark) observe(record *kgo.Record) (arrived, mark time.Time) {
	if record.Timestamp.After(w.appended) {
		w.uptime += min(record.Timestamp.Sub(w.appended), longestSilence)
		w.appended = record.Timestamp
	}
	arrived, mark = w.appended, w.appended
	if p, ok := kafka.ProgressOf(record); ok {
		before, known := w.edges[p.Edge]
		delay := w.appended.Sub(time.Unix(0, p.Sent))
		sent := w.appended
		if known && before.delay < delay {
			sent = sent.Add(before.delay - delay) // this record was held up on its way
		}
		reached := sent.Add(-time.Duration(max(0, p.Sent-p.First)))
		arrived = sent.Add(-time.Duration(max(0, p.Sent-p.Last)))
		w.edges[p.Edge] = edge{reached, w.uptime, delay}
		if others, awaited := w.edges[unheard]; !known && sent.Sub(reached) > backlogAge && (!awaited || reached.Before(others.reached)) {
			w.edges[unheard] = edge{reached: reached, heard: w.uptime}
		}
	}
	for name, e := range w.edges {
		if w.uptime-e.heard > w.timeout {
			delete(w.edges, name)
		} else if e.reached.Before(mark) {
			mark = e.reached
		}
	}
	return arrived, mark
}
