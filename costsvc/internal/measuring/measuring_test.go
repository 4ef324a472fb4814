package measuring_test

import (
	"flag"
	"fmt"
	"maps"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/internal/measuring"
	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/model/gputime"
	"github.com/gputoll/gputoll/internal/model/sighting"
	"github.com/gputoll/gputoll/internal/standin/fleet"
	"github.com/gputoll/gputoll/internal/testutil/spantest"
)

var today = time.Date(2026, 10, 20, 0, 0, 0, 0, time.UTC)

// rig has a pool of 4 GPUs at 3.60, so a GPU-second costs 0.001.
type rig struct {
	testing.TB
	*measuring.Measurer
	bare *pricing.Tariff
}

func newRig(t testing.TB, keys string) *rig {
	usage, store := ledgertest.Open(t, t.TempDir())
	return &rig{t, &measuring.Measurer{
		Usage: usage, Days: measuring.NewDays(store), Engines: func(string, []string) measuring.Engines { return measuring.Engines{KVCacheTokens: 425_984} },
	}, ledgertest.Config(t, "pools: [{name: main, from: 2026-01-01, gpus: 4, cost_per_gpu_hour: 3.6"+keys+"}]").Tariff}
}

// withRig runs a test at noon of today.
func withRig(t *testing.T, keys string, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(today.Add(12 * time.Hour)))
		test(newRig(t, keys))
	})
}

func sightingsOf(requests []*fleet.Request, start time.Time, model string) (all []*sighting.Sighting) {
	at := func(seconds float64) int64 { return start.UnixNano() + int64(seconds*1e9) }
	for _, r := range requests {
		call := ledgertest.Call(r.Team, time.Unix(0, at(r.End)))
		call.Start, call.Model, call.Tokens = at(r.Arrival), model, sighting.Tokens{Input: int64(r.Input), Cached: int64(r.Cached), Output: int64(r.Output)}
		engine := ledgertest.Engine(call)
		engine.Start, engine.End, engine.Replica, engine.Tokens.Cached = call.Start, call.End, fmt.Sprint(model, r.Replica), 0
		between := func(from, to float64) time.Duration { return time.Duration(at(to) - at(from)) }
		engine.Timings = sighting.Timings{
			Queue: between(r.Arrival, r.Scheduled), FirstToken: between(r.Arrival, r.FirstToken), Prefill: between(r.Scheduled, r.FirstToken), Decode: between(r.FirstToken, r.End),
		}
		all = append(all, call, engine)
	}
	return all
}

// measure records sightings, and returns the tariff after the rounds that a fit takes.
func (r *rig) measure(sightings []*sighting.Sighting) *pricing.Tariff {
	r.Helper()
	require.NoError(r, r.Usage.Record(r.Context(), sightings))
	require.NoError(r, r.Usage.Settle(r.Context()))
	for range 2 {
		_, err := r.Round(r.Context(), r.bare, func(time.Time) bool { return false })
		require.NoError(r, err)
	}
	tariff, err := r.Days.Complete(r.Context(), r.bare)
	require.NoError(r, err)
	return tariff
}

// seconds returns each team's GPU time.
func (r *rig) seconds(tariff *pricing.Tariff) map[string]float64 {
	teams := make(map[string]float64)
	require.NoError(r, r.Usage.Slices(r.Context(), tariff, ledger.Query{Range: ledgertest.AllTime}, func(slice ledger.Slice) {
		require.NotNil(r, slice.Charge.GPUSeconds, "%+v", slice)
		teams[slice.Team] += slice.Charge.GPUSeconds.InexactFloat64()
	}))
	return teams
}

func price(tariff *pricing.Tariff, model string, at time.Time) pricing.Charge {
	return tariff.Price(pricing.Subject{Model: model, Served: true}, sighting.Tokens{Input: 1000, Output: 500}, at)
}

func short(seconds, slowdown float64, seed uint64) []*fleet.Request {
	p := fleet.Short8B()
	p.Seconds = seconds
	for _, coefficient := range []*float64{&p.Engine.Step, &p.Engine.Sequence, &p.Engine.PrefillToken, &p.Engine.PrefillPair, &p.Engine.ContextToken} {
		*coefficient *= slowdown
	}
	return p.Simulate(seed)
}

