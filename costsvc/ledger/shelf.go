package ledger

import (
	"context"
	"maps"
	"math"
	"slices"

	"github.com/gputoll/gputoll/internal/model/sighting"
)

// fetchAhead is how many buckets are asked for at once. Sparse history would otherwise take a query for each request.
const fetchAhead = 64

// shelf holds the buckets that a pass is working on.
type shelf struct {
	store   Store
	backlog Backlog
	// first is the first bucket that is not pruned.
	first  Bucket
	loaded map[Bucket]*contents
}

// contents are a bucket's sightings, packed until they are needed.
type contents struct {
	count          int
	chunks         []Chunk
	settled, fresh []*sighting.Sighting
}

func (c *contents) unpack(settledThrough Cursor) error {
	for _, chunk := range c.chunks {
		sightings, err := chunk.Sightings()
		if err != nil {
			return err
		}
		if chunk.Position > settledThrough {
			c.fresh = append(c.fresh, sightings...)
		} else {
			c.settled = append(c.settled, sightings...)
		}
	}
	c.chunks = nil
	return nil
}

// unpack opens loaded buckets on all cores.
func (s *shelf) unpack(buckets []Bucket) error {
	unpacking := onAllCores()
	for _, bucket := range buckets {
		if c := s.loaded[bucket]; len(c.chunks) > 0 {
			unpacking.Go(func() error { return c.unpack(s.backlog.After) })
		}
	}
	return unpacking.Wait()
}

// fetch loads those of the buckets that are missing.
func (s *shelf) fetch(ctx context.Context, buckets []Bucket) error {
	var missing []Bucket
	for _, bucket := range buckets {
		if s.loaded[bucket] == nil {
			if s.loaded[bucket] = (&contents{}); bucket >= s.first {
				missing = append(missing, bucket)
			}
		}
	}
	through := s.backlog.Through
	if s.backlog.Chunks != nil {
		through = s.backlog.After
	}
	for some := range slices.Chunk(missing, 4*fetchAhead) {
		chunks, err := s.store.Chunks(ctx, some, through)
		if err != nil {
			return err
		}
		for _, bucket := range some {
			chunks = append(chunks, s.backlog.Chunks[bucket]...)
		}
		for _, chunk := range chunks {
			c := s.loaded[chunk.Bucket]
			c.count, c.chunks = c.count+chunk.Count, append(c.chunks, chunk)
		}
	}
	return nil
}

// fetchAround loads the first of the buckets with its neighbours. If that takes a query, some of the next come along.
func (s *shelf) fetchAround(ctx context.Context, buckets []Bucket) error {
	if b := buckets[0]; s.loaded[b-1] != nil && s.loaded[b] != nil && s.loaded[b+1] != nil {
		return nil
	}
	return s.fetch(ctx, withNeighbours(buckets[:min(len(buckets), fetchAhead)]))
}

// keepAround forgets all but the next few of the buckets and their neighbours.
func (s *shelf) keepAround(buckets []Bucket) {
	kept := withNeighbours(buckets[:min(len(buckets), fetchAhead)])
	maps.DeleteFunc(s.loaded, func(b Bucket, _ *contents) bool { _, found := slices.BinarySearch(kept, b); return !found })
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
