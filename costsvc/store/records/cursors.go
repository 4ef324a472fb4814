package records

import (
	"context"
	"time"
)

// Cursor is the name of a stored position. One that was never written is 0.
type Cursor string

// The cursors that all stores have.
const (
	// Settled is the end of the last backlog that was settled.
	Settled Cursor = "settled"
	// Pruned, spendLogs and counted are in Unix nanoseconds.
	Pruned    Cursor = "pruned"
	spendLogs Cursor = "spend_logs"
	counted   Cursor = "counted"
	// compacted is in Unix milliseconds.
	compacted Cursor = "engine_intervals_compacted"
)

// Read returns the position.
func (c Cursor) Read(ctx context.Context, db Querier) (position int64, err error) {
	err = db.QueryRowContext(ctx, `SELECT coalesce(max(position), 0) FROM /*gputoll.*/cursors WHERE name = $1`, string(c)).Scan(&position)
	return position, err
}

const setCursor = `INSERT INTO /*gputoll.*/cursors VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET position = excluded.position`

// Advance moves the cursor, unless that would be backwards.
func (c Cursor) Advance(ctx context.Context, db Querier, position int64) error {
	_, err := db.ExecContext(ctx, setCursor+` WHERE cursors.position < excluded.position`, string(c), position)
	return err
}

func (t Tables) readTime(ctx context.Context, c Cursor) (time.Time, error) {
	position, err := c.Read(ctx, t.Reader)
	if position == 0 {
		return time.Time{}, err
	}
	return time.Unix(0, position), err
}

// setTime can go back, as a clock can.
func (t Tables) setTime(ctx context.Context, c Cursor, at time.Time) error {
	_, err := t.Writer.ExecContext(ctx, setCursor, string(c), at.UnixNano())
	return err
}

// Pruned implements ledger.Store.
func (t Tables) Pruned(ctx context.Context) (time.Time, error) {
	position, err := Pruned.Read(ctx, t.Reader)
	return time.Unix(0, position), err
}

// SpendLogsRead implements spendlog.Store.
func (t Tables) SpendLogsRead(ctx context.Context) (time.Time, error) {
	return t.readTime(ctx, spendLogs)
}

// MarkSpendLogsRead implements spendlog.Store.
func (t Tables) MarkSpendLogsRead(ctx context.Context, through time.Time) error {
	return t.setTime(ctx, spendLogs, through)
}

// Counted implements metrics.Store.
func (t Tables) Counted(ctx context.Context) (time.Time, error) { return t.readTime(ctx, counted) }

// MarkCounted implements metrics.Store.
func (t Tables) MarkCounted(ctx context.Context, through time.Time) error {
	return t.setTime(ctx, counted, through)
}
