//go:build rates

package anomaly_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/gputoll/gputoll/internal/standin/traffic"
)

var firstSeed, seeds = flag.Uint64("first-seed", 1, "the first seed to play"), flag.Uint64("seeds", 1, "how many to play")

// TestRates measures what docs/alerts.md reports. Each seed is a quiet week from a fresh install, and then each incident for an hour on a working day.
func TestRates(t *testing.T) {
	delays, falseAlerts := make([][]time.Duration, len(incidents)), 0
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		random := rand.New(rand.NewPCG(seed, 0))
		scenario := traffic.Scenario{Seed: seed, From: monday.Add(-7 * day), To: monday.Add(5 * day)}
		for i, incident := range incidents {
			from := monday.Add(time.Duration(i)*day + 9*time.Hour + time.Duration(random.IntN(8*60))*time.Minute)
			scenario.Incidents = append(scenario.Incidents, traffic.Incident{Kind: incident.kind, Strength: incident.strength, From: from, To: from.Add(time.Hour)})
		}
		withRig(t, traffic.Pools, scenario.Sightings(), func(r *rig) {
			// Two evaluations in a row fire an alert here, where the service needs six.
			for name, e := range r.watch(scenario.From, monday, 5*time.Minute) {
				falseAlerts += e.times
				fmt.Println("seed", seed, "quiet:", name, e.fired, e.Summary)
			}
			for i, incident := range scenario.Incidents {
				if after := delay(r.watch(incident.From.Add(-15*time.Minute), incident.To, time.Minute), incidents[i].alert, incident); after > 0 {
					delays[i] = append(delays[i], after)
				}
			}
		})
	}
	fmt.Println(falseAlerts, "alerts in", *seeds, "quiet weeks")
	for i, incident := range incidents {
		slices.Sort(delays[i])
		fmt.Println(incident.name, len(delays[i]), "of", *seeds, "after", delays[i])
	}
}
