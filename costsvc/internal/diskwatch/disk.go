// Package diskwatch forecasts when the ledger's disks will be full, and alerts on it.
package diskwatch

import (
	"context"
	"time"
)

// Disk is one that holds the ledger, as it is now.
type Disk struct {
	Name string
	Free int64
	// Partitions are oldest first. A store that prunes as it goes has none: there the growth itself stops.
	Partitions []Partition
}

// Partition is data that is dropped at once, when its end is older than the retention.
type Partition struct {
	End   time.Time
	Bytes int64
}

// Reading is a disk's free bytes at one time.
type Reading struct {
	Disk string
	At   time.Time
	Free int64
}

// Store measures its disks, and carries the readings across restarts and to the next leader.
type Store interface {
	// Disks leaves out any whose free space is unknown.
	Disks(ctx context.Context) ([]Disk, error)
	// SaveDiskReading also drops all readings from before keepFrom.
	SaveDiskReading(ctx context.Context, reading Reading, keepFrom time.Time) error
	// DiskReadings are oldest first.
	DiskReadings(ctx context.Context) ([]Reading, error)
}
