package ledger

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/gputoll/gputoll/internal/model/match"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

// usualReach is how far the wants of an ordinary call go back.
const usualReach = int64(6 * time.Minute)

// findFar returns the wanted sightings that are not at hand, with the second reports of those that are calls.
func (p *pass) findFar(ctx context.Context, wants []match.Want, own stretches) ([]*sighting.Sighting, error) {
	wants = slices.DeleteFunc(slices.Clone(wants), func(w match.Want) bool { return own.hold(w.From, w.To, margin) })
	if len(wants) == 0 {
		return nil, nil
	}
	index := newWantIndex(wants)
	buckets, err := p.locate(ctx, index, own)
	if err != nil {
		return nil, err
	}
	if err := p.fetch(ctx, buckets); err != nil {
		return nil, err
	}
	if err := p.unpack(buckets); err != nil {
		return nil, err
	}
	var found []*sighting.Sighting
	var keys []match.Key
	for _, bucket := range buckets {
		far := slices.DeleteFunc(slices.Concat(p.loaded[bucket].settled, p.loaded[bucket].fresh), func(s *sighting.Sighting) bool { return own.hold(s.End, s.End, margin) })
		starts := make(map[int64]bool)
		for _, s := range far {
			keys = match.AppendKeys(keys[:0], s)
			if slices.ContainsFunc(keys, func(key match.Key) bool { return index.has(key, s.End, s.End) }) {
				starts[s.Start] = true
			}
		}
		found = append(found, slices.DeleteFunc(far, func(s *sighting.Sighting) bool { return !starts[s.Start] })...)
	}
	return found, nil
}

// locate returns the buckets with wanted keys that are not wholly at hand, in order.
func (p *pass) locate(ctx context.Context, index *wantIndex, own stretches) ([]Bucket, error) {
	located := make(map[Bucket]bool)
	note := func(b Bucket, keys []byte) {
		if !located[b] && !own.hold(b.Start(), (b+1).Start()-1, margin) && index.hasAny(b, keys) {
			located[b] = true
		}
	}
	first, last := max(p.first, BucketOf(index.from)), BucketOf(index.to)
	nearFirst, nearLast := BucketOf(own[0].from-usualReach), BucketOf(own[len(own)-1].to+usualReach)
	for i, part := range [][2]Bucket{{max(first, nearFirst), min(last, nearLast)}, {first, min(last, nearFirst-1)}, {max(first, nearLast+1), last}} {
		if part[0] > part[1] {
			continue
		}
		var named []match.Key
		if i > 0 { // a day of keys is too much to read for the few calls that may be cache hits
			named = index.keysBetween(part[0].Start(), (part[1]+1).Start()-1)
		}
		if err := p.store.Keys(ctx, part[0], part[1], named, note); err != nil {
			return nil, err
		}
	}
	return slices.Sorted(maps.Keys(located)), nil
}
