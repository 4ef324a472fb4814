package sqlite

import "context"

// Ping reports whether the database answers.
func (s *Store) Ping(ctx context.Context) error {
	return s.Reader.QueryRowContext(ctx, `SELECT count(*) FROM cursors`).Scan(new(int))
}
