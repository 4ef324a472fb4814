package statement_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/coverage"
	ct "github.com/gputoll/gputoll/costsvc/coverage/coveragetest"
	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
	"github.com/gputoll/gputoll/costsvc/statement"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

const scrapedMonth = statement.Month(2026*12 + 9) // October

// scrapedPool begins an hour before October ends. One call costs 0.70 on it.
var scrapedPool = strings.NewReplacer("2026-01-01", "2026-10-31T23:00", "input: 0.20", "input: 200", "output: 1.00", "output: 1000").Replace(ct.Pool)

func withScrapedPool(t *testing.T, configuration string, test func(*testing.T, *ct.Rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(t, ct.New(t, "2026-10-31T23:00:00Z", configuration)) })
}

// scrapedBooks returns new books, so that nothing comes from a cache.
func scrapedBooks(r *ct.Rig) *statement.Books {
	books := statement.NewBooks(r.Ledger, r.Store, r.Config.StatementSettings(), func(s *statement.Statement) (statement.Files, error) {
		data, err := json.Marshal(s)
		return statement.Files{"json": data}, err
	})
	books.SetEngines(r.Monitor)
	return books
}

func scrapedStatement(t *testing.T, r *ct.Rig, month statement.Month) *statement.Statement {
	t.Helper()
	s, err := scrapedBooks(r).Statement(t.Context(), month)
	require.NoError(t, err)
	return s
}

func scrapedLines(s *statement.Statement, kind statement.Kind) (lines []string) {
	for _, line := range s.Lines {
		if line.Kind == kind {
			lines = append(lines, fmt.Sprintf("%s%s %d %s estimate=%t", line.Team, line.Cause, line.Total(), line.Amount, line.Estimate))
		}
	}
	return lines
}

// serveNineBookEight returns when the requests ended, and leaves October ready to close but for its coverage.
func serveNineBookEight(r *ct.Rig) time.Time {
	r.Answers[ct.A] = ct.Counters(0, 0)
	r.Tick(1)
	end := time.Now().Add(-time.Second)
	r.Record(8, end)
	r.Answers[ct.A] = ct.Counters(9000, 4500)
	r.Tick(1)
	time.Sleep(48 * time.Hour)
	return end
}

func TestAShortfallIsUnattributedAndHoldsUpTheClose(t *testing.T) {
	withScrapedPool(t, scrapedPool, func(t *testing.T, r *ct.Rig) {
		serveNineBookEight(r)
		s := scrapedStatement(t, r, scrapedMonth)
		assert.Equal(t, "0.888889", s.Pools[0].Coverage.String())
		assert.Equal(t, []string{"coverage_shortfall 1500 0.70 estimate=true"}, scrapedLines(s, statement.KindUnattributed))
		assert.Equal(t, "10.00", s.PoolCost.String())
		assert.Contains(t, strings.Join(s.Method, " "), "It is an estimate")
		_, err := scrapedBooks(r).Close(t.Context(), scrapedMonth, "ana", "")
		refusal, refused := errors.AsType[*statement.NotReadyError](err)
		require.True(t, refused)
		require.Len(t, refusal.Blockers, 1)
		assert.Equal(t, statement.ReasonCoverage, refusal.Blockers[0].Reason)
	})
}

func TestUnknownCoverageDoesNotHoldUpTheClose(t *testing.T) {
	withScrapedPool(t, scrapedPool, func(t *testing.T, r *ct.Rig) {
		r.Answers[ct.A], r.Failures[ct.A] = "", errors.New("timeout")
		serveNineBookEight(r)
		s, err := scrapedBooks(r).Close(t.Context(), scrapedMonth, "ana", "")
		require.NoError(t, err)
		assert.Nil(t, s.Pools[0].Coverage)
		assert.Empty(t, scrapedLines(s, statement.KindUnattributed))
	})
}

func TestOnlyLateUsageChangesAClosedShortfall(t *testing.T) {
	for name, c := range map[string]struct {
		after func(t *testing.T, r *ct.Rig, end time.Time)
		want  []string
	}{
		"compacted and pruned": {func(t *testing.T, r *ct.Rig, _ time.Time) {
			require.NoError(t, errors.Join(r.Compact(t.Context()), r.Ledger.Prune(t.Context(), time.Now())))
		}, nil},
		"the ninth arrives": {
			func(_ *testing.T, r *ct.Rig, end time.Time) { r.Record(1, end) },
			[]string{"search 1500 0.70 estimate=false", "coverage_shortfall -1500 -0.70 estimate=true"},
		},
		"usage of a time that was not compared": {
			func(_ *testing.T, r *ct.Rig, end time.Time) { r.Record(1, end.Add(time.Minute)) },
			[]string{"search 1500 0.70 estimate=false", " 0 -0.70 estimate=false"},
		},
	} {
		withScrapedPool(t, scrapedPool, func(t *testing.T, r *ct.Rig) {
			end := serveNineBookEight(r)
			_, err := scrapedBooks(r).Close(t.Context(), scrapedMonth, "ana", "known loss")
			require.NoError(t, err)
			c.after(t, r, end)
			assert.Equal(t, c.want, scrapedLines(scrapedStatement(t, r, scrapedMonth+1), statement.KindCorrection), name)
		})
	}
}

