package clickhouse

import (
	"context"
	"errors"
	"slices"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/internal/model/match"
)

const (
	// keysAtOnce keeps a query below the server's default limit of 256 KiB.
	keysAtOnce = 10_000
	// maxLookups is about where looking keys up would read all of them anyway.
	maxLookups = 50_000
)

func (d *Database) addKeys(ctx context.Context, chunks []ledger.Chunk) error {
	var count int
	for _, chunk := range chunks {
		count += len(chunk.Keys) / ledger.KeyLen
	}
	if count == 0 {
		return nil
	}
	keys, buckets := make([]uint64, 0, count), make([]int64, 0, count)
	for _, chunk := range chunks {
		for key := range ledger.EachKey(chunk.Keys) {
			keys, buckets = append(keys, uint64(key)), append(buckets, int64(chunk.Bucket))
		}
	}
	return d.send(ctx, "gputoll_keys", "key, bucket", func(batch driver.Batch) error {
		return errors.Join(batch.Column(0).Append(keys), batch.Column(1).Append(buckets))
	})
}

// Keys implements ledger.Store.
func (d *Database) Keys(ctx context.Context, first, last ledger.Bucket, wanted []match.Key, visit func(ledger.Bucket, []byte)) error {
	var bucket int64
	bounds := []any{int64(first), int64(last)}
	if len(wanted) == 0 || len(wanted) > maxLookups {
		var keys []byte
		return d.eachRow(ctx, `SELECT bucket, keys FROM gputoll_sightings WHERE bucket BETWEEN ? AND ?`, bounds, []any{&bucket, &keys},
			func() error { visit(ledger.Bucket(bucket), keys); return nil })
	}
	for some := range slices.Chunk(wanted, keysAtOnce) {
		var key uint64
		err := d.eachRow(ctx, `SELECT bucket, key FROM gputoll_keys WHERE key IN `+list(some)+` AND bucket BETWEEN ? AND ?`, bounds, []any{&bucket, &key},
			func() error { visit(ledger.Bucket(bucket), ledger.PackKeys(match.Key(key))); return nil })
		if err != nil {
			return err
		}
	}
	return nil
}
