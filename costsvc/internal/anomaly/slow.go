package anomaly

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/gputoll/gputoll/costsvc/alert"
	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
	"github.com/gputoll/gputoll/costsvc/internal/words"
	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/internal/model/sampling"
)

const (
	// minSlow is the fewest slow requests that are an alert, and enoughFast the fewest that show a recovery.
	minSlow, enoughFast = 5, 20
)

// phase is a timing that has a limit. Each has its own alert, although a long queue also delays the first token.
type phase struct {
	measure   requestlog.Measure
	limit     func(sampling.Limits) *time.Duration
	counts    func(requestlog.ReplicaCounts) requestlog.Slow
	what, fix string
}

var phases = []phase{
	{
		requestlog.Queue, func(l sampling.Limits) *time.Duration { return l.Queue }, func(c requestlog.ReplicaCounts) requestlog.Slow { return c.Queue },
		"waited in the engine's queue", "Add replicas, balance the routing, or limit the team whose load grew. The limit is sampling.slow.queue.",
	},
	{
		requestlog.FirstToken, func(l sampling.Limits) *time.Duration { return l.TimeToFirstToken }, func(c requestlog.ReplicaCounts) requestlog.Slow { return c.FirstToken },
		"waited for their first token", "Look for a slow replica, longer prompts or a prefix cache that misses. The limit is sampling.slow.time_to_first_token.",
	},
	{
		requestlog.TimePerToken, func(l sampling.Limits) *time.Duration { return l.TimePerOutputToken }, func(c requestlog.ReplicaCounts) requestlog.Slow { return c.PerToken },
		"waited for each output token", "Look for a slow replica, or long prompts that interrupt its decoding. The limit is sampling.slow.time_per_output_token.",
	},
}

// slowness is over the whole window, and over its last fifth.
type slowness struct{ whole, recent requestlog.Slow }

func (s *slowness) add(counts requestlog.Slow, recent bool) {
	s.whole = requestlog.Slow{Timed: s.whole.Timed + counts.Timed, Past: s.whole.Past + counts.Past}
	if recent {
		s.recent = requestlog.Slow{Timed: s.recent.Timed + counts.Timed, Past: s.recent.Past + counts.Past}
	}
}

// exceeds wants two standard deviations more than the share to begin with, so that chance among few requests raises nothing.
func (s *slowness) exceeds(share float64, raised bool) bool {
	allowed, past := share*float64(s.whole.Timed), float64(s.whole.Past)
	switch {
	case s.recent.Timed >= enoughFast && float64(s.recent.Past) <= share/2*float64(s.recent.Timed):
		return false
	case raised:
		return past > allowed
	default:
		return past >= minSlow && past > allowed+2*math.Sqrt(allowed*(1-share))
	}
}

// modelSlowness has one phase of one model. One slow replica among many is a small share of the model's requests.
type modelSlowness struct {
	slowness
	phase     phase
	limit     time.Duration
	byReplica map[string]*slowness
}

// Slow raises SlowRequests where more than a share of a model's requests, or of those on one of its replicas, are past the policy's limits.
func (t Traffic) Slow(policy sampling.Policy, share float64) alert.Check {
	limitOf := func(measure requestlog.Measure, subject pricing.Subject) time.Duration {
		p := phases[slices.IndexFunc(phases, func(p phase) bool { return p.measure == measure })]
		return *cmp.Or(p.limit(policy.LimitsFor(subject.Model, subject.PublicModel)), new(time.Duration))
	}
	var raised map[alert.Labels]bool
	var recent window
	return alert.Check{Name: "latency", Every: t.every(), Forget: func() { raised = nil }, Run: func(ctx context.Context, now time.Time, found *alert.Findings) error {
		if share >= 1 {
			return nil
		}
		from := now.Add(-t.Window)
		rows, err := recent.read(ctx, t.Ledger, requestlog.ReplicaQuery{Span: requestlog.SpanOf(from, now), Cut: now.Add(-t.Window / 5).UnixNano(), Limit: limitOf})
		if err != nil {
			return err
		}
		models := make(map[alert.Labels]*modelSlowness)
		for _, row := range rows {
			pool := t.poolOf(row.Subject, now)
			if pool == "" && !row.Served {
				continue // a provider's
			}
			for _, p := range phases {
				labels := alert.Labels{Cause: string(p.measure), Pool: pool, Model: row.Model}
				if models[labels] == nil {
					models[labels] = &modelSlowness{phase: p, byReplica: make(map[string]*slowness)}
				}
				m := models[labels]
				m.add(p.counts(row), row.Recent)
				entry(m.byReplica, row.Replica).add(p.counts(row), row.Recent)
				if limit := limitOf(p.measure, row.Subject); p.counts(row).Past > 0 && (m.limit == 0 || limit < m.limit) {
					m.limit = limit
				}
			}
		}
		before := raised
		raised = make(map[alert.Labels]bool)
		for labels, m := range models {
			if summary := m.describe(labels, share, before[labels], t.Window); summary != "" {
				raised[labels] = true
				found.RaiseChange(alert.SlowRequests, labels, from, summary, m.phase.fix)
			}
		}
		return nil
	}}
}

// describe returns "" when all is well.
func (m *modelSlowness) describe(labels alert.Labels, share float64, raised bool, window time.Duration) string {
	var worst string
	for _, name := range slices.Sorted(maps.Keys(m.byReplica)) {
		if own := m.byReplica[name]; name != "" && own.exceeds(share, raised) && (worst == "" || own.whole.Past > m.byReplica[worst].whole.Past) {
			worst = name
		}
	}
	if worst == "" && !m.exceeds(share, raised) {
		return ""
	}
	summary := fmt.Sprintf("%d of %d requests to %s %s for over %s in the last %s.",
		m.whole.Past, m.whole.Timed, cmp.Or(labels.Model, labels.Pool, "an unnamed model"), m.phase.what, m.limit, words.Brief(window))
	if worst != "" && len(m.byReplica) > 1 {
		summary += fmt.Sprintf(" Replica %s has the most: %d of %d.", worst, m.byReplica[worst].whole.Past, m.byReplica[worst].whole.Timed)
	}
	return summary
}
