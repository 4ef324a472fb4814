package alert

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/gputoll/gputoll/costsvc/internal/notify"
)

const (
	// logOwner begins the names under which replicas save their logs of what was sent.
	logOwner   = "sent to "
	maxBackoff = 2 * time.Minute
)

// notifications is the schedule of Slack or a webhook, where every post reaches people: each beginning and each end is told once.
type notifications struct {
	sharer *Sharer
	// prefix begins the owner of each replica's copy of the log.
	prefix string
	log    notify.Log
	saved  Saved
	// groups are by alert name.
	groups map[string]*group
}

type group struct {
	// due is zero while there is no news. quietUntil spaces the messages.
	due, quietUntil time.Time
	backoff         time.Duration
}

func newNotifications(sharer *Sharer, to notify.Receiver) *notifications {
	return &notifications{sharer: sharer, prefix: logOwner + to.ID() + " by ", log: notify.Log{}, groups: make(map[string]*group)}
}

// groupWait outlasts an evaluation, so that the alerts of one incident gather. By then the other replicas know of them too.
func (n *notifications) groupWait() time.Duration { return 4 * n.sharer.engine.pace() }

// next returns one group at a time, which keeps within Slack's message a second.
func (n *notifications) next(ctx context.Context, now time.Time) (message notify.Message) {
	engine := n.sharer.engine
	var untold map[string]notify.Message
	if loaded := n.exchange(ctx); engine.notifies(loaded) {
		var firing []notify.Alert
		pending := make(map[string]bool)
		for _, alert := range engine.Alerts() {
			if pending[alert.key()] = alert.State == Pending; alert.State == Firing {
				firing = append(firing, engine.outgoing(alert, time.Time{}))
			}
		}
		untold = n.log.Untold(firing, pending, now)
	}
	for name, g := range n.groups {
		if len(untold[name].News) == 0 {
			g.due, g.backoff = time.Time{}, 0
		}
	}
	var oldest time.Time
	for _, name := range slices.Sorted(maps.Keys(untold)) {
		if n.groups[name] == nil {
			n.groups[name] = &group{}
		}
		g := n.groups[name]
		if g.due.IsZero() {
			g.due = now.Add(max(n.groupWait(), g.quietUntil.Sub(now)))
		}
		if !g.due.After(now) && (oldest.IsZero() || g.due.Before(oldest)) {
			message, oldest = untold[name], g.due
		}
	}
	return message
}

// posted backs off by group, so that a message which is always refused holds up no other.
func (n *notifications) posted(ctx context.Context, message notify.Message, accepted bool) {
	g, pace := n.groups[message.News[0].Name], n.sharer.engine.pace()
	if !accepted {
		g.backoff = min(max(2*g.backoff, pace), maxBackoff)
		g.due = time.Now().Add(g.backoff)
		return
	}
	*g = group{quietUntil: time.Now().Add(3 * n.groupWait())}
	n.log.Record(message)
	n.exchange(ctx)
}

// exchange merges the other replicas' logs and saves this one's. It reports whether it could read them.
// The Local check of the store reports failures, and the next exchange makes up for them.
func (n *notifications) exchange(ctx context.Context) (loaded bool) {
	ctx, cancel := context.WithTimeout(ctx, exchangeTimeout)
	defer cancel()
	all, err := n.sharer.store.SavedAlerts(ctx)
	if err != nil {
		return false
	}
	for _, saved := range all {
		if strings.HasPrefix(saved.Owner, n.prefix) && time.Since(saved.At) <= Remembered {
			n.log.Merge(saved.Data)
		}
	}
	// An end outlasts every saved copy that still has the alert firing.
	n.log.Expire(time.Now().Add(-2 * Remembered))
	if data, err := n.log.Encode(); err == nil && len(n.log) > 0 {
		n.saved, _ = n.sharer.saveIfDue(ctx, n.saved, n.prefix+n.sharer.replica, data)
	}
	return true
}

// notifies reports whether this replica writes to Slack and webhooks. That is the leader, or the last one while the store is down.
func (e *Engine) notifies(hasLog bool) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.cutOff {
		return !e.following || !e.ledUntil.IsZero()
	}
	return hasLog && !e.following && !e.isRecovering()
}
