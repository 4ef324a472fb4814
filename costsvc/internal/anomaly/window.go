package anomaly

import (
	"context"
	"maps"
	"time"

	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
	"github.com/gputoll/gputoll/costsvc/ledger"
)

// busyWindow is the number of requests from which it pays not to read them all again for each evaluation.
const busyWindow = 20_000

const minuteWidth = int64(time.Minute)

// window counts the requests of a sliding span by replica. On a busy ledger it reads a minute again only if its totals have changed.
type window struct {
	busy    bool
	minutes map[requestlog.Span]minute
}

type minute struct {
	totals ledger.Totals
	rows   []requestlog.ReplicaCounts
}

// read can return several rows for one subject and replica. The query's Limit must be the same each time.
func (w *window) read(ctx context.Context, books *ledger.Ledger, query requestlog.ReplicaQuery) (all []requestlog.ReplicaCounts, err error) {
	log, err := books.Log(ctx)
	if err != nil {
		return nil, err
	}
	minutes, requests := make(map[requestlog.Span]minute), int64(0)
	for _, span := range w.parts(query.Span) {
		part := query
		part.Span = span
		var m minute
		if span.To-span.From == minuteWidth && span.From%minuteWidth == 0 && (query.Cut <= span.From || query.Cut >= span.To) {
			m, err = w.minute(ctx, log, part)
			minutes[span] = m
		} else {
			m.rows, err = log.ByReplica(ctx, part)
		}
		if err != nil {
			return nil, err
		}
		for _, row := range m.rows {
			row.Recent, requests = row.Last.UnixNano() >= query.Cut, requests+row.Succeeded
			all = append(all, row)
		}
	}
	w.busy, w.minutes = requests >= busyWindow, minutes
	return all, nil
}

// parts cuts a span at each minute, if the ledger is busy.
func (w *window) parts(span requestlog.Span) (parts []requestlog.Span) {
	for from := span.From; from < span.To; {
		to := span.To
		if w.busy {
			to = min(to, (from/minuteWidth+1)*minuteWidth)
		}
		parts, from = append(parts, requestlog.Span{From: from, To: to}), to
	}
	return parts
}

func (w *window) minute(ctx context.Context, log *requestlog.Log, query requestlog.ReplicaQuery) (minute, error) {
	rows, err := log.Totals(ctx, query.Span, requestlog.ByTeam)
	if err != nil {
		return minute{}, err
	}
	m := minute{totals: ledger.TotalsOf(rows, ledger.ByTeam)}
	if last, known := w.minutes[query.Span]; known && maps.EqualFunc(last.totals, m.totals, func(a, b *ledger.Counts) bool { return *a == *b }) {
		return last, nil
	}
	m.rows, err = log.ByReplica(ctx, query)
	return m, err
}