func TestTheFirstPriceWaitsForEnoughRequestsOfAnyDays(t *testing.T) {
	withRig(t, "", func(r *rig) {
		first, second := today.AddDate(0, 0, -9), today.AddDate(0, 0, -2)
		charge := price(r.measure(sightingsOf(short(60, 1, 1)[:150], first, "m")), "m", first)
		assert.Equal(t, pricing.Charge{State: pricing.Unpriced, Pool: "main", Cause: gputime.Measuring, UnpricedTokens: 1500}, charge)

		tariff := r.measure(sightingsOf(short(60, 1, 2)[:150], second, "m"))
		for _, at := range []time.Time{first, second, today} {
			assert.True(t, price(tariff, "m", at).Total().IsPositive(), at)
		}
		assert.Equal(t, gputime.Limit{Value: 425_984, Source: gputime.Scraped}, tariff.Pools[0].Fits[0].Steps.KVCacheTokens)
	})
}

func TestABusyDayThatBeginsWithAnOutageHasAFit(t *testing.T) {
	withRig(t, "", func(r *rig) {
		began := today.Add(time.Hour)
		sightings := sightingsOf(short(120, 1, 1), began.Add(time.Minute), "m")
		for i := range 30_000 { // calls whose engine spans were lost
			sightings = append(sightings, ledgertest.Call("a", began.Add(time.Duration(i)*time.Millisecond)))
		}
		fits := r.measure(sightings).Pools[0].Fits
		require.Len(t, fits, 1)
		assert.Equal(t, gputime.StepTime, fits[0].Method)
	})
}

func TestAFinishedDayStopsMovingAndAFasterEngineShowsOnItsDay(t *testing.T) {
	withRig(t, "", func(r *rig) {
		yesterday := today.AddDate(0, 0, -1)
		before := price(r.measure(sightingsOf(short(50, 1, 1), yesterday, "m")), "m", yesterday).Total()
		tariff := r.measure(slices.Concat(sightingsOf(short(50, 0.5, 2), yesterday.Add(time.Hour), "m"), sightingsOf(short(50, 0.5, 1), today, "m")))
		assert.Equal(t, before, price(tariff, "m", yesterday).Total())
		assert.InDelta(t, 0.5, price(tariff, "m", today).Total().Div(before).InexactFloat64(), 0.05)
		assert.Equal(t, []bool{true, false}, []bool{tariff.Pools[0].Fits[0].Final, tariff.Pools[0].Fits[1].Final})

		time.Sleep(24 * time.Hour)
		assert.True(t, r.measure(nil).Pools[0].Fits[1].Final)
		assert.Len(t, tariff.Within(today.Add(time.Hour), today.Add(2*time.Hour)).Pools[0].Fits, 1)
	})
}

func TestAnAdapterSharesItsBasesFitAndAnotherModelHasItsOwn(t *testing.T) {
	withRig(t, "", func(r *rig) {
		base := sightingsOf(short(50, 1, 1), today, "base")
		base[0].Model = "adapter"
		tariff := r.measure(slices.Concat(base, sightingsOf(short(50, 2, 1), today, "slow"), sightingsOf(short(5, 1, 1), today, "new")))
		cost := func(model string) decimal.Decimal { return price(tariff, model, today).Total() }
		assert.Equal(t, cost("base"), cost("adapter"))
		assert.InDelta(t, 2, cost("slow").Div(cost("base")).InexactFloat64(), 0.2)
		assert.Equal(t, gputime.Measuring, price(tariff, "new", today).Cause)
	})
}

func TestPrefillAndDecodeApartEachHaveAFit(t *testing.T) {
	withRig(t, ", services: [vllm-a]}, {name: prefill, from: 2026-01-01, gpus: 1, cost_per_gpu_hour: 1, services: [prefill]", func(r *rig) {
		var all []*sighting.Sighting
		for pair := range slices.Chunk(sightingsOf(short(60, 1, 1), today, "m"), 2) {
			decode, prefill := pair[1], *pair[1]
			prefill.Span, prefill.Service, prefill.End = spantest.SpanID(1), "prefill", decode.Start+int64(decode.Timings.FirstToken)
			prefill.Tokens.Output, prefill.Timings.Decode = 1, 0
			decode.Start, decode.End, decode.Timings = prefill.End, decode.End+1, sighting.Timings{Decode: decode.Timings.Decode}
			all = append(all, pair[0], decode, &prefill)
		}
		for _, pool := range r.measure(all).Pools {
			require.Len(t, pool.Fits, 1, pool.Name)
			assert.Equal(t, gputime.StepTime, pool.Fits[0].Method, pool.Fits[0].Notes)
		}
	})
}

