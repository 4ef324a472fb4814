package postgres

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/gputoll/gputoll/costsvc/lease"
	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/store/internal/passes"
	"github.com/gputoll/gputoll/costsvc/store/records"
)

const (
	// lastPass is the number that the latest pass was given.
	lastPass records.Cursor = "pass"
	// witnesses is how many finished passes are remembered.
	witnesses = 8
)

// claimBuckets takes whole buckets that no pass is working on, those that have waited longest first.
const claimBuckets = `WITH waiting AS (
		SELECT bucket, min(seq) AS since, sum(count) AS count FROM gputoll.inbox GROUP BY bucket HAVING count(claim) = 0
	), chosen AS (
		SELECT bucket FROM (SELECT bucket, sum(count) OVER (ORDER BY since) - count AS ahead FROM waiting) AS line WHERE ahead < $2
	), claimed AS (
		UPDATE gputoll.inbox SET claim = $1 WHERE bucket IN (SELECT bucket FROM chosen) RETURNING bucket
	)
	INSERT INTO gputoll.passes (pass, bucket, expires)
	SELECT $1, max(bucket), clock_timestamp() + make_interval(secs => $3) FROM claimed HAVING count(*) > 0`

// Claim returns a pass that its replica has given up, or else begins one with about limit of the oldest sightings, if any are free.
// Whoever takes a pass up, even two replicas at once, works on the same sightings and writes the same rows.
func (d *Database) Claim(ctx context.Context, limit int) (pass ledger.Cursor, chunks []ledger.Chunk, err error) {
	err = records.InTransaction(ctx, d.Writer, func(tx *sql.Tx) error {
		// First, because the lock on its row keeps a second claim waiting. Passes so begin in the order of their numbers.
		next, err := nextPass(ctx, tx)
		if err != nil {
			return err
		}
		err = tx.QueryRowContext(ctx, `UPDATE gputoll.passes SET expires = clock_timestamp() + make_interval(secs => $1)
			WHERE pass = (SELECT min(pass) FROM gputoll.passes WHERE finished IS NULL AND expires <= clock_timestamp()) RETURNING pass`,
			lease.Term.Seconds()).Scan(&pass)
		if errors.Is(err, sql.ErrNoRows) {
			pass = next
			_, err = tx.ExecContext(ctx, claimBuckets, int64(pass), limit, lease.Term.Seconds())
		}
		return err
	})
	if err != nil {
		return 0, nil, named(err)
	}
	chunks, err = d.Passes().Chunks(ctx, pass)
	return pass, chunks, err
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

// Finish lets go of a pass's sightings. If it wrote totals, it becomes one that ClickHouse must have.
func (d *Database) Finish(ctx context.Context, pass ledger.Cursor, wroteTotals bool) error {
	return named(records.InTransaction(ctx, d.Writer, func(tx *sql.Tx) error {
		// The lock that Claim takes, so that the two never wait for each other's rows.
		if _, err := nextPass(ctx, tx); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, `WITH done AS (DELETE FROM gputoll.inbox WHERE claim = $1)
			UPDATE gputoll.passes SET finished = clock_timestamp() WHERE pass = $1`, int64(pass))
		if err == nil {
			_, err = tx.ExecContext(ctx, `DELETE FROM gputoll.passes WHERE pass IN
				(SELECT pass FROM gputoll.passes WHERE finished IS NOT NULL ORDER BY finished DESC OFFSET $1)`, witnesses)
		}
		if err != nil || !wroteTotals {
			return err
		}
		return records.Settled.Advance(ctx, tx, int64(pass))
	}))
}

// Passes returns the queue of the passes that have begun.
func (d *Database) Passes() passes.Queue { return queue{d.Writer, d.leases} }

// queue implements passes.Queue.
type queue struct{ db, leases *sql.DB }

func (q queue) State(ctx context.Context) (state passes.State, err error) {
	var pruned int64
	var w passes.Witness
	err = records.EachRow(ctx, q.db, `SELECT pruned, coalesce(pass, 0), coalesce(bucket, 0), finished IS NOT NULL
		FROM (SELECT coalesce(max(position), 0) AS pruned FROM gputoll.cursors WHERE name = $1) AS kept LEFT JOIN gputoll.passes ON moved`,
		[]any{string(records.Pruned)}, []any{&pruned, &w.Pass, &w.Bucket, &w.Finished}, func() error {
			if state.Pruned = ledger.BucketOf(pruned); w.Pass > 0 && w.Bucket >= state.Pruned {
				state.Witnesses = append(state.Witnesses, w)
			}
			return nil
		})
	return state, named(err)
}

func (q queue) Unmoved(ctx context.Context, through ledger.Cursor) (all []ledger.Cursor, err error) {
	var pass ledger.Cursor
	err = records.EachRow(ctx, q.db, `SELECT pass FROM gputoll.passes WHERE pass <= $1 AND NOT moved AND finished IS NULL ORDER BY pass`,
		[]any{int64(through)}, []any{&pass}, func() error { all = append(all, pass); return nil })
	return all, named(err)
}

func (q queue) Chunks(ctx context.Context, pass ledger.Cursor) ([]ledger.Chunk, error) {
	chunks, err := records.Chunks(ctx, q.db, `SELECT seq, bucket, count, keys, data FROM gputoll.inbox WHERE claim = $1`, int64(pass))
	return chunks, named(err)
}

func (q queue) MarkMoved(ctx context.Context, pass ledger.Cursor) error {
	_, err := q.db.ExecContext(ctx, `UPDATE gputoll.passes SET moved = true WHERE pass = $1`, int64(pass))
	return named(err)
}

func (q queue) Hold(ctx context.Context, pass ledger.Cursor, term time.Duration) error {
	_, err := q.leases.ExecContext(ctx, `UPDATE gputoll.passes SET expires = clock_timestamp() + make_interval(secs => $2) WHERE pass = $1 AND finished IS NULL`,
		int64(pass), term.Seconds())
	return named(err)
}
