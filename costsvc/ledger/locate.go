package ledger

import (
	"context"
	"math"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gputoll/gputoll/internal/model/match"
)

const (
	// usualCall is how many buckets most calls last, and usualReach how many their engines' ids are looked for.
	usualCall  = Bucket(30 * time.Second / BucketWidth)
	usualReach = Bucket(16 * time.Minute / BucketWidth)
)

// places are the buckets in which keys occur.
type places map[match.Key][]Bucket

// locate returns, for the wanted keys that occur outside the window, their buckets in order.
func (l *lookup) locate(ctx context.Context, wants []match.Want) (places, error) {
	keys := make([]match.Key, 0, len(wants))
	for _, want := range wants {
		if !l.window.hold(want.From, want.To, margin) {
			keys = append(keys, want.Key)
		}
	}
	named := match.NewKeySet(keys)
	note := func(into places, bucket Bucket, keys []byte) {
		for key := range EachKey(keys) {
			if named.Has(key) {
				into[key] = append(into[key], bucket)
			}
		}
	}
	near, far := make(places), make(places)
	var asking errgroup.Group
	asking.Go(func() error {
		return l.askStore(ctx, wants, func(bucket Bucket, keys []byte) {
			if _, loaded := slices.BinarySearch(l.around, bucket); !loaded {
				note(far, bucket, keys)
			}
		})
	})
	for _, bucket := range l.around {
		for _, chunk := range l.cache.loaded[bucket].chunks {
			if !l.holds(chunk) {
				note(near, bucket, chunk.Keys)
				note(near, bucket, []byte(chunk.header.LocalKeys))
			}
		}
	}
	err := asking.Wait()
	for key, buckets := range far {
		near[key] = append(near[key], buckets...)
	}
	for key, buckets := range near {
		slices.Sort(buckets)
		near[key] = slices.Compact(buckets)
	}
	return near, err
}

// question is the keys that are wanted in a range of buckets.
type question struct {
	first, last Bucket
	keys        []match.Key
}

// askStore asks about each zone apart. The further back, the fewer keys are wanted, so the store can scan for the many and use an index for the few.
func (l *lookup) askStore(ctx context.Context, wants []match.Want, visit func(Bucket, []byte)) error {
	first, last := l.around[0], l.around[len(l.around)-1]
	starts := []Bucket{l.cache.first, first - usualReach, first - usualCall, first, last + 1, last + usualReach, math.MaxInt64}
	ofEngines, ofAny := make([]question, len(starts)-1), make([]question, len(starts)-1)
	for _, want := range wants {
		questions := ofAny
		if want.OfEngine {
			questions = ofEngines
		}
		from, to := max(BucketOf(want.From), l.cache.first), BucketOf(want.To)
		for zone := range questions {
			a, b, q := max(from, starts[zone]), min(to, starts[zone+1]-1), &questions[zone]
			if a > b || (a >= first && b <= last && len(within(l.around, a, b)) > int(b-a)) {
				continue
			}
			if len(q.keys) == 0 {
				q.first, q.last = a, b
			}
			// A busy id is named over and over.
			if q.first, q.last = min(q.first, a), max(q.last, b); !slices.Contains(q.keys[max(0, len(q.keys)-4):], want.Key) {
				q.keys = append(q.keys, want.Key)
			}
		}
	}
	for zone := range ofAny {
		var err error
		if q := ofEngines[zone]; len(q.keys) > 0 {
			err = l.cache.store.Log().EngineKeys(ctx, int64(q.first), int64(q.last), q.keys, func(bucket int64, keys []byte) { visit(Bucket(bucket), keys) })
		}
		if q := ofAny[zone]; len(q.keys) > 0 && err == nil {
			err = l.cache.store.Keys(ctx, q.first, q.last, q.keys, visit)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
