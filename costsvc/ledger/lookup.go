package ledger

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/gputoll/gputoll/internal/model/match"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

// usualReach is how many buckets the wants of an ordinary call go back.
const usualReach = Bucket(6 * time.Minute / BucketWidth)

// lookup finds the wanted sightings that lie outside a run's window, by their keys.
type lookup struct {
	cache  *bucketCache
	window stretches
	// read is how many buckets on either side have been read for each want that was left unfinished.
	read map[match.Want]int
}

// find implements match.Finder.
func (l *lookup) find(ctx context.Context, wants []match.Want) (found []*sighting.Sighting, unfinished []match.Want, err error) {
	wants = slices.DeleteFunc(slices.Clone(wants), func(w match.Want) bool { return l.window.hold(w.From, w.To, margin) })
	places, err := l.locate(ctx, wants)
	if err != nil {
		return nil, nil, err
	}
	buckets, byKey := make(map[Bucket]bool), make(map[match.Key][]match.Want)
	for _, want := range wants {
		own := within(places[want.Key], BucketOf(want.From), BucketOf(want.To))
		if nearest := max(2, 8*l.read[want]); want.Around != 0 && len(own) > 2*nearest {
			middle, _ := slices.BinarySearch(own, BucketOf(want.Around))
			own, unfinished = own[max(0, middle-nearest):min(len(own), middle+nearest)], append(unfinished, want)
			l.read[want] = nearest
		}
		for _, bucket := range own {
			buckets[bucket] = true
		}
		if len(own) > 0 {
			byKey[want.Key] = append(byKey[want.Key], want)
		}
	}
	for key, wants := range byKey {
		byKey[key] = merged(wants)
	}
	err = l.cache.visit(ctx, slices.Sorted(maps.Keys(buckets)), func(sightings []*sighting.Sighting) {
		found = append(found, l.pick(sightings, byKey)...)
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

// pick returns a bucket's wanted sightings, with their second reports, which start with them, and whatever else has their id.
func (l *lookup) pick(sightings []*sighting.Sighting, byKey map[match.Key][]match.Want) []*sighting.Sighting {
	sightings = slices.DeleteFunc(sightings, func(s *sighting.Sighting) bool { return l.window.hold(s.End, s.End, margin) })
	starts, ids := make(map[int64]bool), make(map[string]bool)
	var keys []match.Key
	for _, s := range sightings {
		keys = match.AppendKeys(keys[:0], s)
		for _, key := range keys {
			if slices.ContainsFunc(byKey[key], func(w match.Want) bool { return w.From <= s.End && s.End <= w.To }) {
				starts[s.Start], ids[s.ResponseID] = true, s.ResponseID != ""
			}
		}
	}
	for _, s := range sightings {
		if ids[s.ResponseID] {
			starts[s.Start] = true
		}
	}
	return slices.DeleteFunc(sightings, func(s *sighting.Sighting) bool { return !starts[s.Start] })
}

// locate returns, for the keys that the store has where they are wanted, their buckets outside the window, in order.
func (l *lookup) locate(ctx context.Context, wants []match.Want) (map[match.Key][]Bucket, error) {
	first, last := BucketOf(l.window[0].from), BucketOf(l.window[len(l.window)-1].to)-1
	// Nearly all wants reach a few minutes, and a few a day. Apart, the store can scan for the many and use an index for the few.
	zones := [][2]Bucket{{0, first - usualReach - 1}, {first - usualReach, first - 1}, {last + 1, last + usualReach}, {last + usualReach + 1, math.MaxInt64}}
	if len(l.window) > 1 {
		zones = [][2]Bucket{zones[0], {zones[1][0], zones[2][1]}, zones[3]}
	}
	places := make(map[match.Key][]Bucket)
	for _, zone := range zones {
		from, to := zone[1], zone[0]
		named := make(map[match.Key]struct{})
		for _, want := range wants {
			if a, b := max(BucketOf(want.From), zone[0], l.cache.first), min(BucketOf(want.To), zone[1]); a <= b {
				named[want.Key], from, to = struct{}{}, min(from, a), max(to, b)
			}
		}
		if len(named) == 0 {
			continue
		}
		err := l.cache.store.Keys(ctx, from, to, slices.Collect(maps.Keys(named)), func(bucket Bucket, keys []byte) {
			if l.window.hold(bucket.Start(), (bucket+1).Start()-1, margin) {
				return
			}
			for key := range EachKey(keys) {
				if _, is := named[key]; is {
					places[key] = append(places[key], bucket)
				}
			}
		})
		if err != nil {
			return nil, err
		}
	}
	for key, buckets := range places {
		slices.Sort(buckets)
		places[key] = slices.Compact(buckets)
	}
	return places, nil
}
