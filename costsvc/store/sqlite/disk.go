package sqlite

import (
	"context"
	"math"
	"path/filepath"

	"github.com/gputoll/gputoll/costsvc/internal/diskwatch"
	"github.com/gputoll/gputoll/internal/disk/diskspace"
)

// Disks implements diskwatch.Store.
func (s *Store) Disks(ctx context.Context) ([]diskwatch.Disk, error) {
	path, err := s.filePath(ctx)
	if err != nil {
		return nil, err
	}
	free := diskspace.Of(filepath.Dir(path))()
	if free == math.MaxInt64 {
		return nil, nil
	}
	return []diskwatch.Disk{{Name: "data_dir", Free: free}}, nil
}
