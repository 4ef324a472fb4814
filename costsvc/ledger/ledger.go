package ledger

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/gputoll/gputoll/internal/model/sighting"
)

// maxFuture is how far ahead of this clock a sighting may end.
const maxFuture = 24 * time.Hour

// earliest is before any real span. A sender whose clock was never set reports 1970.
var earliest = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)

// Ledger is safe for concurrent use.
type Ledger struct {
	store  Store
	logger *slog.Logger
	// passes admits one of this process's passes at a time, which bounds memory.
	passes chan struct{}
	// densest is the most sightings that a bucket of the last pass had. passes guards it.
	densest int
	// progress is guarded by passes too.
	progress progress
	settler  settler
	// lastHeartbeat is the start of the last quarter that this process marked, in Unix seconds.
	lastHeartbeat atomic.Int64

	sightings      prometheus.Counter
	setAside       *prometheus.CounterVec
	settleFailures prometheus.Counter
	settledAt      prometheus.Gauge
}

// New returns a ledger on a store.
func New(store Store, logger *slog.Logger, registry prometheus.Registerer) *Ledger {
	metrics := promauto.With(registry)
	l := &Ledger{
		store: store, logger: logger, passes: make(chan struct{}, 1), settler: settler{wake: make(chan struct{}, 1)},
		sightings: metrics.NewCounter(prometheus.CounterOpts{
			Name: "gputoll_ledger_sightings_total", Help: "Sightings stored, repeats included.",
		}),
		setAside: metrics.NewCounterVec(prometheus.CounterOpts{
			Name: "gputoll_ledger_set_aside_total", Help: "Sightings whose time or token counts could not be true, or that came after their time was pruned.",
		}, []string{"reason"}),
		settleFailures: metrics.NewCounter(prometheus.CounterOpts{
			Name: "gputoll_ledger_settle_failures_total", Help: "Failed attempts to derive requests from sightings.",
		}),
		settledAt: metrics.NewGauge(prometheus.GaugeOpts{
			Name: "gputoll_ledger_settled_timestamp_seconds", Help: "When the ledger last had no unsettled sighting.",
		}),
	}
	l.setAside.WithLabelValues(reasonTime)
	l.setAside.WithLabelValues(reasonPruned)
	l.setAside.WithLabelValues(string(sighting.FaultTokens))
	return l
}

const (
	reasonTime   = "impossible_time"
	reasonPruned = "past_retention"
)

// Record stores sightings. Once it returns nil they are durable.
func (l *Ledger) Record(ctx context.Context, sightings []*sighting.Sighting) error {
	pruned, err := l.store.Pruned(ctx)
	if err != nil {
		return err
	}
	latest := time.Now().Add(maxFuture).UnixNano()
	usable := make([]*sighting.Sighting, 0, len(sightings))
	for _, s := range sightings {
		if s.End < earliest.UnixNano() || s.End > latest || s.Start < 0 || s.Start > s.End {
			l.setAside.WithLabelValues(reasonTime).Inc()
			continue
		}
		// Without the earlier sightings there is no telling whether this one was counted already.
		if s.End < pruned.UnixNano() {
			l.setAside.WithLabelValues(reasonPruned).Inc()
			continue
		}
		if !s.Tokens.Plausible() {
			s.Tokens, s.SetAside = sighting.Tokens{}, sighting.FaultTokens
		}
		if s.SetAside != "" {
			l.setAside.WithLabelValues(string(sighting.FaultTokens)).Inc()
		}
		usable = append(usable, s)
	}
	if err := l.store.Append(ctx, Chunks(usable)); err != nil {
		return err
	}
	l.sightings.Add(float64(len(usable)))
	return nil
}
