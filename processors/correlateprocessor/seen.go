package correlateprocessor

import "time"

// seenSet holds the keys of released spans in two generations, the older of which is dropped whole.
type seenSet struct {
	current, previous map[spanKey]struct{}
	since             time.Time
}

func (s *seenSet) has(key spanKey) bool {
	_, current := s.current[key]
	_, previous := s.previous[key]
	return current || previous
}

func (s *seenSet) add(key spanKey) { s.current[key] = struct{}{} }

// age starts a generation when the current one is old enough or takes half of the limit.
func (s *seenSet) age(now time.Time, lifetime time.Duration, limit int64) {
	const bytesPerKey = 18
	if now.Sub(s.since) >= lifetime || int64(len(s.current))*bytesPerKey >= limit/2 {
		s.previous, s.current, s.since = s.current, make(map[spanKey]struct{}), now
	}
}

