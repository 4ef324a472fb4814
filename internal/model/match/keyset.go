package match

import "math/bits"

// KeySet is for testing many keys of which few are members. A bitmap turns most away before the map is asked.
type KeySet struct {
	bitmap  []uint64
	members map[Key]struct{}
}

// NewKeySet returns the set of the keys.
func NewKeySet(keys []Key) KeySet {
	s := KeySet{make([]uint64, 1<<bits.Len(uint(len(keys)/4))), make(map[Key]struct{}, len(keys))}
	for _, key := range keys {
		*s.word(key) |= 1 << (key % 64)
		s.members[key] = struct{}{}
	}
	return s
}

func (s KeySet) word(key Key) *uint64 { return &s.bitmap[int(key>>6)&(len(s.bitmap)-1)] }

// Has reports whether the key is a member.
func (s KeySet) Has(key Key) bool {
	if *s.word(key)&(1<<(key%64)) == 0 {
		return false
	}
	_, is := s.members[key]
	return is
}
