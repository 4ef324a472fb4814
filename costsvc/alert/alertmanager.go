package alert

import (
	"context"
	"maps"
	"time"

	"github.com/gputoll/gputoll/costsvc/internal/notify"
)

// resendEvery lets four re-sends fail before a lease runs out.
const resendEvery = notify.Lease / 5

// renewals is the schedule of an Alertmanager, which drops repeats and resolves an alert that is not renewed.
type renewals struct {
	engine *Engine
	// told are the alerts that it may believe to be firing, and due those of the post under way.
	told map[ID]*toldAlert
	due  []*toldAlert
	// asked is when that post was made up, and accepted the same of the last one that succeeded. News and failures reset it.
	asked, accepted time.Time
}

type toldAlert struct {
	Alert
	// resolved is zero while the alert fires.
	resolved time.Time
	// posted is set once this replica has told of it.
	posted bool
}

func (r *renewals) next(_ context.Context, now time.Time) (message notify.Message) {
	if r.note(r.engine.Alerts(), now) {
		r.accepted = time.Time{}
	}
	// Past its lease an alert has resolved by itself, which also bounds what a long outage leaves here.
	maps.DeleteFunc(r.told, func(_ ID, told *toldAlert) bool {
		return !told.resolved.IsZero() && now.Sub(told.resolved) > notify.Lease
	})
	if now.Sub(r.accepted) < min(r.engine.settings.Interval, resendEvery) {
		return message
	}
	r.due, r.asked = nil, now
	speaks := r.engine.speaks()
	for _, told := range r.told {
		// A follower only ends the alerts that it has told of itself.
		if firing := told.resolved.IsZero(); (firing && speaks) || (!firing && (speaks || told.posted) && r.engine.mayResolve(told.resolved)) {
			r.due, message.News = append(r.due, told), append(message.News, r.engine.outgoing(told.Alert, told.resolved))
		}
	}
	return message
}

func (r *renewals) posted(_ context.Context, _ notify.Message, accepted bool) {
	if r.accepted = (time.Time{}); !accepted {
		return
	}
	r.accepted = r.asked
	for _, told := range r.due {
		if told.posted = true; !told.resolved.IsZero() {
			delete(r.told, told.ID)
		}
	}
}

// note brings the record up to date and reports whether an alert began or ended.
func (r *renewals) note(alerts []Alert, now time.Time) (changed bool) {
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
