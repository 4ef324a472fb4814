package clickhouse

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	"golang.org/x/sync/errgroup"

	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
	"github.com/gputoll/gputoll/costsvc/ledger"
)

// ReplaceBuckets stores the requests of whole buckets, and then adds up their quarters anew.
func (d *Database) ReplaceBuckets(ctx context.Context, pass ledger.Cursor, buckets []ledger.Derived) error {
	if err := d.writeBuckets(ctx, pass, buckets); err != nil || len(buckets) == 0 {
		return err
	}
	return d.refreshQuarters(ctx, pass, buckets)
}

func (d *Database) writeBuckets(ctx context.Context, pass ledger.Cursor, buckets []ledger.Derived) error {
	for month := range byMonth(buckets, func(b ledger.Derived) ledger.Bucket { return b.Bucket }) {
		var inserts errgroup.Group
		inserts.Go(func() error { return d.addIDs(ctx, month) })
		totals, err := d.addRequests(ctx, pass, month)
		// The totals last: where they are, the rest is.
		if err := errors.Join(err, inserts.Wait()); err != nil {
			return err
		}
		if err := insert(ctx, d, "gputoll_bucket_totals", "bucket, pass, "+totalsColumns, totals, slices.Clip); err != nil {
			return err
		}
	}
	return nil
}

func (d *Database) addIDs(ctx context.Context, buckets []ledger.Derived) error {
	var hashes []ledger.IDHash
	var places []int64
	for _, derived := range buckets {
		hashes, places = append(hashes, derived.IDs...), append(places, slices.Repeat([]int64{int64(derived.Bucket)}, len(derived.IDs))...)
	}
	return insertPairs(ctx, d, "gputoll_request_ids", "hash, bucket", hashes, places)
}

// blockRows is about how many rows are sent at once. The server may store blocks apart, so no bucket is split over two.
const blockRows = 50_000

// addRequests returns a row of gputoll_bucket_totals for each bucket.
func (d *Database) addRequests(ctx context.Context, pass ledger.Cursor, buckets []ledger.Derived) (totals [][]any, err error) {
	var row requestlog.Row
	var isRequest bool
	var version uint64
	places := append([]any{&isRequest, (*int64)(&pass), &version}, requestlog.Pointers(requestlog.Fields, &row)...)
	err = d.send(ctx, "gputoll_request_rows", "is_request, pass, version, "+requestlog.List("%", requestlog.Fields), func(batch driver.Batch) error {
		rows, held := newBlock(places), 0
		totals = nil
		for i, derived := range buckets {
			row, isRequest, version = requestlog.Row{}, false, rand.Uint64() //nolint:gosec // it need only differ from others
			row.End = derived.Bucket.Start()
			rows.grow(1 + derived.Count)
			rows.add()
			sums := requestlog.NewTotals(requestlog.ByKey)
			isRequest = true
			if err := derived.Requests.Each(&row, func() error { rows.add(); sums.Add(&row); return nil }); err != nil {
				return err
			}
			totals = append(totals, append([]any{int64(derived.Bucket), int64(pass)}, totalsArrays(sums.Rows)...))
			if held += derived.Count + 1; held >= blockRows && i+1 < len(buckets) {
				if err := rows.appendTo(batch); err != nil {
					return err
				}
				if err := batch.Flush(); err != nil {
					return err
				}
				held = 0
			}
		}
		return rows.appendTo(batch)
	})
	return totals, err
}
