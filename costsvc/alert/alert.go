// Package alert finds what is wrong, says what to change, and tells Alertmanager, Slack and webhooks. docs/alerts.md lists the alerts.
package alert

import (
	"cmp"
	"context"
	"slices"
	"time"
)

// Name is the kind of an alert, and the name of its runbook.
type Name string

// The alerts.
const (
	ZeroSpend           Name = "ZeroSpend"
	QueueBacklog        Name = "QueueBacklog"
	LowCoverage         Name = "LowCoverage"
	LowMatchRate        Name = "LowMatchRate"
	DataDropped         Name = "DataDropped"
	LangfuseRefusesKeys Name = "LangfuseRefusesKeys"
	TargetDown          Name = "TargetDown"
	ReplicaMismatch     Name = "ReplicaMismatch"
	TeamBudget          Name = "TeamBudget"
	CheckFailing        Name = "CheckFailing"
	DiskFilling         Name = "DiskFilling"
	RequestsFlagged     Name = "RequestsFlagged"
	SpendSpike          Name = "SpendSpike"
	SlowRequests        Name = "SlowRequests"
	ReplicaSilent       Name = "ReplicaSilent"
	HighCoverage        Name = "HighCoverage"
)

// Names lists them all.
var Names = []Name{
	ZeroSpend, QueueBacklog, LowCoverage, LowMatchRate, DataDropped, LangfuseRefusesKeys, TargetDown, ReplicaMismatch, TeamBudget, CheckFailing,
	DiskFilling, RequestsFlagged, SpendSpike, SlowRequests, ReplicaSilent, HighCoverage,
}

// Severity says how soon someone should look. It never changes while an alert lasts, because Alertmanager would see a new one.
type Severity string

// The severities. Critical means that usage or traces are being lost, or soon will be.
const (
	Warning  Severity = "warning"
	Critical Severity = "critical"
)

// State is pending until a condition has held for long enough.
type State string

// The states.
const (
	Pending State = "pending"
	Firing  State = "firing"
)

// Labels tell alerts of one name apart. Figures belong in the summary.
type Labels struct {
	Cause string `json:"cause,omitempty"`
	Queue string `json:"queue,omitempty"`
	Pool  string `json:"pool,omitempty"`
	Model string `json:"model,omitempty"`
	Team  string `json:"team,omitempty"`
	// Key is the beginning of an API key's hash, and Replica the name in an engine's spans.
	Key     string `json:"key,omitempty"`
	Replica string `json:"replica,omitempty"`
	// Component is an exporter, a Langfuse project, one of LiteLLM's queues, a disk or a check.
	Component string `json:"component,omitempty"`
	// Target is the replica, proxy or collector that was scraped.
	Target string `json:"target,omitempty"`
}

// Label is one of Labels.
type Label struct{ Name, Value string }

func (l Labels) all() []Label {
	return []Label{
		{"cause", l.Cause},
		{"queue", l.Queue},
		{"pool", l.Pool},
		{"model", l.Model},
		{"team", l.Team},
		{"key", l.Key},
		{"replica", l.Replica},
		{"component", l.Component},
		{"target", l.Target},
	}
}

// List returns the labels that are set.
func (l Labels) List() []Label {
	return slices.DeleteFunc(l.all(), func(label Label) bool { return label.Value == "" })
}

func (l Labels) includes(part Labels) bool {
	return slices.EqualFunc(l.all(), part.all(), func(own, wanted Label) bool { return wanted.Value == "" || own == wanted })
}

// ID identifies an alert.
type ID struct {
	Name   Name   `json:"name"`
	Labels Labels `json:"labels"`
}

func (id ID) compare(other ID) int {
	return cmp.Or(cmp.Compare(id.Name, other.Name),
		slices.CompareFunc(id.Labels.all(), other.Labels.all(), func(a, b Label) int { return cmp.Compare(a.Value, b.Value) }))
}

// Condition is something that is wrong now.
type Condition struct {
	ID
	Severity Severity `json:"severity"`
	Summary  string   `json:"summary"`
	// Fix says what to change.
	Fix string `json:"fix"`
}

// Alert is a condition with its history.
type Alert struct {
	Condition
	State State `json:"state"`
	// Since is when the condition began.
	Since   time.Time `json:"since"`
	Runbook string    `json:"runbook"`
	// Why is the page's view of what changed since Onset. Alerts on spend and latency have them.
	Why   string    `json:"why,omitempty"`
	Onset time.Time `json:"onset,omitzero"`
	// Stale is set while the alert's source does not answer. The summary is then the last one known.
	Stale bool `json:"stale,omitempty"`
	// adopted is when it was taken over from another process. It is zero once this one has found it too.
	adopted time.Time
}

// Findings are what one run of a check found.
type Findings struct {
	active  []Condition
	unknown []ID
	onsets  map[ID]time.Time
}

// Raise reports a condition.
func (f *Findings) Raise(name Name, labels Labels, severity Severity, summary, fix string) {
	f.active = append(f.active, Condition{ID{name, labels}, severity, summary, fix})
}

// Unknown keeps the alerts that have the name and at least these labels as they are: silence is no recovery.
func (f *Findings) Unknown(name Name, labels Labels) { f.unknown = append(f.unknown, ID{name, labels}) }

func (f *Findings) isUnknown(id ID) bool {
	return slices.ContainsFunc(f.unknown, func(part ID) bool { return part.Name == id.Name && id.Labels.includes(part.Labels) })
}

// Check looks at one source. Run is never called concurrently, and an error keeps all of the check's alerts as they are.
type Check struct {
	Name string
	// Local is set when the source is this process, so that every replica must run the check.
	Local bool
	Run   func(ctx context.Context, now time.Time, found *Findings) error
	// Every is the time between runs, where that is longer than Settings.Interval.
	Every time.Duration
	// Warmup is how long a check that has just begun may miss an alert. One that it took over stays for that long.
	Warmup map[Name]time.Duration
	// Forget, if set, drops what Run remembers from before another replica ran the check.
	Forget func()
}
