package records

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gputoll/gputoll/costsvc/internal/diskwatch"
)

// A reading is a cursor named disk_free/SECONDS/DISK. The seconds have twelve digits, so that they compare as text.
const isDiskReading = `substr(name, 1, 10) = 'disk_free/'`

func paddedSeconds(at time.Time) string { return fmt.Sprintf("%012d", at.Unix()) }

// SaveDiskReading implements diskwatch.Store.
func (t Tables) SaveDiskReading(ctx context.Context, reading diskwatch.Reading, keepFrom time.Time) error {
	_, err := t.Writer.ExecContext(ctx, setCursor, "disk_free/"+paddedSeconds(reading.At)+"/"+reading.Disk, reading.Free)
	if err == nil {
		_, err = t.Writer.ExecContext(ctx, `DELETE FROM /*gputoll.*/cursors WHERE `+isDiskReading+` AND substr(name, 11, 12) < $1`, paddedSeconds(keepFrom))
	}
	return err
}

// DiskReadings implements diskwatch.Store.
func (t Tables) DiskReadings(ctx context.Context) (readings []diskwatch.Reading, err error) {
	var name string
	var free int64
	err = EachRow(ctx, t.Reader, `SELECT substr(name, 11), position FROM /*gputoll.*/cursors WHERE `+isDiskReading, nil, []any{&name, &free}, func() error {
		digits, disk, _ := strings.Cut(name, "/")
		seconds, err := strconv.ParseInt(digits, 10, 64)
		readings = append(readings, diskwatch.Reading{Disk: disk, At: time.Unix(seconds, 0), Free: free})
		return err
	})
	slices.SortFunc(readings, func(a, b diskwatch.Reading) int { return a.At.Compare(b.At) })
	return readings, err
}
