package storageextension

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"slices"
	"sync"

	"go.opentelemetry.io/collector/extension/xextension/storage"
	"go.uber.org/zap"

	"github.com/gputoll/gputoll/internal/disk/seglog"
)

// entry says where a value is. Its checksum finds damage done after the log was opened.
type entry struct {
	at          seglog.Position
	length, crc uint32
}

// store is a map whose values are in a log.
type store struct {
	logger  *zap.Logger
	damaged func(records int)

	mu       sync.Mutex
	log      *seglog.Log // nil once closed
	write    func(record []byte) (seglog.Position, error)
	index    map[string]entry
	segments map[seglog.Segment]*segment
	// unwritten are deletions that the disk had no room for, by where the value still is. The next record takes them along.
	unwritten map[string]seglog.Segment
	slack     int64
}

func openStore(dir string, fsync bool, logger *zap.Logger, damaged func(int)) (*store, error) {
	s := &store{
		logger: logger, damaged: damaged, slack: defaultSlack,
		index: make(map[string]entry), segments: make(map[seglog.Segment]*segment), unwritten: make(map[string]seglog.Segment),
	}
	var version byte
	unreadable := 0
	log, err := seglog.Open(dir, seglog.Options{Sync: fsync, Visit: func(at seglog.Position, record []byte) {
		if version = max(version, record[0]); !s.apply(at, record) {
			unreadable++
		}
	}})
	if err != nil {
		return nil, err
	}
	if version > recordVersion {
		return nil, errors.Join(fmt.Errorf("%s has format version %d and this release reads up to %d", dir, version, recordVersion), log.Close())
	}
	if unreadable += log.Damaged; unreadable > 0 {
		damaged(unreadable)
	}
	s.log, s.write = log, log.Append
	s.reclaim()
	return s, nil
}

// apply brings the index up to a record that is in the log.
func (s *store) apply(at seglog.Position, record []byte) bool {
	changes, ok := parseChanges(record)
	current := s.segment(at.Segment)
	for _, c := range changes {
		s.forget(c.key)
		if older, ok := s.unwritten[c.key]; ok && older != at.Segment {
			current.hides[older] = true
		}
		delete(s.unwritten, c.key)
		if !c.deleted {
			e := entry{seglog.Position{Segment: at.Segment, Offset: at.Offset + uint32(c.offset)}, uint32(len(c.value)), crc32.ChecksumIEEE(c.value)}
			s.index[c.key] = e
			current.live += weight(c.key, e)
		}
	}
	return ok
}

// forget deletes a key in memory only.
func (s *store) forget(key string) {
	if e, ok := s.index[key]; ok {
		s.segment(e.at.Segment).live -= weight(key, e)
		s.unwritten[key] = e.at.Segment
		delete(s.index, key)
	}
}

// Batch writes all its changes as one record. Only a batch that sets a value can fail for want of space.
func (s *store) Batch(_ context.Context, ops ...*storage.Operation) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.log == nil {
		return os.ErrClosed
	}
	var changes []*storage.Operation
	sets := false
	for _, op := range ops {
		if op.Type != storage.Get {
			changes, sets = append(changes, op), sets || op.Type == storage.Set
			continue
		}
		var err error
		if op.Value, err = s.readAfter(changes, op.Key); err != nil {
			return err
		}
	}
	if len(changes) == 0 {
		return nil
	}
	var err error
	if sets {
		err = s.commit(changes...)
	} else {
		for _, op := range changes {
			s.forget(op.Key)
		}
		s.writeDeletions()
	}
	s.reclaim()
	return err
}

func (s *store) commit(changes ...*storage.Operation) error {
	record := []byte{recordVersion}
	for key := range s.unwritten {
		record = appendChange(record, storage.DeleteOperation(key))
	}
	for _, op := range changes {
		record = appendChange(record, op)
	}
	at, err := s.write(record)
	if err == nil {
		s.apply(at, record)
	}
	return err
}

func (s *store) writeDeletions() {
	if len(s.unwritten) == 0 {
		return
	}
	if err := s.commit(); err != nil {
		s.logger.Debug("Deletions wait for disk space", zap.Error(err))
	}
}

// readAfter reads a key as it will be after the changes.
func (s *store) readAfter(changes []*storage.Operation, key string) ([]byte, error) {
	for _, op := range slices.Backward(changes) {
		if op.Key == key && op.Type == storage.Set {
			return bytes.Clone(op.Value), nil
		} else if op.Key == key {
			return nil, nil
		}
	}
	return s.read(key)
}

// read returns nil for a key that is missing or whose value is damaged.
func (s *store) read(key string) ([]byte, error) {
	e, ok := s.index[key]
	if !ok {
		return nil, nil
	}
	value := make([]byte, e.length)
	err := s.log.ReadAt(value, e.at)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if err == nil && crc32.ChecksumIEEE(value) == e.crc {
		return value, nil
	}
	s.damaged(1)
	s.forget(key)
	return nil, nil
}

func (s *store) Close(context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.log == nil {
		return nil
	}
	s.writeDeletions()
	s.log.Seal()
	s.removeDead()
	err := s.log.Close()
	s.log = nil
	return err
}
