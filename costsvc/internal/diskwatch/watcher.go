package diskwatch

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/gputoll/gputoll/costsvc/alert"
)

const (
	secondsPerDay = 24 * 60 * 60
	// The gap between these keeps a forecast near the limit from flapping.
	raiseBelowDays, resolveAboveDays = 14, 17
)

type watcher struct {
	store        Store
	retention    time.Duration
	logger       *slog.Logger
	free, fullIn *prometheus.GaugeVec

	// disks is nil until the saved readings are loaded.
	disks   map[string]*watched
	failing bool
}

type watched struct {
	Disk
	// seen may be a while ago: of several ClickHouse servers, only one answers each time.
	seen     time.Time
	readings []Reading
	raised   bool
}

// NewCheck returns the leader's check of the disks, which also keeps their metrics. A retention of zero keeps requests for ever.
func NewCheck(store Store, retention time.Duration, logger *slog.Logger, registry prometheus.Registerer) (alert.Check, error) {
	gauge := func(name, help string) *prometheus.GaugeVec {
		return prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, []string{"disk"})
	}
	w := &watcher{
		store: store, retention: retention, logger: logger,
		free:   gauge("gputoll_disk_free_bytes", "Free space on a disk that holds the ledger."),
		fullIn: gauge("gputoll_disk_full_in_seconds", "Time until the disk is full at its recent growth. +Inf without growth, and absent until that is known."),
	}
	return alert.Check{Name: "disk", Run: w.run, Forget: w.forget}, errors.Join(registry.Register(w.free), registry.Register(w.fullIn))
}

func (w *watcher) forget() {
	w.disks = nil
	w.free.Reset()
	w.fullIn.Reset()
}

// run never fails. The check of the store reports an outage, and a user who may not read ClickHouse's system tables is none.
func (w *watcher) run(ctx context.Context, now time.Time, found *alert.Findings) error {
	err := w.measure(ctx, now)
	if err != nil {
		found.Unknown(alert.DiskFilling, alert.Labels{})
		w.free.Reset()
		w.fullIn.Reset()
		if !w.failing && ctx.Err() == nil {
			w.logger.Warn("The ledger's disks cannot be measured, so DiskFilling neither fires nor resolves", "error", err)
		}
	} else {
		w.judge(now, found)
	}
	w.failing = err != nil
	return nil
}

func (w *watcher) disk(name string) *watched {
	if w.disks[name] == nil {
		w.disks[name] = &watched{}
	}
	return w.disks[name]
}

func (w *watcher) load(ctx context.Context) error {
	saved, err := w.store.DiskReadings(ctx)
	if err != nil {
		return err
	}
	w.disks = make(map[string]*watched)
	for _, reading := range saved {
		w.disk(reading.Disk).readings = append(w.disk(reading.Disk).readings, reading)
	}
	return nil
}

func (w *watcher) measure(ctx context.Context, now time.Time) error {
	if w.disks == nil {
		if err := w.load(ctx); err != nil {
			return err
		}
	}
	disks, err := w.store.Disks(ctx)
	if err != nil {
		return err
	}
	keepFrom := now.Add(-window - readEvery/2)
	for _, disk := range disks {
		d := w.disk(disk.Name)
		d.Disk, d.seen = disk, now
		// A clock can go back.
		d.readings = slices.DeleteFunc(d.readings, func(r Reading) bool { return r.At.Before(keepFrom) || r.At.After(now) })
		if n := len(d.readings); n == 0 || now.Sub(d.readings[n-1].At) >= readEvery {
			reading := Reading{disk.Name, now, disk.Free}
			d.readings = append(d.readings, reading)
			// A disk too full to take the reading must still raise the alert.
			if err := w.store.SaveDiskReading(ctx, reading, keepFrom); err != nil && ctx.Err() == nil {
				w.logger.Warn("A reading of the disk could not be saved, so a restart forgets it", "error", err)
			}
		}
	}
	return nil
}

func (w *watcher) judge(now time.Time, found *alert.Findings) {
	for name, d := range w.disks {
		if now.Sub(d.seen) > readEvery {
			w.free.DeleteLabelValues(name)
			w.fullIn.DeleteLabelValues(name)
			continue
		}
		w.free.WithLabelValues(name).Set(float64(d.Free))
		rate, known := growth(d.readings)
		if !known {
			w.fullIn.DeleteLabelValues(name)
			continue
		}
		left := secondsLeft(d.Disk, rate, w.retention, now)
		w.fullIn.WithLabelValues(name).Set(left)
		days := left / secondsPerDay
		if d.raised = days < raiseBelowDays || (d.raised && days < resolveAboveDays); d.raised {
			found.Raise(alert.DiskFilling, alert.Labels{Component: name}, alert.Warning,
				fmt.Sprintf("The ledger's disk (%s) will be full in %.1f days: it has %s free, and fills by %s a day.",
					name, days, humanize.IBytes(uint64(d.Free)), humanize.IBytes(uint64(rate*secondsPerDay))),
				"Enlarge the disk, or shorten request_retention.")
		}
	}
}
