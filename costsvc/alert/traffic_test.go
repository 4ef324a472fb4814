package alert_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/alert"
	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
	"github.com/gputoll/gputoll/internal/model/match"
	"github.com/gputoll/gputoll/internal/model/sighting"
	"github.com/gputoll/gputoll/internal/testutil/spantest"
	"github.com/gputoll/gputoll/processors/normalizeprocessor"
)

func callTo(model string) *sighting.Sighting {
	call := ledgertest.Call("a", time.Now())
	call.Model = model
	return call
}

func TestAModelInNoPoolAlertsUntilItsTrafficEnds(t *testing.T) {
	withRig(t, options{}, func(r *rig) {
		r.record(callTo("m"), callTo("other"))
		pass(interval)
		require.Contains(r.t, r.expect("ZeroSpend no_price other")[0].Summary, "1 request in the last 10m")
		pass(window)
		r.expect()
	})
}

func TestAnIdleNightFiresNothing(t *testing.T) {
	withRig(t, options{interval: 2 * time.Minute}, func(r *rig) {
		r.engineWorks(1500, 0)
		r.calls(1, nil)
		for range 8 * 30 {
			pass(2 * time.Minute)
			r.expect()
		}
	})
}

func TestNoUsageResolvesOnceCallsHaveTokensAgain(t *testing.T) {
	withRig(t, options{}, func(r *rig) {
		call := callTo("m")
		call.Tokens = sighting.Tokens{}
		r.record(call)
		pass(3 * time.Minute)
		r.expect("ZeroSpend no_usage m")
		r.calls(10, nil)
		pass(interval)
		r.expect()
	})
}

func TestGatewayPriceNeedsAStatedZero(t *testing.T) {
	withRig(t, options{}, func(r *rig) {
		r.calls(1, nil)
		pass(interval)
		r.expect()
		r.calls(1, func(call *sighting.Sighting) { call.GatewayZero = true })
		pass(3 * time.Minute)
		r.expect("ZeroSpend gateway_price m")
		r.calls(10, func(call *sighting.Sighting) { call.GatewayCost = 700_000 })
		pass(interval)
		r.expect()
	})
}

// In the recordings LiteLLM has prices for all models but acme/chat-small. Only the otel callback states a cost.
func TestOnlyTheUnpricedModelOfTheRecordingsHasAZeroCost(t *testing.T) {
	for name, want := range map[string]map[string]int64{
		"otel": {"acme/chat-small": 2}, "otel-request-span": {"acme/chat-small": 3}, "both": {"acme/chat-small": 3},
		"langfuse_otel": {}, "otel-retry-stream": {}, "otel-redacted": {},
	} {
		factory := normalizeprocessor.NewFactory()
		traces := spantest.Process(t, factory, factory.CreateDefaultConfig(), spantest.Joined(spantest.Load(t, "litellm-1.82.6-"+name)))
		var sightings []*sighting.Sighting
		for _, resource := range traces.ResourceSpans().All() {
			for _, scope := range resource.ScopeSpans().All() {
				for _, span := range scope.Spans().All() {
					if s := sighting.FromSpan(resource.Resource(), span); s != nil {
						sightings = append(sightings, s)
					}
				}
			}
		}
		usage, store := ledgertest.Open(t, t.TempDir())
		require.NoError(t, store.Append(t.Context(), ledger.Chunks(sightings)))
		require.NoError(t, usage.Settle(t.Context()))
		totals, err := store.Totals(t.Context(), ledgertest.AllTime, ledger.ByTeam)
		require.NoError(t, err)
		require.NotEmpty(t, totals)
		got := map[string]int64{}
		for dimensions, counts := range totals {
			if counts.GatewayZero > 0 {
				got[dimensions.Model] += counts.GatewayZero
			}
		}
		require.Equal(t, want, got, name)
	}
}

func TestCacheHitsFailuresAndProvidersAreNoZeroSpend(t *testing.T) {
	withRig(t, options{}, func(r *rig) {
		for _, model := range []string{"m", "other"} {
			hit, failure := callTo(model), callTo(model)
			hit.CacheHit, hit.GatewayZero = true, true
			failure.Failed, failure.GatewayZero, failure.Tokens = true, true, sighting.Tokens{}
			r.record(hit, failure)
		}
		external := callTo("gpt")
		external.GatewayCost = 1000
		r.record(external)
		pass(time.Minute)
		r.expect()
		found, err := r.ledger.Find(r.t.Context(), external.ResponseID)
		require.NoError(r.t, err)
		require.Equal(r.t, match.StatusOK, found[0].Status)
	})
}

