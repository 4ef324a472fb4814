//go:build linux || darwin || freebsd

package diskspace

import (
	"errors"
	"math"
	"syscall"
)

func available(dir string) (int64, error) {
	var fs syscall.Statfs_t
	if err := syscall.Statfs(dir, &fs); err != nil {
		return 0, err
	}
	if fs.Blocks == 0 {
		return 0, errors.New("the file system reports no size")
	}
	// The fields' types differ between systems, and some network disks report more than fits an int64.
	return int64(min(float64(fs.Bavail)*float64(fs.Bsize), math.MaxInt64/2)), nil
}
