package ledger

import (
	"context"
	"maps"
	"math"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/gputoll/gputoll/costsvc/internal/chunkdata"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

// fetchAhead is the most buckets that are asked for at once. Sparse history would otherwise take a query for each request.
const fetchAhead = 64

// bucketCache holds the sightings that a pass is working on.
type bucketCache struct {
	store   Store
	backlog Backlog
	sightOf func(Chunk) sight
	// first is the first bucket that is not pruned.
	first  Bucket
	loaded map[Bucket]*contents
	// densest is the most sightings that a bucket has had.
	densest int
}

// contents are a bucket's chunks.
type contents struct {
	count  int
	chunks []*cachedChunk
}

// cachedChunk has sightings only while they are needed.
type cachedChunk struct {
	Chunk
	sight
	header    chunkdata.Header
	sightings []*sighting.Sighting
}

// open returns the sightings, and does not keep them.
func (c *cachedChunk) open() ([]*sighting.Sighting, error) {
	if c.sightings != nil {
		return c.sightings, nil
	}
	return c.Sightings()
}

// each visits the sightings. visit must not keep them.
func (c *cachedChunk) each(visit func(*sighting.Sighting)) error {
	if c.sightings == nil {
		return chunkdata.Each(c.Data, visit)
	}
	for _, s := range c.sightings {
		visit(s)
	}
	return nil
}

// unpackOnly leaves the chunks that reach into a window unpacked, and no others. It returns them.
func (c *bucketCache) unpackOnly(window stretches) (chunks []*cachedChunk, err error) {
	for _, bucket := range slices.Sorted(maps.Keys(c.loaded)) {
		for _, chunk := range c.loaded[bucket].chunks {
			if window.touch(chunk.header.FirstEnd, chunk.header.LastEnd, margin) {
				chunks = append(chunks, chunk)
			} else {
				chunk.sightings = nil
			}
		}
	}
	var unpacking errgroup.Group
	unpacking.SetLimit(runtime.GOMAXPROCS(0))
	for _, chunk := range chunks {
		unpacking.Go(func() (err error) { chunk.sightings, err = chunk.open(); return err })
	}
	return chunks, unpacking.Wait()
}

// fetch loads those of the buckets that are missing.
func (c *bucketCache) fetch(ctx context.Context, buckets []Bucket) error {
	var chunks []Chunk
	missing := make(map[Cursor][]Bucket)
	for _, bucket := range buckets {
		if c.loaded[bucket] != nil {
			continue
		}
		c.loaded[bucket] = &contents{}
		// The backlog hands its chunks over, so that they are freed with their bucket. The store has them too.
		if own := c.backlog.Chunks[bucket]; bucket >= c.first && own != nil {
			missing[c.backlog.After], chunks = append(missing[c.backlog.After], bucket), append(chunks, own...)
			delete(c.backlog.Chunks, bucket)
		} else if bucket >= c.first {
			missing[c.backlog.Through] = append(missing[c.backlog.Through], bucket)
		}
	}
	for through, buckets := range missing {
		stored, err := c.store.Chunks(ctx, buckets, through)
		if chunks = append(chunks, stored...); err != nil {
			return err
		}
	}
	for _, chunk := range chunks {
		header, err := chunkdata.ReadHeader(chunk.Data)
		if err != nil {
			return err
		}
		own, sight := c.loaded[chunk.Bucket], c.sightOf(chunk)
		if own.count += chunk.Count; sight.visible > header.FirstEnd {
			own.chunks = append(own.chunks, &cachedChunk{Chunk: chunk, sight: sight, header: header})
		}
		c.densest = max(c.densest, own.count)
	}
	return nil
}

// atOnce is how many buckets to ask for together. Packed, they take a tenth of a run's memory.
func (c *bucketCache) atOnce() int { return max(1, min(fetchAhead, runLimit/max(1, c.densest))) }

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

// visit shows the chunks of each bucket, and keeps none that was not loaded before.
func (c *bucketCache) visit(ctx context.Context, buckets []Bucket, visit func([]*cachedChunk) error) error {
	for len(buckets) > 0 {
		some := buckets[:min(len(buckets), c.atOnce())]
		buckets = buckets[len(some):]
		borrowed := slices.DeleteFunc(slices.Clone(some), func(b Bucket) bool { return c.loaded[b] != nil })
		if err := c.fetch(ctx, some); err != nil {
			return err
		}
		for _, bucket := range some {
			if err := visit(c.loaded[bucket].chunks); err != nil {
				return err
			}
		}
		for _, bucket := range borrowed {
			delete(c.loaded, bucket)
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
