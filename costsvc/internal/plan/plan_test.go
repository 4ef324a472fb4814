package plan_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/coverage"
	"github.com/gputoll/gputoll/costsvc/internal/plan"
	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/internal/model/gputime"
	"github.com/gputoll/gputoll/internal/model/sighting"
	"github.com/gputoll/gputoll/internal/transport/costapi"
)

// measured is four replicas of 2 GPUs, at 1.80 a GPU-hour.
const measured = `pools:
  - name: main
    from: 2025-01-01
    gpus: 8
    gpus_per_replica: 2
    cost_per_gpu_hour: 1.80
`

// benchmarked has one GPU busy for an hour with 1.8 million output tokens. A million cost 1.00, and 0.10 or 0.01 as input.
const benchmarked = measured + `    input_tokens_per_second: 10000
    output_tokens_per_second: 1000
    cached_input_factor: 0.1
`

const week = 7 * 24 * time.Hour

var monday = time.Date(2025, time.September, 1, 0, 0, 0, 0, time.UTC)

type rig struct {
	plan.Question
	t      *testing.T
	ledger *ledger.Ledger
}

func newRig(t *testing.T, config string, from time.Time, length time.Duration) *rig {
	t.Helper()
	r := &rig{t: t, Question: plan.Question{
		Tariff: ledgertest.Config(t, config).Tariff, Within: ledger.Range{From: from, To: from.Add(length)}, Headroom: decimal.New(25, -2),
	}}
	r.ledger, _ = ledgertest.Open(t, t.TempDir())
	return r
}

func (r *rig) watch(from time.Time, length time.Duration) *rig {
	require.NoError(r.t, r.ledger.MarkObserved(r.t.Context(), ledger.Range{From: from, To: from.Add(length - 1)}))
	return r
}

func (r *rig) record(calls ...*sighting.Sighting) {
	require.NoError(r.t, r.ledger.Record(r.t.Context(), calls))
}

func (r *rig) plan() *costapi.Plan {
	answer, err := plan.Make(r.t.Context(), r.ledger, r.Question)
	require.NoError(r.t, err)
	return answer
}

// fit has the speeds of benchmarked, and a nanosecond for each pair of tokens.
func (r *rig) fit(method gputime.Method) {
	r.Tariff = r.Tariff.WithFits(func(*pricing.Pool) []*gputime.Fit {
		return []*gputime.Fit{{
			From: monday, Models: []string{"m"}, Method: method, Replicas: 4, Named: true,
			Picoseconds: gputime.Vector{Input: 1e8, CachedInput: 1e7, Output: 1e9, Pairs: 1e6},
		}}
	})
}

// busy is a call that keeps some GPUs busy for the hour that begins then.
func busy(gpus int64, hour time.Time) *sighting.Sighting {
	return using("a", sighting.Tokens{Output: gpus * 1_800_000}, hour)
}

func using(team string, tokens sighting.Tokens, hour time.Time) *sighting.Sighting {
	call := ledgertest.Call(team, hour.Add(20*time.Minute))
	call.Tokens = tokens
	return call
}

func text(values ...any) string { return strings.TrimSpace(fmt.Sprintln(values...)) }

func TestLoadGrowthSizeAndBreakEven(t *testing.T) {
	for _, config := range []string{benchmarked, measured} {
		r := newRig(t, config, monday, 3*week).watch(monday, 3*week)
		r.fit(gputime.StepTime)
		ten := monday.Add(34 * time.Hour) // on Tuesday
		r.record(busy(1, ten), busy(1, ten.Add(week)), busy(2, ten.Add(2*week)), busy(2, ten.Add(2*week+time.Hour)))
		r.API = &pricing.Rates{Output: new(decimal.NewFromInt(2))}
		pool := r.plan().Pools[0]
		assert.Equal(t, "504 504 1.3333 0.6667 0 0.0119", text(pool.Hours, pool.KnownHours, pool.Week[1][10], pool.Week[1][11], pool.Week[0][10], pool.MeanLoad))
		assert.Equal(t, text(2, ten.Add(2*week)), text(pool.Peak.Load, pool.Peak.At))
		assert.Equal(t, "1 2 1", text(pool.Growth.PerWeek, pool.Growth.Weeks, *pool.Growth.WeeksLeft), "from 1 to 4 GPU-hours, and a peak of 2 passes 6 in its second week")
		size := pool.Size
		assert.Equal(t, "2 4 4 5256 false", text(size.Replicas, size.Needed, size.Spare, size.SparePerMonth, size.Provisional), "2 / 0.75 in replicas of 2, and 4 × 1.80 × 730")
		// 504 hours at 14.40, against 10.8 million tokens at 2. A GPU-hour's tokens cost 3.60 there, which is twice the hour.
		even := pool.BreakEven
		assert.Equal(t, "7257.6 21.6 336 5256000000 4 0.5", text(even.PoolCost, even.APICost, even.Volume, even.TokensPerMonth, even.Load, even.Utilization))
		assert.Empty(t, pool.Notes)

		r.Headroom = decimal.New(75, -2)
		assert.Equal(t, "0", r.plan().Pools[0].Size.Spare.String(), "exactly enough")
		r.Headroom = decimal.New(76, -2)
		assert.Equal(t, "-2628", r.plan().Pools[0].Size.SparePerMonth.String())
	}
}

