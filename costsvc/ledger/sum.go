package ledger

import (
	"context"
	"time"
)

// Reader is Store.Requests.
type Reader func(ctx context.Context, first, last Bucket, visit Visitor) error

// Sources are where a store has its counts, from coarse to fine. Quarters and Buckets add those from first up to end.
//
// Deprecated: Store.Totals adds up a range in one query.
type Sources struct {
	Quarters func(ctx context.Context, totals Totals, grain Grain, first, end int64) error
	Buckets  func(ctx context.Context, totals Totals, grain Grain, first, end Bucket) error
	Requests Reader
	Pruned   time.Time
}

// Sum adds up a range. It reads single requests only for the last few seconds at either end.
func (s Sources) Sum(ctx context.Context, within Range, grain Grain) (Totals, error) {
	from, to := within.From.UnixNano(), within.To.UnixNano()
	// Where the requests are gone, a bound moves back to its quarter, so that neighbouring ranges still add up.
	for _, bound := range []*int64{&from, &to} {
		if *bound < s.Pruned.UnixNano() {
			*bound -= *bound % int64(Quarter)
		}
	}
	totals := make(Totals)
	requests := func(from, to int64) error {
		if from >= to {
			return nil
		}
		return s.Requests(ctx, BucketOf(from), BucketOf(to-1), func(packed Packed) (bool, error) {
			requests, err := packed.Unpack()
			for _, request := range requests {
				if request.End >= from && request.End < to {
					totals.addRequest(request, grain)
				}
			}
			return true, err
		})
	}
	buckets := inUnits(BucketWidth, func(first, end int64) error { return s.Buckets(ctx, totals, grain, Bucket(first), Bucket(end)) }, requests)
	return totals, inUnits(Quarter, func(first, end int64) error { return s.Quarters(ctx, totals, grain, first, end) }, buckets)(from, to)
}

// inUnits covers a stretch of time with as many whole units as fit, and leaves its edges to finer.
func inUnits(length time.Duration, whole, finer func(from, to int64) error) func(from, to int64) error {
	unit := int64(length)
	return func(from, to int64) error {
		first, end := (from+unit-1)/unit, to/unit
		if first >= end {
			return finer(from, to)
		}
		if err := whole(first, end); err != nil {
			return err
		}
		if err := finer(from, first*unit); err != nil {
			return err
		}
		return finer(end*unit, to)
	}
}
