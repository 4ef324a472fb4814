package postgres

import (
	"context"
	"database/sql"
	"errors"
	"sync"
	"time"

	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/store/records"
)

const (
	// MaxInboxBytes bounds what waits here while ClickHouse is down or settling is behind. The collectors' queues hold the rest.
	MaxInboxBytes = 512 << 20
	measureEvery  = time.Second

	// lastPass is the number that the latest pass was given.
	lastPass records.Cursor = "pass"
)

// ErrInboxFull is a refusal that the sender should retry.
var ErrInboxFull = errors.New("512 MiB of sightings wait in PostgreSQL to be settled: check that ClickHouse is up, and send again later")

// inboxSize is measured now and then, so replicas together can overshoot the limit by a second's worth.
type inboxSize struct {
	mu       sync.Mutex
	bytes    int64
	measured time.Time
}

func (d *Database) checkRoom(ctx context.Context) error {
	d.inbox.mu.Lock()
	defer d.inbox.mu.Unlock()
	if time.Since(d.inbox.measured) >= measureEvery {
		if err := d.Reader.QueryRowContext(ctx, `SELECT coalesce(sum(length(keys) + length(data)), 0) FROM gputoll.inbox`).Scan(&d.inbox.bytes); err != nil {
			return named(err)
		}
		d.inbox.measured = time.Now()
	}
	if d.inbox.bytes >= MaxInboxBytes {
		return ErrInboxFull
	}
	return nil
}

// Append implements ledger.Store.
func (d *Database) Append(ctx context.Context, chunks []ledger.Chunk) error {
	if err := d.checkRoom(ctx); err != nil || len(chunks) == 0 {
		return err
	}
	var buckets, counts []int64
	var keys, data [][]byte
	for _, c := range chunks {
		buckets, counts, keys, data = append(buckets, int64(c.Bucket)), append(counts, int64(c.Count)), append(keys, c.Keys), append(data, c.Data)
	}
	_, err := d.Writer.ExecContext(ctx, `INSERT INTO gputoll.inbox (bucket, count, keys, data)
		SELECT b, c, coalesce(k, ''), d FROM unnest($1::bigint[], $2::bigint[], $3::bytea[], $4::bytea[]) AS chunk(b, c, k, d)`, buckets, counts, keys, data)
	return named(err)
}

// Unsettled implements ledger.Store.
func (d *Database) Unsettled(ctx context.Context) (oldest, newest ledger.Cursor, err error) {
	err = d.Reader.QueryRowContext(ctx, `SELECT coalesce(min(seq), 0), coalesce(max(seq), 0) FROM gputoll.inbox`).Scan(&oldest, &newest)
	return oldest, newest, named(err)
}

// Claim returns the pass that is unfinished, or else begins one with about limit of the oldest sightings.
// So whoever takes a pass up, even two replicas at once, works on the same sightings and writes the same rows.
func (d *Database) Claim(ctx context.Context, limit int) (pass ledger.Cursor, chunks []ledger.Chunk, err error) {
	err = records.InTransaction(ctx, d.Writer, func(tx *sql.Tx) error {
		// First, because the lock on its row keeps a second claim waiting.
		next, err := nextPass(ctx, tx)
		if err != nil {
			return err
		}
		if err := tx.QueryRowContext(ctx, `SELECT coalesce(min(pass), $1) FROM gputoll.inbox`, next).Scan(&pass); err != nil || pass != next {
			return err
		}
		_, err = tx.ExecContext(ctx, `UPDATE gputoll.inbox SET pass = $1 WHERE seq IN (
			SELECT seq FROM (SELECT seq, sum(count) OVER (ORDER BY seq) - count AS ahead FROM gputoll.inbox) AS line WHERE ahead < $2)`, pass, limit)
		return err
	})
	if err == nil {
		chunks, err = records.Chunks(ctx, d.Reader, `SELECT seq, bucket, count, keys, data FROM gputoll.inbox WHERE pass = $1`, pass)
	}
	return pass, chunks, named(err)
}

// NextPass returns a number above those of all passes so far.
func (d *Database) NextPass(ctx context.Context) (ledger.Cursor, error) {
	pass, err := nextPass(ctx, d.Writer)
	return pass, named(err)
}

// nextPass follows the clock, so that after a restore from a backup it is still above what ClickHouse has.
func nextPass(ctx context.Context, db records.Querier) (pass ledger.Cursor, err error) {
	err = db.QueryRowContext(ctx, `UPDATE gputoll.cursors SET position = greatest(position + 1, (extract(epoch FROM clock_timestamp()) * 1000000)::bigint)
		WHERE name = $1 RETURNING position`, string(lastPass)).Scan(&pass)
	return pass, err
}

// Finish lets go of a pass's sightings. If it wrote totals, it becomes the one that ClickHouse must have.
func (d *Database) Finish(ctx context.Context, pass ledger.Cursor, wroteTotals bool) error {
	return named(records.InTransaction(ctx, d.Writer, func(tx *sql.Tx) error {
		if _, err := tx.ExecContext(ctx, `DELETE FROM gputoll.inbox WHERE pass = $1`, pass); err != nil || !wroteTotals {
			return err
		}
		return records.Settled.Advance(ctx, tx, int64(pass))
	}))
}
