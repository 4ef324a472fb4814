// Package seglog is a checksummed append-only log in numbered segment files.
//
// A segment starts with "gputoll" and a version byte. Each record is a marker,
// a length, a CRC-32C and the payload. After damage, reading resumes at the
// next marker, so a torn write or a bad block costs only the records it touches.
package seglog

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
)

const (
	magic        = "gputoll"
	version      = 1
	marker       = "\xf5\x9c\x3a\xd7"
	recordHeader = len(marker) + 4 + 4
	extension    = ".log"
	// segmentBytes is the size past which a new segment is started.
	segmentBytes = 16 << 20
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Segment numbers rise in the order of writing.
type Segment uint32

// Position is where a payload, or a part of one, starts.
type Position struct {
	Segment Segment
	Offset  uint32
}

// Options are the settings of a Log.
type Options struct {
	// Sync makes Append wait until the record is on the disk, so that it survives a power loss.
	Sync bool
	// Visit is called for each whole record when the log is opened. It must not keep the payload.
	Visit func(at Position, payload []byte)
}

// Log is safe for concurrent use.
type Log struct {
	dir  string
	sync bool
	// Damaged is the number of stretches that could not be read when the log was opened.
	Damaged int

	mu     sync.Mutex
	files  map[Segment]*os.File
	sizes  map[Segment]int64
	last   Segment
	active *os.File
}

// Open reads the log in dir, creating the directory if needed. Appends go to a new segment.
func Open(dir string, options Options) (*Log, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	l := &Log{dir: dir, sync: options.Sync, files: make(map[Segment]*os.File), sizes: make(map[Segment]int64)}
	for _, entry := range entries {
		number, err := strconv.ParseUint(strings.TrimSuffix(entry.Name(), extension), 10, 32)
		if err != nil || filepath.Ext(entry.Name()) != extension {
			continue
		}
		if err := l.load(Segment(number), options.Visit); err != nil {
			return nil, errors.Join(err, l.Close())
		}
	}
	return l, nil
}

func (l *Log) path(segment Segment) string {
	return filepath.Join(l.dir, fmt.Sprintf("%010d%s", segment, extension))
}

func (l *Log) load(segment Segment, visit func(Position, []byte)) error {
	data, err := os.ReadFile(l.path(segment))
	if err != nil {
		return err
	}
	if l.files[segment], err = os.Open(l.path(segment)); err != nil {
		delete(l.files, segment)
		return err
	}
	l.last, l.sizes[segment] = segment, int64(len(data))
	// The version is checked against its complement, so that damage is not taken for a newer release.
	const headerLen = len(magic) + 2
	if len(data) >= headerLen && string(data[:len(magic)]) == magic && data[len(magic)] == ^data[len(magic)+1] && data[len(magic)] > version {
		return fmt.Errorf("%s has format version %d and this release reads up to %d", l.path(segment), data[len(magic)], version)
	}
	intact := true
	for at := headerLen; at < len(data); {
		if payload, ok := parseRecord(data[at:]); ok {
			visit(Position{segment, uint32(at + recordHeader)}, payload)
			at, intact = at+recordHeader+len(payload), true
			continue
		}
		if intact {
			l.Damaged, intact = l.Damaged+1, false
		}
		next := bytes.Index(data[at+1:], []byte(marker))
		if next < 0 {
			break
		}
		at += 1 + next
	}
	return nil
}

func parseRecord(data []byte) ([]byte, bool) {
	if len(data) < recordHeader || string(data[:len(marker)]) != marker {
		return nil, false
	}
	length := int(binary.LittleEndian.Uint32(data[len(marker):]))
	if length == 0 || length > len(data)-recordHeader {
		return nil, false
	}
	payload := data[recordHeader : recordHeader+length]
	return payload, crc32.Checksum(payload, castagnoli) == binary.LittleEndian.Uint32(data[len(marker)+4:])
}

// Append writes one record, which must not be empty. Once it returns, the record survives the process.
func (l *Log) Append(payload []byte) (Position, error) {
	header := binary.LittleEndian.AppendUint32([]byte(marker), uint32(len(payload)))
	header = binary.LittleEndian.AppendUint32(header, crc32.Checksum(payload, castagnoli))

	l.mu.Lock()
	defer l.mu.Unlock()
	if l.active == nil || l.sizes[l.last] >= segmentBytes {
		if err := l.startSegment(); err != nil {
			return Position{}, err
		}
	}
	size := l.sizes[l.last]
	_, err := l.active.WriteAt(header, size)
	if err == nil {
		_, err = l.active.WriteAt(payload, size+int64(recordHeader))
	}
	if err == nil && l.sync {
		err = l.active.Sync()
	}
	if err != nil {
		return Position{}, errors.Join(err, l.active.Truncate(size))
	}
	l.sizes[l.last] += int64(recordHeader + len(payload))
	return Position{l.last, uint32(size) + uint32(recordHeader)}, nil
}

func (l *Log) startSegment() error {
	file, err := os.OpenFile(l.path(l.last+1), os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	size, err := file.Write(append([]byte(magic), version, ^byte(version)))
	if err == nil && l.sync {
		err = syncDir(l.dir)
	}
	if err != nil {
		return errors.Join(err, file.Close(), os.Remove(file.Name()))
	}
	l.last++
	l.files[l.last], l.active, l.sizes[l.last] = file, file, int64(size)
	return nil
}

func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// ReadAt fills buffer from a position inside a payload.
func (l *Log) ReadAt(buffer []byte, at Position) error {
	l.mu.Lock()
	file := l.files[at.Segment]
	l.mu.Unlock()
	if file == nil {
		return fmt.Errorf("segment %d is gone", at.Segment)
	}
	_, err := file.ReadAt(buffer, int64(at.Offset))
	return err
}

// Size returns the size of a segment in bytes.
func (l *Log) Size(segment Segment) int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.sizes[segment]
}

// Seal ends the segment that is being written, so that it can be removed later.
func (l *Log) Seal() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.active = nil
}

// Sealed lists the segments that are no longer written to, oldest first.
func (l *Log) Sealed() []Segment {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(l.files)), func(s Segment) bool { return l.files[s] == l.active })
}

// Remove deletes a sealed segment.
func (l *Log) Remove(segment Segment) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	file := l.files[segment]
	delete(l.files, segment)
	delete(l.sizes, segment)
	return errors.Join(file.Close(), os.Remove(l.path(segment)))
}

// Close closes the files and keeps them.
func (l *Log) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	var err error
	for _, file := range l.files {
		err = errors.Join(err, file.Close())
	}
	clear(l.files)
	l.active = nil
	return err
}
