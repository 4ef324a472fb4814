// Package measuring decides when to fit each day of each measured pool, reads its requests from the ledger, and stores the fits.
// docs/measured-prices.md has the rules.
package measuring

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/pricing"
)

const (
	// Every is the time between two rounds.
	Every = 3 * time.Second
	// patience is how long a fit waits for a day's requests to stop arriving.
	patience = 20 * time.Second
	// A day that is not final is fitted again after refitAfter, or when its requests have grown by half.
	refitAfter = time.Hour
	// busyCalls is the growth between two rounds that makes a day busy.
	busyCalls = 1000
	// importFactor is how many times as many requests a final day must have to be measured again.
	importFactor = 4
)

// Measurer runs on one replica.
type Measurer struct {
	Usage   *ledger.Ledger
	Days    *Days
	Engines func(pool string, models []string) Engines

	// past is the census of the days before yesterday, which is taken again only when pastKey changes.
	past    census
	pastKey pastKey
	waiting map[poolDay]wait
}

type pastKey struct {
	tariff   *pricing.Tariff
	until    int64
	revision ledger.Cursor
}

// wait is a day that is due, with the requests that it had in the last round.
type wait struct {
	since         time.Time
	calls, served int64
	// busy is set for today if it has so many requests that they will not stop, and that settling for each round is costly.
	busy bool
}

// Round fits the days that are due and reports whether it stored any. The tariff has no fits, and is the same pointer while it holds.
// Days for which isClosed is true are left alone.
func (m *Measurer) Round(ctx context.Context, tariff *pricing.Tariff, isClosed func(time.Time) bool) (stored bool, err error) {
	if !slices.ContainsFunc(tariff.Pools, isMeasured) {
		return false, nil
	}
	now := time.Now()
	// Only to tell that nothing more arrives must the ledger be settled.
	if ctx = ledger.AsOf(ctx, now); !slices.ContainsFunc(slices.Collect(maps.Values(m.waiting)), func(w wait) bool { return !w.busy }) {
		ctx = ledger.Lagging(ctx, 12*time.Second)
	}
	all, err := m.census(ctx, tariff, now)
	days, daysErr := m.Days.load(ctx)
	pruned, prunedErr := prunedOf(ctx, m.Usage)
	if err := errors.Join(err, daysErr, prunedErr); err != nil {
		return false, err
	}
	ever := make(map[string]byModel)
	for _, pool := range tariff.Pools {
		ever[pool.Name] = all.within(pool.Name, ledger.Range{From: time.Unix(0, 0), To: now.AddDate(0, 0, 2)})
	}
	waited := m.waiting
	m.waiting = make(map[poolDay]wait)
	for _, key := range slices.SortedFunc(maps.Keys(all), func(a, b poolDay) int { return cmp.Or(cmp.Compare(b.day, a.day), cmp.Compare(a.pool, b.pool)) }) {
		within := dayOf(time.Unix(key.day, 0), tariff.Zone.Location)
		job := &poolJob{usage: m.Usage, tariff: tariff, pool: tariff.Pool(key.pool), census: all, engines: m.Engines, now: now, pruned: pruned}
		job.period = measuredIn(job.pool, within)
		total := all[key].of()
		next := &day{Settings: settingsOf(job.period), At: now, Calls: total.calls, Served: total.served}
		stale := isStale(days[key], next, within)
		if isClosed(within.From) || (!stale && !lacksModel(days[key], all[key], ever[key.pool])) {
			continue
		}
		before, isWaiting := waited[key]
		quiet := isWaiting && !before.busy && before.calls == total.calls && before.served == total.served
		if since := cmp.Or(before.since, now); !quiet && now.Sub(since) < patience {
			grows := isWaiting && total.calls-before.calls > busyCalls
			if last := days[key]; last != nil && !isWaiting {
				grows = total.calls-last.Calls > busyCalls*max(1, int64(now.Sub(last.At)/Every))
			}
			m.waiting[key] = wait{since, total.calls, total.served, before.busy || (grows && within.To.After(now))}
			continue
		}
		next.Final = quiet && !within.To.After(now)
		if !stale { // the models that have a fit keep it
			next = &day{Fits: slices.Clip(days[key].Fits), Settings: next.Settings, At: days[key].At, Final: days[key].Final, Calls: days[key].Calls, Served: days[key].Served}
		}
		if err := m.save(ctx, job, key, within, next, ever[key.pool]); err != nil {
			return stored, fmt.Errorf("pool %s on %s: %w", key.pool, within.From.Format(time.DateOnly), err)
		}
		stored = true
	}
	return stored, nil
}

