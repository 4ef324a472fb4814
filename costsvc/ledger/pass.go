package ledger

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/gputoll/gputoll/internal/model/match"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

const (
	// runLimit is about how many sightings are resolved together, unless one bucket has more. It bounds memory.
	runLimit = 100_000
	// runSpan is the most time that a run covers, as it reads all keys in between.
	runSpan = Bucket(6 * time.Hour / BucketWidth)
	// margin is how far past its buckets a run looks, so that the rivals that no key leads to are at hand.
	margin = match.Contest
	// innerMargin is the part of it whose calls have those rivals at hand too.
	innerMargin = margin * 3 / 4
)

// derive returns the requests of the chosen buckets, and of the buckets whose calls their sightings change.
// They depend on nothing but the sightings up to the backlog's end, so passes may finish in any order.
func (l *Ledger) derive(ctx context.Context, backlog Backlog, chosen selection) ([]Derived, error) {
	pruned, err := l.store.Pruned(ctx)
	if err != nil {
		return nil, err
	}
	p := &pass{
		cache:   &bucketCache{store: l.store, backlog: backlog, first: BucketOf(pruned.UnixNano()), loaded: make(map[Bucket]*contents), densest: l.densest},
		derived: make(map[Bucket]Derived), linked: make(map[Bucket]bool), progress: &l.progress, due: make(map[Bucket]bool), chosen: chosen,
	}
	p.cache.sightOf = p.sightOf
	maps.Copy(p.due, chosen.open)
	for _, bucket := range chosen.buckets {
		p.due[bucket] = true
	}
	// Another replica can have taken in sightings while their time was being pruned.
	if err := p.derive(ctx, slices.DeleteFunc(slices.Clone(chosen.buckets), func(b Bucket) bool { return b < p.cache.first })); err != nil {
		return nil, err
	}
	linked := slices.Sorted(maps.Keys(p.linked))
	p.linked = nil
	if err := p.derive(ctx, linked); err != nil {
		return nil, err
	}
	l.densest = p.densest
	return slices.SortedFunc(maps.Values(p.derived), func(a, b Derived) int { return int(a.Bucket - b.Bucket) }), nil
}

// pass is the work on one backlog.
type pass struct {
	cache   *bucketCache
	derived map[Bucket]Derived
	// linked are the other buckets whose requests have changed. It is nil while those are derived.
	linked map[Bucket]bool
	// due are the buckets that have new sightings, and are derived anyway.
	due      map[Bucket]bool
	chosen   selection
	progress *progress
	densest  int
}

// derive takes the buckets, which are in order, a run at a time.
func (p *pass) derive(ctx context.Context, buckets []Bucket) error {
	for len(buckets) > 0 {
		count, size := 0, 0
		for ; count < len(buckets) && buckets[count] < buckets[0]+runSpan && size < runLimit; count++ {
			if err := p.cache.fetchAround(ctx, buckets[count:]); err != nil {
				return err
			}
			bucket, loaded := buckets[count], p.cache.loaded
			if count == 0 || buckets[count-1] != bucket-1 {
				size += loaded[bucket-1].count + loaded[bucket+1].count
			}
			size, p.densest = size+loaded[bucket].count, max(p.densest, loaded[bucket].count)
		}
		if err := p.deriveRun(ctx, buckets[:count]); err != nil {
			return err
		}
		buckets = buckets[count:]
		p.cache.keepAround(buckets)
	}
	return nil
}

func (p *pass) deriveRun(ctx context.Context, buckets []Bucket) error {
	own := stretchesOf(buckets)
	chunks, err := p.cache.unpackOnly(own)
	if err != nil {
		return err
	}
	size := 0
	for _, chunk := range chunks {
		size += len(chunk.sightings)
	}
	atHand := make([]*sighting.Sighting, 0, size)
	// On a busy ledger these are fewer than the fresh ones. A repeat of one is not fresh.
	var known []*sighting.Sighting
	isKnown := make(map[sighting.ID]bool)
	for _, chunk := range chunks {
		for _, s := range chunk.sightings {
			if s.End < chunk.visible && own.hold(s.End, s.End, margin) {
				if atHand = append(atHand, s); s.End < chunk.known {
					known, isKnown[s.ID] = append(known, s), true
				}
			}
		}
	}
	fresh := func(s *sighting.Sighting) bool {
		return (own.hold(s.End, s.End, 0) || (BucketOf(s.End) == p.chosen.peek && own.hold(s.End, s.End, overhang))) && !isKnown[s.ID]
	}
	outside := &lookup{cache: p.cache, window: own, around: withNeighbours(buckets), read: make(map[match.Want]int)}
	result, err := match.Search{
		// What lies at the edge is followed too, or it could pass for lone and be taken for a rival.
		Matters: func(s *sighting.Sighting) bool { return own.hold(s.End, s.End, margin) }, Fresh: fresh,
		Find: func(wants []match.Want) ([]*sighting.Sighting, []match.Want, error) { return outside.find(ctx, wants) },
	}.Gather(atHand)
	if err != nil {
		return err
	}

	if p.linked != nil {
		if err := p.link(ctx, result, own, append(known, outside.known...)); err != nil {
			return err
		}
	}
	requests := requestsIn(result, func(b Bucket) bool { return own.hold(b.Start(), b.Start(), 0) })
	for _, bucket := range buckets {
		p.derived[bucket] = Derive(bucket, requests[bucket])
	}
	return nil
}

func requestsIn(result match.Result, within func(Bucket) bool) map[Bucket][]*match.Request {
	requests := make(map[Bucket][]*match.Request)
	for _, call := range result.Calls {
		if bucket := BucketOf(call.End()); call.Counts() && within(bucket) {
			requests[bucket] = append(requests[bucket], call.Request())
		}
	}
	return requests
}
