package coverage

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/costsvc/scrape"
)

const (
	// minBridge lets a few failed scrapes, or a restart of gputoll, pass without a hole.
	minBridge = 5 * time.Minute
	// maxLag is how long a request's spans may take to reach the ledger.
	maxLag = 30 * time.Second
	// detailAge is how long intervals keep the resolution of a scrape.
	detailAge = 2 * time.Hour
	// maxUnsaved bounds the intervals that wait for a store that fails. Those dropped become unknown time.
	maxUnsaved = 100_000
	// ratioWindow is what gputoll_coverage_ratio looks back on.
	ratioWindow = 15 * time.Minute
)

// Settings say what to scrape.
type Settings struct {
	Tariff *pricing.Tariff
	// Targets are by pool.
	Targets  map[string][]scrape.Target
	Interval time.Duration
	// Client defaults to one whose timeout fits the interval.
	Client *scrape.Client
}

// Monitor scrapes the engines. It is safe for concurrent use.
type Monitor struct {
	settings Settings
	ledger   *ledger.Ledger
	store    Store
	logger   *slog.Logger
	metrics  *metrics

	// scraping guards trackers and unsaved.
	scraping sync.Mutex
	trackers []*tracker
	unsaved  []Interval

	mu     sync.Mutex
	states []PoolState
	recent []Comparison
}

// NewMonitor returns a monitor that has not scraped yet.
func NewMonitor(usage *ledger.Ledger, store Store, settings Settings, logger *slog.Logger, registry prometheus.Registerer) *Monitor {
	m := newMonitor(usage, store, settings, logger)
	m.metrics = newMetrics(m, registry)
	return m
}

func newMonitor(usage *ledger.Ledger, store Store, settings Settings, logger *slog.Logger) *Monitor {
	if settings.Client == nil {
		settings.Client = scrape.NewClient(scrape.Options{Timeout: min(max(settings.Interval, 2*time.Second), 10*time.Second)})
	}
	m := &Monitor{settings: settings, ledger: usage, store: store, logger: logger}
	m.Forget()
	return m
}

// Forget drops the last readings, since another replica may have accounted for the time after them. Run must not be running.
func (m *Monitor) Forget() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.trackers, m.states, m.recent = nil, nil, nil
	// A saving that failed can have been committed, and merged since. Saved again, it would count twice.
	m.unsaved = slices.DeleteFunc(m.unsaved, func(v Interval) bool { return time.Since(v.From) > detailAge })
	for _, pool := range m.settings.Tariff.Pools {
		if targets := m.settings.Targets[pool.Name]; len(targets) > 0 {
			m.trackers = append(m.trackers, &tracker{
				pool: pool, pools: m.settings.Tariff.Pools, targets: targets, bridge: m.bridge(), replicas: map[string]*replica{}, ended: ByModel{},
			})
		}
	}
}

// Successor returns a monitor with other settings that carries on from this one's last readings and takes over its metrics.
// This one must have stopped running. It still answers questions.
func (m *Monitor) Successor(settings Settings) *Monitor {
	next := newMonitor(m.ledger, m.store, settings, m.logger)
	kept := make(map[string]bool)
	for _, t := range next.trackers {
		if i := slices.IndexFunc(m.trackers, func(old *tracker) bool { return old.pool.Name == t.pool.Name }); i >= 0 {
			old := *m.trackers[i]
			old.pool, old.pools, old.targets, old.bridge = t.pool, t.pools, t.targets, t.bridge
			*t, kept[t.pool.Name] = old, true
		}
	}
	next.states = slices.DeleteFunc(slices.Clone(m.states), func(state PoolState) bool { return !kept[state.Pool] })
	next.recent = slices.DeleteFunc(slices.Clone(m.recent), func(c Comparison) bool { return !kept[c.Pool] })
	next.unsaved, next.metrics = m.unsaved, m.metrics
	m.metrics.monitor.Store(next)
	return next
}

func (m *Monitor) bridge() time.Duration { return max(minBridge, 3*m.settings.Interval) }

// Snapshot returns the pools that have targets and exist now, as last scraped. The caller must not change it.
func (m *Monitor) Snapshot() []PoolState {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.states
}

// Run scrapes until the context ends.
func (m *Monitor) Run(ctx context.Context) {
	if len(m.trackers) == 0 {
		return
	}
	var upkeep sync.WaitGroup
	defer upkeep.Wait()
	upkeep.Go(func() {
		m.every(ctx, m.settings.Interval, "Could not compare the engines with the ledger", m.refreshRatios)
	})
	upkeep.Go(func() { m.every(ctx, ledger.Quarter, "Could not compact the engines' readings", m.Compact) })
	m.every(ctx, m.settings.Interval, "Could not store the engines' readings; it will try again", m.Scrape)
}

