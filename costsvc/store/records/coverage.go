package records

import (
	"context"
	"database/sql"
	"encoding/json"
	"time"

	"github.com/gputoll/gputoll/costsvc/coverage"
	"github.com/gputoll/gputoll/costsvc/ledger"
)

// SaveIntervals implements coverage.Store.
func (t Tables) SaveIntervals(ctx context.Context, intervals []coverage.Interval) error {
	if len(intervals) == 0 {
		return nil
	}
	return InTransaction(ctx, t.Writer, func(tx *sql.Tx) error { return saveIntervals(ctx, tx, intervals) })
}

func saveIntervals(ctx context.Context, tx *sql.Tx, intervals []coverage.Interval) error {
	for _, interval := range intervals {
		tokens, err := json.Marshal(interval.Tokens)
		if err != nil {
			return err
		}
		_, err = tx.ExecContext(ctx, `INSERT INTO /*gputoll.*/engine_intervals VALUES ($1, $2, $3, $4, $5, $6)
			ON CONFLICT (track, start, pool) DO UPDATE SET length = excluded.length, replicas = excluded.replicas, tokens = excluded.tokens`,
			interval.Track, interval.From.UnixMilli(), interval.Pool, interval.Duration().Milliseconds(), interval.Replicas, string(tokens))
		if err != nil {
			return err
		}
	}
	return nil
}

// Intervals implements coverage.Store.
func (t Tables) Intervals(ctx context.Context, track coverage.Track, within ledger.Range) ([]coverage.Interval, error) {
	return readIntervals(ctx, t.Reader, `track = $1 AND start >= $2 AND start < $3 AND start + length > $4 ORDER BY start, pool`,
		track, within.From.Add(-ledger.Quarter).UnixMilli(), within.To.UnixMilli(), within.From.UnixMilli())
}

func readIntervals(ctx context.Context, db Querier, where string, args ...any) (intervals []coverage.Interval, err error) {
	var row coverage.Interval
	var start, length int64
	var tokens sql.RawBytes
	err = EachRow(ctx, db, `SELECT track, start, pool, length, replicas, tokens FROM /*gputoll.*/engine_intervals WHERE `+where,
		args, []any{&row.Track, &start, &row.Pool, &length, &row.Replicas, &tokens}, func() error {
			row.From, row.To = time.UnixMilli(start), time.UnixMilli(start+length)
			intervals = append(intervals, row)
			return json.Unmarshal(tokens, &intervals[len(intervals)-1].Tokens)
		})
	return intervals, err
}

// CompactIntervals implements coverage.Store.
func (t Tables) CompactIntervals(ctx context.Context, before time.Time, merge func([]coverage.Interval) []coverage.Interval) error {
	// Naming the tracks lets the primary key find the rows.
	const fresh = `track IN ($1, $2, $3) AND start >= $4 AND start < $5`
	return InTransaction(ctx, t.Writer, func(tx *sql.Tx) error {
		done, err := compacted.Read(ctx, tx)
		if err != nil {
			return err
		}
		args := []any{coverage.Counted, coverage.Compared, coverage.Replicas, done, before.UnixMilli()}
		intervals, err := readIntervals(ctx, tx, fresh+` ORDER BY track, pool, start`, args...)
		if err != nil || len(intervals) == 0 {
			return err
		}
		if _, err := tx.ExecContext(ctx, `DELETE FROM /*gputoll.*/engine_intervals WHERE `+fresh, args...); err != nil {
			return err
		}
		if err := saveIntervals(ctx, tx, merge(intervals)); err != nil {
			return err
		}
		return compacted.Advance(ctx, tx, before.UnixMilli())
	})
}
