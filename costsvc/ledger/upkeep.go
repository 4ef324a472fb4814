package ledger

import (
	"context"
	"errors"
	"time"
)

const (
	// settleInterval spaces out the settling that no reader waits for. Each bucket is derived fewer times when it is longer.
	settleInterval = 10 * time.Second
	// settleOffset is how far into a bucket that happens. At its very start, the next pass would derive the one before again.
	settleOffset  = BucketWidth / 2
	pruneInterval = time.Hour
)

// Run settles and prunes until the context ends. A retention of zero keeps everything.
// Every replica runs it.
func (l *Ledger) Run(ctx context.Context, retention time.Duration) {
	l.settler.running.Add(1)
	defer l.settler.running.Add(-1)
	nextPrune := time.Now().Add(pruneInterval)
	for woken := false; ctx.Err() == nil; {
		now, firstOpen := time.Now(), Bucket(0)
		if !woken {
			firstOpen = BucketOf(now.Add(-allowedLateness).UnixNano())
		}
		err := l.settle(ctx, firstOpen)
		select {
		case <-l.settler.wake: // readers for whom that was not enough ask again
		default:
		}
		if ctx.Err() == nil {
			l.settler.report(err)
		}
		took := time.Since(now)
		if retention > 0 && now.After(nextPrune) {
			err, nextPrune = errors.Join(err, l.Prune(ctx, now.Add(-retention))), now.Add(pruneInterval)
		}
		if err != nil && ctx.Err() == nil {
			l.logger.Error("Could not keep up the ledger; its sightings are safe and it will try again", "error", err)
			took = time.Second
		}
		// Replicas begin together, so that they share the newest buckets rather than each derive them in turn.
		woken = l.settler.rest(ctx, took, now.Add(-settleOffset).Truncate(settleInterval).Add(settleInterval+settleOffset))
	}
}

// MarkObserved records that a lack of requests in the range means idle GPUs, and not a gap in the record.
func (l *Ledger) MarkObserved(ctx context.Context, within Range) error {
	return l.store.MarkObserved(ctx, within)
}

// Heartbeat marks the present as observed, for a source of usage that is working. The cost service's running does not show that.
func (l *Ledger) Heartbeat(ctx context.Context) error {
	quarter := time.Now().Truncate(Quarter)
	if l.lastHeartbeat.Load() == quarter.Unix() {
		return nil
	}
	err := l.MarkObserved(ctx, Range{quarter, quarter.Add(Quarter)})
	if err == nil {
		l.lastHeartbeat.Store(quarter.Unix())
	}
	return err
}

// Unobserved returns the hours, counted from the start of the range, that have neither a heartbeat nor a request.
func (l *Ledger) Unobserved(ctx context.Context, within Range) ([]Range, error) {
	quarters, err := l.store.Observed(ctx, within)
	var gaps []Range
	for from := within.From; from.Before(within.To) && err == nil; from = from.Add(time.Hour) {
		hour := Range{from, from.Add(time.Hour)}.Intersect(within)
		for len(quarters) > 0 && !quarters[0].Add(Quarter).After(from) {
			quarters = quarters[1:]
		}
		switch {
		case len(quarters) > 0 && quarters[0].Before(hour.To):
		case len(gaps) > 0 && gaps[len(gaps)-1].To.Equal(from):
			gaps[len(gaps)-1].To = hour.To
		default:
			gaps = append(gaps, hour)
		}
	}
	return gaps, err
}

// Revision rises whenever the usage in the range changes.
func (l *Ledger) Revision(ctx context.Context, within Range) (Cursor, error) {
	if err := l.await(ctx); err != nil {
		return 0, err
	}
	return l.store.Revision(ctx, within)
}

// Prune removes the single requests before a time. Totals stay.
func (l *Ledger) Prune(ctx context.Context, before time.Time) error {
	if err := l.Settle(ctx); err != nil {
		return err
	}
	return l.store.Prune(ctx, before)
}
