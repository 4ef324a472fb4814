package clickhouse

import (
	"context"
	"time"

	"github.com/gputoll/gputoll/costsvc/internal/diskwatch"
)

// monthsOnDisks relies on partition ids that begin with YYYYMM. gputoll_totals is never dropped. Object storage has no free space to tell.
const monthsOnDisks = `
	SELECT concat(hostName(), '/', disks.name) AS disk, toInt64(disks.free_space), parts.month, toInt64(parts.dropped)
	FROM (
		SELECT disk_name, substring(partition_id, 1, 6) AS month, sumIf(bytes_on_disk, table != 'gputoll_totals') AS dropped
		FROM system.parts WHERE database = currentDatabase() AND startsWith(table, 'gputoll_') GROUP BY disk_name, month
	) AS parts
	JOIN system.disks AS disks ON disks.name = parts.disk_name
	WHERE NOT disks.is_remote ORDER BY disk, parts.month`

// Disks returns the local disks that hold the ledger on the server that answers.
func (d *Database) Disks(ctx context.Context) (disks []diskwatch.Disk, err error) {
	var row diskwatch.Disk
	var month string
	var bytes int64
	err = d.eachRow(ctx, monthsOnDisks, nil, []any{&row.Name, &row.Free, &month, &bytes}, func() error {
		if len(disks) == 0 || disks[len(disks)-1].Name != row.Name {
			disks = append(disks, row)
		}
		if start, err := time.Parse("200601", month); err == nil {
			disk := &disks[len(disks)-1]
			disk.Partitions = append(disk.Partitions, diskwatch.Partition{End: start.AddDate(0, 1, 0), Bytes: bytes})
		}
		return nil
	})
	return disks, err
}
