package statement_test

import (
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
	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/costsvc/statement"
	"github.com/gputoll/gputoll/internal/model/gputime"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

// countedPool costs 3.60 a replica-hour. At 10,000 tokens a second, 9 million take a quarter of that hour and are charged 1.80.
const countedPool = `pools:
  - name: main
    from: 2026-10-01
    gpus: observed
    gpus_per_replica: 1
    cost_per_gpu_hour: 3.60
    utilization: 0.5
    metrics: ["dns+http://vllm.test:8000/metrics"]
`

// fitOf gives the pool a fit for one model, at 10,000 output tokens a second.
func fitOf(r *ct.Rig, model string) {
	speed := gputime.Vector{Input: 1e7, Output: 1e8}
	r.Config.Tariff = r.Config.Tariff.WithFits(func(*pricing.Pool) []*gputime.Fit {
		return []*gputime.Fit{{From: october.In(time.UTC).From, Models: []string{model}, Method: gputime.StepTime, Picoseconds: speed, Averages: speed, Replicas: 1}}
	})
}

// importThenScrape has 9 million tokens in each of the ten hours so far, and counts one replica in the last two.
func importThenScrape(t *testing.T, r *ct.Rig, check func(counted bool)) {
	t.Helper()
	var calls []*sighting.Sighting
	for i := range 10 {
		calls = append(calls, spend("a", 9, time.Now().Add(-time.Duration(i)*time.Hour-time.Minute)))
	}
	require.NoError(t, r.Ledger.Record(t.Context(), calls))
	check(false)
	count := coverage.Interval{Track: coverage.Replicas, Pool: "main", Range: ledger.Range{From: time.Now().Add(-2 * time.Hour), To: time.Now()}, Replicas: 1}
	require.NoError(t, r.Store.SaveIntervals(t.Context(), []coverage.Interval{count}))
	check(true)
}

func TestUsageFromBeforeTheFirstScrapeIsLeftOutOfRatios(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := ct.New(t, "2026-10-01T10:00:00Z", countedPool+"    input_tokens_per_second: 100000\n    output_tokens_per_second: 10000\n")
		importThenScrape(t, r, func(counted bool) {
			s := scrapedStatement(t, r, october)
			assert.Equal(t, []string{"usage a 18.00", "unmetered  18.00"}, brief(s))
			assert.Equal(t, "1339.20", s.Forecast.Teams[0].Usage.String(), "1.80 in each of 744 hours")
			assert.Contains(t, strings.Join(s.Method, " "), "left out of utilization")
			suggestions, err := scrapedBooks(r).Suggest(t.Context(), 24*time.Hour)
			require.NoError(t, err)
			pool, suggested := s.Pools[0], suggestions[0]
			if !counted {
				for _, unknown := range []any{pool.Utilization, pool.Recovery, pool.Rates[0].Real, suggested.Utilization, suggested.Rates[0].Real} {
					assert.Nil(t, unknown)
				}
				return
			}
			assert.Equal(t, "0.25 0.5 0.4", fmt.Sprint(pool.Utilization, pool.Recovery, pool.Rates[0].Real.Output))
			assert.Equal(t, "2 7.20 3.60 0.25 0.4", fmt.Sprint(suggested.MeteredHours, suggested.Cost, suggested.Charged, suggested.Utilization, suggested.Rates[0].Real.Output))
		})
		time.Sleep(33 * 24 * time.Hour)
		closed, err := scrapedBooks(r).Close(t.Context(), october, "ana", "a test")
		require.NoError(t, err)
		assert.Equal(t, "0.25", closed.Pools[0].Utilization.String())
		assert.Empty(t, scrapedLines(scrapedStatement(t, r, october+1), statement.KindCorrection))
	})
}

func TestAMeasuredPoolsRatiosWaitForEveryPrice(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := ct.New(t, "2026-10-01T10:00:00Z", countedPool)
		fitOf(r, "m")
		importThenScrape(t, r, func(bool) {})
		pool := scrapedStatement(t, r, october).Pools[0]
		assert.Equal(t, "0.25 0.5 0.4", fmt.Sprint(pool.Utilization, pool.Recovery, pool.Rates[0].Real.Output))

		newcomer := spend("a", 9, time.Now().Add(-time.Minute))
		newcomer.Model = "m2"
		require.NoError(t, r.Ledger.Record(t.Context(), []*sighting.Sighting{newcomer}))
		pool = scrapedStatement(t, r, october).Pools[0]
		for _, unknown := range []any{pool.Utilization, pool.Recovery, pool.Rates[0].Real} {
			assert.Nil(t, unknown)
		}
	})
}
