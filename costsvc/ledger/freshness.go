package ledger

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// settling is when the ledger was last found settled. All that was recorded before it began is.
type settling struct{ began, ended time.Time }

type freshnessKey struct{}

// AsOf lets the reads in a context miss what was recorded after a time. One answer then waits only once.
func AsOf(ctx context.Context, at time.Time) context.Context {
	return context.WithValue(ctx, freshnessKey{}, func(last settling) bool { return last.began.After(at) })
}

// Lagging lets the reads in a context make do with a settling that ended within the lag, and began within twice that.
// Each settling derives the newest buckets again, so on a busy ledger readers that wait for one slow it down.
func Lagging(ctx context.Context, lag time.Duration) context.Context {
	return context.WithValue(ctx, freshnessKey{}, func(last settling) bool { return time.Since(last.ended) < lag && time.Since(last.began) < 2*lag })
}

// settler is how readers follow the settling that Run does in the background.
type settler struct {
	running atomic.Int32
	// wake has a token while a reader waits.
	wake chan struct{}

	mu   sync.Mutex
	last settling
	next *outcome
}

// outcome is that of the next pass. err is set before done is closed.
type outcome struct {
	done chan struct{}
	err  error
}

func (s *settler) isFreshEnough(ctx context.Context) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	suffices, lenient := ctx.Value(freshnessKey{}).(func(settling) bool)
	return lenient && !s.last.began.IsZero() && suffices(s.last)
}

// note reports whether a settling that has just ended is the latest to have begun.
func (s *settler) note(began time.Time) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.last.ended = time.Now(); began.Before(s.last.began) {
		return false
	}
	s.last.began = began
	return true
}

func (s *settler) nextOutcome() *outcome {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next == nil {
		s.next = &outcome{done: make(chan struct{})}
	}
	return s.next
}

func (s *settler) report(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next != nil {
		s.next.err = err
		close(s.next.done)
		s.next = nil
	}
}

// rest waits until a time, or until a reader does, which it reports. However many ask, readers cause at most every other moment's settling.
func (s *settler) rest(ctx context.Context, worked time.Duration, until time.Time) (woken bool) {
	began := time.Now()
	select {
	case <-ctx.Done():
	case <-time.After(time.Until(until)):
	case <-s.wake:
		_ = sleep(ctx, min(worked-time.Since(began), time.Until(until), time.Second)) // the caller looks at the context
		return true
	}
	return false
}

// await returns once all that was recorded before it was called is settled. It leaves the work to Run,
// so a reader that gives up cuts no pass short. Only a ledger that nobody runs is settled on demand.
func (l *Ledger) await(ctx context.Context) error {
	if l.settler.isFreshEnough(ctx) {
		return nil
	}
	started, next := time.Now(), l.settler.nextOutcome()
	oldest, target, err := l.store.Unsettled(ctx)
	for err == nil && oldest > 0 && oldest <= target {
		if l.settler.running.Load() == 0 {
			return l.Settle(ctx)
		}
		// A pass that was only a little late may be enough, and one that leaves no bucket open costs several times as much.
		if l.settler.isFreshEnough(ctx) {
			return nil
		}
		select {
		case l.settler.wake <- struct{}{}:
		default:
		}
		select {
		case <-next.done:
			err = next.err
		case <-ctx.Done():
			err = ctx.Err()
		case <-time.After(10 * poll):
		}
		if next = l.settler.nextOutcome(); err == nil {
			oldest, _, err = l.store.Unsettled(ctx)
		}
	}
	if err == nil {
		l.noteSettled(started)
	}
	return err
}
