package statement_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/export"
	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
	"github.com/gputoll/gputoll/costsvc/statement"
	"github.com/gputoll/gputoll/internal/model/gputime"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

func TestTheGatewaysSpendIsNotAddedToTheHour(t *testing.T) {
	o := newOffice(t, hours(1))
	call := spend("a", 2, firstHour)
	call.GatewayCost = sighting.NanoUSDOf(3)
	o.record(call)
	s := o.statement(october)
	assert.Equal(t, []string{"usage a 2.00", "idle  8.00"}, brief(s))
	assert.Equal(t, "10.00", s.Total.String())
	assert.Empty(t, s.External)
}

func TestMonthsFollowTheTimeZone(t *testing.T) {
	config := ledgertest.Pool + "timezone: Europe/Madrid"
	o := newOffice(t, config)
	o.record(ledgertest.Call("first", ledgertest.At(t, "2026-09-30T22:30:00Z")), ledgertest.Call("second", ledgertest.At(t, "2026-10-31T23:30:00Z")))
	s := o.statement(october)
	assert.Equal(t, "7450.00", s.PoolCost.String())
	assert.Equal(t, []string{"usage first 0.00", "idle  10.00", "unmetered  7440.00"}, brief(s))
	assert.Equal(t, "second", o.statement(october + 1).Lines[0].Team)

	var sum time.Duration
	days := ledger.Range{From: s.From, To: s.To}.Split(ledgertest.Config(t, config).Tariff, true)
	for _, day := range days {
		sum += day.Duration()
	}
	assert.Len(t, days, 31)
	assert.Equal(t, 745*time.Hour, sum)
}

func TestTheSameTeamAlwaysTakesTheExtraCent(t *testing.T) {
	for _, euros := range []int64{1, 50} { // shared as idle, and returned as true-up
		for _, teams := range []string{"abc", "cba", "bca"} {
			o := newOffice(t, hours(10)+"idle: spread").watch(october)
			for _, team := range teams {
				other := spend(string(team), euros, firstHour)
				other.Model = "m2"
				o.record(spend(string(team), euros, firstHour), other)
			}
			var totals []string
			for _, team := range o.statement(october).Teams {
				totals = append(totals, team.Team+" "+team.Total.String())
			}
			assert.Equal(t, []string{"a 33.34", "b 33.33", "c 33.33"}, totals)
		}
	}
}

func TestATeamSeenLateChangesNoColumn(t *testing.T) {
	o := newOffice(t, hours(1))
	header := func() string {
		data, err := export.Render(o.statement(october), export.CSV)
		require.NoError(t, err)
		first, _, _ := strings.Cut(string(data), "\n")
		return first
	}
	for range 100 {
		o.record(ledgertest.Call("", firstHour))
	}
	before := header()
	o.record(ledgertest.Call("late", firstHour.Add(time.Minute)))
	assert.Equal(t, before, header())
	s := o.statement(october)
	assert.Equal(t, []string{"usage late 0.00", "unattributed no_team 0.07", "idle  9.93"}, brief(s))
	assert.Equal(t, []int64{1, 100}, []int64{s.Lines[0].Requests, s.Lines[1].Requests})
}

func TestAnHourWithoutTrafficIsIdleAndHasNoRealPrice(t *testing.T) {
	s := newOffice(t, hours(1)+"idle: spread").watch(october).statement(october)
	assert.Equal(t, []string{"idle  10.00"}, brief(s))
	assert.Nil(t, s.Pools[0].Rates[0].Real)
}

func TestLinesSplitWhereRatesAndCostCentresChangeAndTheRestStandsApart(t *testing.T) {
	o := newOffice(t, hours(4)+`    changes: [{from: 2026-10-15T01:00:00Z, gpus: 8, price_per_million: {output: 2}}]
cost_centres:
  teams: [{team: a, cost_centre: /old}, {team: a, cost_centre: /new, from: 2026-10-15T02:00:00Z}]
`).watch(october)
	stray, provider := ledgertest.Call("a", firstHour), ledgertest.Call("a", firstHour)
	stray.Model, provider.Model, provider.GatewayCost = "stray", "gpt", sighting.NanoUSDOf(0.5)
	o.record(spend("a", 1, firstHour), spend("a", 1, firstHour.Add(time.Hour)), spend("a", 2, firstHour.Add(2*time.Hour)),
		spend("b", 1, firstHour), ledgertest.Engine(spend("", 3, firstHour)), stray, provider)
	s := o.statement(october)
	assert.Equal(t, []string{
		"usage a/new 4.00", "usage a/old 1.00", "usage a/old 2.00", "usage b 1.00", "unattributed no_gateway_call 3.00", "idle  59.00",
	}, brief(s))
	assert.EqualValues(t, 1500, s.Unpriced[0].Total())
	assert.Equal(t, "0.5", s.External[0].GatewayCostUSD.String())
	assert.Equal(t, []statement.Blocker{
		{Reason: statement.ReasonUnpriced, Message: "1500 tokens have no price: add a pool for stray."},
		{Reason: statement.ReasonUnmapped, Message: "Teams have usage and no cost centre: add b to cost_centres."},
	}, s.Blockers)
}

