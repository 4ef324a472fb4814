package anomaly_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/internal/model/sighting"
	"github.com/gputoll/gputoll/internal/standin/traffic"
)

// incidents have the beginning of the name of the alert that each should raise.
var incidents = []struct {
	name     string
	kind     traffic.Kind
	strength float64
	alert    string
}{
	{"replica seven times as slow", traffic.SlowReplica, 3, "SlowRequests per_token sim-large"},
	{"silent replica", traffic.SilentReplica, 1, "ReplicaSilent sim-large sim-large-2"},
	{"cold cache", traffic.ColdCache, 1, "SpendSpike sim-coding"},
	{"long prompts", traffic.LongPrompts, 1, "SpendSpike sim-documents"},
	{"looping agent", traffic.LoopingAgent, 1, "SpendSpike sim-coding " + sighting.HashedKey(traffic.LoopingKey)[:12]},
}

func TestAQuietWeekRaisesNothing(t *testing.T) {
	t.Parallel()
	// An installation that begins on a Saturday knows no working day when Monday comes.
	from := monday.Add(-2 * day)
	withRig(t, traffic.Pools, traffic.Scenario{Seed: 1, From: from, To: from.Add(7 * day), Load: 0.2}.Sightings(), func(r *rig) {
		r.config.Alerts.For = 0 // so that a condition counts even if one evaluation alone has it
		r.expect(r.watch(from, from.Add(7*day), time.Hour))
	})
}

func TestEachIncidentRaisesItsAlert(t *testing.T) {
	t.Parallel()
	scenario := traffic.Scenario{Seed: 1, From: monday.Add(-2 * day), To: monday.Add(day + 21*time.Hour)}
	for i, incident := range incidents {
		from := monday.Add(day + 10*time.Hour + time.Duration(i)*2*time.Hour)
		scenario.Incidents = append(scenario.Incidents, traffic.Incident{Kind: incident.kind, Strength: incident.strength, From: from, To: from.Add(40 * time.Minute)})
	}
	// Saturday morning gives the history its age, and Monday its figures.
	calls := slices.DeleteFunc(scenario.Calls(), func(c *traffic.Call) bool {
		return c.End.After(scenario.From.Add(13*time.Hour)) && c.End.Before(monday.Add(8*time.Hour))
	})
	withRig(t, traffic.Pools, traffic.Sightings(calls), func(r *rig) {
		episodes := r.watch(scenario.Incidents[0].From, scenario.Incidents[len(incidents)-1].To.Add(90*time.Minute), 5*time.Minute)
		for name, e := range episodes {
			assert.False(t, e.resolved.IsZero(), name)
		}
		for i, incident := range incidents {
			assert.Positive(t, delay(episodes, incident.alert, scenario.Incidents[i]), incident.name)
		}
		loop, began := episodes[incidents[4].alert], scenario.Incidents[4].From.Format(time.RFC3339)
		require.NotNil(t, loop)
		assert.Contains(t, loop.Summary, "Key coding-ci of team Coding agents spent EUR ")
		assert.Equal(t, "http://toll/?view=why&since="+began+"&team=sim-coding&key="+loop.Labels.Key, loop.Why)
		assert.Contains(t, loop.Fix, "gputoll why --since "+began+" --team sim-coding --key "+loop.Labels.Key)
	})
}

// delay is how long after the incident's start the first such alert fired, or 0 if none did by its end.
func delay(episodes map[string]*episode, prefix string, incident traffic.Incident) (least time.Duration) {
	for name, e := range episodes {
		if after := e.fired.Sub(incident.From); strings.HasPrefix(name, prefix) && after > 0 && !e.fired.After(incident.To) && (least == 0 || after < least) {
			least = after
		}
	}
	return least
}
