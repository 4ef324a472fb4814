package spendlog

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

const (
	// lateness is how long after its start a row can appear: LiteLLM's default timeout of 6,000 s, and its flush.
	lateness = 2 * time.Hour
	// catchUpStep is how much is read between two saves of the cursor after a pause.
	catchUpStep = 6 * time.Hour
)

// Store is what the poller needs of the ledger's store.
type Store interface {
	// SpendLogsRead returns the time up to which the table was read, or the zero time.
	SpendLogsRead(ctx context.Context) (time.Time, error)
	MarkSpendLogsRead(ctx context.Context, through time.Time) error
}

// Poller records new rows in the ledger.
//
// The table has no column that grows with insertion. So each poll counts the rows of every minute that can
// still get one, reads the minutes whose count has changed, and records the rows that the store lacks.
type Poller struct {
	open   func(context.Context) (Table, error)
	ledger *ledger.Ledger
	store  Store
	logger *slog.Logger
	// counts are those of the minutes when they were last read.
	counts map[Minute]int64

	read, recorded, failures prometheus.Counter
	polledAt                 prometheus.Gauge
}

// NewPoller returns a poller that opens the table anew for each poll, and so follows LiteLLM's upgrades.
func NewPoller(open func(context.Context) (Table, error), l *ledger.Ledger, store Store, logger *slog.Logger, registry prometheus.Registerer) *Poller {
	metrics := promauto.With(registry)
	return &Poller{
		open: open, ledger: l, store: store, logger: logger, counts: make(map[Minute]int64),
		read: metrics.NewCounter(prometheus.CounterOpts{
			Name: "gputoll_spend_logs_rows_read_total", Help: "Spend-log rows read, repeats included.",
		}),
		recorded: metrics.NewCounter(prometheus.CounterOpts{
			Name: "gputoll_spend_logs_rows_recorded_total", Help: "Spend-log rows that were new to the ledger.",
		}),
		failures: metrics.NewCounter(prometheus.CounterOpts{
			Name: "gputoll_spend_logs_poll_failures_total", Help: "Polls of the spend logs that failed.",
		}),
		polledAt: metrics.NewGauge(prometheus.GaugeOpts{
			Name: "gputoll_spend_logs_polled_timestamp_seconds", Help: "When the last complete poll of the spend logs began.",
		}),
	}
}

// Run polls until the context ends.
func (p *Poller) Run(ctx context.Context, interval time.Duration) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		if err := p.Poll(ctx, time.Now()); err != nil && ctx.Err() == nil {
			p.failures.Inc()
			p.logger.Error("Could not read the spend logs in litellm.database; the next poll will catch up", "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

// Poll records the rows that have appeared since the last poll. It is not safe for concurrent use.
func (p *Poller) Poll(ctx context.Context, now time.Time) error {
	cursor, err := p.store.SpendLogsRead(ctx)
	if err != nil {
		return err
	}
	if cursor.IsZero() || cursor.After(now) {
		// Saved before connecting, so that a database that is down at first is caught up with too.
		cursor = now
		if err := p.store.MarkSpendLogsRead(ctx, cursor); err != nil {
			return err
		}
	}
	table, err := p.open(ctx)
	if err != nil {
		return err
	}
	defer table.Close(ctx)
	for from := cursor.Add(-lateness).Truncate(time.Minute); !from.After(now); from = from.Add(catchUpStep) {
		step := ledger.Range{From: from, To: from.Add(catchUpStep)}
		if err := p.readChanged(ctx, table, step); err != nil {
			return err
		}
		if cursor = step.To; cursor.After(now) {
			cursor = now
		}
		if err := p.store.MarkSpendLogsRead(ctx, cursor); err != nil {
			return err
		}
		maps.DeleteFunc(p.counts, func(m Minute, _ int64) bool { return m.Range().To.Before(cursor.Add(-lateness)) })
	}
	p.polledAt.Set(float64(now.Unix()))
	return p.ledger.Heartbeat(ctx)
}

func (p *Poller) readChanged(ctx context.Context, table Table, within ledger.Range) error {
	counts, err := table.Count(ctx, within)
	if err != nil {
		return err
	}
	for _, minute := range slices.Sorted(maps.Keys(counts)) {
		if counts[minute] == p.counts[minute] {
			continue
		}
		if err := table.Read(ctx, minute.Range(), func(rows []Row) error { return p.record(ctx, rows) }); err != nil {
			return err
		}
		p.counts[minute] = counts[minute]
	}
	return nil
}

// record leaves out the rows that the store has. The ledger would ignore them, but it would also keep them.
func (p *Poller) record(ctx context.Context, rows []Row) error {
	p.read.Add(float64(len(rows)))
	unknown, buckets, stored := Sightings(rows), make(map[ledger.Bucket]bool), make(map[sighting.ID]bool)
	for _, s := range unknown {
		buckets[ledger.BucketOf(s.End)] = true
	}
	err := p.ledger.Stored(ctx, slices.Collect(maps.Keys(buckets)), func(known *sighting.Sighting) {
		if known.IsRow() {
			stored[known.ID] = true
		}
	})
	if err != nil {
		return err
	}
	unknown = slices.DeleteFunc(unknown, func(s *sighting.Sighting) bool { return stored[s.ID] })
	if err := p.ledger.Record(ctx, unknown); err != nil {
		return err
	}
	p.recorded.Add(float64(len(unknown)))
	return nil
}
