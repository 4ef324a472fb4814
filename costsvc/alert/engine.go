package alert

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"
)

// checkTimeout turns a source that hangs into one that fails.
const checkTimeout = time.Minute

// Settings are the engine's configuration.
type Settings struct {
	Interval, For time.Duration
	// ExternalURL is where people open gputoll.
	ExternalURL string
}

// Engine runs checks and keeps the state of their alerts. It is safe for concurrent use.
type Engine struct {
	settings Settings
	logger   *slog.Logger

	mu     sync.Mutex
	checks []*checkState
	// A Sharer sets these. elsewhere are the alerts of other replicas' Local checks.
	following, cutOff bool
	elsewhere         []Alert
	// lastCutOff is when an exchange last failed.
	lastCutOff time.Time
	// ledUntil is when this replica lost the lead. It is zero once another is known to have led since.
	ledUntil time.Time
	// labels are alerts.labels.
	labels map[string]string
}

type checkState struct {
	Check
	alerts    map[ID]*Alert
	evaluated time.Time
}

func (c *checkState) list() (alerts []Alert) {
	for _, alert := range c.alerts {
		alerts = append(alerts, *alert)
	}
	return alerts
}

// NewEngine returns an engine that has found nothing yet.
func NewEngine(settings Settings, logger *slog.Logger, checks ...Check) *Engine {
	e := &Engine{settings: settings, logger: logger}
	for _, check := range checks {
		e.checks = append(e.checks, &checkState{Check: check, alerts: make(map[ID]*Alert), evaluated: time.Now()})
	}
	return e
}

// Run evaluates until the context ends. Each check keeps its own pace, so that a slow source delays no other.
func (e *Engine) Run(ctx context.Context) {
	var running sync.WaitGroup
	for _, check := range e.checks {
		if check.Local || !e.isFollowing() {
			running.Go(func() { every(ctx, max(e.settings.Interval, check.Every), func() { e.evaluate(ctx, check) }) })
		}
	}
	running.Wait()
}

// pace is how often news of the alerts is passed on.
func (e *Engine) pace() time.Duration { return min(e.settings.Interval, 5*time.Second) }

func every(ctx context.Context, interval time.Duration, do func()) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for ctx.Err() == nil {
		do()
		select {
		case <-ctx.Done():
		case <-ticker.C:
		}
	}
}

func (e *Engine) evaluate(ctx context.Context, check *checkState) {
	now := time.Now()
	limited, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	var found Findings
	err := check.Run(limited, now, &found)
	if ctx.Err() != nil {
		return
	}
	if err != nil {
		found.Raise(CheckFailing, Labels{Component: check.Name}, Critical,
			"The "+check.Name+" check cannot run, so its alerts neither fire nor resolve: "+err.Error(),
			"Check the disk under data_dir, or the servers under storage.")
	}

	e.mu.Lock()
	defer e.mu.Unlock()
	next := make(map[ID]*Alert, len(found.active))
	for _, condition := range found.active {
		alert := cmp.Or(check.alerts[condition.ID], &Alert{State: Pending, Since: now, Runbook: e.settings.ExternalURL + RunbookRoute + string(condition.Name)})
		alert.Condition, alert.Stale, alert.adopted, next[condition.ID] = condition, false, time.Time{}, alert
		if onset, known := found.onsets[condition.ID]; known {
			alert.explain(onset, e.settings.ExternalURL)
		}
		if alert.State == Pending && now.Sub(alert.Since) >= e.settings.For {
			alert.State = Firing
			e.logger.Warn("An alert is firing", "alert", alert.Name, "summary", alert.Summary, "fix", alert.Fix)
		}
	}
	for id, alert := range check.alerts {
		switch {
		case next[id] != nil:
		case err != nil || found.isUnknown(id) || now.Before(alert.adopted.Add(check.Warmup[id.Name])):
			alert.Stale, next[id] = true, alert
		case alert.State == Firing:
			e.logger.Info("An alert has resolved", "alert", alert.Name, "was", alert.Summary)
		}
	}
	check.alerts, check.evaluated = next, now
}

// RunbookRoute is followed by an alert's name.
const RunbookRoute = "/runbooks/"

// Alerts returns the firing alerts and then the pending ones.
func (e *Engine) Alerts() []Alert {
	e.mu.Lock()
	defer e.mu.Unlock()
	alerts := append([]Alert{}, e.elsewhere...)
	for _, check := range e.checks {
		alerts = append(alerts, check.list()...)
	}
	slices.SortFunc(alerts, compareAlerts)
	// Of an alert that several replicas have, the oldest stands.
	seen := make(map[ID]bool)
	return slices.DeleteFunc(alerts, func(alert Alert) bool {
		repeat := seen[alert.ID]
		seen[alert.ID] = true
		return repeat
	})
}

func compareAlerts(a, b Alert) int {
	return cmp.Or(cmp.Compare(a.State, b.State), cmp.Compare(a.Severity, b.Severity), a.compare(b.ID), a.Since.Compare(b.Since))
}

// evaluated is when the check that is furthest behind last ran.
func (e *Engine) evaluated() time.Time {
	e.mu.Lock()
	defer e.mu.Unlock()
	oldest := time.Now()
	for _, check := range e.checks {
		if check.evaluated.Before(oldest) {
			oldest = check.evaluated
		}
	}
	return oldest
}
