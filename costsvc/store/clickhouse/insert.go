package clickhouse

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/gputoll/gputoll/costsvc/ledger"
)

// quorumPending is the server's refusal while another insert into the table waits for its quorum.
const quorumPending = 286

// send writes what fill has put into a batch.
func (d *Database) send(ctx context.Context, table, columns string, fill func(driver.Batch) error) error {
	const attempts, pause = 20, 50 * time.Millisecond
	for attempt := 1; ; attempt++ {
		err := d.sendOnce(ctx, table, columns, fill)
		if refusal, is := errors.AsType[*clickhouse.Exception](err); !is || refusal.Code != quorumPending || attempt == attempts {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(time.Duration(attempt) * pause):
		}
	}
}

func (d *Database) sendOnce(ctx context.Context, table, columns string, fill func(driver.Batch) error) error {
	return withCancelGrace(ctx, func(ctx context.Context) error {
		batch, err := d.conn.PrepareBatch(ctx, "INSERT INTO "+table+" ("+columns+")")
		if err != nil {
			return err
		}
		defer batch.Close()
		if err := fill(batch); err != nil {
			return err
		}
		return batch.Send()
	})
}

// insert writes all items at once. row returns an item's values in the order of the columns.
func insert[T any](ctx context.Context, d *Database, table, columns string, items []T, row func(T) []any) error {
	if len(items) == 0 {
		return nil
	}
	return d.send(ctx, table, columns, func(batch driver.Batch) error {
		for _, item := range items {
			if err := batch.Append(row(item)...); err != nil {
				return err
			}
		}
		return nil
	})
}

// insertPairs writes two columns of one length.
func insertPairs[A, B any](ctx context.Context, d *Database, table, columns string, first []A, second []B) error {
	if len(first) == 0 {
		return nil
	}
	return d.send(ctx, table, columns, func(batch driver.Batch) error {
		return errors.Join(batch.Column(0).Append(first), batch.Column(1).Append(second))
	})
}

// byMonth yields the items of each UTC month in order. An insert may touch 100 partitions, and some services let nobody raise that.
func byMonth[T any](items []T, bucket func(T) ledger.Bucket) iter.Seq[[]T] {
	return func(yield func([]T) bool) {
		for left := slices.SortedStableFunc(slices.Values(items), func(a, b T) int { return cmp.Compare(bucket(a), bucket(b)) }); len(left) > 0; {
			year, month, _ := time.Unix(0, bucket(left[0]).Start()).UTC().Date()
			end := ledger.BucketOf(time.Date(year, month+1, 1, 0, 0, 0, 0, time.UTC).UnixNano())
			n, _ := slices.BinarySearchFunc(left, end, func(item T, end ledger.Bucket) int { return cmp.Compare(bucket(item), end) })
			if !yield(left[:n]) {
				return
			}
			left = left[n:]
		}
	}
}
