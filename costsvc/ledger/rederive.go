package ledger

import (
	"context"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"time"

	"github.com/gputoll/gputoll/costsvc/internal/chunkdata"
	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
	"github.com/gputoll/gputoll/internal/model/match"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

// relativesReach is past how far apart the sightings of one request can lie: a cache's lifetime and the longest call.
const relativesReach = 27 * time.Hour

// Rederive applies today's rules to the sightings in a range, and shows each request that they change as it was
// and as it becomes. Either is nil for a request that only the other rules count. Without apply nothing is stored.
func (l *Ledger) Rederive(ctx context.Context, within Range, apply bool, changed func(before, after *match.Request)) error {
	if err := l.await(ctx); err != nil {
		return err
	}
	pruned, err := l.store.Pruned(ctx)
	if err != nil {
		return err
	}
	if whole := pruned.Add(relativesReach); pruned.UnixNano() > 0 && within.From.Before(whole) {
		return QueryError(fmt.Sprintf("requests before %s may have lost sightings to request_retention: rederive from then on", whole.UTC().Format(time.RFC3339)))
	}
	buckets, err := l.bucketsWithSightings(ctx, within.Clip(time.Time{}, time.Now().Add(maxFuture)).span())
	if err != nil {
		return err
	}
	// A bucket past the range is derived too, if a call in the range has a sighting there.
	done := make(map[Bucket]bool)
	var stale []Chunk
	for step := 1; len(buckets) > 0; {
		some := buckets[:min(step, len(buckets))]
		buckets = buckets[len(some):]
		var derived []Derived
		err := l.exclusively(ctx, func() (err error) {
			// With After at 0 all sightings of these buckets count as fresh, so all their links are followed.
			l.progress = progress{}
			derived, err = l.derive(ctx, Backlog{Through: math.MaxInt64}, selection{buckets: some})
			step = min(8*step, max(backlogBuckets, runLimit/max(1, l.densest)), 4096)
			return err
		})
		if err != nil {
			return err
		}
		derived = slices.DeleteFunc(derived, func(d Derived) bool { return done[d.Bucket] })
		differing, err := l.compare(ctx, derived, changed)
		if err != nil {
			return err
		}
		for _, d := range derived {
			if done[d.Bucket] = true; differing[d.Bucket] {
				// The count stands for the work, so that no pass takes more full buckets than it has memory for.
				stale = append(stale, Chunk{Bucket: d.Bucket, Count: d.Count, Keys: []byte{}, Data: chunkdata.Pack(nil)})
			}
		}
	}
	if !apply {
		return nil
	}
	// An empty chunk has its bucket settled again. All are stored at once, so a crash cannot leave half a request moved.
	if err := l.store.Append(ctx, stale); err != nil {
		return err
	}
	return l.await(AsOf(ctx, time.Now()))
}

func (l *Ledger) bucketsWithSightings(ctx context.Context, span requestlog.Span) ([]Bucket, error) {
	if span.From >= span.To {
		return nil, nil
	}
	return asBuckets(l.store.Log().BucketsWithSightings(ctx, int64(BucketOf(span.From)), int64(BucketOf(span.To-1))))
}

func asBuckets(numbers []int64, err error) ([]Bucket, error) {
	buckets := make([]Bucket, len(numbers))
	for i, number := range numbers {
		buckets[i] = Bucket(number)
	}
	return buckets, err
}

// compare takes buckets in order, and returns those whose stored requests are not the derived ones.
func (l *Ledger) compare(ctx context.Context, derived []Derived, changed func(before, after *match.Request)) (map[Bucket]bool, error) {
	differing := make(map[Bucket]bool)
	for len(derived) > 0 {
		n := 1
		for n < len(derived) && derived[n].Bucket <= derived[n-1].Bucket+usualReach {
			n++
		}
		wanted, own := make(map[sighting.ID][]*match.Request), make(map[Bucket]bool)
		for _, d := range derived[:n] {
			requests, err := d.Requests.Unpack()
			if err != nil {
				return nil, err
			}
			own[d.Bucket] = true
			for _, r := range requests {
				wanted[r.ID] = append(wanted[r.ID], r)
			}
		}
		err := l.store.Log().Stored(ctx, requestlog.Span{From: derived[0].Bucket.Start(), To: (derived[n-1].Bucket + 1).Start()}, func(before *match.Request) error {
			var after *match.Request
			if same := wanted[before.ID]; len(same) > 0 {
				after, wanted[before.ID] = same[0], same[1:]
			}
			if own[BucketOf(before.End)] && !reflect.DeepEqual(before, after) {
				differing[BucketOf(before.End)] = true
				changed(before, after)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
		for _, id := range slices.SortedFunc(maps.Keys(wanted), Compare) {
			for _, after := range wanted[id] {
				differing[BucketOf(after.End)] = true
				changed(nil, after)
			}
		}
		derived = derived[n:]
	}
	return differing, nil
}
