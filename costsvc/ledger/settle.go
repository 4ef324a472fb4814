package ledger

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/gputoll/gputoll/costsvc/pricing"
)

const (
	// backlogLimit is about how many fresh sightings are settled together.
	backlogLimit = 60_000
	// backlogBuckets is how many are settled together however full they are. A pass also derives the bucket before its first.
	backlogBuckets = 4
	// poll is how often a replica looks whether another has finished its pass.
	poll = 25 * time.Millisecond
)

// Settle derives requests from all sightings that any replica recorded before it was called. It takes the
// buckets that no other replica has claimed, and waits for the rest.
func (l *Ledger) Settle(ctx context.Context) error { return l.settle(ctx, 0) }

// settle may leave the buckets from firstOpen on for later, unless that is zero.
func (l *Ledger) settle(ctx context.Context, firstOpen Bucket) error {
	if l.settler.isFreshEnough(ctx) {
		return nil
	}
	started := time.Now()
	oldest, target, err := l.store.Unsettled(ctx)
	for err == nil && oldest > 0 && oldest <= target {
		var worked, leftOpen bool
		if worked, leftOpen, err = l.settleOnce(ctx, target, firstOpen); leftOpen {
			started = time.Unix(0, firstOpen.Start())
			break
		}
		if err == nil && !worked {
			err = sleep(ctx, poll)
		}
		if err == nil {
			oldest, _, err = l.store.Unsettled(ctx)
		}
	}
	if err == nil {
		l.noteSettled(started)
	} else if ctx.Err() == nil {
		l.settleFailures.Inc()
	}
	return err
}

func (l *Ledger) noteSettled(began time.Time) {
	if l.settler.note(began) {
		l.settledAt.Set(float64(began.Unix()))
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

// exclusively keeps the other passes of this process waiting.
func (l *Ledger) exclusively(ctx context.Context, work func() error) error {
	select {
	case l.passes <- struct{}{}:
		defer func() { <-l.passes }()
		return work()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// settleOnce makes one pass, if there is a backlog to claim. Only the one that reaches the target leaves buckets open.
func (l *Ledger) settleOnce(ctx context.Context, target Cursor, firstOpen Bucket) (worked, leftOpen bool, err error) {
	ctx, release := context.WithCancel(ctx)
	defer release()
	err = l.exclusively(ctx, func() error {
		backlog, err := l.store.Backlog(ctx, max(backlogLimit, backlogBuckets*l.densest)+l.progress.heldBack)
		if worked = len(backlog.Buckets) > 0; err != nil || !worked {
			return err
		}
		if backlog.Through < target {
			firstOpen = 0
		}
		chosen := l.progress.choose(backlog, firstOpen)
		if leftOpen = len(chosen.open) > 0; leftOpen && chosen.through == backlog.After {
			return nil
		}
		derived, err := l.derive(ctx, backlog, chosen)
		if err != nil {
			return err
		}
		l.publishPrices(ctx, derived)
		if err = l.store.Settle(ctx, derived, chosen.through); err == nil {
			l.progress.note(backlog, chosen, derived)
		}
		return err
	})
	if worked && err == nil {
		l.settler.report(nil)
	}
	return worked, leftOpen, err
}

// publishPrices comes before the rows, so that the SQL views never show one without its price.
func (l *Ledger) publishPrices(ctx context.Context, buckets []Derived) {
	subjects := make(map[pricing.Subject]bool)
	for _, derived := range buckets {
		for dimensions := range derived.Totals {
			subjects[dimensions.Subject] = true
		}
	}
	if err := l.store.Log().PublishNew(ctx, slices.Collect(maps.Keys(subjects))); err != nil && ctx.Err() == nil {
		l.logger.Warn("Could not publish new prices; the SQL views show no cost for them until the next try", "error", err)
	}
}
