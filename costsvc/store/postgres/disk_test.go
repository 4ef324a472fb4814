//go:build integration

package postgres_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/internal/diskwatch"
	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
	"github.com/gputoll/gputoll/costsvc/store"
	"github.com/gputoll/gputoll/internal/config"
	"github.com/gputoll/gputoll/internal/model/sighting"
	"github.com/gputoll/gputoll/internal/testutil/servertest"
)

func TestServersAndTheEmbeddedStoreAlertOnAFillingDisk(t *testing.T) {
	t.Parallel()
	for name, storage := range map[string]config.Storage{"embedded": {}, "servers": servertest.Start(t).Fresh(t)} {
		t.Run(name, func(t *testing.T) {
			ctx, now, cfg := t.Context(), time.Now(), replicaConfig(t)
			cfg.Storage = storage
			opened, err := store.Open(ctx, cfg)
			require.NoError(t, err)
			books := ledgertest.On(opened)
			require.NoError(t, books.Record(ctx, []*sighting.Sighting{ledgertest.Call("a", now)}))
			require.NoError(t, books.Settle(ctx))

			s := opened.(diskwatch.Store)
			disks, err := s.Disks(ctx)
			require.NoError(t, err)
			require.Len(t, disks, 1)
			disk := disks[0]
			require.Positive(t, disk.Free)
			if !storage.IsEmbedded() {
				year, month, _ := now.UTC().Date()
				require.NotEmpty(t, disk.Partitions)
				newest := disk.Partitions[len(disk.Partitions)-1]
				require.Equal(t, time.Date(year, month+1, 1, 0, 0, 0, 0, time.UTC), newest.End)
				require.Positive(t, newest.Bytes)
			}
			// An earlier process saw a fifth of what is left go in a day.
			for hours := int64(12); hours > 0; hours-- {
				reading := diskwatch.Reading{Disk: disk.Name, At: now.Add(-time.Duration(hours) * time.Hour), Free: disk.Free + disk.Free/5/24*hours}
				require.NoError(t, s.SaveDiskReading(ctx, reading, now.Add(-10*time.Hour)))
			}
			saved, err := s.DiskReadings(ctx)
			require.NoError(t, err)
			require.Len(t, saved, 10)
			require.NoError(t, opened.Close())

			r := startService(t, cfg)
			require.EventuallyWithT(t, func(c *assert.CollectT) {
				alerts, err := r.get(ctx, "/api/v1/alerts")
				require.NoError(c, err)
				require.Regexp(c, `will be full in [45]\.\d days`, alerts)
				metrics, err := r.get(ctx, "/metrics")
				require.NoError(c, err)
				require.Contains(c, metrics, `gputoll_alert{component="`+disk.Name+`",name="DiskFilling"`)
				require.Contains(c, metrics, `gputoll_disk_free_bytes{disk="`+disk.Name+`"}`)
				require.Contains(c, metrics, `gputoll_disk_full_in_seconds{disk="`+disk.Name+`"}`)
			}, 30*time.Second, 100*time.Millisecond)
		})
	}
}