func TestAnObservedPoolPaysForTheReplicasFound(t *testing.T) {
	autoscaled := "scrape_interval: 1m" + strings.Replace(scrapedPool, "gpus: 4", "gpus: observed\n    gpus_per_replica: 4", 1)
	withScrapedPool(t, autoscaled, func(t *testing.T, r *ct.Rig) {
		r.Answers[ct.A], r.Answers[ct.B] = ct.Counters(0, 0), ct.Counters(0, 0)
		r.Failures[ct.B] = errors.New("timeout") // it is listed, so it holds its GPUs
		r.Tick(31)
		s := scrapedStatement(t, r, scrapedMonth)
		assert.Equal(t, "0", s.Pools[0].UnmeteredHours.String(), "the time since the last scrape")
		assert.Equal(t, "20.00", s.Forecast.PoolCost.String())

		clear(r.Answers)
		r.Tick(15)
		r.DNSFailure = errors.New("timeout")
		r.Tick(20)
		s, err := scrapedBooks(r).Close(t.Context(), scrapedMonth, "ana", "DNS was down")
		require.NoError(t, err)
		// 8 GPUs for 30 minutes and none for 15 cost 10.00. The last 15 are taken at their mean.
		assert.Equal(t, "13.33 5.3333 0.25", fmt.Sprint(s.PoolCost, s.Pools[0].GPUHours, s.Pools[0].UnmeteredHours))
		assert.Equal(t, []string{" 0 3.33 estimate=false"}, scrapedLines(s, statement.KindUnmetered))
		assert.Contains(t, strings.Join(s.Method, " "), "observed replicas of 4 GPUs each")

		late := coverage.Interval{Track: coverage.Replicas, Pool: "main", Range: ledger.Range{From: s.To.Add(-time.Minute), To: s.To}, Replicas: 9}
		require.NoError(t, r.Store.SaveIntervals(t.Context(), []coverage.Interval{late}))
		next := scrapedStatement(t, r, scrapedMonth+1)
		assert.Empty(t, scrapedLines(next, statement.KindCorrection))
		assert.Equal(t, []string{" 0 1.00 estimate=false"}, scrapedLines(next, statement.KindUnmetered), "six minutes without a count, at one replica")
	})
}

// BenchmarkScrapedMonth has 20 teams in every quarter of an hour, and a hole in the scrapes every day.
func BenchmarkScrapedMonth(b *testing.B) {
	cfg := ledgertest.Config(b, ct.Pool)
	usage, store := ledgertest.Open(b, b.TempDir())
	month := scrapedMonth.In(time.UTC)
	var calls []*sighting.Sighting
	var intervals []coverage.Interval
	for at := month.From; at.Before(month.To); at = at.Add(ledger.Quarter) {
		for team := range 20 {
			calls = append(calls, ledgertest.Call(fmt.Sprint("team-", team), at.Add(time.Minute)))
		}
		quarter := ledger.Range{From: at, To: at.Add(ledger.Quarter)}
		if at.Hour()+at.Minute() == 0 {
			quarter.To = at.Add(5 * time.Minute)
		}
		intervals = append(intervals,
			coverage.Interval{Track: coverage.Compared, Pool: "main", Range: quarter, Tokens: coverage.ByModel{"m": {Input: 21_000, Output: 10_500}}},
			coverage.Interval{Track: coverage.Replicas, Pool: "main", Range: quarter, Replicas: 1})
	}
	require.NoError(b, errors.Join(usage.Record(b.Context(), calls), usage.Settle(b.Context()), store.SaveIntervals(b.Context(), intervals)))
	rig := &ct.Rig{Config: cfg, Ledger: usage, Store: store}
	rig.Restart()
	for b.Loop() {
		s, err := scrapedBooks(rig).Statement(b.Context(), scrapedMonth)
		require.NoError(b, err)
		require.Equal(b, "0.952381", s.Pools[0].Coverage.String())
	}
}
