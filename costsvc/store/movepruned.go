package store

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/store/clickhouse"
)

// reach is past how far apart the sightings of one request can lie: a cache's lifetime and the longest call.
const reach = day + 3*time.Hour

// copyPruned copies what the servers cannot derive, because its sightings are gone.
func (m *move) copyPruned(ctx context.Context) error {
	pruned, err := m.from.Pruned(ctx)
	if err != nil || pruned.UnixNano() == 0 {
		return err
	}
	pass, err := m.to.NextPass(ctx)
	if err != nil {
		return err
	}
	err = m.eachDay(ctx, "old totals", func(within ledger.Range) error {
		return m.copyTotals(ctx, pass, within.Clip(time.Time{}, pruned))
	})
	if err != nil {
		return err
	}
	return m.mendEdge(ctx, pass, ledger.Range{From: pruned, To: pruned.Add(reach)})
}

func quartersOf(within ledger.Range) (quarters []ledger.Range) {
	for at := within.From; at.Before(within.To); at = at.Add(ledger.Quarter) {
		quarters = append(quarters, ledger.Range{From: at, To: at.Add(ledger.Quarter)})
	}
	return quarters
}

func (m *move) copyTotals(ctx context.Context, pass ledger.Cursor, within ledger.Range) error {
	var all []clickhouse.QuarterTotals
	for _, quarter := range quartersOf(within) {
		rows, err := m.from.Log().Totals(ctx, requestlog.SpanOf(quarter.From, quarter.To), requestlog.ByKey)
		if err != nil {
			return err
		}
		all = append(all, clickhouse.QuarterTotals{Quarter: ledger.QuarterOf(quarter.From), Rows: rows})
	}
	return m.to.ReplaceQuarters(ctx, pass, all)
}

// mendEdge is for pruning that went on during the move. The servers then have derived
// some requests from only a part of their sightings, and get the embedded store's instead.
func (m *move) mendEdge(ctx context.Context, pass ledger.Cursor, edge ledger.Range) error {
	if want, got, err := m.totals(ctx, edge, ledger.ByKey); err != nil || equal(want, got) {
		return err
	}
	for _, quarter := range quartersOf(edge) {
		want, got, err := m.totals(ctx, quarter, ledger.ByKey)
		if err == nil && !equal(want, got) {
			err = m.recopy(ctx, pass, quarter)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (m *move) recopy(ctx context.Context, pass ledger.Cursor, quarter ledger.Range) error {
	first, end := bucketsOf(quarter)
	// The servers can have a request wherever there is a sighting.
	buckets := make(map[ledger.Bucket]ledger.Derived)
	err := m.from.Keys(ctx, first, end-1, nil, func(bucket ledger.Bucket, _ []byte) { buckets[bucket] = ledger.Derive(bucket, nil) })
	stored, storedErr := m.from.BucketsFrom(ctx, first, 1)
	if err := errors.Join(err, storedErr); err != nil {
		return err
	}
	for _, derived := range stored {
		if derived.Bucket < end {
			buckets[derived.Bucket] = derived
		}
	}
	return m.to.ReplaceBuckets(ctx, pass, slices.Collect(maps.Values(buckets)))
}

func bucketsOf(within ledger.Range) (first, end ledger.Bucket) {
	return ledger.BucketOf(within.From.UnixNano()), ledger.BucketOf(within.To.UnixNano())
}
