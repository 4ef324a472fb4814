package sqlite

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/dustin/go-humanize"

	"github.com/gputoll/gputoll/internal/disk/diskspace"
)

// minFree is what one checkpoint of the write-ahead log may need.
const minFree = 4 << 20

// Ping reports whether the database is whole, as far as a sample shows, and its disk takes writes.
// It remembers nothing and never waits for the writer.
func (s *Store) Ping(ctx context.Context) error {
	path, err := s.filePath(ctx)
	if err != nil {
		return err
	}
	// Never opened here: closing it would release SQLite's locks on it.
	file, err := os.Stat(path)
	if err != nil {
		return fmt.Errorf("the ledger's file is gone: %w", err)
	}
	if err := checkWritable(filepath.Dir(path)); err != nil {
		return err
	}
	return s.samplePages(ctx, file)
}

func (s *Store) filePath(ctx context.Context) (path string, err error) {
	err = s.Reader.QueryRowContext(ctx, `PRAGMA database_list`).Scan(new(int), new(string), &path)
	return path, err
}

func checkWritable(dir string) error {
	if free := diskspace.Of(dir)(); free < minFree {
		return fmt.Errorf("the disk under data_dir is full: it has %s free", humanize.IBytes(uint64(free)))
	}
	// A quota or a read-only mount shows only in a write.
	probe, err := os.CreateTemp(dir, ".probe")
	if err == nil {
		_ = os.Remove(probe.Name()) // at once, so that a crash leaves nothing
		_, err = probe.Write(make([]byte, 4096))
		err = errors.Join(err, probe.Close())
	}
	if err != nil {
		return fmt.Errorf("the disk under data_dir takes no writes: %w", err)
	}
	return nil
}
