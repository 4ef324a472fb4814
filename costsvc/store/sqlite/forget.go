package sqlite

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
	"github.com/gputoll/gputoll/costsvc/ledger"
)

func (b backend) RewriteSightings(ctx context.Context, rewrite func([]byte) ([]byte, error)) error {
	const sightingsAtOnce = 50_000
	last, err := b.LastChunk(ctx)
	for after := ledger.Cursor(0); err == nil; {
		var chunks []ledger.Chunk
		if chunks, err = b.ChunksAfter(ctx, after, last, sightingsAtOnce); err != nil || len(chunks) == 0 {
			break
		}
		after = chunks[len(chunks)-1].Position
		rewritten := make(map[ledger.Cursor][]byte)
		for _, chunk := range chunks {
			if data, err := rewrite(chunk.Data); err != nil {
				return err
			} else if data != nil {
				rewritten[chunk.Position] = data
			}
		}
		err = b.write(ctx, func(w *writer) (err error) {
			for seq, data := range rewritten {
				err = errors.Join(err, w.exec(ctx, `UPDATE sightings SET data = ? WHERE seq = ?`, data, seq))
			}
			return err
		})
	}
	return err
}

func (b backend) Erase(ctx context.Context, field *requestlog.Field, values []string) error {
	table, also := "request_rows", ""
	if field.Grain <= requestlog.ByKey {
		table, also = "dimensions", ", digest = NULL"
	}
	literals := make([]string, len(values))
	for i, value := range values {
		literals[i] = dialect.Text(value)
	}
	_, err := b.Writer.ExecContext(ctx, fmt.Sprintf(`UPDATE %s SET "%s" = ''%s WHERE "%[2]s" IN (%[4]s)`, table, field.Column, also, strings.Join(literals, ", ")))
	if err != nil {
		return err
	}
	if err := b.vacuum(ctx); err != nil {
		return fmt.Errorf("no query returns it any more, but the file may still hold copies; ask again: %w", err)
	}
	return nil
}

// vacuum writes the file anew. Pages that were split or freed keep copies of what they held.
func (s *Store) vacuum(ctx context.Context) error {
	if _, err := s.Writer.ExecContext(ctx, `VACUUM`); err != nil {
		return err
	}
	var busy bool
	if err := s.Writer.QueryRowContext(ctx, `PRAGMA wal_checkpoint(TRUNCATE)`).Scan(&busy, new(int), new(int)); err != nil || !busy {
		return err
	}
	return errors.New("a long query keeps the write-ahead log from being emptied")
}
