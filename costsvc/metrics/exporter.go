// Package metrics turns the ledger and the open statement into Prometheus metrics. docs/metrics.md lists them.
//
// They cover every request, sampled or not. They are for watching: the statement is what bills.
package metrics

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/shopspring/decimal"

	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/costsvc/statement"
	"github.com/gputoll/gputoll/internal/model/match"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

const (
	// lag is the age at which a request is counted. Until then its spans may be arriving, and a counter cannot take anything back.
	lag               = 30 * time.Second
	countInterval     = 5 * time.Second
	statementInterval = time.Minute
	// catchUp is how far back a new leader, or a restarted process, resumes counting.
	catchUp = 10 * time.Minute
)

// Ledger lists requests.
type Ledger interface {
	Each(ctx context.Context, within ledger.Range, after sighting.ID, visit func(*match.Request) bool) error
}

// Store remembers how far the requests are counted, so that whoever counts next neither skips nor repeats any.
type Store interface {
	// Counted returns the zero time at first.
	Counted(ctx context.Context) (time.Time, error)
	MarkCounted(ctx context.Context, through time.Time) error
}

// Books makes statements.
type Books interface {
	Statement(ctx context.Context, month statement.Month) (*statement.Statement, error)
}

// Settings are what an Exporter needs.
type Settings struct {
	Ledger Ledger
	Books  Books
	Store  Store
	Tariff *pricing.Tariff
	// Budgets are per month, by team id.
	Budgets map[string]decimal.Decimal
	Logger  *slog.Logger
	// Hold is how long a new series reads zero. rate() misses whatever a series already has when it is first scraped.
	Hold time.Duration
}

// Exporter is a prometheus.Collector. A scrape reads only memory.
type Exporter struct {
	settings Settings
	// last is the request that was counted last, and resumed is set once the store was asked. Only Run uses them.
	last    sighting.ID
	resumed bool

	mu             sync.Mutex
	teams, models  *names
	aliases        map[string]string
	usage          map[usageKey]*usage
	timings        map[timingsKey]*timings
	byRule         map[match.Rule]int64
	flags          flags
	countedThrough time.Time
	// replicas counts the timings that have one.
	replicas int
	// month is nil while the statement is unknown.
	month []prometheus.Metric
}

// New returns an exporter that has counted nothing.
func New(settings Settings) *Exporter {
	e := &Exporter{
		countedThrough: ripe(), flags: newFlags(),
		teams: newNames(maxTeams), models: newNames(maxModels), aliases: make(map[string]string),
		usage: make(map[usageKey]*usage), timings: make(map[timingsKey]*timings), byRule: make(map[match.Rule]int64),
	}
	e.Reconfigure(settings)
	return e
}

// Reconfigure changes the settings and keeps the counters. Run must not be running.
func (e *Exporter) Reconfigure(settings Settings) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.settings = settings
	for _, team := range slices.Sorted(maps.Keys(settings.Budgets)) {
		if !e.teams.known[team] {
			e.teams.limit++ // a team with a budget always has a place
		}
		e.team(team, "")
	}
}

// Forget drops what another replica may have overtaken. Run must not be running.
func (e *Exporter) Forget() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.resumed, e.month = false, nil
}

// Run keeps the metrics current until the context ends.
func (e *Exporter) Run(ctx context.Context) {
	var running sync.WaitGroup
	running.Go(func() { e.repeat(ctx, countInterval, e.count, "Could not read the ledger for the metrics") })
	running.Go(func() {
		e.repeat(ctx, statementInterval, e.readStatement, "Could not work out the open statement for the metrics")
	})
	running.Wait()
}

func (e *Exporter) repeat(ctx context.Context, pause time.Duration, step func(context.Context) error, failure string) {
	for failing := false; ; {
		err := step(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			e.settings.Logger.Error(failure, "error", err)
		}
		failing = err != nil
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

// ripe is the time before which requests are counted. Whole buckets are read only once.
func ripe() time.Time { return time.Now().Add(-lag).Truncate(ledger.BucketWidth) }

// count adds the requests that have come of age. After an error it resumes at the request that it had reached.
func (e *Exporter) count(ctx context.Context) error {
	unread := ledger.Range{From: e.countedThrough, To: ripe()}
	if !e.resumed {
		counted, err := e.settings.Store.Counted(ctx)
		if err != nil {
			return err
		}
		// What this process counted and could not mark is not repeated: it lies before last.
		if !counted.IsZero() && counted.Before(time.Now()) {
			unread = ledger.Range{From: unread.To.Add(-catchUp), To: unread.To}.Clip(counted, time.Time{})
		}
		e.advance(unread.From)
		e.resumed = true
	}
	if unread.IsEmpty() {
		return nil
	}
	err := e.settings.Ledger.Each(ctx, unread, e.last, func(request *match.Request) bool {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.addUsage(request)
		e.flags.add(request, e.settings.Logger)
		e.last = request.ID
		return true
	})
	if _, pruned := errors.AsType[ledger.QueryError](err); err != nil && !pruned {
		return err
	}
	e.advance(unread.To)
	return errors.Join(err, e.settings.Store.MarkCounted(ctx, unread.To))
}

func (e *Exporter) advance(through time.Time) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.countedThrough = through
	e.dropIdleReplicas(time.Now())
}

// Describe implements prometheus.Collector.
func (*Exporter) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range descriptions {
		out <- desc
	}
}

// Collect implements prometheus.Collector.
func (e *Exporter) Collect(out chan<- prometheus.Metric) {
	e.mu.Lock()
	defer e.mu.Unlock()
	now := time.Now()
	for key, counted := range e.usage {
		counted.collect(out, key, now)
	}
	for key, observed := range e.timings {
		observed.collect(out, key, now)
	}
	for _, rule := range rules {
		out <- counter(servedDesc, float64(e.byRule[rule]), string(rule))
	}
	e.flags.collect(out)
	for team, alias := range e.aliases {
		out <- gauge(teamDesc, 1, team, alias)
	}
	for team, budget := range e.settings.Budgets {
		out <- gauge(budgetDesc, budget.InexactFloat64(), team)
	}
	for _, metric := range e.month {
		out <- metric
	}
	out <- gauge(currencyDesc, 1, e.settings.Tariff.Currency)
	out <- gauge(countedDesc, float64(e.countedThrough.Unix()))
}