func TestATeamsStatementLeadsFromProvisionalPricesToItsTotal(t *testing.T) {
	o := newOffice(t, hours(1)+"idle: spread")
	small := ledgertest.Call("a", firstHour)
	small.Caller.TeamAlias = "Alpha"
	o.record(small, spend("a", 1, firstHour), spend("secret-team", 3, firstHour))
	own, err := o.statement(october).ForTeam("Alpha")
	require.NoError(t, err)
	assert.Equal(t, []string{"usage a 1.00", "idle a 1.50"}, brief(own))
	assert.Equal(t, "1.0007 -0.0007 1.50 2.50", fmt.Sprint(own.Team.Provisional, own.Team.Rounding, own.Team.Idle, own.Team.Total))
	data, err := export.Render(own, export.JSON)
	require.NoError(t, err)
	assert.NotContains(t, string(data), "secret-team")

	_, err = o.statement(october).ForTeam("nobody")
	require.ErrorContains(t, err, "its teams are: a, secret-team")
}

// at runs a test with the clock set to a time.
func at(t *testing.T, now string, test func(t *testing.T)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(ledgertest.At(t, now)))
		test(t)
	})
}

// measured decodes 10,000 tokens a second for 3.60 an hour, so that a million tokens cost 0.20 at half load.
const measured = `pools: [{name: main, from: 2026-10-01, gpus: 1, cost_per_gpu_hour: 3.60, utilization: 0.5,
  input_tokens_per_second: 100000, output_tokens_per_second: 10000}]`

func TestAnOpenMonthAccruesAndForecastsAndRatesAreSuggested(t *testing.T) {
	at(t, "2026-10-01T10:00:00Z", func(t *testing.T) {
		o := newOffice(t, measured)
		require.NoError(t, o.ledger.MarkObserved(t.Context(), ledger.Range{From: october.In(time.UTC).From, To: time.Now()}))
		o.record(spend("a", 90, time.Now().Add(-time.Hour))) // 2.5 of the 10 hours

		s := o.statement(october)
		assert.Equal(t, []string{"usage a 18.00", "idle  18.00"}, brief(s))
		assert.Equal(t, "2678.40 1339.20", fmt.Sprint(s.Forecast.PoolCost, s.Forecast.Teams[0].Total))
		assert.Equal(t, "0.25 0.5 0.4", fmt.Sprint(s.Pools[0].Utilization, s.Pools[0].Recovery, s.Pools[0].Rates[0].Real.Output))

		suggestions, err := o.books.Suggest(t.Context(), 7*24*time.Hour)
		require.NoError(t, err)
		assert.Equal(t, "0.25 0.4", fmt.Sprint(suggestions[0].Utilization, suggestions[0].Rates[0].Real.Output))
		o.configure(strings.Replace(measured, "0.5", suggestions[0].Utilization.String(), 1))
		assert.Equal(t, []string{"usage a 36.00"}, brief(o.statement(october)), "the suggestion recovers the cost")
	})
}

