package clickhouse

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
	"github.com/gputoll/gputoll/costsvc/ledger"
)

// storedChunk has the rest of a chunk's primary key. Its Position is the column seq.
type storedChunk struct {
	ledger.Chunk
	pass int64
}

// RewriteSightings stores each changed chunk beside the old one, which is as harmless as any repeat, and then deletes that.
func (b backend) RewriteSightings(ctx context.Context, rewrite func([]byte) ([]byte, error)) error {
	const bytesAtOnce, deletedAtOnce = 64 << 20, 50_000
	var pending []storedChunk
	var old []string
	var size int
	store := func() error {
		// The next number below all that chunks have been given. Those of the inbox are above 0.
		seq, err := b.order.Next(ctx)
		if err == nil && len(pending) > 0 {
			for i := range pending {
				pending[i].Position = -(seq + ledger.Cursor(i))
			}
			err = b.addSightings(ctx, pending)
		}
		pending, size = nil, 0
		return err
	}
	remove := func() error {
		err := store()
		if err == nil && len(old) > 0 {
			err = b.mutate(ctx, "gputoll_sightings", "DELETE WHERE (bucket, pass, seq) IN ("+strings.Join(old, ", ")+")")
		}
		old = nil
		return err
	}
	err := b.eachChunk(ctx, func(chunk storedChunk) (err error) {
		if chunk.Data, err = rewrite(chunk.Data); chunk.Data == nil {
			return err
		}
		pending, size = append(pending, chunk), size+len(chunk.Data)
		switch old = append(old, fmt.Sprintf("(%d, %d, %d)", chunk.Bucket, chunk.pass, chunk.Position)); {
		case len(old) >= deletedAtOnce:
			return remove()
		case size >= bytesAtOnce:
			return store()
		}
		return nil
	})
	if err != nil {
		return err
	}
	return remove()
}

// eachChunk reads about as many sightings at a time as a pass does.
func (b backend) eachChunk(ctx context.Context, visit func(storedChunk) error) error {
	const sightingsAtOnce = 500_000
	var bucket, count, seq, held int64
	var ends []int64
	err := b.eachRow(ctx, `SELECT bucket, sum(count) FROM gputoll_sightings GROUP BY bucket ORDER BY bucket`, nil, []any{&bucket, &count}, func() error {
		if held += count; held >= sightingsAtOnce {
			ends, held = append(ends, bucket), 0
		}
		return nil
	})
	guard, guardErr := b.guard(ctx)
	if err := errors.Join(err, guardErr); err != nil {
		return err
	}
	after := int64(-1)
	for _, last := range append(ends, math.MaxInt64) {
		var chunk storedChunk
		var keys []uint64
		var chunks []storedChunk
		err := b.eachRow(ctx, `SELECT bucket, pass, seq, count, key_list, data FROM gputoll_sightings WHERE bucket > ? AND bucket <= ? AND `+guard.sightings(),
			[]any{after, last}, []any{&bucket, &chunk.pass, &seq, &count, &keys, &chunk.Data}, func() error {
				chunk.Bucket, chunk.Position, chunk.Count, chunk.Keys = ledger.Bucket(bucket), ledger.Cursor(seq), int(count), packKeys(keys)
				chunks = append(chunks, chunk)
				return nil
			})
		for _, chunk := range chunks {
			if err == nil {
				err = visit(chunk)
			}
		}
		if after = last; err != nil {
			return err
		}
	}
	return nil
}

func (b backend) Erase(ctx context.Context, field *requestlog.Field, values []string) error {
	literals := make([]string, len(values))
	for i, value := range values {
		literals[i] = literal(value)
	}
	erased := "[" + strings.Join(literals, ", ") + "]"
	change := fmt.Sprintf(`UPDATE "%s" = '' WHERE has(%s, "%[1]s")`, field.Column, erased)
	err := b.mutate(ctx, allRequests, change)
	if err == nil {
		err = b.mutate(ctx, sampledRequests, change)
	}
	for _, table := range []string{"gputoll_bucket_totals", "gputoll_totals", "gputoll_rollups"} {
		if err == nil && field.Grain <= requestlog.ByKey {
			err = b.mutate(ctx, table, fmt.Sprintf("UPDATE `totals.%s` = arrayMap(v -> if(has(%s, v), '', v), `totals.%[1]s`) WHERE hasAny(`totals.%[1]s`, %[2]s)", field.Column, erased))
		}
	}
	return err
}

// mutate rewrites the parts that a change touches, and waits until every server has.
func (d *Database) mutate(ctx context.Context, table, change string) error {
	ctx = clickhouse.Context(ctx, clickhouse.WithSettings(clickhouse.Settings{"mutations_sync": 2}))
	return withCancelGrace(ctx, func(ctx context.Context) error { return d.conn.Exec(ctx, "ALTER TABLE "+table+" "+change) })
}
