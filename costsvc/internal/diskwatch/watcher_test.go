package diskwatch_test

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/alert"
	"github.com/gputoll/gputoll/costsvc/internal/diskwatch"
	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
)

const (
	day = 24 * time.Hour
	gib = 1 << 30
)

// rig has a made-up disk, and keeps its readings in a real ledger.
type rig struct {
	diskwatch.Store
	t         *testing.T
	retention time.Duration
	engine    *alert.Engine
	registry  *prometheus.Registry
	stop      func()

	mu                  sync.Mutex
	disk                diskwatch.Disk
	measureErr, saveErr error
}

func (r *rig) Disks(context.Context) ([]diskwatch.Disk, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return []diskwatch.Disk{r.disk}, r.measureErr
}

func (r *rig) SaveDiskReading(ctx context.Context, reading diskwatch.Reading, keepFrom time.Time) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.saveErr != nil {
		return r.saveErr
	}
	return r.Store.SaveDiskReading(ctx, reading, keepFrom)
}

func (r *rig) change(do func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	do()
}

func withDisk(t *testing.T, freeGiB int64, test func(*testing.T, *rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		_, store := ledgertest.Open(t, t.TempDir())
		r := &rig{Store: store, t: t, disk: diskwatch.Disk{Name: "a/disk", Free: freeGiB * gib}, stop: func() {}}
		r.restart()
		defer func() { r.stop() }()
		test(t, r)
	})
}

func (r *rig) restart() {
	r.stop()
	logger := slog.New(slog.DiscardHandler)
	r.registry = prometheus.NewRegistry()
	check, err := diskwatch.NewCheck(r, r.retention, logger, r.registry)
	require.NoError(r.t, err)
	engine := alert.NewEngine(alert.Settings{Interval: 10 * time.Minute}, logger, check)
	ctx, cancel := context.WithCancel(r.t.Context())
	var running sync.WaitGroup
	running.Go(func() { engine.Run(ctx) })
	r.engine, r.stop = engine, func() { cancel(); running.Wait() }
	synctest.Wait()
}

// grow lets time pass, and returns in how many of its hours there was an alert.
func (r *rig) grow(span time.Duration, gibPerDay float64) (alerted int) {
	for range span / time.Hour {
		r.change(func() { r.disk.Free -= int64(gibPerDay * gib / 24) })
		time.Sleep(time.Hour)
		synctest.Wait()
		alerted += len(r.engine.Alerts())
	}
	return alerted
}

// daysLeft is NaN without a series.
func (r *rig) daysLeft() float64 {
	families, err := r.registry.Gather()
	require.NoError(r.t, err)
	for _, family := range families {
		if family.GetName() == "gputoll_disk_full_in_seconds" {
			return family.GetMetric()[0].GetGauge().GetValue() / day.Seconds()
		}
	}
	return math.NaN()
}

func TestSteadyGrowthAlertsTwoWeeksAhead(t *testing.T) {
	withDisk(t, 54, func(t *testing.T, r *rig) {
		require.Zero(t, r.grow(4*day-time.Hour, 3))
		r.grow(time.Hour+day, 3)
		require.InDelta(t, 13, r.daysLeft(), 0.01)
		found := r.engine.Alerts()[0]
		require.Equal(t, alert.ID{Name: alert.DiskFilling, Labels: alert.Labels{Component: "a/disk"}}, found.ID)
		require.Equal(t, "The ledger's disk (a/disk) will be full in 13.0 days: it has 39 GiB free, and fills by 3.0 GiB a day.", found.Summary)

		saved, err := r.DiskReadings(t.Context())
		require.NoError(t, err)
		require.Len(t, saved, 73, "older readings are dropped")

		r.change(func() { r.disk.Free += 6 * gib })
		require.Equal(t, 1, r.grow(time.Hour, 3), "just above the limit it stays")
		r.change(func() { r.disk.Free += 50 * gib })
		require.Zero(t, r.grow(day, 3))
		require.InDelta(t, 30.6, r.daysLeft(), 0.1, "a larger disk hides no growth")
	})
}

func TestThereIsNoForecastBeforeSixHoursThoughRestartsDoNotResetThem(t *testing.T) {
	withDisk(t, 10, func(t *testing.T, r *rig) {
		for range 5 {
			require.Zero(t, r.grow(time.Hour, 5))
			require.True(t, math.IsNaN(r.daysLeft()))
			r.restart()
		}
		require.Equal(t, 1, r.grow(time.Hour, 5))
		r.restart()
		require.Len(t, r.engine.Alerts(), 1)
	})
}

func TestOneJumpIsNoGrowth(t *testing.T) {
	for _, after := range []time.Duration{0, 5 * time.Hour, 4 * day} {
		withDisk(t, 50, func(t *testing.T, r *rig) {
			require.Zero(t, r.grow(after, 0.1)+r.grow(2*time.Hour, 20*24)+r.grow(4*day, 0.1))
			require.Less(t, r.daysLeft(), 100.0)
		})
	}
}

func TestGrowthInAFewHoursOfEachDayCounts(t *testing.T) {
	for _, busy := range []time.Duration{time.Hour, 8 * time.Hour} {
		withDisk(t, 13, func(t *testing.T, r *rig) {
			for range 3 {
				r.grow(busy, float64(day/busy))
				r.grow(day-busy, 0)
			}
			require.InDelta(t, 10, r.daysLeft(), 0.01)
			require.Len(t, r.engine.Alerts(), 1)
		})
	}
}

func TestTheAlertEndsWhenRetentionStopsTheGrowth(t *testing.T) {
	withDisk(t, 13, func(t *testing.T, r *rig) {
		require.Positive(t, r.grow(3*day, 1))
		require.Less(t, r.grow(3*day, 0), 36)
		require.Zero(t, r.grow(3*day, 0))
		require.True(t, math.IsInf(r.daysLeft(), 1))
	})
}

func TestAMonthThatIsDroppedInTimeCountsAsFree(t *testing.T) {
	for name, c := range map[string]struct {
		retention, dueIn time.Duration
		daysLeft         float64
	}{
		"in time":        {400 * day, 4 * day, 35},
		"too late":       {400 * day, 6 * day, 5},
		"just now":       {400 * day, -time.Hour, 35},
		"never happened": {400 * day, -day, 5},
		"no retention":   {0, 4 * day, 5},
	} {
		t.Run(name, func(t *testing.T) {
			withDisk(t, 6, func(t *testing.T, r *rig) {
				r.retention = c.retention
				r.change(func() {
					r.disk.Partitions = []diskwatch.Partition{{End: time.Now().Add(day + c.dueIn - c.retention), Bytes: 30 * gib}}
				})
				r.restart()
				r.grow(day, 1)
				require.InDelta(t, c.daysLeft, r.daysLeft(), 0.01)
				require.Equal(t, c.daysLeft < 14, len(r.engine.Alerts()) == 1)
			})
		})
	}
}

func TestAFailingStoreNeitherHidesNorEndsTheAlert(t *testing.T) {
	withDisk(t, 5, func(t *testing.T, r *rig) {
		r.change(func() { r.saveErr = errors.New("the disk is full") })
		require.Positive(t, r.grow(day, 1))
		r.change(func() { r.measureErr = errors.New("not enough privileges") })
		require.Equal(t, 24, r.grow(day, 0))
		require.True(t, r.engine.Alerts()[0].Stale)
		require.True(t, math.IsNaN(r.daysLeft()))
	})
}
