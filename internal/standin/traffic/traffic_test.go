package traffic_test

import (
	"cmp"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
	"github.com/gputoll/gputoll/internal/model/match"
	"github.com/gputoll/gputoll/internal/model/sighting"
	"github.com/gputoll/gputoll/internal/standin/traffic"
)

var monday = time.Date(2026, time.March, 2, 0, 0, 0, 0, time.UTC)

// afternoon lasts from 14:00 to 15:00, and so do its incidents.
func afternoon(kinds ...traffic.Kind) traffic.Scenario {
	s := traffic.Scenario{Seed: 1, From: monday.Add(14 * time.Hour), To: monday.Add(15 * time.Hour)}
	for _, kind := range kinds {
		s.Incidents = append(s.Incidents, traffic.Incident{Kind: kind, From: s.From, To: s.To})
	}
	return s
}

func sum(calls []*traffic.Call, of func(*traffic.Call) int64, where func(*traffic.Call) bool) (total float64) {
	for _, c := range calls {
		if where(c) {
			total += float64(of(c))
		}
	}
	return total
}

func TestTheLedgerFindsEachCallAsItWas(t *testing.T) {
	t.Parallel()
	scenario := afternoon(traffic.SilentReplica, traffic.LoopingAgent)
	calls := scenario.Calls()
	assert.Equal(t, sighting.EncodeBatch(traffic.Sightings(calls)), sighting.EncodeBatch(scenario.Sightings()))
	ledgertest.Config(t, traffic.Pools)
	books, _ := ledgertest.Open(t, t.TempDir())
	require.NoError(t, books.Record(t.Context(), traffic.Sightings(calls)))
	requests := ledgertest.Requests(t, books)
	require.Len(t, requests, len(calls))
	slices.SortFunc(requests, func(a, b *match.Request) int { return cmp.Or(cmp.Compare(a.End, b.End), cmp.Compare(a.Start, b.Start)) })
	outcomes := make(map[string]bool)
	for i, r := range requests {
		c := calls[i]
		require.Equal(t, *c.Caller, r.Caller)
		require.Equal(t, c.Tokens, r.Tokens)
		require.Equal(t, c.Retried, r.Retried)
		require.Equal(t, c.Tokens.Output > 0 && c.Replica != traffic.Large.Replica(2), r.Replica == c.Replica)
		outcomes[string(r.Status)+" "+string(r.Waste)+" "+r.ErrorType] = true
	}
	assert.Equal(t, map[string]bool{"ok  ": true, "ok  APIConnectionError": true, "failed  RateLimitError": true, "failed abandoned ClientDisconnected": true}, outcomes)
}

func TestEachIncidentChangesWhatItShould(t *testing.T) {
	t.Parallel()
	team := func(id string) func(*traffic.Call) bool {
		return func(c *traffic.Call) bool { return c.Caller.Team == id }
	}
	replica := func(n int) func(*traffic.Call) bool {
		return func(c *traffic.Call) bool { return c.Replica == traffic.Large.Replica(n) }
	}
	decode := func(c *traffic.Call) int64 { return int64(c.Timings.Decode) }
	queue := func(c *traffic.Call) int64 { return int64(c.Timings.Queue) }
	prefill := func(c *traffic.Call) int64 { return int64(c.Timings.Prefill) }
	input := func(c *traffic.Call) int64 { return c.Tokens.Input }
	quiet := afternoon().Calls()
	growth := func(kind traffic.Kind, of func(*traffic.Call) int64, where func(*traffic.Call) bool) float64 {
		return sum(afternoon(kind).Calls(), of, where) / sum(quiet, of, where)
	}
	assert.InDelta(t, 3, growth(traffic.SlowReplica, decode, replica(1)), 0.3)
	assert.InDelta(t, 1, growth(traffic.SlowReplica, decode, replica(0)), 0)
	assert.Greater(t, growth(traffic.LongPrompts, queue, team(traffic.Support)), 50.0, "the burst has victims")
	assert.InDelta(t, 1, growth(traffic.LongPrompts, queue, team(traffic.Legal)), 0, "on its own model alone")
	assert.Greater(t, growth(traffic.ColdCache, prefill, team(traffic.Coding)), 5.0)
	assert.Greater(t, growth(traffic.LoopingAgent, input, team(traffic.Coding)), 10.0)

	loop := slices.DeleteFunc(afternoon(traffic.LoopingAgent).Calls(), func(c *traffic.Call) bool { return c.Caller.Session != traffic.LoopingSession })
	require.Greater(t, len(loop), 500)
	for i, c := range loop[1:] {
		require.False(t, c.Start.Before(loop[i].End), "an agent waits for its answer")
		require.Equal(t, loop[0].TraceID(), c.TraceID())
	}
}

func TestAWeekHasARhythm(t *testing.T) {
	t.Parallel()
	var days [7]int
	var hours [24]int
	for _, c := range (traffic.Scenario{From: monday, To: monday.AddDate(0, 0, 7), Load: 0.1}).Calls() {
		days[c.End.Weekday()]++
		hours[c.End.Hour()]++
	}
	assert.Less(t, days[time.Sunday], days[time.Tuesday]*2/3)
	assert.Less(t, hours[2], hours[14]/3)
}

func BenchmarkWeek(b *testing.B) {
	for b.Loop() {
		calls := traffic.Scenario{From: monday, To: monday.AddDate(0, 0, 7)}.Calls()
		b.ReportMetric(float64(len(traffic.Sightings(calls))), "sightings")
		b.ReportMetric(float64(len(calls)), "calls")
	}
}
