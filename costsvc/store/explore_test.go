package store_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/api"
	"github.com/gputoll/gputoll/costsvc/internal/explore"
	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
	"github.com/gputoll/gputoll/costsvc/store"
	"github.com/gputoll/gputoll/costsvc/store/sqlite"
	"github.com/gputoll/gputoll/internal/model/match"
	"github.com/gputoll/gputoll/internal/model/sighting"
	"github.com/gputoll/gputoll/internal/transport/costapi"
)

// requirePoint holds a point to the parts of requests that it covers.
func (o oracle) requirePoint(t *testing.T, parts []part, point costapi.Point, withLatency bool) {
	t.Helper()
	var want requestlog.Usage
	var durations []time.Duration
	for _, p := range parts {
		want.Add(p.counts, 1)
		if want.Cost = want.Cost.Add(o.charge(p.Request).Total()); p.Service == p.whole.Service {
			durations = append(durations, p.whole.Duration())
		}
	}
	require.Equal(t, fmt.Sprint(want.Requests, want.Failed, want.Tokens.Input, want.Cost), fmt.Sprint(point.Requests, point.FailedAttempts, point.InputTokens, point.Cost))
	if slices.Sort(durations); withLatency && len(durations) > 0 {
		require.InDelta(t, durations[(len(durations)-1)/2].Seconds(), *point.DurationP50, 0)
	}
}

func aSeriesEqualsItsRequests(t *testing.T, k kind) {
	random := rand.New(rand.NewPCG(1, 16))
	o, names := newOracle(t, k, random), requestlog.CategoryNames()
	for i := range len(names) + int(k.seeds) {
		selection, parts := o.selection(random)
		selection.Span.From = max(selection.Span.From, clocksChange.AddDate(0, 0, -4).UnixNano())
		selection.Span.To = max(selection.Span.From, min(selection.Span.To, clocksChange.AddDate(0, 0, 4).UnixNano()))
		q := explore.SeriesQuery{
			Selection: selection, Step: pick(random, "", "30m", "1h", "6h", "1d"), Group: names[i%len(names)],
			Rank: pick(random, explore.Ranks...), Offset: random.IntN(2), Limit: 1 + random.IntN(2), Latency: true,
		}
		series, err := explore.Series(t.Context(), o.log, q)
		require.NoError(t, err, "%+v", q)
		check := func(line costapi.Line, counts func(value string) bool) {
			var all []part
			bySteps := make([][]part, len(series.Times))
			for _, p := range parts {
				values := o.values(p.Request, q.Group, false)
				if counts == nil {
					values = values[:1]
				}
				for _, value := range values {
					if counts == nil || counts(value) {
						next, _ := slices.BinarySearchFunc(series.Times, time.Unix(0, p.End+1), time.Time.Compare)
						all, bySteps[next-1] = append(all, p), append(bySteps[next-1], p)
					}
				}
			}
			// A filter also finds a request by its prefill, whose latency the parts lack.
			withLatency := len(q.Filters) == 0
			o.requirePoint(t, all, line.Total, withLatency)
			for step, own := range bySteps {
				o.requirePoint(t, own, line.Points[step], withLatency)
			}
		}
		check(series.All, nil)
		for _, line := range series.Lines {
			check(line, func(value string) bool { return value == line.Value })
		}
		if require.Equal(t, series.Groups > len(series.Lines), series.Others != nil); series.Others != nil {
			check(*series.Others, func(value string) bool {
				return !slices.ContainsFunc(series.Lines, func(line costapi.Line) bool { return line.Value == value })
			})
		}
	}
}

