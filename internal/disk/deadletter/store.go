package deadletter

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
)

const (
	// blockBytes is what even the smallest file takes on disk.
	blockBytes = 4 << 10
	// draftName is reused, so a crash leaves at most one unfinished file.
	draftName = "draft"
)

// ErrTooLarge marks a letter that is larger than the whole store.
var ErrTooLarge = errors.New("the letter is larger than the store")

// Store is the one writer of a Dir, and keeps it within a bound.
type Store struct {
	dir   Dir
	bound int64

	mu sync.Mutex
	// used is too high after a replay, until the next scan.
	used int64
}

// Open creates the directory if need be.
func Open(dir string, bound int64) (*Store, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	s := &Store{dir: Dir(dir), bound: bound}
	_, err := s.scan()
	return s, err
}

// Put returns once the letter is on disk, with the number of old letters that made way for it.
func (s *Store) Put(letter Letter) (dropped int, err error) {
	data, err := letter.encode()
	if err != nil {
		return 0, err
	}
	size := onDisk(int64(len(data)))
	if size > s.bound {
		return 0, ErrTooLarge
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if dropped, err = s.makeRoom(size); err != nil {
		return dropped, err
	}
	s.used += size
	id := fmt.Sprintf("%s-%08x", letter.Time.UTC().Format("20060102T150405.000000000"), rand.Uint32()) //nolint:gosec // only keeps names apart
	return dropped, s.write(id, data)
}

func onDisk(size int64) int64 { return (size + blockBytes - 1) / blockBytes * blockBytes }

type file struct {
	id   string
	size int64
}

func (s *Store) scan() ([]file, error) {
	ids, err := s.dir.IDs()
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var files []file
	s.used = 0
	for _, id := range ids {
		if info, err := os.Stat(s.dir.path(id)); err == nil {
			files = append(files, file{id, onDisk(info.Size())})
			s.used += onDisk(info.Size())
		}
	}
	return files, nil
}

func (s *Store) makeRoom(size int64) (dropped int, err error) {
	if s.used+size <= s.bound {
		return 0, nil
	}
	files, err := s.scan()
	if err != nil || s.used+size <= s.bound {
		return 0, err
	}
	// A hundredth to spare saves a full store from a scan for every letter.
	target := s.bound - onDisk(s.bound/100) + blockBytes
	for _, oldest := range files {
		if s.used+size <= min(target, s.bound) {
			break
		}
		if err := s.dir.Remove(oldest.id); err != nil {
			return dropped, err
		}
		s.used, dropped = s.used-oldest.size, dropped+1
	}
	return dropped, nil
}

func (s *Store) write(id string, data []byte) error {
	// Deleting the directory is a fair way to discard its letters.
	if err := os.MkdirAll(string(s.dir), 0o700); err != nil {
		return err
	}
	draft, err := os.OpenFile(filepath.Join(string(s.dir), draftName), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = draft.Write(data)
	if err = errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return errors.Join(err, os.Remove(draft.Name()))
	}
	if err := os.Rename(draft.Name(), s.dir.path(id)); err != nil {
		return err
	}
	// Not every system can sync a directory, and the letter is there either way.
	if dir, err := os.Open(string(s.dir)); err == nil {
		_ = errors.Join(dir.Sync(), dir.Close())
	}
	return nil
}
