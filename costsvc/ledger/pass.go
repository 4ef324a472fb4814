package ledger

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/gputoll/gputoll/internal/model/match"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

const (
	// runLimit is about how many sightings are resolved together. It bounds memory.
	runLimit = 30_000
	// runBuckets is how many neighbours are resolved together however full they are, or the margins would be most of the work.
	runBuckets = 4
	// runSpan is the most time that a run covers, as it reads all keys in between.
	runSpan = Bucket(6 * time.Hour / BucketWidth)
	// margin is how far past its buckets a run looks, so that a call and its rivals are all at hand.
	margin = 2 * match.Near
)

// settleBacklog derives the buckets with fresh sightings, then the buckets whose calls those changed.
func (l *Ledger) settleBacklog(ctx context.Context, backlog Backlog) error {
	pruned, err := l.store.Pruned(ctx)
	if err != nil {
		return err
	}
	p := &pass{
		shelf:   &shelf{store: l.store, backlog: backlog, first: BucketOf(pruned.UnixNano()), loaded: make(map[Bucket]*contents)},
		derived: make(map[Bucket]Derived), touched: make(map[Bucket]bool),
	}
	// Another replica can have taken in sightings while their time was being pruned.
	if err := p.derive(ctx, slices.DeleteFunc(slices.Clone(backlog.Buckets), func(b Bucket) bool { return b < p.first })); err != nil {
		return err
	}
	linked := slices.DeleteFunc(slices.Sorted(maps.Keys(p.touched)), func(b Bucket) bool { _, done := p.derived[b]; return done })
	if err := p.derive(ctx, linked); err != nil {
		return err
	}
	l.densest = p.densest
	return l.store.Settle(ctx, slices.Collect(maps.Values(p.derived)), backlog.Through)
}

// pass is the work on one backlog.
type pass struct {
	*shelf
	derived map[Bucket]Derived
	touched map[Bucket]bool
	densest int
}

// derive takes the buckets, which are in order, a run at a time.
func (p *pass) derive(ctx context.Context, buckets []Bucket) error {
	for len(buckets) > 0 {
		count, size := 0, 0
		for ; count < len(buckets) && buckets[count] < buckets[0]+runSpan; count++ {
			// A backlog of runBuckets' worth reaches into one more bucket. A run of its own would scan all recent keys again.
			lastOfFew := count == runBuckets && count == len(buckets)-1 && buckets[count] == buckets[0]+runBuckets
			if size >= runLimit && buckets[count] >= buckets[0]+runBuckets && !lastOfFew {
				break
			}
			if err := p.fetchAround(ctx, buckets[count:]); err != nil {
				return err
			}
			if count == 0 || buckets[count-1] != buckets[count]-1 {
				size += p.loaded[buckets[count]-1].count + p.loaded[buckets[count]+1].count
			}
			size, p.densest = size+p.loaded[buckets[count]].count, max(p.densest, p.loaded[buckets[count]].count)
		}
		if err := p.deriveRun(ctx, buckets[:count]); err != nil {
			return err
		}
		buckets = buckets[count:]
		p.keepAround(buckets)
	}
	return nil
}

func (p *pass) deriveRun(ctx context.Context, buckets []Bucket) error {
	own, around := stretchesOf(buckets), withNeighbours(buckets)
	if err := p.unpack(around); err != nil {
		return err
	}
	var atHand []*sighting.Sighting
	// On a busy ledger these are fewer than the fresh ones.
	known := make(map[*sighting.Sighting]bool)
	for _, bucket := range around {
		settled, added := p.loaded[bucket].settled, p.loaded[bucket].fresh
		atHand = append(atHand, slices.DeleteFunc(slices.Concat(settled, added), func(s *sighting.Sighting) bool { return !own.hold(s.End, s.End, margin) })...)
		if own.hold(bucket.Start(), bucket.Start(), 0) {
			for _, s := range settled {
				known[s] = true
			}
		}
	}
	result, err := match.Gather(atHand,
		func(s *sighting.Sighting) bool { return own.hold(s.End, s.End, match.Near) },
		func(wants []match.Want) ([]*sighting.Sighting, error) { return p.findFar(ctx, wants, own) })
	if err != nil {
		return err
	}

	var packing sync.WaitGroup
	packing.Go(func() { p.pack(buckets, result.Calls) })
	// A request ends when one of its sightings does, so these are all the places where it can have stood before.
	for _, call := range result.Affected(func(s *sighting.Sighting) bool { return own.hold(s.End, s.End, 0) && !known[s] }) {
		for _, s := range call.Sightings() {
			if !own.hold(s.End, s.End, 0) {
				p.touched[BucketOf(s.End)] = true
			}
		}
	}
	packing.Wait()
	return nil
}

func (p *pass) pack(buckets []Bucket, calls []*match.Call) {
	byBucket := make(map[Bucket][]*match.Call)
	for _, call := range calls {
		if counted := call.Report != nil || call.Rule != match.Ambiguous; counted {
			byBucket[BucketOf(call.End())] = append(byBucket[BucketOf(call.End())], call)
		}
	}
	derived, packing := make([]Derived, len(buckets)), onAllCores()
	for i, bucket := range buckets {
		packing.Go(func() error { derived[i] = Derive(bucket, requestsOf(byBucket[bucket])); return nil })
	}
	_ = packing.Wait() // deriving cannot fail
	for _, d := range derived {
		p.derived[d.Bucket] = d
	}
}

func requestsOf(calls []*match.Call) []*match.Request {
	requests := make([]*match.Request, len(calls))
	for i, call := range calls {
		requests[i] = call.Request()
	}
	return requests
}

// stretches are the unbroken times that some buckets cover, in order.
type stretches []struct{ from, to int64 }

func stretchesOf(buckets []Bucket) (all stretches) {
	for i, bucket := range buckets {
		if i == 0 || buckets[i-1] != bucket-1 {
			all = append(all, struct{ from, to int64 }{from: bucket.Start()})
		}
		all[len(all)-1].to = (bucket + 1).Start()
	}
	return all
}

// hold reports whether one stretch, with slack on either side, includes both times.
func (all stretches) hold(from, to, slack int64) bool {
	for len(all) > 1 {
		if half := len(all) / 2; all[half].from-slack <= from {
			all = all[half:]
		} else {
			all = all[:half]
		}
	}
	return from >= all[0].from-slack && to < all[0].to+slack
}
