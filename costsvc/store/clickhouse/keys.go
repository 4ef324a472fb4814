package clickhouse

import (
	"context"
	"fmt"
	"slices"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/ext"

	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/internal/model/match"
)

const (
	// A range of up to scannedBuckets is scanned. So is a longer one for more than maxLookups keys, which would read the whole index.
	scannedBuckets = ledger.Bucket(200)
	maxLookups     = 50_000
)

func keyList(chunk ledger.Chunk) []uint64 {
	keys := make([]uint64, 0, len(chunk.Keys)/ledger.KeyLen)
	for key := range ledger.EachKey(chunk.Keys) {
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
	var keys []uint64
	var buckets []int64
	for _, chunk := range chunks {
		own := keyList(chunk)
		keys, buckets = append(keys, own...), append(buckets, slices.Repeat([]int64{int64(chunk.Bucket)}, len(own))...)
	}
	return insertPairs(ctx, d, "gputoll_keys", "key, bucket", keys, buckets)
}

// Keys implements ledger.Store. The server does the searching.
func (d *Database) Keys(ctx context.Context, first, last ledger.Bucket, wanted []match.Key, visit func(ledger.Bucket, []byte)) error {
	guard, err := d.guard(ctx)
	if err != nil {
		return err
	}
	where := fmt.Sprintf("bucket BETWEEN %d AND %d AND %s", first, last, guard.sightings())
	query := `SELECT bucket, key_list FROM gputoll_sightings WHERE ` + where
	if len(wanted) > 0 {
		query = `SELECT bucket, arrayFilter(key -> key IN wanted, key_list) AS found FROM gputoll_sightings WHERE ` + where + ` AND notEmpty(found)`
		if last-first > scannedBuckets && len(wanted) <= maxLookups {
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
