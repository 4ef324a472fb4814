package alert

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/gputoll/gputoll/internal/transport/outbound"
)

const (
	pushTimeout = 10 * time.Second
	resendEvery = time.Minute
	// leases is how many re-sends may be missed before Alertmanager resolves an alert by itself.
	leases = 5
)

// Pusher keeps Alertmanagers informed of the firing alerts.
type Pusher struct {
	engine    *Engine
	client    *http.Client
	receivers []*receiver
}

// receiver is one Alertmanager. Each has its own record, so that one that is down holds up no other.
type receiver struct {
	url, name string
	// told are the alerts that it may believe to be firing.
	told     map[ID]*toldAlert
	accepted time.Time
	failing  bool
	failures prometheus.Counter
}

type toldAlert struct {
	Alert
	// resolved is zero while the alert fires.
	resolved time.Time
	// posted is set once this replica has told of it.
	posted bool
}

type postableAlert struct {
	Labels      prometheus.Labels `json:"labels"`
	Annotations annotations       `json:"annotations"`
	StartsAt    time.Time         `json:"startsAt"`
	EndsAt      time.Time         `json:"endsAt"`
	Generator   string            `json:"generatorURL"`
}

type annotations struct {
	Summary     string `json:"summary"`
	Description string `json:"description"`
	Runbook     string `json:"runbook_url"`
}

// NewPusher returns a pusher to the Alertmanagers at the addresses. An address may hold a user and password.
func NewPusher(engine *Engine, addresses []string, client *http.Client, registry prometheus.Registerer) *Pusher {
	failures := promauto.With(registry).NewCounterVec(prometheus.CounterOpts{
		Name: "gputoll_alertmanager_failures_total", Help: "Pushes that an Alertmanager did not accept.",
	}, []string{"alertmanager"})
	const route = "/api/v2/alerts"
	p := &Pusher{engine: engine, client: client}
	for _, address := range addresses {
		name := outbound.Shown(address)
		p.receivers = append(p.receivers, &receiver{
			url: strings.TrimSuffix(strings.TrimRight(address, "/"), route) + route, name: name,
			told: make(map[ID]*toldAlert), failures: failures.WithLabelValues(name),
		})
	}
	return p
}

// Run pushes until the context ends. It resolves nothing at the end: a restart is no recovery.
func (p *Pusher) Run(ctx context.Context) {
	var running sync.WaitGroup
	for _, r := range p.receivers {
		running.Go(func() { every(ctx, p.engine.pace(), func() { p.update(ctx, r) }) })
	}
	running.Wait()
}

func (p *Pusher) update(ctx context.Context, r *receiver) {
	now := time.Now()
	resend := min(p.engine.settings.Interval, resendEvery)
	const lease = leases * resendEvery
	changed := r.note(p.engine.Alerts(), now)
	// Past its lease an alert has resolved by itself, which also bounds what a long outage leaves here.
	maps.DeleteFunc(r.told, func(_ ID, told *toldAlert) bool { return !told.resolved.IsZero() && now.Sub(told.resolved) > lease })
	due := r.due(p.engine)
	if len(due) == 0 || (!changed && !r.failing && now.Sub(r.accepted) < resend) {
		return
	}
	var batch []postableAlert
	for _, told := range due {
		alert := postableAlert{
			Labels: told.flatLabels(), Annotations: annotations{told.Summary, told.Fix, told.Runbook},
			StartsAt: told.Since, EndsAt: told.resolved, Generator: p.engine.settings.ExternalURL + "/",
		}
		alert.Labels["alertname"], alert.Labels["service"] = string(told.Name), "gputoll"
		if told.resolved.IsZero() {
			alert.EndsAt = now.Add(lease)
		}
		batch = append(batch, alert)
	}
	err := p.post(ctx, r.url, batch)
	switch {
	case err == nil:
		r.accepted = now
		for _, told := range due {
			if told.posted = true; !told.resolved.IsZero() {
				delete(r.told, told.ID)
			}
		}
	case ctx.Err() == nil:
		if r.failures.Inc(); !r.failing {
			p.engine.logger.Error("Could not push alerts; it will try again", "alertmanager", r.name, "error", err)
		}
	}
	r.failing = err != nil
}

// note brings the record up to date and reports whether an alert began or ended.
func (r *receiver) note(alerts []Alert, now time.Time) (changed bool) {
	firing := make(map[ID]bool)
	for _, alert := range alerts {
		if alert.State == Firing {
			before, known := r.told[alert.ID]
			changed = changed || !known || !before.resolved.IsZero()
			r.told[alert.ID], firing[alert.ID] = &toldAlert{Alert: alert, posted: known && before.posted}, true
		}
	}
	for id, told := range r.told {
		if !firing[id] && told.resolved.IsZero() {
			told.resolved, changed = now, true
		}
	}
	return changed
}

// due returns what to post. A follower only ends the alerts that it has told of itself.
func (r *receiver) due(engine *Engine) (due []*toldAlert) {
	speaks := engine.speaks()
	for _, told := range r.told {
		if firing := told.resolved.IsZero(); (firing && speaks) || (!firing && (speaks || told.posted) && engine.mayResolve(told.resolved)) {
			due = append(due, told)
		}
	}
	return due
}

func (p *Pusher) post(ctx context.Context, address string, batch []postableAlert) error {
	body, err := json.Marshal(batch)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, pushTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return outbound.Cause(err)
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := p.client.Do(request)
	if err != nil {
		return outbound.Cause(err)
	}
	defer response.Body.Close()
	switch {
	case response.StatusCode/100 != 2:
		return fmt.Errorf("it answered %s", response.Status)
	case response.Request != nil && response.Request.Method != http.MethodPost:
		return errors.New("it redirected, which drops the alerts: use the address that it redirects to")
	}
	return nil
}
