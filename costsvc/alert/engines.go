package alert

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/gputoll/gputoll/costsvc/coverage"
	"github.com/gputoll/gputoll/costsvc/internal/words"
	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/internal/model/engine"
)

// enoughTokens is more than one aborted request explains. An engine counts those and writes no span.
const enoughTokens = 10_000

// firstScrape is how long the monitor may have no snapshot.
const firstScrape = 20 * time.Second

// Replicas checks the last scrape of the engines for QueueBacklog, TargetDown and ReplicaMismatch.
func Replicas(snapshot func() []coverage.PoolState, limit float64) Check {
	warmup := map[Name]time.Duration{QueueBacklog: firstScrape, TargetDown: firstScrape, ReplicaMismatch: firstScrape}
	return Check{Name: "replicas", Warmup: warmup, Run: func(_ context.Context, _ time.Time, found *Findings) error {
		for _, pool := range snapshot() {
			for _, replica := range pool.Replicas {
				checkReplica(found, pool.Pool, replica, limit)
			}
			switch {
			case !pool.Disagrees():
			case failuresExplainMismatch(pool):
				found.Unknown(ReplicaMismatch, Labels{Pool: pool.Pool}) // TargetDown says it better
			default:
				found.Raise(ReplicaMismatch, Labels{Pool: pool.Pool}, Warning,
					fmt.Sprintf("Pool %s is billed for %s, and the scrape finds %d.", pool.Pool, words.Plural(int64(*pool.Expected), "replica"), pool.Found),
					"Start the missing replicas, correct gpus and gpus_per_replica under the pool's changes, or set gpus: observed.")
			}
		}
		return nil
	}}
}

func checkReplica(found *Findings, pool string, replica coverage.ReplicaState, limit float64) {
	labels := Labels{Queue: QueueEngine, Pool: pool, Target: replica.Address}
	down := Labels{Component: "engine", Pool: pool, Target: replica.Address}
	switch {
	case replica.Error != "":
		raiseDown(found, down, "The engine", replica.Error, "Start the replica, or correct the pool's metrics.", QueueBacklog)
	case replica.Waiting == nil && !replica.HasCounters:
		raiseDown(found, down, "The engine", replica.Problem, replica.Fix, QueueBacklog)
	case replica.Waiting == nil:
		found.Unknown(QueueBacklog, labels)
	case *replica.Waiting > limit:
		found.Raise(QueueBacklog, labels, Warning,
			fmt.Sprintf("%s wait at the replica %s of pool %s.", words.Plural(int64(*replica.Waiting), "request"), replica.Address, pool),
			"Add replicas, balance the routing, or limit the team that sends the burst. The threshold is alerts.engine_waiting.")
	}
}

func hasSilentReplica(pool coverage.PoolState) bool {
	return slices.ContainsFunc(pool.Replicas, func(replica coverage.ReplicaState) bool { return replica.Error != "" })
}

// failuresExplainMismatch reports whether the targets that did not answer can be all the replicas that are missing.
func failuresExplainMismatch(pool coverage.PoolState) bool {
	hidesMany := func(replica coverage.ReplicaState) bool {
		return replica.Error != "" && strings.HasPrefix(replica.Address, "dns+")
	}
	return pool.Found < *pool.Expected && hasSilentReplica(pool) && (len(pool.Replicas) >= *pool.Expected || slices.ContainsFunc(pool.Replicas, hidesMany))
}

// Completeness compares what the engines counted with the ledger.
type Completeness struct {
	Monitor  *coverage.Monitor
	Readings coverage.Store
	Usage    Usage
	Tariff   *pricing.Tariff
	Window   time.Duration
	// A MaxCoverage of zero turns HighCoverage off.
	MinCoverage, MaxCoverage decimal.Decimal
}

// Check raises LowCoverage, HighCoverage, and ZeroSpend for no_data.
func (c Completeness) Check() Check {
	return Check{Name: "coverage", Warmup: map[Name]time.Duration{LowCoverage: firstScrape, HighCoverage: firstScrape, ZeroSpend: firstScrape}, Run: c.run}
}

