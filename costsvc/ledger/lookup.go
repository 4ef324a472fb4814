package ledger

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"

	"github.com/gputoll/gputoll/costsvc/internal/chunkdata"
	"github.com/gputoll/gputoll/internal/model/match"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

// lookup finds the wanted sightings that lie outside a run's window, by their keys.
type lookup struct {
	cache  *bucketCache
	window stretches
	// around are the window's buckets and their neighbours, which the cache has.
	around []Bucket
	// read is how many buckets on either side have been read for each want that was left unfinished.
	read map[match.Want]int
	// known is what has been found of the sightings that earlier passes saw.
	known []*sighting.Sighting
}

// find implements match.Finder.
func (l *lookup) find(ctx context.Context, wants []match.Want) (found []*sighting.Sighting, unfinished []match.Want, err error) {
	places, err := l.locate(ctx, wants)
	if err != nil {
		return nil, nil, err
	}
	buckets, byKey := make(map[Bucket]bool), make(map[match.Key][]match.Want)
	for _, want := range wants {
		own := within(places[want.Key], BucketOf(want.From), BucketOf(want.To))
		if len(own) == 0 || l.window.hold(want.From, want.To, margin) {
			continue
		}
		if nearest := max(2, 8*l.read[want]); want.Around != 0 && len(own) > 2*nearest {
			middle, _ := slices.BinarySearch(own, BucketOf(want.Around))
			own, unfinished = own[max(0, middle-nearest):min(len(own), middle+nearest)], append(unfinished, want)
			l.read[want] = nearest
		}
		for _, bucket := range own {
			buckets[bucket] = true
		}
		byKey[want.Key] = append(byKey[want.Key], want)
	}
	for key, wants := range byKey {
		byKey[key] = merged(wants)
	}
	err = l.cache.visit(ctx, slices.Sorted(maps.Keys(buckets)), func(chunks []*cachedChunk) error {
		wanted, err := l.pick(chunks, byKey)
		if err != nil {
			return err
		}
		// A far call's second report is found no other way, and the rest would take another round.
		companions := make(map[match.Key][]match.Want)
		for key := range EachKey(chunkdata.Keys(wanted, match.AppendCompanionKeys)) {
			companions[key] = []match.Want{{To: math.MaxInt64}}
		}
		more, err := l.pick(chunks, companions)
		found = append(append(found, wanted...), more...)
		return err
	})
	return found, unfinished, err
}

// within returns those of the buckets, which are in order, from first to last.
func within(buckets []Bucket, first, last Bucket) []Bucket {
	from, _ := slices.BinarySearch(buckets, first)
	to, _ := slices.BinarySearch(buckets, last+1)
	return buckets[from:max(from, to)]
}

// merged joins the wants that overlap, so that a key that thousands ask for is tested once.
func merged(wants []match.Want) []match.Want {
	slices.SortFunc(wants, func(a, b match.Want) int { return cmp.Compare(a.From, b.From) })
	joined := wants[:1]
	for _, want := range wants[1:] {
		if last := &joined[len(joined)-1]; want.From <= last.To {
			last.To = max(last.To, want.To)
		} else {
			joined = append(joined, want)
		}
	}
	return joined
}

// pick returns the wanted sightings outside the window, and unpacks only the chunks that have their keys.
func (l *lookup) pick(chunks []*cachedChunk, byKey map[match.Key][]match.Want) (picked []*sighting.Sighting, err error) {
	isWanted := func(key match.Key, first, last int64) bool {
		return slices.ContainsFunc(byKey[key], func(w match.Want) bool { return w.From <= last && first <= w.To })
	}
	var keys []match.Key
	for _, chunk := range chunks {
		hasAny := func(keys []byte) bool {
			for key := range EachKey(keys) {
				if isWanted(key, chunk.header.FirstEnd, chunk.header.LastEnd) {
					return true
				}
			}
			return false
		}
		if len(byKey) == 0 || l.holds(chunk) || (!hasAny(chunk.Keys) && !hasAny([]byte(chunk.header.LocalKeys))) {
			continue
		}
		// Encoded anew, the few that are wanted do not hold on to the rest of their chunk.
		batch := sighting.EmptyBatch(0)
		err := chunk.each(func(s *sighting.Sighting) {
			if s.End >= chunk.visible || l.window.hold(s.End, s.End, margin) {
				return
			}
			keys = match.AppendLocalKeys(match.AppendIndexedKeys(keys[:0], s), s)
			if slices.ContainsFunc(keys, func(key match.Key) bool { return isWanted(key, s.End, s.End) }) {
				batch = sighting.Append(batch, s)
			}
		})
		if err != nil {
			return nil, err
		}
		wanted, err := sighting.DecodeBatch(batch)
		if err != nil {
			return nil, err
		}
		for _, s := range wanted {
			if picked = append(picked, s); s.End < chunk.known {
				l.known = append(l.known, s)
			}
		}
	}
	return picked, nil
}

func (l *lookup) holds(chunk *cachedChunk) bool {
	return l.window.hold(chunk.header.FirstEnd, chunk.header.LastEnd, margin)
}