// The top of a list comes from a zone map on SQLite, which a short page leaves most of unread.
func TestTheTopOfAListIsThatOfTheWholeList(t *testing.T) {
	t.Parallel()
	requireTop := func(log *requestlog.Log, selection requestlog.Selection, order int) {
		list := func(limit int) (positions []requestlog.Position) {
			query := requestlog.RequestsQuery{Selection: selection, Sort: requestlog.Measures[order/2%len(requestlog.Measures)], Descending: order%2 == 0, Limit: limit}
			require.NoError(t, log.Requests(t.Context(), query, func(_ *match.Request, at requestlog.Position) error { positions = append(positions, at); return nil }))
			return positions
		}
		all := list(0)
		require.Equal(t, all[:min(3, len(all))], list(3), "order %d of %+v", order, selection)
	}
	k, random := embedded, rand.New(rand.NewPCG(1, 17))
	withTies := newOracle(t, k, random)
	for order := range 2 * len(requestlog.Measures) * int(k.seeds) {
		selection, _ := withTies.selection(random)
		requireTop(withTies.log, selection, order)
	}
	varied, hour := k.open(t), ledger.Range{From: monthEnd.Add(-time.Hour), To: monthEnd}
	fillMonth(t, varied, hour, 2000)
	timeline := requestlog.Uniform(ledgertest.Config(t, viewedPool).Tariff)
	for order := range 2 * len(requestlog.Measures) {
		requireTop(varied.Log(), requestlog.Selection{Span: requestlog.SpanOf(hour.From, hour.To), Timeline: timeline}, order)
	}
}

const slowHour = "from=2026-10-20T14:00:00Z&to=2026-10-20T15:00:00Z"

// slowReplica stores an hour of 2,400 calls of one trace, at 0.0007 each. In its second half, those of pod-1 take 8 s and not 1.
func slowReplica() (calls, engines []*sighting.Sighting, from time.Time) {
	from = time.Date(2026, 10, 20, 14, 0, 0, 0, time.UTC)
	for n := range 2400 {
		call := ledgertest.Call(fmt.Sprint("team-", n%5), from.Add(time.Duration(n)*1500*time.Millisecond))
		call.Tokens, call.Start, call.Caller.Session = sighting.Tokens{Input: 1000, Output: 500}, call.End-1e9, fmt.Sprint("s", n%2)
		if n%3 == 1 && n >= 1200 {
			call.Start = call.End - 8e9
		}
		engine := ledgertest.Engine(call)
		engine.Replica, call.LiteLLMTraceID = fmt.Sprint("pod-", n%3), "agent"
		calls, engines = append(calls, call), append(engines, engine)
	}
	return calls, engines, from
}

func aSlowReplicaShowsInEveryView(t *testing.T, k kind) {
	s := k.open(t)
	calls, engines, from := slowReplica()
	// The engines' spans come late, so every request moves to its replica.
	record(t, ledgertest.On(s), calls...)
	record(t, ledgertest.On(s), engines...)
	routes := routesOn(t, s, ledgertest.Pool)

	series := get[costapi.Series](t, routes, "series?group_by=replica&rank=duration&step=1h&"+slowHour)
	require.Equal(t, "3 pod-1 800 0.56", fmt.Sprint(series.Groups, " ", series.Lines[0].Value, " ", series.Lines[0].Total.Requests, series.Lines[0].Total.Cost))

	heatmap := get[costapi.Heatmap](t, routes, "heatmap?step=30m&"+slowHour)
	require.Equal(t, []float64{1, 1.5, 2, 3, 5, 7, 10}, heatmap.Bounds)
	require.Equal(t, [][]int64{{1200, 0, 0, 0, 0, 0}, {800, 0, 0, 0, 0, 400}}, heatmap.Counts)

	comparison := get[costapi.RegionComparison](t, routes, "comparison?region_min=7&region_max=10&"+slowHour)
	require.Equal(t, costapi.Shares{Value: "pod-1", Selected: 1, Rest: 0.2, Filter: "replica=pod-1"}, comparison.Dimensions[0].Values[0])
	require.Equal(t, []bool{true, false}, []bool{comparison.Dimensions[0].StandsOut, comparison.Dimensions[1].StandsOut})
	require.Contains(t, get[costapi.RegionComparison](t, routes, "comparison?region_to=2026-10-20T14:10:00Z&"+slowHour).Notes[0], "Nothing stands out")

	run := get[api.Run](t, routes, "run?id=agent")
	require.Equal(t, "2400 1.68 200 12", fmt.Sprint(run.Calls, run.Total.Cost, len(run.Timeline), run.Timeline[199].Calls))
	require.EqualValues(t, 1200, get[api.Run](t, routes, "run?id=s1").Calls)

	query := requestlog.SampleQuery{Selection: requestlog.Selection{Span: requestlog.SpanOf(from, from.Add(time.Hour))}, Size: 400}
	sample := func() (ends []int64, oneIn int64) {
		oneIn, err := s.Log().Sample(t.Context(), query, func(seen *requestlog.Observation) { ends = append(ends, seen.End) })
		require.NoError(t, err)
		slices.Sort(ends)
		return ends, oneIn
	}
	ends, oneIn := sample()
	again, _ := sample()
	require.Equal(t, ends, again)
	require.EqualValues(t, 8, oneIn)
	require.InDelta(t, 300, len(ends), 30)
	query.Filters = []requestlog.Filter{{Name: "team", Values: []string{"team-1"}}, {Name: "replica", Values: []string{"pod-1"}}}
	ends, oneIn = sample()
	require.Equal(t, "160 1", fmt.Sprint(len(ends), oneIn), "a few requests are read in full")

	require.NoError(t, s.Prune(t.Context(), from.Add(30*time.Minute)))
	series = get[costapi.Series](t, routes, "series?"+slowHour)
	require.Equal(t, "900 2400 1.68", fmt.Sprint(series.StepSeconds, series.All.Total.Requests, series.All.Total.Cost))
	require.Nil(t, series.All.Points[0].DurationP50)
	require.NotNil(t, series.All.Points[2].DurationP50)
	require.Contains(t, series.Notes[0], "Latency before 2026-10-20 14:30 UTC is unknown")
	series = get[costapi.Series](t, routes, "series?group_by=replica&"+slowHour)
	require.Equal(t, "14:30:00 1200", fmt.Sprint(series.From.Format(time.TimeOnly), " ", series.All.Total.Requests))
}

