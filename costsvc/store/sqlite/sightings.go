package sqlite

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/store/records"
)

// Append implements ledger.Store.
func (s *Store) Append(ctx context.Context, chunks []ledger.Chunk) error {
	return s.write(ctx, func(w *writer) error {
		for _, chunk := range chunks {
			if err := w.exec(ctx, `INSERT INTO sighting_index (bucket, count, keys) VALUES (?, ?, ?)`, chunk.Bucket, chunk.Count, chunk.Keys); err != nil {
				return err
			}
			if err := w.exec(ctx, `INSERT INTO sightings VALUES (last_insert_rowid(), ?)`, chunk.Data); err != nil {
				return err
			}
		}
		return nil
	})
}

// Unsettled implements ledger.Store.
func (s *Store) Unsettled(ctx context.Context) (oldest, newest ledger.Cursor, err error) {
	const unsettled = `FROM sighting_index WHERE seq > (SELECT position FROM cursors WHERE name = ?1)`
	err = s.Reader.QueryRowContext(ctx, `SELECT coalesce((SELECT min(seq) `+unsettled+`), 0), coalesce((SELECT max(seq) `+unsettled+`), 0)`,
		string(records.Settled)).Scan(&oldest, &newest)
	return oldest, newest, err
}

// Backlog implements ledger.Store.
func (s *Store) Backlog(ctx context.Context, limit int) (ledger.Backlog, error) {
	settled, err := records.Settled.Read(ctx, s.Reader)
	if err != nil {
		return ledger.Backlog{}, err
	}
	backlog, err := s.backlog(ctx, ledger.Cursor(settled), limit)
	if err != nil || len(backlog.Buckets) == 0 {
		return backlog, err
	}
	return backlog, s.write(ctx, func(w *writer) error { return w.indexKeys(ctx, backlog.Through) })
}

func (s *Store) backlog(ctx context.Context, after ledger.Cursor, limit int) (ledger.Backlog, error) {
	backlog := ledger.Backlog{After: after}
	var bucket ledger.Bucket
	var count int
	err := records.EachRow(ctx, s.Reader, `SELECT seq, bucket, count FROM sighting_index WHERE seq > ? ORDER BY seq`,
		[]any{backlog.After}, []any{&backlog.Through, &bucket, &count}, func() error {
			backlog.Buckets, limit = append(backlog.Buckets, bucket), limit-count
			backlog.Listing = append(backlog.Listing, ledger.Chunk{Bucket: bucket, Count: count, Position: backlog.Through})
			return records.Until(limit > 0, nil)
		})
	slices.Sort(backlog.Buckets)
	backlog.Buckets = slices.Compact(backlog.Buckets)
	return backlog, err
}

// Chunks implements ledger.Store.
func (s *Store) Chunks(ctx context.Context, buckets []ledger.Bucket, through ledger.Cursor) ([]ledger.Chunk, error) {
	list, err := json.Marshal(buckets)
	if err != nil {
		return nil, err
	}
	return s.readChunks(ctx, `bucket IN (SELECT value FROM json_each(?)) AND +seq <= ?`, string(list), through)
}

func (s *Store) readChunks(ctx context.Context, where string, args ...any) ([]ledger.Chunk, error) {
	return records.Chunks(ctx, s.Reader, `SELECT seq, bucket, count, keys, data FROM sighting_index JOIN sightings USING (seq) WHERE `+where, args...)
}

func (b backend) BucketsWithSightings(ctx context.Context, first, last int64) ([]int64, error) {
	return records.Numbers(ctx, b.Reader, `SELECT DISTINCT bucket FROM sighting_index WHERE bucket BETWEEN ? AND ? ORDER BY bucket`, first, last)
}
