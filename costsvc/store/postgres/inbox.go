package postgres

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/gputoll/gputoll/costsvc/ledger"
)

const (
	// MaxInboxBytes bounds what waits here while ClickHouse is down or settling is behind. The collectors' queues hold the rest.
	MaxInboxBytes = 512 << 20
	measureEvery  = time.Second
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
