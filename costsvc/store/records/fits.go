package records

import (
	"context"

	"github.com/gputoll/gputoll/costsvc/internal/measuring"
)

// SaveFits implements measuring.Store. Only the leader saves, so versions are committed in their order.
func (t Tables) SaveFits(ctx context.Context, day measuring.Saved) error {
	_, err := t.Writer.ExecContext(ctx, `INSERT INTO /*gputoll.*/fits VALUES ($1, $2, (SELECT coalesce(max(saved), 0) + 1 FROM /*gputoll.*/fits), $3)
		ON CONFLICT (pool, day) DO UPDATE SET saved = excluded.saved, data = excluded.data`, day.Pool, day.Day, day.Data)
	return err
}

// FitsAfter implements measuring.Store.
func (t Tables) FitsAfter(ctx context.Context, version int64) (all []measuring.Saved, err error) {
	var day measuring.Saved
	err = EachRow(ctx, t.Reader, `SELECT pool, day, saved, data FROM /*gputoll.*/fits WHERE saved > $1 ORDER BY saved`, []any{version},
		[]any{&day.Pool, &day.Day, &day.Version, &day.Data}, func() error {
			all = append(all, day)
			return nil
		})
	return all, err
}
