package ledger

import (
	"context"
	"maps"
	"math"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/gputoll/gputoll/internal/model/sighting"
)

// fetchAhead is the most buckets that are asked for at once. Sparse history would otherwise take a query for each request.
const fetchAhead = 64

// bucketCache holds the sightings that a pass is working on.
type bucketCache struct {
	store   Store
	backlog Backlog
	// first is the first bucket that is not pruned.
	first  Bucket
	loaded map[Bucket]*contents
	// densest is the most sightings that a bucket has had.
	densest int
}

// contents are a bucket's sightings, packed until they are needed.
type contents struct {
	count          int
	chunks         []Chunk
	settled, fresh []*sighting.Sighting
}

// unpack opens the chunks of loaded buckets, on all cores.
func (c *bucketCache) unpack(buckets []Bucket) error {
	for _, bucket := range buckets {
		own := c.loaded[bucket]
		opened := make([][]*sighting.Sighting, len(own.chunks))
		var unpacking errgroup.Group
		unpacking.SetLimit(runtime.GOMAXPROCS(0))
		for i, chunk := range own.chunks {
			unpacking.Go(func() (err error) { opened[i], err = chunk.Sightings(); return err })
		}
		if err := unpacking.Wait(); err != nil {
			return err
		}
		for i, chunk := range own.chunks {
			if chunk.Position > c.backlog.After {
				own.fresh = append(own.fresh, opened[i]...)
			} else {
				own.settled = append(own.settled, opened[i]...)
			}
		}
		own.chunks = nil
	}
	return nil
}

// fetch loads those of the buckets that are missing.
func (c *bucketCache) fetch(ctx context.Context, buckets []Bucket) error {
	var missing []Bucket
	for _, bucket := range buckets {
		if c.loaded[bucket] == nil {
			if c.loaded[bucket] = (&contents{}); bucket >= c.first {
				missing = append(missing, bucket)
			}
		}
	}
	if len(missing) == 0 {
		return nil
	}
	through := c.backlog.Through
	if c.backlog.Chunks != nil {
		through = c.backlog.After
	}
	chunks, err := c.store.Chunks(ctx, missing, through)
	for _, bucket := range missing {
		chunks = append(chunks, c.backlog.Chunks[bucket]...)
	}
	for _, chunk := range chunks {
		own := c.loaded[chunk.Bucket]
		own.count, own.chunks = own.count+chunk.Count, append(own.chunks, chunk)
		c.densest = max(c.densest, own.count)
	}
	return err
}

// atOnce is how many buckets to ask for together. Packed, ten runs take no more memory than one that is unpacked.
func (c *bucketCache) atOnce() int { return max(1, min(fetchAhead, 10*runLimit/max(1, c.densest))) }

// fetchAround loads the first of the buckets with its neighbours. If that takes a query, some of the next come along.
func (c *bucketCache) fetchAround(ctx context.Context, buckets []Bucket) error {
	if b := buckets[0]; c.loaded[b-1] != nil && c.loaded[b] != nil && c.loaded[b+1] != nil {
		return nil
	}
	return c.fetch(ctx, withNeighbours(buckets[:min(len(buckets), c.atOnce())]))
}

// keepAround forgets all but the next few of the buckets and their neighbours.
func (c *bucketCache) keepAround(buckets []Bucket) {
	kept := withNeighbours(buckets[:min(len(buckets), c.atOnce())])
	maps.DeleteFunc(c.loaded, func(b Bucket, _ *contents) bool { _, found := slices.BinarySearch(kept, b); return !found })
}

// visit shows the sightings of each bucket, and keeps none that was not loaded before.
func (c *bucketCache) visit(ctx context.Context, buckets []Bucket, visit func([]*sighting.Sighting)) error {
	for len(buckets) > 0 {
		some := buckets[:min(len(buckets), c.atOnce())]
		buckets = buckets[len(some):]
		borrowed := slices.DeleteFunc(slices.Clone(some), func(b Bucket) bool { return c.loaded[b] != nil })
		if err := c.fetch(ctx, some); err != nil {
			return err
		}
		for _, bucket := range some {
			if err := c.unpack([]Bucket{bucket}); err != nil {
				return err
			}
			if visit(slices.Concat(c.loaded[bucket].settled, c.loaded[bucket].fresh)); slices.Contains(borrowed, bucket) {
				delete(c.loaded, bucket)
			}
		}
	}
	return nil
}

func withNeighbours(buckets []Bucket) (all []Bucket) {
	for _, bucket := range buckets {
		all = append(all, bucket-1, bucket, bucket+1)
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// Stored visits the sightings that the buckets hold. It may miss those that are not settled yet.
func (l *Ledger) Stored(ctx context.Context, buckets []Bucket, visit func(*sighting.Sighting)) error {
	chunks, err := l.store.Chunks(ctx, buckets, math.MaxInt64)
	if err != nil {
		return err
	}
	for _, chunk := range chunks {
		sightings, err := chunk.Sightings()
		if err != nil {
			return err
		}
		for _, s := range sightings {
			visit(s)
		}
	}
	return nil
}