func TestHoursFollowTheLocalClock(t *testing.T) {
	for _, c := range []struct {
		zone, from, to string
		hours          int
		// busy are the hours, from the start, with 1 and with 3 GPUs' worth.
		busy [2]time.Duration
		want string
	}{
		{"Europe/Madrid", "2025-10-26T00:00:00+02:00", "2025-10-27T00:00:00+01:00", 25, [2]time.Duration{2, 3}, "0 2 0"},
		{"Europe/Madrid", "2025-03-30T00:00:00+01:00", "2025-03-31T00:00:00+02:00", 23, [2]time.Duration{1, 2}, "1 <nil> 3"},
		{"Asia/Kathmandu", "2025-10-26T00:00:00+05:45", "2025-10-27T00:00:00+05:45", 24, [2]time.Duration{1, 2}, "1 3 0"},
		{"Australia/Lord_Howe", "2025-10-05T00:00:00+10:30", "2025-10-06T00:00:00+11:00", 24, [2]time.Duration{1, 2}, "1 6 0"},
	} {
		from := ledgertest.At(t, c.from)
		length := ledgertest.At(t, c.to).Sub(from)
		r := newRig(t, benchmarked+"timezone: "+c.zone, from, length).watch(from, length)
		r.record(busy(1, from.Add(c.busy[0]*time.Hour)), busy(3, from.Add(c.busy[1]*time.Hour)))
		pool := r.plan().Pools[0]
		sunday := pool.Week[6]
		assert.Equal(t, c.hours, pool.KnownHours, c.from)
		assert.Equal(t, c.want, text(sunday[1], sunday[2], sunday[3]), c.from)
		assert.True(t, from.Equal(plan.StartOfHour(from.Add(59*time.Minute), r.Tariff.Zone.Location)), c.from)
	}
}

func TestHoursThatWereNotObservedAreNeitherQuietNorGrowth(t *testing.T) {
	r := newRig(t, benchmarked, monday, 2*week).watch(monday.Add(4*24*time.Hour), 10*24*time.Hour)
	saturday := monday.Add(5 * 24 * time.Hour)
	r.record(busy(1, saturday), busy(1, saturday.Add(week)), busy(4, monday.Add(week)))
	r.API = &pricing.Rates{Output: new(decimal.NewFromInt(2))}
	pool := r.plan().Pools[0]
	assert.Equal(t, "4 0.025 3456", text(pool.Week[0][0], pool.MeanLoad, pool.BreakEven.PoolCost))
	assert.Equal(t, []string{"The load is unknown in 96 of 336 hours: gputoll did not run and knows of no request."}, pool.Notes)
	assert.Nil(t, pool.Growth, "three days of the first week are too few")
	assert.Equal(t, "0", r.watch(monday.Add(3*24*time.Hour), 24*time.Hour).plan().Pools[0].Growth.PerWeek.String())

	r.Within.To = monday.Add(week)
	pool = r.plan().Pools[0]
	assert.Nil(t, pool.Week[0][0])
	assert.True(t, pool.Size.Provisional)
}

func TestLoadIsUnknownWithoutGPUTime(t *testing.T) {
	for note, c := range map[string]struct {
		config string
		method gputime.Method
		saved  string
	}{
		"set prices":           {measured + "    price_per_million: {input: 1, cached_input: 0.25, output: 1}", "", "0.75"},
		"still being measured": {measured, "", "<nil>"},
		"shared by a fallback": {measured, gputime.ByTokens, "<nil>"},
	} {
		r := newRig(t, c.config, monday, 2*time.Hour).watch(monday, week)
		if c.method != "" {
			r.fit(c.method)
		}
		r.record(using("a", sighting.Tokens{Input: 2e6, Cached: 1e6, Output: 1e6}, monday))
		r.API = &pricing.Rates{Input: decimal.NewFromInt(2), CachedInput: decimal.New(4, -1), Output: new(decimal.NewFromInt(12))}
		pool := r.plan().Pools[0]
		for _, unknown := range []any{pool.Week[0][0], pool.Week[0][1], pool.MeanLoad, pool.Peak, pool.Growth, pool.Size, pool.BreakEven.Load} {
			assert.Nil(t, unknown, note)
		}
		assert.Contains(t, pool.Notes[0], note)
		assert.Equal(t, "28.8 14.4 2 "+c.saved, text(pool.BreakEven.PoolCost, pool.BreakEven.APICost, pool.BreakEven.Volume, pool.Cache.Saved), note)
	}
}

