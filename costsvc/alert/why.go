package alert

import (
	"net/url"
	"slices"
	"time"

	"github.com/gputoll/gputoll/internal/transport/costapi"
)

// RaiseChange reports a warning about a change in traffic that began at about onset. Its alert leads to `gputoll why`.
func (f *Findings) RaiseChange(name Name, labels Labels, onset time.Time, summary, fix string) {
	if f.onsets == nil {
		f.onsets = make(map[ID]time.Time)
	}
	f.onsets[ID{name, labels}] = onset
	f.Raise(name, labels, Warning, summary, fix)
}

// filterLabels are the labels that are also filters of the API.
var filterLabels = []string{"pool", "model", "team", "key", "replica"}

// explain adds the link and the command. The first onset stands, so that they keep comparing with the time before the change.
func (a *Alert) explain(onset time.Time, externalURL string) {
	if a.Onset.IsZero() {
		a.Onset = onset.UTC().Truncate(time.Minute)
	}
	since := a.Onset.Format(time.RFC3339)
	link, command := externalURL+"/?view=why&since="+since, "gputoll why --since "+since
	for _, label := range a.Labels.List() {
		if slices.Contains(filterLabels, label.Name) {
			link, command = link+"&"+label.Name+"="+url.QueryEscape(label.Value), command+" --"+label.Name+" "+costapi.ShellWord(label.Value)
		}
	}
	a.Why, a.Fix = link, a.Fix+" To see what changed, run: "+command
}
