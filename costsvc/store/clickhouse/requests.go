package clickhouse

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"slices"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	"github.com/cespare/xxhash/v2"
	"golang.org/x/sync/errgroup"

	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
	"github.com/gputoll/gputoll/costsvc/ledger"
)

// ReplaceBuckets stores the requests of whole buckets, and then adds up their quarters anew.
func (d *Database) ReplaceBuckets(ctx context.Context, pass ledger.Cursor, buckets []ledger.Derived) error {
	if err := d.writeBuckets(ctx, pass, buckets); err != nil || len(buckets) == 0 {
		return err
	}
	if err := d.refreshQuarters(ctx, pass, buckets); err != nil {
		return err
	}
	d.rollUpIfDue(ctx, slices.MaxFunc(buckets, func(a, b ledger.Derived) int { return cmp.Compare(a.Bucket, b.Bucket) }).Bucket)
	return nil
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

const sampleOneIn = 64

type sampledRow struct {
	requestlog.Row
	version uint64
}

// isSampled goes by the end, which both parts of a request share and which no later sighting of another request changes.
func isSampled(end int64) bool {
	var bytes [8]byte
	binary.LittleEndian.PutUint64(bytes[:], uint64(end)) //nolint:gosec // only its bits matter
	return xxhash.Sum64(bytes[:])%sampleOneIn == 0
}

// addRequests returns a row of gputoll_bucket_totals for each bucket.
func (d *Database) addRequests(ctx context.Context, pass ledger.Cursor, buckets []ledger.Derived) (totals [][]any, err error) {
	var row requestlog.Row
	var isRequest bool
	var version uint64
	places := append([]any{&isRequest, (*int64)(&pass), &version}, requestlog.Pointers(requestlog.Fields, &row)...)
	columns := "is_request, pass, version, " + requestlog.List("%", requestlog.Fields)
	var sample []sampledRow
	err = d.send(ctx, allRequests, columns, func(batch driver.Batch) error {
		rows, held := newBlock(places), 0
		totals, sample = nil, nil
		for i, derived := range buckets {
			row, isRequest, version = requestlog.Row{}, false, rand.Uint64() //nolint:gosec // it need only differ from others
			row.End = derived.Bucket.Start()
			rows.grow(1 + derived.Count)
			rows.add()
			sums := requestlog.NewTotals(requestlog.ByKey)
			isRequest = true
			err := derived.Requests.Each(&row, func() error {
				rows.add()
				if sums.Add(&row); isSampled(row.End) {
					sample = append(sample, sampledRow{row, version})
				}
				return nil
			})
			if err != nil {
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
	if err != nil || len(sample) == 0 {
		return totals, err
	}
	return totals, d.send(ctx, sampledRequests, columns, func(batch driver.Batch) error {
		rows := newBlock(places)
		for _, sampled := range sample {
			row, isRequest, version = sampled.Row, true, sampled.version
			rows.add()
		}
		return rows.appendTo(batch)
	})
}
