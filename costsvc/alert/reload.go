package alert

import (
	"slices"
	"time"
)

// Reconfigure replaces the settings and the checks. A check takes over the alerts of the one that had its name.
// Neither the engine nor its pusher may be running.
func (e *Engine) Reconfigure(settings Settings, checks ...Check) {
	e.mu.Lock()
	defer e.mu.Unlock()
	before := e.checks
	e.settings, e.checks = settings, nil
	for _, check := range checks {
		state := &checkState{Check: check, evaluated: time.Now()}
		if i := slices.IndexFunc(before, func(old *checkState) bool { return old.Name == check.Name }); i >= 0 {
			state.alerts, state.evaluated = before[i].alerts, before[i].evaluated
		}
		for _, alert := range state.alerts {
			alert.Runbook = settings.ExternalURL + RunbookRoute + string(alert.Name)
		}
		e.checks = append(e.checks, state)
	}
}

// SetLabels adds labels to every alert that leaves the engine, unless it has its own of that name.
func (e *Engine) SetLabels(labels map[string]string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.labels = labels
}
