// Package notify writes alerts as Alertmanager, Slack and webhooks read them, posts them, and keeps the log of what was sent.
package notify

import (
	"time"

	"github.com/prometheus/common/model"
)

// Alert is an alert as receivers see it.
type Alert struct {
	// Key identifies it whatever alerts.labels says.
	Key  string `json:"key"`
	Name string `json:"name"`
	// Labels are all but alertname and service.
	Labels  map[string]string `json:"labels"`
	Summary string            `json:"summary"`
	Fix     string            `json:"fix"`
	Runbook string            `json:"runbook"`
	// Why is the page's view that explains it, if there is one.
	Why   string    `json:"why,omitempty"`
	Since time.Time `json:"since"`
	// Ended is zero while it fires.
	Ended time.Time `json:"ended,omitzero"`
}

func (a Alert) firing() bool { return a.Ended.IsZero() }

func (a Alert) labelSet() model.LabelSet {
	set := model.LabelSet{model.AlertNameLabel: model.LabelValue(a.Name), "service": "gputoll"}
	for name, value := range a.Labels {
		set[model.LabelName(name)] = model.LabelValue(value)
	}
	return set
}

// Message is what one post says. For Slack and webhooks, its alerts have one name.
type Message struct {
	// News is never empty. Ongoing are the alerts of the same name that the receiver knows to be firing.
	News, Ongoing []Alert
	// ExternalURL is where people open gputoll.
	ExternalURL string
}
