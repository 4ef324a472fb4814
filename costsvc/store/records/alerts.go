package records

import (
	"context"
	"time"

	"github.com/gputoll/gputoll/costsvc/alert"
)

// SaveAlerts implements alert.Store.
func (t Tables) SaveAlerts(ctx context.Context, saved alert.Saved) error {
	_, err := t.Writer.ExecContext(ctx, `INSERT INTO /*gputoll.*/alert_states VALUES ($1, $2, $3)
		ON CONFLICT (owner) DO UPDATE SET saved_at = excluded.saved_at, data = excluded.data`, saved.Owner, saved.At.UnixMilli(), saved.Data)
	if err == nil {
		_, err = t.Writer.ExecContext(ctx, `DELETE FROM /*gputoll.*/alert_states WHERE saved_at < $1`, saved.At.Add(-alert.Remembered).UnixMilli())
	}
	return err
}

// SavedAlerts implements alert.Store.
func (t Tables) SavedAlerts(ctx context.Context) (all []alert.Saved, err error) {
	var saved alert.Saved
	var at int64
	err = EachRow(ctx, t.Reader, `SELECT owner, saved_at, data FROM /*gputoll.*/alert_states ORDER BY owner`, nil, []any{&saved.Owner, &at, &saved.Data}, func() error {
		saved.At = time.UnixMilli(at)
		all = append(all, saved)
		return nil
	})
	return all, err
}
