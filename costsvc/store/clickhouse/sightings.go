package clickhouse

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	"golang.org/x/sync/errgroup"

	"github.com/gputoll/gputoll/costsvc/internal/chunkdata"
	"github.com/gputoll/gputoll/costsvc/ledger"
)

// AddChunks stores the chunks of a pass. Their Position tells them apart, and on reading it is the pass.
func (d *Database) AddChunks(ctx context.Context, pass ledger.Cursor, chunks []ledger.Chunk) error {
	var inserts errgroup.Group
	inserts.Go(func() error { return d.addKeys(ctx, chunks) })
	stored := make([]storedChunk, len(chunks))
	for i, chunk := range chunks {
		stored[i] = storedChunk{chunk, int64(pass)}
	}
	return errors.Join(d.addSightings(ctx, stored), inserts.Wait())
}

func (d *Database) addSightings(ctx context.Context, chunks []storedChunk) error {
	for month := range byMonth(chunks, func(c storedChunk) ledger.Bucket { return c.Bucket }) {
		err := d.send(ctx, "gputoll_sightings", "bucket, pass, seq, count, key_list, engine_key_list, data", func(batch driver.Batch) error {
			const blockBytes = 8 << 20
			held := 0
			for _, c := range month {
				header, err := chunkdata.ReadHeader(c.Data)
				if err == nil {
					err = batch.Append(int64(c.Bucket), c.pass, int64(c.Position), int64(c.Count), keyList(c.Keys), keyList([]byte(header.EngineKeys)), c.Data)
				}
				if held += len(c.Data); err == nil && held >= blockBytes {
					held, err = 0, batch.Flush()
				}
				if err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Chunks implements ledger.Store.
func (d *Database) Chunks(ctx context.Context, buckets []ledger.Bucket, through ledger.Cursor) (chunks []ledger.Chunk, err error) {
	if len(buckets) == 0 {
		return nil, nil
	}
	guard, err := d.guard(ctx)
	if err != nil {
		return nil, err
	}
	var bucket, pass, count int64
	var keys []uint64
	var data []byte
	err = d.eachRow(ctx, `SELECT bucket, pass, count, key_list, data FROM gputoll_sightings WHERE bucket IN `+list(buckets)+` AND pass <= ? AND `+guard.sightings()+` LIMIT 1 BY bucket, pass, seq`,
		[]any{int64(through)}, []any{&bucket, &pass, &count, &keys, &data}, func() error {
			chunks = append(chunks, ledger.Chunk{Bucket: ledger.Bucket(bucket), Position: ledger.Cursor(pass), Count: int(count), Keys: packKeys(keys), Data: data})
			return nil
		})
	return chunks, err
}

func (b backend) BucketsWithSightings(ctx context.Context, first, last int64) ([]int64, error) {
	guard, err := b.guard(ctx)
	if err != nil {
		return nil, err
	}
	return b.numbers(ctx, `SELECT DISTINCT bucket FROM gputoll_sightings WHERE bucket BETWEEN ? AND ? AND `+guard.sightings()+` ORDER BY bucket`, first, last)
}

// LastBefore returns the last bucket with sightings from first up to end, and whether there is one.
func (d *Database) LastBefore(ctx context.Context, first, end ledger.Bucket) (ledger.Bucket, bool, error) {
	last, err := d.numbers(ctx, `SELECT bucket FROM gputoll_sightings WHERE bucket >= ? AND bucket < ? ORDER BY bucket DESC LIMIT 1`, int64(first), int64(end))
	if len(last) == 0 {
		return 0, false, err
	}
	return ledger.Bucket(last[0]), true, err
}

// DropMonths removes the sightings and requests of the UTC months that ended by a time. Part of a month would mean rewriting the rest.
func (d *Database) DropMonths(ctx context.Context, before time.Time) error {
	year, month, _ := before.UTC().Date()
	end := time.Date(year, month, 1, 0, 0, 0, 0, time.UTC).Format("200601")
	anySize := clickhouse.Context(ctx, clickhouse.WithSettings(clickhouse.Settings{"max_partition_size_to_drop": 0}))
	for _, table := range []string{"gputoll_keys", "gputoll_sightings", "gputoll_request_ids", allRequests, sampledRequests, "gputoll_bucket_totals", "gputoll_rollups"} {
		partitions, err := d.numbers(ctx, `SELECT DISTINCT toInt64(_partition_id) FROM `+table+` WHERE _partition_id < ?`, end)
		if err != nil {
			return err
		}
		for _, partition := range partitions {
			if err := d.conn.Exec(anySize, `ALTER TABLE `+table+` DROP PARTITION ID ?`, strconv.FormatInt(partition, 10)); err != nil {
				return named(err)
			}
		}
	}
	return nil
}
