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
	const width = int64(time.Minute)
	whole, minutes, requests := query.Span, make(map[requestlog.Span]minute), int64(0)
	for part := &query.Span; part.From < whole.To; part.From, part.To = part.To, whole.To {
		if w.busy {
			part.To = min(whole.To, (part.From/width+1)*width)
		}
		var m minute
		if part.To-part.From == width && part.From%width == 0 && (query.Cut <= part.From || query.Cut >= part.To) {
			m, err = w.minute(ctx, log, query)
			minutes[*part] = m
		} else {
			m.rows, err = log.ByReplica(ctx, query)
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
