package alert

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"
)

const (
	// Remembered is how long saved alerts count. After a longer stop, conditions must hold for Settings.For again.
	Remembered = time.Hour
	// A replica saves its alerts at least every saveEvery, and is taken for gone after goneAfter.
	saveEvery, goneAfter = 20 * time.Second, time.Minute
	exchangeTimeout      = 10 * time.Second
	// leaders owns the alerts of the checks that only the leader runs.
	leaders = ""
)

// Saved are the alerts of one owner, as JSON by check.
type Saved struct {
	Owner string
	At    time.Time
	Data  []byte
}

// Store carries alerts from one replica to the others, and across restarts.
type Store interface {
	// SaveAlerts replaces the owner's. It may drop any that are older than Remembered.
	SaveAlerts(ctx context.Context, saved Saved) error
	SavedAlerts(ctx context.Context) ([]Saved, error)
}

// Sharer makes an engine one of several. Each runs its own Local checks, the leader runs the rest, and all show the same alerts.
type Sharer struct {
	engine  *Engine
	store   Store
	replica string

	// Only Run uses these.
	restored bool
	saved    map[string]Saved
	// A replica that has saved since horizon is alive.
	horizon time.Time
}

// NewSharer makes the engine a follower. The replica's name should outlast a restart.
func NewSharer(engine *Engine, store Store, replica string) *Sharer {
	engine.following = true
	return &Sharer{engine: engine, store: store, replica: replica, saved: make(map[string]Saved)}
}

// Run runs the Local checks and exchanges alerts until the context ends. As leader, it runs the other checks too.
func (s *Sharer) Run(ctx context.Context, leader bool) {
	if !leader {
		s.engine.setFollowing(true)
	}
	s.exchange(ctx) // still as a follower, so that a new leader carries on from the last one's alerts
	s.engine.setFollowing(!leader)
	clear(s.saved)
	var running sync.WaitGroup
	running.Go(func() { s.engine.Run(ctx) })
	every(ctx, s.engine.pace(), func() { s.exchange(ctx) })
	running.Wait()
}

// exchange logs nothing: the Local check of the store reports a failure.
func (s *Sharer) exchange(ctx context.Context) {
	limited, cancel := context.WithTimeout(ctx, exchangeTimeout)
	defer cancel()
	err := s.load(limited)
	if err == nil {
		err = s.save(limited, s.replica, true)
	}
	if err == nil && !s.engine.isFollowing() {
		err = s.save(limited, leaders, false)
	}
	if ctx.Err() == nil {
		s.engine.mu.Lock()
		defer s.engine.mu.Unlock()
		// What this replica saved before its start is out of date once its checks have run.
		s.restored = true
		if s.engine.cutOff = err != nil; err != nil {
			s.engine.lastCutOff = time.Now()
		}
	}
}

func (s *Sharer) load(ctx context.Context) error {
	all, err := s.store.SavedAlerts(ctx)
	if err != nil {
		return err
	}
	e := s.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	// Nobody could save during an outage, so the others get time to come back too.
	if s.horizon.IsZero() || time.Since(e.lastCutOff) > goneAfter {
		s.horizon = time.Now().Add(-goneAfter)
	}
	e.elsewhere = nil
	for _, saved := range all {
		var byCheck map[string][]Alert
		switch {
		// What cannot be read is passed over, and replaced at the next saving.
		case time.Since(saved.At) > Remembered || json.Unmarshal(saved.Data, &byCheck) != nil:
		case saved.Owner == leaders && e.following:
			if saved.At.After(e.ledUntil) {
				e.ledUntil = time.Time{}
			}
			e.restore(byCheck, false)
		case saved.Owner == s.replica && !s.restored:
			e.restore(byCheck, true)
		case saved.Owner != leaders && saved.Owner != s.replica && saved.At.After(s.horizon):
			for _, alerts := range byCheck {
				e.elsewhere = append(e.elsewhere, alerts...)
			}
		}
	}
	return nil
}

func (s *Sharer) save(ctx context.Context, owner string, local bool) error {
	data, err := json.Marshal(s.engine.byCheck(local))
	if err == nil {
		s.saved[owner], err = s.saveIfDue(ctx, s.saved[owner], owner, data)
	}
	return err
}

// saveIfDue returns what the store has afterwards.
func (s *Sharer) saveIfDue(ctx context.Context, last Saved, owner string, data []byte) (Saved, error) {
	if bytes.Equal(last.Data, data) && time.Since(last.At) < saveEvery {
		return last, nil
	}
	saved := Saved{owner, time.Now(), data}
	if err := s.store.SaveAlerts(ctx, saved); err != nil {
		return last, err
	}
	return saved, nil
}

// Reachable is the Local check of the store, without which there is no leader to run the others.
func Reachable(ping func(context.Context) error) Check {
	return Check{Name: "storage", Local: true, Run: func(ctx context.Context, _ time.Time, _ *Findings) error {
		return ping(ctx)
	}}
}

func (e *Engine) byCheck(local bool) map[string][]Alert {
	e.mu.Lock()
	defer e.mu.Unlock()
	byCheck := make(map[string][]Alert)
	for _, check := range e.checks {
		if check.Local == local && len(check.alerts) > 0 {
			byCheck[check.Name] = check.list()
			slices.SortFunc(byCheck[check.Name], compareAlerts)
		}
	}
	return byCheck
}

// restore needs mu held.
func (e *Engine) restore(byCheck map[string][]Alert, local bool) {
	for _, check := range e.checks {
		if check.Local == local {
			check.alerts = make(map[ID]*Alert)
			for _, alert := range byCheck[check.Name] {
				alert.adopted, check.alerts[alert.ID] = time.Now(), &alert
			}
		}
	}
}

func (e *Engine) setFollowing(following bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, check := range e.checks {
		if e.following && !following && !check.Local {
			check.takeOver()
		}
	}
	if following && !e.following {
		e.ledUntil = time.Now()
	}
	e.following = following
}

func (c *checkState) takeOver() {
	c.evaluated = time.Now() // or a new leader would seem far behind
	for _, alert := range c.alerts {
		alert.adopted = time.Now()
	}
	if c.Forget != nil {
		c.Forget()
	}
}

func (e *Engine) isFollowing() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.following
}

// speaks reports whether this replica tells the world. One that is cut off cannot count on there being a leader.
func (e *Engine) speaks() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return !e.following || e.cutOff
}

// mayResolve reports whether every replica must by now know of an end that this one saw at a time.
// Until then another would raise the alert again.
func (e *Engine) mayResolve(ended time.Time) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return !e.cutOff && !e.isRecovering() && (!e.following || time.Since(ended) > e.newsDelay())
}

// newsDelay is how long it takes until news is saved, loaded and pushed.
func (e *Engine) newsDelay() time.Duration { return 3 * e.pace() }

// isRecovering holds after an outage, until each replica's checks have run and their news has spread. It needs mu held.
func (e *Engine) isRecovering() bool {
	return time.Since(e.lastCutOff) <= e.newsDelay()+e.settings.Interval+e.pace()
}