func TestLinesSumToThePoolCostForAnyUsageZoneAndChanges(t *testing.T) {
	zones := []string{"UTC", "Europe/Madrid", "America/Santiago", "Australia/Lord_Howe", "Asia/Kathmandu", "Pacific/Kiritimati"}
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 3))
		month, zoneName := october-statement.Month(random.IntN(9)), zones[random.IntN(len(zones))]
		zone, err := time.LoadLocation(zoneName)
		require.NoError(t, err)
		within := month.In(zone)
		someTime := func() time.Time {
			return within.From.Add(time.Duration(random.Int64N(int64(within.Duration()/time.Minute)-1)+1) * time.Minute)
		}
		figures := func() (gpus, price decimal.Decimal) {
			return decimal.New(1+random.Int64N(80), -1), decimal.New(1+random.Int64N(40_000), -4)
		}
		gpus, price := figures()
		laterGPUs, laterPrice := figures()
		change, switched := someTime(), ""
		if seed%2 == 1 {
			switched = ", method: measured, utilization: 0.7"
		}
		o := newOffice(t, fmt.Sprintf(`
timezone: %s
idle: %s
cost_centres: {teams: [{team: t0, cost_centre: x}, {team: t0, cost_centre: y, from: %s}]}
pools:
- {name: main, from: 2025-01-01, gpus: %s, cost_per_gpu_hour: %s, input_tokens_per_second: 977, output_tokens_per_second: %d,
   changes: [{from: %s, gpus: %s, cost_per_gpu_hour: %s%s}]}`,
			zoneName, []string{"platform", "spread"}[random.IntN(2)], someTime().Format(time.RFC3339),
			gpus, price, 10+random.IntN(300), change.Format(time.RFC3339), laterGPUs, laterPrice, switched))
		var fits []*gputime.Fit // none for m2, which is still measuring
		for day := within.From.AddDate(0, 0, -3); day.Before(within.To.AddDate(0, 0, 3)); day = day.AddDate(0, 0, 1+random.IntN(9)) {
			each := gputime.Vector{Input: random.Int64N(1e8), CachedInput: random.Int64N(1e6), Output: random.Int64N(1e10), Request: random.Int64N(1e12)}
			fits = append(fits, &gputime.Fit{From: day, Models: []string{"m0", "m1"}, Method: gputime.StepTime, Picoseconds: each, Averages: each})
		}
		if switched != "" {
			o.fit(fits...)
		}
		require.NoError(t, o.ledger.MarkObserved(t.Context(), ledger.Range{From: someTime(), To: someTime()}))
		var calls []*sighting.Sighting
		for range random.IntN(40) {
			call := ledgertest.Call([]string{"", "t0", "t1", "t2", "t3"}[random.IntN(5)], someTime())
			call.Model, call.Tokens.Input = fmt.Sprint("m", random.IntN(3)), 1+random.Int64N(1<<random.IntN(27))
			call.Tokens.Cached, call.Tokens.Output = random.Int64N(call.Tokens.Input), random.Int64N(1<<random.IntN(27))
			calls = append(calls, call)
		}
		o.record(calls...)

		minutes := func(from, to time.Time) decimal.Decimal { return decimal.NewFromInt(int64(to.Sub(from) / time.Minute)) }
		want := gpus.Mul(price).Mul(minutes(within.From, change)).Add(laterGPUs.Mul(laterPrice).Mul(minutes(change, within.To))).DivRound(decimal.NewFromInt(60), 2)
		if random.IntN(4) == 0 {
			want = decimal.New(random.Int64N(100_000), -2)
			o.bill(month, statement.Money(want.Shift(2).IntPart()))
		}
		s := o.statement(month)
		var sum statement.Money
		for _, line := range s.Lines {
			sum += line.Amount
			require.Equal(t, line.Kind == statement.KindTrueUp, line.Amount < 0, "seed %d: %+v", seed, line)
			if r := line.Rates; r != nil {
				byHand := r.Input.Mul(decimal.NewFromInt(line.UncachedInputTokens)).Add(r.CachedInput.Mul(decimal.NewFromInt(line.CachedInputTokens))).
					Add(r.Output.Mul(decimal.NewFromInt(line.OutputTokens))).Shift(-6)
				require.True(t, byHand.Sub(line.Amount.Decimal()).Abs().LessThan(decimal.New(1, -2)), "seed %d: %+v", seed, line)
			}
			require.Equal(t, switched != "" && line.Total() > 0 && !line.From.Before(change), line.GPUHours != nil, "seed %d: %+v", seed, line)
			if line.GPUHours != nil {
				require.True(t, line.GPUHours.Mul(*line.PerGPUHour).Sub(line.Amount.Decimal()).Abs().LessThan(decimal.New(1, -2)), "seed %d: %+v", seed, line)
			}
		}
		require.Equal(t, want.StringFixed(2), sum.String(), "seed %d", seed)
		require.Equal(t, sum, s.PoolCost)

		o.close(month)
		require.Empty(t, scrapedLines(o.statement(month+1), statement.KindCorrection), "seed %d", seed)
		late := spend("t1", 1, within.To.Add(-time.Second))
		late.Model = "m0"
		o.record(late)
		next := o.statement(month + 1)
		require.NotEmpty(t, scrapedLines(next, statement.KindCorrection), "seed %d", seed)
		require.Zero(t, next.Corrections, "seed %d", seed)
	}
}