func TestSpansThatAreSecondsLateFireNothing(t *testing.T) {
	withRig(t, options{interval: time.Second}, func(r *rig) {
		for range 3 {
			tokenless, unnamed := callTo("m"), callTo("m")
			early, late := ledgertest.Engine(unnamed), ledgertest.Engine(tokenless)
			early.Service, tokenless.Tokens = "unknown_service", sighting.Tokens{}
			r.engineWorks(3000, 0)
			r.record(tokenless, early)
			for second := range 12 {
				if second == 8 {
					r.record(late, unnamed)
				}
				pass(time.Second)
				r.expect()
			}
		}
	})
}

func TestInventedModelNamesShareOneAlert(t *testing.T) {
	withRig(t, options{}, func(r *rig) {
		for i := range 100 {
			r.record(callTo(fmt.Sprintf("x\xff%03d", i)))
		}
		pass(interval)
		alerts := r.engine.Alerts()
		require.Len(r.t, alerts, 21)
		require.Contains(r.t, alerts[0].Summary, "80 further models")
	})
}

func TestNoDataFiresWhenSpansStopAndResolvesWhenTheyReturn(t *testing.T) {
	withRig(t, options{}, func(r *rig) {
		r.engineWorks(300, 0) // one aborted request
		pass(time.Minute)
		r.expect()
		r.engineWorks(1500, 0)
		r.calls(1, nil)
		pass(time.Minute)
		r.expect()
		for range 3 {
			r.engineWorks(1500, 0)
			pass(interval)
		}
		r.expect("ZeroSpend no_data main")
		r.calls(1, nil)
		pass(interval)
		r.expect()
	})
}

func TestLowCoverageFiresAndResolves(t *testing.T) {
	withRig(t, options{}, func(r *rig) {
		r.engineWorks(15_000, 0)
		r.calls(9, nil)
		pass(time.Minute)
		require.Contains(r.t, r.expect("LowCoverage main")[0].Summary, "90% of the 15,000 tokens")
		r.engineWorks(75_000, 0)
		r.calls(50, nil)
		pass(time.Minute)
		r.expect()
	})
}

func TestLowMatchRateFiresAndResolves(t *testing.T) {
	withRig(t, options{}, func(r *rig) {
		r.calls(9, nil)
		pass(time.Second)
		for range 3 {
			r.record(ledgertest.Engine(callTo("m")))
		}
		pass(3 * time.Minute)
		require.Contains(r.t, r.expect("LowMatchRate main")[0].Summary, "9 of the last 12")
		r.calls(10, nil)
		pass(interval)
		r.expect()
	})
}

func TestBudgetWaitsForATrendButNotForAnOverrun(t *testing.T) {
	withRig(t, options{interval: 12 * time.Hour}, func(r *rig) {
		spend := func(euros int64) {
			call := ledgertest.Call("thrifty", time.Now())
			call.Tokens = sighting.Tokens{Output: euros * 1_000_000}
			r.record(call)
		}
		require.NoError(r.t, r.ledger.MarkObserved(r.t.Context(), ledger.Range{From: time.Now(), To: time.Now().Add(5 * 24 * time.Hour)}))
		spend(20)
		pass(60 * time.Hour)
		r.expect()
		pass(12 * time.Hour)
		require.Contains(r.t, r.expect("TeamBudget forecast thrifty")[0].Summary, "spent EUR 20.00 in 2026-11 and is heading for EUR 200.00, past its budget of EUR 100.00")
		spend(81)
		pass(12 * time.Hour)
		require.Equal(r.t, alert.Firing, r.expect("TeamBudget spent thrifty")[0].State)
		pass(27 * 24 * time.Hour)
		r.expect()
	})
}

func TestBudgetCountsProvidersThatAreCharged(t *testing.T) {
	withRig(t, options{interval: 12 * time.Hour, pool: ledgertest.Pool + "external: charge\nusd_rate: 1.25"}, func(r *rig) {
		call := ledgertest.Call("thrifty", time.Now())
		call.Model, call.Provider, call.GatewayCost = "gpt", "openai", sighting.NanoUSDOf(25)
		require.NoError(r.t, r.ledger.MarkObserved(r.t.Context(), ledger.Range{From: time.Now(), To: time.Now().Add(5 * 24 * time.Hour)}))
		r.record(call)
		pass(72 * time.Hour)
		require.Contains(r.t, r.expect("TeamBudget forecast thrifty")[0].Summary, "spent EUR 20.00 in 2026-11 and is heading for EUR 200.00")
	})
}