func TestALedgerOfSchema6GetsItsSummaries(t *testing.T) {
	t.Parallel()
	cfg := embedded.config(t)
	calls, engines, _ := slowReplica()
	ask := func(s store.Store) (answers []string) {
		for _, query := range []string{"series?step=1h&group_by=replica&", "usage?group_by=key&", "usage?group_by=team,status&", "requests?sort=-duration&limit=2&"} {
			answers = append(answers, string(get[json.RawMessage](t, routesOn(t, s, ledgertest.Pool), query+slowHour)))
		}
		return answers
	}
	s, err := store.Open(t.Context(), cfg)
	require.NoError(t, err)
	record(t, ledgertest.On(s), append(calls, engines...)...)
	want := ask(s)
	_, err = s.(*sqlite.Store).Writer.ExecContext(t.Context(), `DELETE FROM outcome_rows; DELETE FROM request_peaks;
		DELETE FROM total_rows WHERE grain = 1 AND seconds = 3600; CREATE TABLE summaries_due (unused INTEGER)`)
	require.NoError(t, errors.Join(err, s.Close()))
	require.Equal(t, want, ask(open(t, cfg)))
}

func TestALongSeriesBySessionIsADeclaredEstimate(t *testing.T) {
	t.Parallel()
	s, from := embedded.open(t), time.Date(2026, 10, 20, 14, 0, 0, 0, time.UTC)
	fillMonth(t, s, ledger.Range{From: from, To: from.Add(time.Hour)}, 66_000)
	routes := routesOn(t, s, viewedPool)
	series := func(query string) costapi.Series {
		return get[costapi.Series](t, routes, "series?percentiles=false&"+query+"&"+slowHour)
	}
	estimate := series("group_by=session&rank=requests&limit=2")
	require.Equal(t, "4 66000 agent", fmt.Sprint(estimate.SumsOneIn, estimate.All.Total.Requests, " ", estimate.Lines[1].Value))
	require.InEpsilon(t, 3300, estimate.Lines[1].Total.Requests, 0.1)
	require.Contains(t, estimate.Notes[0], "estimates from 1 in 4")

	own := series("group_by=team&end_user=user-7")
	listed := get[struct{ Requests []json.RawMessage }](t, routes, "requests?end_user=user-7&"+slowHour)
	require.Equal(t, []int64{1, int64(len(listed.Requests))}, []int64{own.SumsOneIn, own.All.Total.Requests})
	require.NotEmpty(t, listed.Requests)
	require.EqualValues(t, 1, series("tag=rare").SumsOneIn, "too few pass for an estimate")
}