func TestAModelThatIsStillMeasuredMakesTheSizeProvisional(t *testing.T) {
	r := newRig(t, measured, monday, 2*week).watch(monday, 2*week)
	r.fit(gputime.EngineTime)
	newcomer := busy(7, monday)
	newcomer.Model = "new"
	r.record(newcomer, busy(1, monday), busy(1, monday.Add(time.Hour)))
	pool := r.plan().Pools[0]
	assert.Equal(t, "335 1 true", text(pool.KnownHours, pool.Peak.Load, pool.Size.Provisional))
}

func TestAnAutoscaledPoolIsSizedInItsCountedHours(t *testing.T) {
	config := strings.Replace(benchmarked, "gpus: 8", "gpus: observed\n    metrics: [\"dns+http://vllm.test:8000/metrics\"]", 1)
	r := newRig(t, config, monday, 3*time.Hour)
	r.record(busy(6, monday), busy(1, monday.Add(time.Hour)), busy(3, monday.Add(2*time.Hour)))
	r.API = &pricing.Rates{Output: new(decimal.NewFromInt(2))}
	pool := r.plan().Pools[0]
	assert.Nil(t, pool.Size.Spare)
	assert.Nil(t, pool.BreakEven)

	r.Replicas = map[string][]coverage.Interval{"main": {
		{Range: ledger.Range{From: monday.Add(50 * time.Minute), To: monday.Add(150 * time.Minute)}, Replicas: 2},
		{Range: ledger.Range{From: monday.Add(150 * time.Minute), To: r.Within.To}, Replicas: 4},
	}}
	pool = r.plan().Pools[0]
	assert.Equal(t, "8 5 3 2", text(pool.Size.Needed, pool.Size.GPUs, pool.Size.MeanNeeded, pool.Size.Spare), "it ran 4 and 6, and needed 2 and 4")
	assert.Equal(t, "2 18 14.4", text(pool.BreakEven.Hours, pool.BreakEven.PoolCost, pool.BreakEven.APICost))
}

func TestTheCacheSavesTokensAndPairs(t *testing.T) {
	// 20,000 cached tokens at 0.09 a million less. Measured, each of the two prefixes also saves 10,000² / 2 pairs, which is 0.05 s at 3.60 an hour.
	for config, want := range map[string]string{benchmarked: "0.0018", measured: "0.0019"} {
		r := newRig(t, config, monday, time.Hour)
		r.fit(gputime.StepTime)
		prompt := sighting.Tokens{Input: 12_000, Cached: 10_000, Output: 10}
		r.record(using("a", prompt, monday), using("a", prompt, monday), ledgertest.Call("b", monday))
		answer := r.plan()
		assert.Equal(t, text(20000, want, want, 0), text(answer.Pools[0].Cache.CachedTokens, answer.Pools[0].Cache.Saved, answer.Teams[0].Cache.Saved, answer.Teams[1].Cache.Saved))
	}
}

func TestLossesAreCountedByTeamWhileRequestsAreKept(t *testing.T) {
	r := newRig(t, benchmarked, monday, 2*week)
	failed := func(errorType string, millions int64, at time.Time) *sighting.Sighting {
		call := using("b", sighting.Tokens{Output: millions * 1e6}, at)
		call.Failed, call.ErrorType = true, errorType
		return call
	}
	later := monday.Add(week + 48*time.Hour)
	r.record(using("a", sighting.Tokens{Output: 9e6}, later), using("b", sighting.Tokens{Output: 4e6}, later), failed("Timeout", 1, monday),
		failed("Timeout", 2, later), failed("Timeout", 0, later), failed("APIError", 3, later), failed("ClientDisconnected", 5, later), failed("RateLimitError", 0, later))
	teams := r.plan().Teams
	assert.Equal(t, "b 15 11 {3 3 1} {1 3 0} {1 5 0} 1", text(teams[0].Team, teams[0].Cost, teams[0].Lost, teams[0].Timeouts, teams[0].FailedAttempts, teams[0].Abandoned, teams[0].OtherFailures))
	assert.Equal(t, "a 9 0", text(teams[1].Team, teams[1].Cost, teams[1].Lost))

	require.NoError(t, r.ledger.Prune(t.Context(), monday.Add(week)))
	answer := r.plan()
	assert.True(t, answer.LossesFrom.After(monday))
	assert.Equal(t, "15 10 1", text(answer.Teams[0].Cost, answer.Teams[0].Lost, answer.Teams[0].OtherFailures))
}