func TestPoolsThatGenerateNoTextAreSharedByTime(t *testing.T) {
	calls := func(withSpans bool) (all []*sighting.Sighting) {
		for n, team := range slices.Repeat([]string{"long", "short"}, 3) {
			call := ledgertest.Call(team, today.Add(time.Duration(n+1)*time.Minute-24*time.Hour))
			call.Start, call.ResponseID = call.End-map[string]int64{"long": 9e9, "short": 1e9}[team], ""
			engine := ledgertest.Engine(call)
			engine.Start, engine.End, engine.Timings, engine.ResponseID, call.Tokens = call.Start, call.End, sighting.Timings{}, fmt.Sprintf("transcribe-%dx_0", n), sighting.Tokens{}
			if all = append(all, call); withSpans {
				all = append(all, engine)
			}
		}
		return all
	}
	// The ledger has observed one hour of that day: 14,400 GPU-seconds.
	for name, c := range map[string]struct {
		keys  string
		spans bool
		want  map[string]float64
	}{
		"engine time":  {"", true, map[string]float64{"long": 4 * 27, "short": 4 * 3}},
		"call seconds": {", utilization: 0.5", false, map[string]float64{"long": 6480, "short": 720}},
		"requests":     {", fallback: requests", false, map[string]float64{"long": 7200, "short": 7200}},
	} {
		withRig(t, c.keys, func(r *rig) { assert.InDeltaMapValues(t, c.want, r.seconds(r.measure(calls(c.spans))), 0.01, name) })
	}
}

func TestWithoutUsableTimesTheCostIsSharedByTokensAndTheFitSaysWhy(t *testing.T) {
	for cause, change := range map[string]func(*sighting.Sighting) bool{
		"too few spans":           func(s *sighting.Sighting) bool { return s.Role == attr.RoleEngine },
		"prefill or decode times": func(s *sighting.Sighting) bool { s.Timings = sighting.Timings{}; return false },
	} {
		withRig(t, "", func(r *rig) {
			tariff := r.measure(slices.DeleteFunc(sightingsOf(short(50, 1, 1), today.AddDate(0, 0, -1), "m"), change))
			fit, total := tariff.Pools[0].Fits[0], 0.0
			for seconds := range maps.Values(r.seconds(tariff)) {
				total += seconds
			}
			assert.Equal(t, gputime.ByTokens, fit.Method)
			assert.Contains(t, fit.Notes[0], cause)
			assert.InDelta(t, 14_400, total, 0.1)
		})
	}
}

var traffic = flag.Duration("traffic", time.Hour, "how long the benchmark's traffic lasts")

// watchHeap returns a function that gives the most MiB by which the live heap has grown since.
func watchHeap() (stop func() float64) {
	live := func() uint64 {
		sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(sample)
		return sample[0].Value.Uint64()
	}
	runtime.GC()
	before, pace, peak := live(), debug.SetGCPercent(5), make(chan uint64)
	go func() {
		for most := before; ; most = max(most, live()) {
			select {
			case peak <- most:
				return
			case <-time.After(time.Millisecond):
			}
		}
	}()
	return func() float64 {
		debug.SetGCPercent(pace)
		return float64(<-peak-before) / (1 << 20)
	}
}

// BenchmarkFitADay fits a day with 1,000 requests/s on 100 replicas, and reports how fair its sample's prices are.
func BenchmarkFitADay(b *testing.B) {
	const replicas = 100
	r, p := newRig(b, ", gpus_per_replica: 1"), fleet.Short8B()
	p.Seconds = traffic.Seconds()
	requests, start := p.Simulate(1), time.Now().UTC().Truncate(24*time.Hour).Add(-12*time.Hour)
	for part := range slices.Chunk(requests, 300) {
		var all []*sighting.Sighting
		for replica := range replicas {
			for _, request := range part {
				request.Replica = replica
			}
			all = append(all, sightingsOf(part, start.Add(time.Duration(replica)*time.Millisecond), "m")...)
		}
		require.NoError(b, r.Usage.Record(b.Context(), all))
		require.NoError(b, r.Usage.Settle(b.Context()))
	}
	tariff := r.measure(nil)
	misplaced, ratio := fleet.Compare(r.seconds(tariff), p.FairSeconds(requests))
	fit := func() {
		_, err := measuring.WhatIf(b.Context(), r.Usage, r.bare, ledger.Range{From: start, To: start.Add(12 * time.Hour)})
		require.NoError(b, err)
	}
	stop := watchHeap()
	fit()
	peak := stop()
	b.Run("fit", func(b *testing.B) {
		for b.Loop() {
			fit()
		}
		b.ReportMetric(peak, "peak-live-MiB")
		b.ReportMetric(100*misplaced, "misplaced-%")
		b.ReportMetric(ratio/replicas, "of-fair-time")
	})
	b.Run("round", func(b *testing.B) {
		for b.Loop() {
			stored, err := r.Round(b.Context(), r.bare, func(time.Time) bool { return false })
			require.NoError(b, err)
			require.False(b, stored)
		}
	})
}
