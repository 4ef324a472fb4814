package ledger

import (
	"context"
	"time"

	"github.com/gputoll/gputoll/internal/model/match"
)

// Sources are where a store has its counts, from coarse to fine. Quarters and Buckets add those from first up to end.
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
		return eachRequest(ctx, s.Requests, Range{time.Unix(0, from), time.Unix(0, to)}, func(request *match.Request) bool {
			totals.Add(DimensionsOf(request, grain), CountsOf(request), 1)
			return true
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
