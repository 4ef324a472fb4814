package clickhouse

import (
	"context"
	"fmt"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/ext"

	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/internal/model/match"
)

// The index is used for up to lookupsPerBucket keys for each bucket that would be scanned. Past maxLookups it would be read whole.
const lookupsPerBucket, maxLookups = 10, 50_000

func keyList(packed []byte) []uint64 {
	keys := make([]uint64, 0, len(packed)/ledger.KeyLen)
	for key := range ledger.EachKey(packed) {
		keys = append(keys, uint64(key))
	}
	return keys
}

// packKeys is the inverse of keyList.
func packKeys(list []uint64) []byte {
	keys := make([]match.Key, len(list))
	for i, key := range list {
		keys[i] = match.Key(key)
	}
	return ledger.PackKeys(keys...)
}

func (d *Database) addKeys(ctx context.Context, chunks []ledger.Chunk) error {
	for month := range byMonth(chunks, func(c ledger.Chunk) ledger.Bucket { return c.Bucket }) {
		count := 0
		for _, chunk := range month {
			count += len(chunk.Keys) / ledger.KeyLen
		}
		keys, buckets := make([]uint64, 0, count), make([]int64, 0, count)
		for _, chunk := range month {
			for key := range ledger.EachKey(chunk.Keys) {
				keys, buckets = append(keys, uint64(key)), append(buckets, int64(chunk.Bucket))
			}
		}
		if err := insertPairs(ctx, d, "gputoll_keys", "key, bucket", keys, buckets); err != nil {
			return err
		}
	}
	return nil
}

// Keys implements ledger.Store. The server does the searching.
func (d *Database) Keys(ctx context.Context, first, last ledger.Bucket, wanted []match.Key, visit func(ledger.Bucket, []byte)) error {
	return d.searchKeys(ctx, "key_list", first, last, wanted, visit)
}

func (b backend) EngineKeys(ctx context.Context, first, last int64, wanted []match.Key, visit func(int64, []byte)) error {
	return b.searchKeys(ctx, "engine_key_list", ledger.Bucket(first), ledger.Bucket(last), wanted, func(bucket ledger.Bucket, keys []byte) { visit(int64(bucket), keys) })
}

func (d *Database) searchKeys(ctx context.Context, column string, first, last ledger.Bucket, wanted []match.Key, visit func(ledger.Bucket, []byte)) error {
	guard, err := d.guard(ctx)
	if err != nil {
		return err
	}
	where := fmt.Sprintf("bucket BETWEEN %d AND %d AND %s", first, last, guard.sightings())
	query := `SELECT bucket, key_list FROM gputoll_sightings WHERE ` + where
	if len(wanted) > 0 {
		query = `SELECT bucket, arrayFilter(key -> key IN wanted, ` + column + `) FROM gputoll_sightings WHERE ` + where
		if len(wanted) <= min(maxLookups, lookupsPerBucket*int(last-first)) {
			query = `SELECT bucket, [key] FROM gputoll_keys WHERE key IN wanted AND ` + where
		}
		table, err := ext.NewTable("wanted", ext.Column("key", "UInt64"))
		for _, key := range wanted {
			if err == nil {
				err = table.Append(uint64(key))
			}
		}
		if err != nil {
			return err
		}
		ctx = clickhouse.Context(ctx, clickhouse.WithExternalTable(table))
	}
	var bucket int64
	var found []uint64
	return d.eachRow(ctx, query, nil, []any{&bucket, &found}, func() error { visit(ledger.Bucket(bucket), packKeys(found)); return nil })
}