func (c Completeness) run(ctx context.Context, now time.Time, found *Findings) error {
	pools := c.Monitor.Snapshot()
	if len(pools) == 0 {
		return nil
	}
	window := ledger.Range{From: now.Add(-lateness - c.Window), To: now.Add(-lateness)}
	readings, err := c.Readings.Intervals(ctx, coverage.Compared, window)
	if err != nil {
		return err
	}
	for _, pool := range pools {
		work := readings
		if hasSilentReplica(pool) {
			found.Unknown(LowCoverage, Labels{Pool: pool.Pool})
			found.Unknown(HighCoverage, Labels{Pool: pool.Pool})
			found.Unknown(ZeroSpend, Labels{Pool: pool.Pool})
			// Nothing is compared while a target is down, and the others' work still needs spans.
			if work, err = c.Readings.Intervals(ctx, coverage.Counted, window); err != nil {
				return err
			}
		}
		if err := c.checkSilence(ctx, found, pool.Pool, work, now); err != nil {
			return err
		}
	}
	comparisons, err := c.Monitor.Compare(ctx, c.Tariff, window)
	for _, pool := range comparisons {
		c.checkRatio(found, pool)
	}
	return err
}

func (c Completeness) checkRatio(found *Findings, pool coverage.Comparison) {
	ratio := pool.Ratio()
	if ratio == nil {
		return
	}
	summary := fmt.Sprintf("The ledger has %s%% of the %s that the engines of pool %s counted in %s.",
		ratio.Shift(2).Truncate(1), words.Plural(pool.Engine.Total(), "token"), pool.Pool, words.Brief(pool.Compared))
	switch {
	case pool.Engine.Total() >= enoughTokens && ratio.LessThan(c.MinCoverage):
		found.Raise(LowCoverage, Labels{Pool: pool.Pool}, Warning, summary,
			"Set OTEL_TRACES_SAMPLER=always_on on every proxy and engine, and set litellm.database so that spend logs fill in lost calls.")
	case pool.Ledger.Total()-pool.Engine.Total() >= enoughTokens && c.MaxCoverage.IsPositive() && ratio.GreaterThan(c.MaxCoverage):
		found.Raise(HighCoverage, Labels{Pool: pool.Pool}, Warning, summary,
			"List every replica under the pool's metrics, and narrow its models if they fit what runs elsewhere. Otherwise requests are counted twice, and teams overpay.")
	}
}

// checkSilence looks for any request since the engines' latest work, so that it need not wait for the window to empty.
func (c Completeness) checkSilence(ctx context.Context, found *Findings, pool string, readings []coverage.Interval, now time.Time) error {
	since, worked := latestWork(readings, pool, now.Add(-lateness))
	if !worked {
		return nil
	}
	heard := false
	query := ledger.Query{Range: ledger.Range{From: since.Add(-lateness), To: now.Add(skew)}}
	err := c.Usage.Slices(ctx, c.Tariff, query, func(s ledger.Slice) {
		// With prefill and decode apart, one of the pools has tokens and no requests.
		used := s.Requests > s.CacheHits || s.Tokens.Total() > 0
		// An unpriced request may be this pool's, and then no_price names the cause.
		heard = heard || (used && (s.Charge.Pool == pool || (s.Charge.State == pricing.Unpriced && c.mayHaveServed(pool, readings, s.Model))))
	})
	if err == nil && !heard {
		found.Raise(ZeroSpend, Labels{Cause: CauseNoData, Pool: pool}, Critical,
			"The engines of pool "+pool+" are serving requests, and no span about them arrives.",
			"Check the OTLP address and token in LiteLLM (OTEL_ENDPOINT) and the engines, and the senders' clocks. "+engine.TracingAdvice())
	}
	return err
}

// mayHaveServed reports whether a pool's engines count a model. An engine's span may name none, which fits a pool only if it is the only one.
func (c Completeness) mayHaveServed(pool string, readings []coverage.Interval, model string) bool {
	if model == "" {
		return len(c.Tariff.Pools) == 1
	}
	return slices.ContainsFunc(readings, func(reading coverage.Interval) bool { return reading.Pool == pool && reading.Tokens[model].Total() > 0 })
}

// latestWork returns the start of the newest readings before a time that show work twice, or enough of it once.
func latestWork(readings []coverage.Interval, pool string, before time.Time) (since time.Time, worked bool) {
	for _, reading := range slices.Backward(readings) {
		var tokens int64
		for _, counted := range reading.Tokens {
			tokens += counted.Total()
		}
		if reading.Pool != pool || reading.To.After(before) || tokens == 0 {
			continue
		}
		if tokens >= enoughTokens || !since.IsZero() {
			return reading.From, true
		}
		since = reading.From
	}
	return time.Time{}, false
}
