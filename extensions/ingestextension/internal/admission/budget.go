// Package admission shares out a fixed amount of memory among requests.
package admission

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

const (
	// maxWait leaves time for a retry within the 10 s that the OpenTelemetry SDKs give an export.
	maxWait = 5 * time.Second
	// A holder may be evicted once it has taken longer than grace, plus the time that its bytes take at minRate.
	grace   = 2 * time.Second
	minRate = 4 << 20 // bytes a second
	// evictionInterval is how often a waiter looks for such holders.
	evictionInterval = 100 * time.Millisecond
)

// ErrBusy means that no room came free in time.
var ErrBusy = errors.New("too many exports are in flight")

// Budget is a weighted semaphore whose waiters evict slow holders. It serves the smallest waiter first, and of
// equals the newest, so that neither large exports nor a queue of stalled senders keep ordinary ones waiting.
type Budget struct {
	mu      sync.Mutex
	free    int
	waiting []*Lease // the next is first
	holding []*Lease // only those that can be evicted, or have been, oldest first
}

// NewBudget returns a budget of the given size.
func NewBudget(size int) *Budget { return &Budget{free: size} }

// Lease is a share of a Budget.
type Lease struct {
	budget  *Budget
	size    int
	granted chan struct{}
	evict   func()
	due     time.Time
	evicted bool
}

// Acquire waits for a share. Until Keep or Release, evict may be called once, to make the holder give up.
// It must not block or use the budget. With nil, the holder is never evicted.
func (b *Budget) Acquire(ctx context.Context, size int, evict func()) (*Lease, error) {
	l := &Lease{budget: b, size: size, evict: evict, granted: make(chan struct{})}
	b.mu.Lock()
	at, _ := slices.BinarySearchFunc(b.waiting, size, func(w *Lease, size int) int { return w.size - size })
	b.waiting = slices.Insert(b.waiting, at, l)
	b.grant()
	b.mu.Unlock()
	select {
	case <-l.granted:
		return l, nil
	default:
	}

	ctx, cancel := context.WithTimeout(ctx, maxWait)
	defer cancel()
	ticker := time.NewTicker(evictionInterval)
	defer ticker.Stop()
	for {
		b.evictFor(l)
		select {
		case <-l.granted:
			return l, nil
		case <-ticker.C:
		case <-ctx.Done():
			b.mu.Lock()
			defer b.mu.Unlock()
			at := slices.Index(b.waiting, l)
			if at < 0 {
				return l, nil
			}
			b.waiting = slices.Delete(b.waiting, at, at+1)
			return nil, ErrBusy
		}
	}
}

// Waiting returns the number of waiters.
func (b *Budget) Waiting() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.waiting)
}

func (b *Budget) grant() {
	for len(b.waiting) > 0 && b.waiting[0].size <= b.free {
		l := b.waiting[0]
		b.waiting = slices.Delete(b.waiting, 0, 1)
		b.free -= l.size
		if l.evict != nil {
			l.due, b.holding = time.Now().Add(grace), append(b.holding, l)
		}
		close(l.granted)
	}
}

// evictFor evicts as many overdue holders as the next waiter needs.
func (b *Budget) evictFor(waiter *Lease) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.waiting) == 0 || b.waiting[0] != waiter {
		return
	}
	lacking := waiter.size - b.free
	for _, l := range b.holding {
		if l.evicted {
			lacking -= l.size
		}
	}
	for _, l := range b.holding {
		if lacking > 0 && !l.evicted && time.Now().After(l.due) {
			l.evicted, lacking = true, lacking-l.size
			l.evict()
		}
	}
}

// Progress gives the holder more time, for bytes that have arrived.
func (l *Lease) Progress(bytes int) {
	l.budget.mu.Lock()
	defer l.budget.mu.Unlock()
	l.due = l.due.Add(time.Duration(bytes) * time.Second / minRate)
}

// Keep ends the time in which the holder can be evicted, and gives back what it holds beyond size.
func (l *Lease) Keep(size int) {
	b := l.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if at := slices.Index(b.holding, l); at >= 0 {
		b.holding = slices.Delete(b.holding, at, at+1)
	}
	size = min(size, l.size)
	b.free, l.size = b.free+l.size-size, size
	b.grant()
}

// Release gives the share back. It may be called again, and on nil.
func (l *Lease) Release() {
	if l != nil {
		l.Keep(0)
	}
}
