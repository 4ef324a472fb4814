package alert

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/gputoll/gputoll/costsvc/internal/notify"
	"github.com/gputoll/gputoll/internal/transport/costapi"
)

// stopGrace lets a post that is under way at a stop or reload be answered and noted, so that it is not repeated.
const stopGrace = 2 * time.Second

// Pusher keeps Alertmanagers, Slack and webhooks informed of the alerts.
type Pusher struct {
	engine *Engine
	client *http.Client
	// The failures of Alertmanagers have their own metric.
	alertmanagerFailures, otherFailures *prometheus.CounterVec

	// mu guards the list, for Test.
	mu        sync.Mutex
	receivers []*receiver
}

// receiver has its own record, so that one that is down holds up no other.
type receiver struct {
	notify.Receiver
	schedule schedule
	failures prometheus.Counter
	failing  bool
	// notBefore is what it asked for in Retry-After.
	notBefore time.Time
}

// schedule decides what a receiver is told, and when.
type schedule interface {
	// next has no news when nothing is due.
	next(ctx context.Context, now time.Time) notify.Message
	// posted follows each attempt at what next returned.
	posted(ctx context.Context, message notify.Message, accepted bool)
}

// NewPusher returns a pusher to the Alertmanagers at the addresses. An address may hold a user and password.
func NewPusher(engine *Engine, addresses []string, client *http.Client, registry prometheus.Registerer) *Pusher {
	p := &Pusher{
		engine: engine, client: client,
		alertmanagerFailures: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "gputoll_alertmanager_failures_total", Help: "Pushes that an Alertmanager did not accept.",
		}, []string{"alertmanager"}),
		otherFailures: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "gputoll_notification_failures_total", Help: "Messages that Slack or a webhook did not accept.",
		}, []string{"receiver"}),
	}
	if registry != nil {
		registry.MustRegister(p.alertmanagerFailures, p.otherFailures)
	}
	p.Reconfigure(addresses, registry)
	return p
}

// Reconfigure replaces the receivers with Alertmanagers. The pusher must not be running.
func (p *Pusher) Reconfigure(addresses []string, _ prometheus.Registerer) {
	p.SetReceivers(notify.Receivers(notify.Alertmanager, addresses...), nil)
}

// SetReceivers replaces the receivers. One that stays is still told when its alerts resolve.
// Slack and webhooks need the engine's sharer, in whose store they note what was sent. The pusher must not be running.
func (p *Pusher) SetReceivers(receivers []notify.Receiver, sharer *Sharer) {
	p.mu.Lock()
	defer p.mu.Unlock()
	before := p.receivers
	p.receivers = nil
	for _, target := range receivers {
		r := &receiver{}
		if i := slices.IndexFunc(before, func(old *receiver) bool { return old.ID() == target.ID() }); i >= 0 {
			*r = *before[i]
		} else if target.Kind == notify.Alertmanager {
			r.schedule = &renewals{engine: p.engine, told: make(map[ID]*toldAlert)}
		} else {
			r.schedule = newNotifications(sharer, target)
		}
		failures := p.otherFailures
		if target.Kind == notify.Alertmanager {
			failures = p.alertmanagerFailures
		}
		r.Receiver, r.failures = target, failures.WithLabelValues(target.Name)
		p.receivers = append(p.receivers, r)
	}
}

// Run pushes until the context ends. It resolves nothing at the end: a restart is no recovery.
func (p *Pusher) Run(ctx context.Context) {
	posting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(stopGrace, cancel) })()
	var running sync.WaitGroup
	for _, r := range p.receivers {
		running.Go(func() { every(ctx, p.engine.pace(), func() { p.update(ctx, posting, r) }) })
	}
	running.Wait()
}

func (p *Pusher) update(ctx, posting context.Context, r *receiver) {
	message := r.schedule.next(ctx, time.Now())
	if len(message.News) == 0 || time.Now().Before(r.notBefore) || ctx.Err() != nil {
		return
	}
	message.ExternalURL = p.engine.settings.ExternalURL
	wait, err := r.Post(posting, p.client, message)
	r.schedule.posted(posting, message, err == nil)
	if err != nil && ctx.Err() == nil {
		if r.failures.Inc(); !r.failing {
			p.engine.logger.Error("Could not push alerts; it will try again", "receiver", r.Name, "error", err)
		}
	}
	r.failing, r.notBefore = err != nil, time.Now().Add(wait)
}

// Test posts a made-up alert to every receiver, once. An Alertmanager resolves it after five minutes, and a webhook is told of its end at once.
func (p *Pusher) Test(ctx context.Context) []costapi.Delivery {
	p.mu.Lock()
	receivers := p.receivers
	p.mu.Unlock()
	p.engine.mu.Lock()
	externalURL := p.engine.settings.ExternalURL
	p.engine.mu.Unlock()
	test := p.engine.outgoing(Alert{
		Condition: Condition{ID: ID{Name: "TestAlert"}, Severity: Warning, Summary: "This is a test of gputoll's alerts.", Fix: "Nothing is wrong: someone ran gputoll alerts test."},
		Since:     time.Now(), Runbook: externalURL + RunbookRoute + "TestAlert",
	}, time.Time{})
	deliveries := make([]costapi.Delivery, len(receivers))
	var posts sync.WaitGroup
	for i, r := range receivers {
		posts.Go(func() {
			message := notify.Message{News: []notify.Alert{test}, ExternalURL: externalURL}
			_, err := r.Post(ctx, p.client, message)
			if err == nil && r.Kind == notify.Webhook {
				message.News[0].Ended = time.Now()
				_, err = r.Post(ctx, p.client, message)
			}
			if deliveries[i].Receiver = r.Name; err != nil {
				deliveries[i].Error = err.Error()
			}
		})
	}
	posts.Wait()
	return deliveries
}

func (id ID) key() string {
	key, _ := json.Marshal(id) // strings cannot fail
	return string(key)
}

func (e *Engine) outgoing(a Alert, ended time.Time) notify.Alert {
	return notify.Alert{
		Key: a.key(), Name: string(a.Name), Labels: e.flatLabels(&a), Summary: a.Summary, Fix: a.Fix, Runbook: a.Runbook, Why: a.Why, Since: a.Since, Ended: ended,
	}
}
