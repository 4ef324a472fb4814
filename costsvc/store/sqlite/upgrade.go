package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"time"

	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/store/records"
)

// upgrade copies the blobs of schema 4 into rows, a day at a time, and carries on where an earlier start stopped.
// It derives nothing anew, so no closed month gains a correction.
func (s *Store) upgrade(ctx context.Context) error {
	var due bool
	if err := s.Reader.QueryRowContext(ctx, `SELECT EXISTS (SELECT 1 FROM sqlite_schema WHERE name = 'old_totals')`).Scan(&due); err != nil || !due {
		return err
	}
	err := s.write(ctx, func(w *writer) error {
		var newest ledger.Bucket
		if err := w.tx.QueryRowContext(ctx, `SELECT coalesce(max(bucket), 0) FROM sighting_index`).Scan(&newest); err != nil {
			return err
		}
		return recentFrom.Advance(ctx, w.tx, int64(max(w.first, min(newest, ledger.BucketOf(time.Now().UnixNano()))-recentBuckets)))
	})
	for err == nil {
		var quarter sql.Null[int64]
		if err = s.Reader.QueryRowContext(ctx, `SELECT min(quarter) FROM old_totals WHERE grain = ?`, ledger.ByKey).Scan(&quarter); err != nil || !quarter.Valid {
			break
		}
		from := ledger.QuarterStart(quarter.V).UTC().Truncate(day)
		slog.InfoContext(ctx, "Copying the ledger's requests into rows", "day", from.Format(time.DateOnly))
		err = s.upgradeDay(ctx, ledger.Range{From: from, To: from.Add(day)})
	}
	if err == nil {
		err = s.indexOldKeys(ctx)
	}
	if err != nil {
		return fmt.Errorf("copying the requests into rows: %w", err)
	}
	return s.write(ctx, func(w *writer) error {
		_, err := w.tx.ExecContext(ctx, `DROP TABLE old_requests; DROP TABLE old_totals`)
		return err
	})
}

func (s *Store) indexOldKeys(ctx context.Context) error {
	const sightingsAtOnce = 500_000
	for {
		done, err := indexed.Read(ctx, s.Reader)
		if err != nil {
			return err
		}
		backlog, err := s.backlog(ctx, ledger.Cursor(done), sightingsAtOnce)
		if err != nil || len(backlog.Buckets) == 0 {
			return err
		}
		if err := s.write(ctx, func(w *writer) error { return w.indexKeys(ctx, backlog.Through) }); err != nil {
			return err
		}
	}
}

func (s *Store) upgradeDay(ctx context.Context, within ledger.Range) error {
	settled, err := records.Settled.Read(ctx, s.Reader)
	if err != nil {
		return err
	}
	first, end := ledger.BucketOf(within.From.UnixNano()), ledger.BucketOf(within.To.UnixNano())
	for next := first; next < end; {
		var buckets []ledger.Derived
		if buckets, next, err = s.oldBuckets(ctx, next, end); err == nil {
			err = s.write(ctx, func(w *writer) error { return w.replaceBuckets(ctx, buckets, ledger.Cursor(settled)) })
		}
		if err != nil {
			return err
		}
	}
	return s.write(ctx, func(w *writer) error {
		if err := w.takeOverTotals(ctx, within, ledger.Cursor(settled)); err != nil {
			return err
		}
		if err := w.exec(ctx, `DELETE FROM old_requests WHERE bucket >= ? AND bucket < ?`, first, end); err != nil {
			return err
		}
		return w.exec(ctx, `DELETE FROM old_totals WHERE grain IN (0, 1) AND quarter >= ? AND quarter < ?`, first.Quarter(), end.Quarter())
	})
}

// oldBuckets returns as many as one transaction should take, and the bucket after them.
func (s *Store) oldBuckets(ctx context.Context, first, end ledger.Bucket) (buckets []ledger.Derived, next ledger.Bucket, err error) {
	var bucket ledger.Bucket
	var blob sql.RawBytes
	room, next := 50_000, end
	err = records.EachRow(ctx, s.Reader, `SELECT bucket, data FROM old_requests WHERE bucket >= ? AND bucket < ? ORDER BY bucket`, []any{first, end}, []any{&bucket, &blob}, func() error {
		if room <= 0 {
			next = bucket
			return records.ErrEnough
		}
		requests, err := ledger.Packed(blob).Unpack()
		buckets, room = append(buckets, ledger.Derive(bucket, requests)), room-len(requests)
		return err
	})
	return buckets, next, err
}

// takeOverTotals carries over those of pruned time, and then requires the day's totals to be what they were.
func (w *writer) takeOverTotals(ctx context.Context, within ledger.Range, revision ledger.Cursor) error {
	var quarter int64
	var blob []byte
	want, got := make(ledger.Totals), make(ledger.Totals)
	err := records.EachRow(ctx, w.tx, `SELECT quarter, data FROM old_totals WHERE grain = ? AND quarter >= ? AND quarter < ?`,
		[]any{ledger.ByKey, ledger.QuarterOf(within.From), ledger.QuarterOf(within.To)}, []any{&quarter, &blob}, func() error {
			own := make(ledger.Totals)
			err := own.AddPacked(blob, ledger.ByKey)
			if want.AddAll(own, ledger.ByKey, 1); err != nil || quarter >= w.first.Quarter() {
				return err
			}
			for _, row := range own.Rows() {
				id, err := w.dimensionsOf(ctx, row)
				if err != nil {
					return err
				}
				w.count(ledger.QuarterStart(quarter).UnixNano(), id, row.Counts, 1)
			}
			return nil
		})
	if err = errors.Join(err, w.applyChanges(ctx, revision)); err != nil {
		return err
	}
	var row requestlog.Row
	err = w.eachRow(ctx, `SELECT `+requestlog.List(`"%"`, requestlog.TotalFields)+` FROM (`+quartersByKey.query()+` AND slot >= ? AND slot < ?)`,
		[]any{ledger.QuarterOf(within.From), ledger.QuarterOf(within.To)}, requestlog.Pointers(requestlog.TotalFields, &row), func() error {
			got.AddAll(ledger.TotalsOf([]*requestlog.Row{&row}, ledger.ByKey), ledger.ByKey, 1)
			return nil
		})
	if err != nil || maps.EqualFunc(want, got, func(a, b *ledger.Counts) bool { return a.WithoutWork() == b.WithoutWork() }) {
		return err
	}
	return fmt.Errorf("the requests of %s (UTC) do not add up to that day's totals: the file is damaged, so restore a backup", within.From.Format(time.DateOnly))
}