func (m *Monitor) every(ctx context.Context, interval time.Duration, failure string, work func(context.Context) error) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		if err := work(ctx); err != nil && ctx.Err() == nil {
			m.logger.Error(failure, "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

// Scrape reads every pool once and stores what changed. An engine's failure is no error here: it shows in Snapshot.
func (m *Monitor) Scrape(ctx context.Context) error {
	m.scraping.Lock()
	defer m.scraping.Unlock()
	now := time.Now().Truncate(time.Millisecond)
	results := make([][]scrape.Result, len(m.trackers))
	var scrapes sync.WaitGroup
	for i, t := range m.trackers {
		if t.pool.PeriodAt(now) != nil {
			scrapes.Go(func() { results[i] = m.settings.Client.Scrape(ctx, t.targets) })
		}
	}
	// A round that was cut short leaves the trackers as they were, for a successor.
	if scrapes.Wait(); ctx.Err() != nil {
		return ctx.Err()
	}
	var states []PoolState
	for i, t := range m.trackers {
		if period := t.pool.PeriodAt(now); period != nil {
			r := new(t.advance(period, results[i], now))
			m.logChanges(r.state)
			m.metrics.count(r)
			states, m.unsaved = append(states, r.state), append(m.unsaved, r.intervals...)
		}
	}
	m.mu.Lock()
	m.states = states
	m.mu.Unlock()
	if err := m.store.SaveIntervals(ctx, m.unsaved); err != nil {
		m.unsaved = m.unsaved[max(0, len(m.unsaved)-maxUnsaved):]
		return err
	}
	m.unsaved = nil
	return nil
}

// logChanges warns once when a fault begins, not at every scrape.
func (m *Monitor) logChanges(now PoolState) {
	var before PoolState
	for _, state := range m.Snapshot() {
		if state.Pool == now.Pool {
			before = state
		}
	}
	if now.Disagrees() && (!before.Disagrees() || before.Found != now.Found) {
		m.logger.Warn("A pool's replicas disagree with gpus / gpus_per_replica: correct those or its metrics, or set gpus: observed",
			"pool", now.Pool, "found", now.Found, "expected", *now.Expected)
	}
	for _, state := range now.Replicas {
		same := func(old ReplicaState) bool {
			return old.Address == state.Address && old.HasCounters == state.HasCounters && (old.Error == "") == (state.Error == "")
		}
		switch {
		case state.HasCounters || slices.ContainsFunc(before.Replicas, same):
		case state.Error != "":
			m.logger.Warn("Could not scrape an engine; its pool's coverage is unknown meanwhile", "pool", now.Pool, "address", state.Address, "error", state.Error)
		default:
			m.logger.Warn("A target has no token counters, so its pool's coverage is unknown", "pool", now.Pool, "address", state.Address, "problem", state.Problem, "fix", state.Fix)
		}
	}
}

// Compact merges old intervals into quarters of an hour.
func (m *Monitor) Compact(ctx context.Context) error {
	return m.store.CompactIntervals(ctx, time.Now().Add(-detailAge).Truncate(ledger.Quarter), merge)
}

func (m *Monitor) refreshRatios(ctx context.Context) error {
	now := time.Now()
	recent, err := m.Compare(ctx, m.settings.Tariff, ledger.Range{From: now.Add(-ratioWindow), To: now})
	m.mu.Lock()
	defer m.mu.Unlock()
	m.recent = recent
	return err
}

// EngineTokens returns what each pool's engines counted in the intervals that ended in the range,
// whether or not all replicas answered. A pool of which none did has no entry.
func (m *Monitor) EngineTokens(ctx context.Context, within ledger.Range) (map[string]Tokens, error) {
	intervals, err := m.store.Intervals(ctx, Counted, within)
	tokens := make(map[string]Tokens)
	for _, interval := range intervals {
		if !interval.To.After(within.To) {
			tokens[interval.Pool] = tokens[interval.Pool].Plus(interval.Tokens.sum())
		}
	}
	return tokens, err
}

// ReplicaCounts returns each pool's intervals with a known number of replicas, in order and cut to the
// range. A count holds on across a short hole, such as a restart of gputoll or the time since the last scrape.
func (m *Monitor) ReplicaCounts(ctx context.Context, within ledger.Range) (map[string][]Interval, error) {
	intervals, err := m.store.Intervals(ctx, Replicas, ledger.Range{From: within.From.Add(-m.bridge()), To: within.To.Add(m.bridge())})
	counts := make(map[string][]Interval)
	for _, interval := range intervals {
		counts[interval.Pool] = append(counts[interval.Pool], interval)
	}
	for pool, own := range counts {
		for i := range own {
			next := time.Now()
			if i+1 < len(own) {
				next = own[i+1].From
			}
			if next.Sub(own[i].To) <= m.bridge() {
				own[i].To = next
			}
			own[i].Range = own[i].Intersect(within)
		}
		counts[pool] = slices.DeleteFunc(own, func(interval Interval) bool { return interval.IsEmpty() })
	}
	return counts, err
}
