package sqlite

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"slices"

	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/store/records"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

// Settle implements ledger.Store.
func (s *Store) Settle(ctx context.Context, buckets []ledger.Derived, through ledger.Cursor) error {
	return s.write(ctx, func(w *writer) error {
		// A pass that has been overtaken knows less than what is stored.
		if settled, err := records.Settled.Read(ctx, w.tx); err != nil || ledger.Cursor(settled) > through {
			return err
		}
		if err := w.replaceBuckets(ctx, buckets, through); err != nil {
			return err
		}
		if err := w.expireRecent(ctx); err != nil {
			return err
		}
		return records.Settled.Advance(ctx, w.tx, int64(through))
	})
}

func (w *writer) replaceBuckets(ctx context.Context, buckets []ledger.Derived, revision ledger.Cursor) error {
	var changed []ledger.Derived
	// FTS5 writes a run whenever a rowid is not above the last.
	for _, derived := range slices.SortedFunc(slices.Values(buckets), func(a, b ledger.Derived) int { return int(a.Bucket - b.Bucket) }) {
		if derived.Bucket < w.first {
			continue
		}
		if added, err := w.replaceBucket(ctx, derived); err != nil {
			return err
		} else if added {
			changed = append(changed, derived)
		}
	}
	if err := w.applyChanges(ctx, revision); err != nil {
		return err
	}
	if err := w.applySummaries(ctx); err != nil {
		return err
	}
	for _, derived := range changed {
		if err := w.raisePeaks(ctx, derived.Bucket.Start(), (derived.Bucket + 1).Start()); err != nil {
			return err
		}
		if err := w.indexIDs(ctx, derived); err != nil {
			return err
		}
	}
	return nil
}

var (
	ownFields  = requestlog.Where(func(f *requestlog.Field) bool { return f.Grain > requestlog.ByKey || f.Summed })
	addRequest = `INSERT INTO request_rows (dimensions_id, ` + requestlog.List(`"%"`, ownFields) + `) VALUES ` + placeholders(1+len(ownFields))
	readBucket = `SELECT id, coalesce(by_team, id), ` + requestlog.List(`"%"`, requestlog.Fields) + ` FROM (` + allRequests + `) WHERE ended_ns >= ? AND ended_ns < ?`
)

// storedRow is what it takes to remove a request.
type storedRow struct {
	end, ordinal int64
	id           dimensionsID
	outcome      outcome
	counts       requestlog.Counts
}

// eachStored visits the rows that ended from one time until another.
func (w *writer) eachStored(ctx context.Context, from, until int64, visit func(*requestlog.Row, storedRow)) error {
	var row requestlog.Row
	var id dimensionsID
	return w.eachRow(ctx, readBucket, []any{from, until},
		append([]any{&id[requestlog.ByKey], &id[requestlog.ByTeam]}, scanners(requestlog.Pointers(requestlog.Fields, &row))...), func() error {
			visit(&row, storedRow{row.End, row.Ordinal, id, outcomeOf(&row, id), row.Counts})
			return nil
		})
}

func (w *writer) removeRows(ctx context.Context, rows iter.Seq[storedRow]) error {
	for old := range rows {
		w.count(old.end, old.id, old.counts, -1)
		w.summarise(old.end, old.outcome, old.counts, -1)
		if err := w.exec(ctx, `DELETE FROM request_rows WHERE ended_ns = ? AND ordinal = ?`, old.end, old.ordinal); err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) removeRequests(ctx context.Context, gone []sighting.ID) error {
	for _, id := range gone {
		var own []storedRow
		err := w.eachStored(ctx, id.End, id.End+1, func(row *requestlog.Row, stored storedRow) {
			if row.ID == id {
				own = append(own, stored)
			}
		})
		if err = cmp.Or(err, w.removeRows(ctx, slices.Values(own))); err != nil {
			return err
		}
	}
	return nil
}

// replaceBucket writes only the rows that differ, and reports whether it added any.
func (w *writer) replaceBucket(ctx context.Context, derived ledger.Derived) (added bool, err error) {
	if len(derived.Gone) > 0 {
		return false, w.removeRequests(ctx, derived.Gone)
	}
	var row requestlog.Row
	var id dimensionsID
	stale, kept := make(map[string]storedRow), make(map[string]bool)
	err = w.eachStored(ctx, derived.Bucket.Start(), (derived.Bucket + 1).Start(), func(row *requestlog.Row, stored storedRow) {
		stale[string(w.encoder.Key(requestlog.Fields, row))] = stored
	})
	if err == nil && len(stale) > 0 {
		err = derived.Requests.Each(&row, func() error {
			if key := string(w.encoder.Key(requestlog.Fields, &row)); stale[key].end != 0 {
				kept[key] = true
				delete(stale, key)
			}
			return nil
		})
	}
	if err == nil {
		err = w.removeRows(ctx, maps.Values(stale))
	}
	if err != nil {
		return false, err
	}
	var args []any
	pointers := requestlog.Pointers(ownFields, &row)
	return derived.Count > len(kept), derived.Requests.Each(&row, func() (err error) {
		if len(kept) > 0 && kept[string(w.encoder.Key(requestlog.Fields, &row))] {
			return nil
		}
		if id, err = w.dimensionsOf(ctx, &row); err != nil {
			return err
		}
		w.count(row.End, id, row.Counts, 1)
		w.summarise(row.End, outcomeOf(&row, id), row.Counts, 1)
		args = appendValues(append(args[:0], id[requestlog.ByKey]), pointers)
		return w.exec(ctx, addRequest, args...)
	})
}
