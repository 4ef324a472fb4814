package ledger

import (
	"cmp"
	"math"
	"math/bits"
	"slices"

	"github.com/gputoll/gputoll/internal/model/match"
)

// wantIndex tells quickly whether a key is wanted at a time.
type wantIndex struct {
	// from and to cover all wants, in Unix nanoseconds.
	from, to int64
	// wants are in the order of their keys, and starts[i] is the first whose key>>shift is at least i.
	wants  []match.Want
	starts []int32
	// maybe is a Bloom filter with a word for four slots, small enough for the processor's cache.
	// It spares the search most of the millions of keys that a scan tries.
	maybe []uint64
	shift int
}

// newWantIndex takes over the slice.
func newWantIndex(wants []match.Want) *wantIndex {
	width := bits.Len(uint(len(wants)))
	w := &wantIndex{from: math.MaxInt64, wants: wants, starts: make([]int32, 1<<width+1), maybe: make([]uint64, 1<<width/4+1), shift: 64 - width}
	slices.SortFunc(wants, func(a, b match.Want) int { return cmp.Compare(a.Key, b.Key) })
	for _, want := range wants {
		w.maybe[want.Key>>w.shift/4] |= filterBits(want.Key)
		w.starts[want.Key>>w.shift+1]++
		w.from, w.to = min(w.from, want.From), max(w.to, want.To)
	}
	for i := range 1 << width {
		w.starts[i+1] += w.starts[i]
	}
	return w
}

func filterBits(key match.Key) uint64 {
	return 1<<(key%64) | 1<<(key>>6%64) | 1<<(key>>12%64) | 1<<(key>>18%64)
}

func (w *wantIndex) mayHave(key match.Key) bool { return filterBits(key)&^w.maybe[key>>w.shift/4] == 0 }

// has reports whether the key is wanted at some time between from and to, both included.
func (w *wantIndex) has(key match.Key, from, to int64) bool {
	slot := key >> w.shift
	return w.mayHave(key) && slices.ContainsFunc(w.wants[w.starts[slot]:w.starts[slot+1]], func(want match.Want) bool {
		return want.Key == key && want.From <= to && from <= want.To
	})
}

// keysBetween returns the keys that are wanted at some time between from and to, both included.
func (w *wantIndex) keysBetween(from, to int64) (keys []match.Key) {
	for _, want := range w.wants {
		if want.From <= to && from <= want.To {
			keys = append(keys, want.Key)
		}
	}
	return slices.Compact(keys)
}

// hasAny reports whether any of a chunk's Keys is wanted in its bucket.
func (w *wantIndex) hasAny(bucket Bucket, keys []byte) bool {
	from, to := bucket.Start(), (bucket+1).Start()-1
	for key := range EachKey(keys) {
		if w.mayHave(key) && w.has(key, from, to) { // most keys end at the first, which is inlined
			return true
		}
	}
	return false
}
