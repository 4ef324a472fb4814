package storageextension

import (
	"maps"

	"go.opentelemetry.io/collector/extension/xextension/storage"
	"go.uber.org/zap"

	"github.com/gputoll/gputoll/internal/disk/seglog"
)

const (
	// defaultSlack is how much the log may take beyond twice its live values.
	defaultSlack = 32 << 20
	// idleBytes is how much an empty store may leave on disk, so that it does not start a file for every item.
	idleBytes = 1 << 20
)

type segment struct {
	// live is the bytes of the values that are still current.
	live int64
	// hides are the older segments with values that this one replaces or deletes. It must outlast them, or those come back.
	hides map[seglog.Segment]bool
}

func (s *store) segment(number seglog.Segment) *segment {
	if s.segments[number] == nil {
		s.segments[number] = &segment{hides: make(map[seglog.Segment]bool)}
	}
	return s.segments[number]
}

// weight is at least what a value takes in a record of its own, so that carrying it forward always gains.
func weight(key string, e entry) int64 {
	const framing = 32
	return int64(len(key)) + int64(e.length) + framing
}

func (s *store) usage() (live, total int64) {
	for number, segment := range s.segments {
		live, total = live+segment.live, total+s.log.Size(number)
	}
	return live, total
}

// reclaim makes disk use follow the live values. What fails is tried again after the next change.
func (s *store) reclaim() {
	if _, total := s.usage(); len(s.index) == 0 && (total > idleBytes || len(s.unwritten) > 0) {
		s.log.Seal()
	}
	s.removeDead()
	if live, total := s.usage(); total <= 2*live+s.slack {
		return
	}
	// One segment at a time keeps the pause short.
	if sealed := s.log.Sealed(); len(sealed) > 0 {
		if err := s.carryForward(sealed[0]); err != nil {
			s.logger.Debug("Could not move old values", zap.Error(err))
		}
		s.removeDead()
	}
}

func (s *store) carryForward(from seglog.Segment) error {
	var keys []string
	for key, e := range s.index {
		if e.at.Segment == from {
			keys = append(keys, key)
		}
	}
	// Each gets its own record, so that damage still costs only one.
	for _, key := range keys {
		value, err := s.read(key)
		if value != nil {
			err = s.commit(storage.SetOperation(key, value))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *store) removeDead() {
	for _, number := range s.log.Sealed() {
		segment := s.segment(number)
		maps.DeleteFunc(segment.hides, func(older seglog.Segment, _ bool) bool { return s.segments[older] == nil })
		if segment.live > 0 || len(segment.hides) > 0 {
			continue
		}
		if err := s.log.Remove(number); err != nil {
			// It stays in s.segments, so that what hides its values stays too.
			s.logger.Warn("Could not remove a segment", zap.Error(err))
			continue
		}
		delete(s.segments, number)
		maps.DeleteFunc(s.unwritten, func(_ string, in seglog.Segment) bool { return in == number })
	}
}
