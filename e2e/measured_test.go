package e2e

import (
	"flag"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/statement"
	"github.com/gputoll/gputoll/internal/standin/fleet"
)

var fleetSeeds = flag.Uint64("fleet-seeds", 2, "seeds for each simulated fleet")

// simulated is a fleet on a pool of its own, with 8 GPUs to a replica.
type simulated struct {
	fleet.Profile
	fleet.Site
	requests []*fleet.Request
}

func (f simulated) pool() string {
	return fmt.Sprintf("  - {name: %s, from: 2020-01-01, gpus: %d, cost_per_gpu_hour: 2.5, services: [%[1]s]}\n", f.Service, 8*f.Replicas)
}

func (s *stack) play(t *testing.T, f simulated, requests []*fleet.Request) {
	t.Helper()
	for part := range slices.Chunk(requests, 1000) {
		s.send(t, f.Traces(part))
	}
}

// awaitPrices returns each team's GPU time in each pool.
func (s *stack) awaitPrices(t *testing.T, requests int) map[string]map[string]float64 {
	t.Helper()
	seconds := make(map[string]map[string]float64)
	await(t, func() error {
		usage, err := s.client.Usage(t.Context(), "2020-01-01", "2100-01-01", "pool,team")
		require.NoError(t, err)
		priced := 0
		for _, row := range usage.Rows {
			if row.UnpricedTokens > 0 {
				return unmetUnless(false, row.Cause)
			}
			if seconds[*row.Pool] == nil {
				seconds[*row.Pool] = make(map[string]float64)
			}
			seconds[*row.Pool][*row.Team], priced = row.GPUSeconds.InexactFloat64(), priced+int(row.Requests)
		}
		return unmetUnless(priced == requests, "not all requests have arrived")
	})
	return seconds
}

func TestMeasuredPricesAreFairAndStayAsTheyWereBilled(t *testing.T) {
	t.Parallel()
	month := statement.MonthOf(time.Now().UTC()) - 2
	var fleets []simulated
	pools, requests := "usd_rate: 1.10\npools:\n", 0
	for seed := range *fleetSeeds {
		for name, profile := range map[string]fleet.Profile{"mixed": fleet.Mixed70B(), "short": fleet.Short8B()} {
			f := simulated{profile, fleet.Site{Model: name, Service: fmt.Sprint(name, seed), Start: month.In(time.UTC).From.Add(time.Hour)}, profile.Simulate(seed)}
			fleets, pools, requests = append(fleets, f), pools+f.pool(), requests+len(f.requests)
		}
	}
	s := newStack(t, setup{baseline: "0", extra: pools})
	s.play(t, fleets[0], fleets[0].requests[:50])
	await(t, func() error {
		early, err := s.client.Requests(t.Context(), url.Values{"month": {month.String()}})
		require.NoError(t, err)
		return unmetUnless(len(early.Requests) == 50 && early.Requests[0].Cause == "still measuring" && early.Requests[0].Cost == nil, "not yet measuring")
	})
	for _, f := range fleets {
		s.play(t, f, f.requests)
	}
	seconds := s.awaitPrices(t, requests)
	for _, f := range fleets {
		misplaced, ratio := fleet.Compare(seconds[f.Service], f.FairSeconds(f.requests))
		t.Logf("%s: %.1f%% on the wrong team, %.2f of the GPU time", f.Service, 100*misplaced, ratio/8)
		assert.Less(t, misplaced, 0.05, f.Service)
		assert.InDelta(t, 1, ratio/8, 0.15, f.Service)
	}

	// Its queue makes it slow, so it is kept. Langfuse has it once the collector has the fit.
	late := fleet.Request{Team: "late", Input: 1000, Output: 500, Arrival: 4000, Scheduled: 4005, FirstToken: 4006, End: 4020}
	await(t, func() error {
		late.Arrival -= 0.001
		s.play(t, fleets[0], []*fleet.Request{&late})
		time.Sleep(time.Second)
		return unmetUnless(strings.Contains(string(s.langfuse.Raw()), "metadata.gpu_seconds"), "Langfuse has no GPU time")
	})
	list, err := s.client.Requests(t.Context(), url.Values{"month": {month.String()}, "team": {"late"}})
	require.NoError(t, err)
	one := list.Requests[0]
	assert.True(t, one.GPUSeconds.Mul(decimal.RequireFromString("2.5")).Div(decimal.NewFromInt(3600)).Sub(*one.Cost).Abs().LessThan(decimal.New(1, -12)))
	await(t, func() error {
		return unmetUnless(strings.Contains(string(s.langfuse.Raw()), one.GPUSeconds.String()), "Langfuse has another GPU time")
	})

	closed, err := s.client.Close(t.Context(), month, "test", "hours were not observed")
	require.NoError(t, err)
	var sum statement.Money
	for _, line := range closed.Lines {
		sum += line.Amount
	}
	assert.Equal(t, closed.PoolCost, sum)
	answers := func() (all []string) {
		for _, route := range []string{"/api/v1/usage", "/api/v1/requests"} {
			body, err := s.client.Do(t.Context(), http.MethodGet, route, url.Values{"month": {month.String()}})
			require.NoError(t, err)
			all = append(all, string(body))
		}
		return all
	}
	before := answers()
	s.service.kill()
	s.extra = strings.ReplaceAll(pools, "services:", "max_num_seqs: 8, services:")
	s.startService(t)
	assert.Equal(t, before, answers())
	next, err := s.client.Statement(t.Context(), month+1, "")
	require.NoError(t, err)
	assert.Zero(t, next.Corrections)
}
