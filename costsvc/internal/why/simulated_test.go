package why_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gputoll/gputoll/internal/standin/traffic"
	"github.com/gputoll/gputoll/internal/transport/costapi"
)

var (
	firstSeed = flag.Uint64("first-seed", 1, "where the benchmarks of accuracy begin")
	kinds     = map[traffic.Kind]string{traffic.SlowReplica: "slow-replica", traffic.LongPrompts: "long-prompts", traffic.ColdCache: "cold-cache", traffic.LoopingAgent: "looping-agent"}
)

// trial is an incident, and a question about a period that holds it.
type trial struct {
	seed     uint64
	load     float64
	incident traffic.Incident
	since    time.Time
	length   time.Duration
	// history lists the earlier days that the ledger has.
	history []int
}

func drawTrial(seed uint64, kind traffic.Kind) trial {
	random := rand.New(rand.NewPCG(seed, uint64(kind)))
	pick := func(values ...float64) float64 { return values[random.IntN(len(values))] }
	t := trial{
		seed: seed, load: pick(0.5, 1, 2), length: time.Duration(pick(30, 60, 120)) * time.Minute,
		since:   monday.AddDate(0, 0, 7+random.IntN(7)).Add(time.Duration(6*60+random.IntN(16*60)) * time.Minute),
		history: [][]int{nil, {1}, {1, 2, 3, 7}, {1, 2, 3, 7}}[random.IntN(4)],
	}
	// People do not know when it began.
	t.incident = traffic.Incident{Kind: kind, From: t.since.Add(time.Duration(pick(0, 0, 0.3) * float64(t.length))), To: t.since.Add(t.length), Strength: pick(0.5, 1, 2)}
	switch kind {
	case traffic.SlowReplica:
		t.incident.Target = []string{traffic.Large.Replica(0), traffic.Large.Replica(1), traffic.Coder.Replica(1), traffic.Small.Replica(0)}[random.IntN(4)]
	case traffic.LongPrompts:
		t.incident.Target = []string{traffic.Documents, traffic.Research, traffic.Support, traffic.Review}[random.IntN(4)]
	case traffic.ColdCache:
		t.incident.Target = []string{traffic.Coding, traffic.Support}[random.IntN(2)]
	}
	return t
}

// rig simulates only the hours that are read.
func (tr trial) rig(t testing.TB) *rig {
	const warmUp = 15 * time.Minute
	to := tr.since.Add(tr.length)
	all := traffic.Scenario{Seed: tr.seed, Load: tr.load, From: tr.since.Add(-tr.length - warmUp), To: to, Incidents: []traffic.Incident{tr.incident}}.Sightings()
	for _, days := range tr.history {
		all = append(all, traffic.Scenario{Seed: tr.seed, Load: tr.load, From: tr.since.AddDate(0, 0, -days).Add(-warmUp), To: to.AddDate(0, 0, -days)}.Sightings()...)
	}
	return newRig(t, traffic.Pools, all)
}

func namesFirst(answer *costapi.Why, i traffic.Incident) bool {
	if len(answer.Findings) == 0 {
		return false
	}
	f := answer.Findings[0]
	team := slices.Equal(f.Filters["team"], []string{i.Culprit()})
	switch i.Kind {
	case traffic.SlowReplica:
		return f.Cause == costapi.SlowReplica && f.Filters.Get("replica") == i.Culprit()
	case traffic.LongPrompts:
		return team && (f.Cause == costapi.ContextLength || f.Cause == costapi.Volume)
	case traffic.ColdCache:
		return team && f.Cause == costapi.CacheHits
	default:
		return team && f.Cause == costapi.Session && f.Filters.Get("session") == traffic.LoopingSession
	}
}

func TestTheTrueCauseComesFirst(t *testing.T) {
	t.Parallel()
	for kind, name := range kinds {
		for seed, history := range [][]int{nil, {1, 7}} {
			t.Run(fmt.Sprint(name, history), func(t *testing.T) {
				t.Parallel()
				since := monday.AddDate(0, 0, 9).Add(time.Duration(10+4*seed) * time.Hour)
				tr := trial{uint64(seed), 1, traffic.Incident{Kind: kind, From: since, To: since.Add(time.Hour)}, since, 30 * time.Minute, history}
				answer := tr.rig(t).ask(t, since, tr.length)
				assert.True(t, namesFirst(answer, tr.incident), answer.Summary)
			})
		}
	}
}

// BenchmarkIncidents reports how often the true cause comes first, and how often another does.
func BenchmarkIncidents(b *testing.B) {
	for _, kind := range slices.Sorted(maps.Keys(kinds)) {
		b.Run(kinds[kind], func(b *testing.B) {
			var hits, wrong float64
			for seed := *firstSeed; b.Loop(); seed++ {
				tr := drawTrial(seed, kind)
				answer := tr.rig(b).ask(b, tr.since, tr.length)
				if namesFirst(answer, tr.incident) {
					hits++
					continue
				}
				if len(answer.Findings) > 0 {
					wrong++
				}
				if testing.Verbose() {
					fmt.Println(seed, tr.since.Format("Mon 15:04"), tr.length, "load", tr.load, tr.history, tr.incident.Target, "strength", tr.incident.Strength, tr.incident.From.Sub(tr.since), answer.Summary)
				}
			}
			b.ReportMetric(hits, "first")
			b.ReportMetric(wrong, "wrong")
		})
	}
}

// quietWeek asks about every few hours of the days, and returns the findings and the number of questions.
func quietWeek(t testing.TB, seed uint64, load float64, days int, lengths ...time.Duration) (alarms []string, asked int) {
	end := monday.AddDate(0, 0, days)
	r := newRig(t, traffic.Pools, traffic.Scenario{Seed: seed, Load: load, From: monday, To: end}.Sightings())
	for _, length := range lengths {
		for at := monday.Add(length); !at.Add(length).After(end); at = at.Add(max(length, 3*time.Hour) + 20*time.Minute) {
			if answer := r.ask(t, at, length); len(answer.Findings) > 0 {
				alarms = append(alarms, fmt.Sprint(seed, " ", load, at.Format(" Mon 2 15:04 "), length, " ", answer.Summary))
			}
			asked++
		}
	}
	return alarms, asked
}

func TestNothingStandsOutInAQuietWeek(t *testing.T) {
	t.Parallel()
	alarms, asked := quietWeek(t, 1, 0.1, 7, 4*time.Hour)
	assert.Empty(t, strings.Join(alarms, "\n"))
	assert.Greater(t, asked, 30)
}

// BenchmarkQuietDays reports the false alarms in nine days.
func BenchmarkQuietDays(b *testing.B) {
	var alarms, questions int
	for seed := *firstSeed; b.Loop(); seed++ {
		found, asked := quietWeek(b, seed, []float64{0.3, 1, 2}[seed%3], 9, 30*time.Minute, time.Hour, 3*time.Hour, 24*time.Hour)
		if alarms, questions = alarms+len(found), questions+asked; testing.Verbose() {
			for _, alarm := range found {
				fmt.Println(alarm)
			}
		}
	}
	b.ReportMetric(float64(alarms), "alarms")
	b.ReportMetric(float64(questions), "questions")
}
