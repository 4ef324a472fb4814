package correlateprocessor

import (
	"math/bits"
	"math/rand/v2"
	"time"
)

// seenSet holds the keys of released spans in two generations, the older of which is dropped whole.
type seenSet struct {
	current, previous keySet
	since             time.Time
}

func (s *seenSet) has(key spanKey) bool { return s.current.has(key) || s.previous.has(key) }

func (s *seenSet) add(key spanKey) { s.current.add(key) }

// age starts a generation when the current one is old enough or takes half of the limit.
func (s *seenSet) age(now time.Time, lifetime time.Duration, limit int64) {
	const bytesPerKey = 18
	if now.Sub(s.since) >= lifetime || int64(s.current.size)*bytesPerKey >= limit/2 {
		s.previous, s.current, s.since = s.current, keySet{}, now
	}
}

// keySet is a hash table with open addressing. A map takes about twice
// the memory, which would be a tenth of a busy process. The zero value is empty.
type keySet struct {
	// slots are at most three quarters full, and 0 in those that are free.
	slots   []spanKey
	size    int
	hasZero bool
}

// scatter keeps a sender from choosing spans whose keys crowd together.
var scatter = rand.Uint64() | 1 //nolint:gosec // seeded by the system

// slot returns where the key is or belongs.
func (s *keySet) slot(key spanKey) *spanKey {
	i, _ := bits.Mul64(uint64(key)*scatter, uint64(len(s.slots)))
	for s.slots[i] != key && s.slots[i] != 0 {
		if i++; i == uint64(len(s.slots)) {
			i = 0
		}
	}
	return &s.slots[i]
}

func (s *keySet) has(key spanKey) bool {
	if key == 0 {
		return s.hasZero
	}
	return s.size > 0 && *s.slot(key) == key
}

func (s *keySet) add(key spanKey) {
	if key == 0 {
		s.hasZero = true
		return
	}
	if 4*s.size >= 3*len(s.slots) {
		old := s.slots
		s.slots = make([]spanKey, max(2*len(old), 64))
		for _, key := range old {
			if key != 0 {
				*s.slot(key) = key
			}
		}
	}
	if slot := s.slot(key); *slot == 0 {
		*slot = key
		s.size++
	}
}