func (m *Measurer) census(ctx context.Context, tariff *pricing.Tariff, now time.Time) (census, error) {
	past := ledger.Range{From: time.Unix(0, 0), To: dayOf(now.AddDate(0, 0, -1), tariff.Zone.Location).From}
	revision, err := m.Usage.Revision(ctx, past)
	if key := (pastKey{tariff, past.To.Unix(), revision}); err == nil && key != m.pastKey {
		if m.past, err = takeCensus(ctx, m.Usage, tariff, past); err == nil {
			m.pastKey = key
		}
	}
	if err != nil {
		m.pastKey = pastKey{}
		return nil, err
	}
	all, err := takeCensus(ctx, m.Usage, tariff, ledger.Range{From: past.To, To: now.AddDate(0, 0, 2)})
	maps.Copy(all, m.past)
	return all, err
}

// measuredIn returns the last measured period that a day has.
func measuredIn(pool *pricing.Pool, within ledger.Range) (last *pricing.Period) {
	for _, period := range pool.Periods {
		if period.Measured != nil && !within.Clip(period.From, period.Until).IsEmpty() {
			last = period
		}
	}
	return last
}

func settingsOf(period *pricing.Period) string {
	return fmt.Sprint(period.Measured.KVCacheTokens, period.Measured.MaxNumSeqs, period.Measured.Fallback, period.Utilization, period.CachedInputFactor)
}

func isStale(stored, now *day, within ledger.Range) bool {
	switch {
	case stored == nil || stored.Settings != now.Settings:
		return true
	case stored.Final:
		return now.Calls > importFactor*stored.Calls || now.Served > importFactor*stored.Served+enough
	default:
		return !within.To.After(now.At) || 2*now.Calls > 3*stored.Calls || 2*now.Served > 3*stored.Served ||
			(now.At.Sub(stored.At) >= refitAfter && now.Calls != stored.Calls)
	}
}

// lacksModel reports whether a model has no fit, and is new or has had more requests since the last try.
func lacksModel(stored *day, used, ever byModel) bool {
	for model := range used {
		// Each try fits the whole pool, which is cheap only while that is small.
		tried, known := stored.Tried[model]
		evidence, cheap := ever[model].evidence(), used.of().calls < 10*enough
		if !stored.covers(model) && (!known || (evidence > tried && (cheap || 10*evidence > 11*tried))) {
			return true
		}
	}
	return false
}

// evidence rises with each request and with each engine span.
func (t tally) evidence() int64 { return t.calls + t.served }

func (m *Measurer) save(ctx context.Context, job *poolJob, key poolDay, within ledger.Range, next *day, ever byModel) error {
	fits, err := job.fit(ctx, within)
	if err != nil {
		return err
	}
	kept := &day{Fits: next.Fits}
	for _, fit := range fits {
		if fit.Models = slices.DeleteFunc(fit.Models, kept.covers); len(fit.Models) > 0 {
			fit.From, fit.Final, next.Fits = within.From, next.Final, append(next.Fits, fit)
		}
	}
	next.Tried = make(map[string]int64)
	for model := range job.census[key] {
		if !next.covers(model) {
			next.Tried[model] = ever[model].evidence()
		}
	}
	data, err := json.Marshal(next)
	if err != nil {
		return err
	}
	return m.Days.store.SaveFits(ctx, Saved{Pool: key.pool, Day: key.day, Data: data})
}

// prunedOf returns the time before which there are no single requests.
func prunedOf(ctx context.Context, usage *ledger.Ledger) (time.Time, error) {
	log, err := usage.Log(ctx)
	if err != nil {
		return time.Time{}, err
	}
	layout, err := log.Layout(ctx)
	return time.Unix(0, layout.Requests.Since), err
}
