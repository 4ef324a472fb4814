package sqlite

import (
	"context"
	"database/sql"
	"time"

	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/store/records"
)

// Prune implements ledger.Store. It takes an hour at a time, so that no transaction grows large, and gives the space back.
func (s *Store) Prune(ctx context.Context, before time.Time) error {
	end := ledger.BucketOf(before.Truncate(ledger.Quarter).UnixNano())
	for {
		var last sql.Null[ledger.Bucket]
		err := s.Reader.QueryRowContext(ctx, `SELECT max(bucket) FROM sighting_index WHERE bucket < min(?, (SELECT min(bucket) FROM sighting_index) + ?)`,
			end, hourOfBuckets).Scan(&last)
		if err != nil {
			return err
		}
		if !last.Valid {
			return s.shrink(ctx)
		}
		if err := s.write(ctx, func(w *writer) error { return w.prune(ctx, ledger.QuarterStart(last.V.Quarter()+1).UnixNano()) }); err != nil {
			return err
		}
	}
}

func (w *writer) prune(ctx context.Context, before int64) error {
	for _, statement := range []string{
		`DELETE FROM sightings WHERE seq IN (SELECT seq FROM sighting_index WHERE bucket < ?)`,
		`DELETE FROM sighting_index WHERE bucket < ?`, `DELETE FROM request_ids WHERE rowid < ?`,
	} {
		if err := w.exec(ctx, statement, ledger.BucketOf(before)); err != nil {
			return err
		}
	}
	if err := w.exec(ctx, `DELETE FROM request_rows WHERE ended_ns < ?`, before); err != nil {
		return err
	}
	if err := w.pruneSummaries(ctx, before); err != nil {
		return err
	}
	if err := w.dropRecent(ctx, ledger.BucketOf(before)); err != nil {
		return err
	}
	return records.Pruned.Advance(ctx, w.tx, before)
}

// shrink returns the free pages to the file system, some at a time.
func (s *Store) shrink(ctx context.Context) error {
	const pagesAtOnce = "4096"
	for freed := 1; freed > 0; {
		freed = 0
		// The pragma answers with an empty row for each page.
		err := records.EachRow(ctx, s.Writer, `PRAGMA incremental_vacuum(`+pagesAtOnce+`)`, nil, nil, func() error { freed++; return nil })
		if err != nil {
			return err
		}
	}
	_, err := s.Writer.ExecContext(ctx, `PRAGMA wal_checkpoint(PASSIVE)`)
	return err
}
