package metrics

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
	"github.com/gputoll/gputoll/costsvc/statement"
	"github.com/gputoll/gputoll/internal/model/calltype"
	"github.com/gputoll/gputoll/internal/model/match"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

// rig is an exporter on a real ledger, whose reads can be made to fail. Its clock starts at 2026-10-01 00:00 UTC.
type rig struct {
	t        *testing.T
	ledger   *ledger.Ledger
	books    *statement.Books
	settings Settings
	exporter *Exporter
	// failAt is the number of the request whose reading fails, once.
	read, failAt  int
	statements    int
	failStatement bool
}

var errBroken = errors.New("the disk is gone")

func (r *rig) Each(ctx context.Context, within ledger.Range, after sighting.ID, visit func(*match.Request) bool) (failure error) {
	err := r.ledger.Each(ctx, within, after, func(request *match.Request) bool {
		if r.read++; r.read == r.failAt {
			failure = errBroken
		}
		return failure == nil && visit(request)
	})
	return errors.Join(err, failure)
}

func (r *rig) Statement(ctx context.Context, month statement.Month) (*statement.Statement, error) {
	if r.statements++; r.failStatement {
		return nil, errBroken
	}
	return r.books.Statement(ctx, month)
}

func withRig(t *testing.T, config string, test func(*testing.T, *rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(ledgertest.At(t, "2026-10-01T00:00:00Z")))
		cfg := ledgertest.Config(t, config)
		usage, store := ledgertest.Open(t, t.TempDir())
		r := &rig{t: t, ledger: usage, books: statement.NewBooks(usage, store, cfg.StatementSettings(), nil)}
		r.settings = Settings{Ledger: r, Books: r, Store: store, Tariff: cfg.Tariff, Logger: slog.New(slog.DiscardHandler)}
		r.exporter = New(r.settings)
		test(t, r)
	})
}

func (r *rig) record(sightings ...*sighting.Sighting) {
	r.t.Helper()
	require.NoError(r.t, r.ledger.Record(r.t.Context(), sightings))
}

func (r *rig) countAfter(wait time.Duration) {
	r.t.Helper()
	time.Sleep(wait)
	require.NoError(r.t, r.exporter.count(r.t.Context()))
}

// series returns the values of a metric by their label values, which are joined in the order of the labels' names.
// A histogram gives its count, and under name_sum its sum.
func (r *rig) series(name string) map[string]float64 {
	r.t.Helper()
	registry := prometheus.NewPedanticRegistry()
	require.NoError(r.t, registry.Register(r.exporter))
	families, err := registry.Gather()
	require.NoError(r.t, err)
	found := make(map[string]float64)
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			var values []string
			for _, label := range metric.GetLabel() {
				values = append(values, label.GetValue())
			}
			switch key := strings.Join(values, " "); name {
			case family.GetName():
				found[key] = metric.GetCounter().GetValue() + metric.GetGauge().GetValue() + float64(metric.GetHistogram().GetSampleCount())
			case family.GetName() + "_sum":
				found[key] = metric.GetHistogram().GetSampleSum()
			}
		}
	}
	return found
}

func (r *rig) total(name string) (total float64) {
	r.t.Helper()
	for _, value := range r.series(name) {
		total += value
	}
	return total
}

type values = map[string]float64

func TestARequestIsCountedOnceWithItsEngineSpan(t *testing.T) {
	withRig(t, ledgertest.Pool, func(t *testing.T, r *rig) {
		call := ledgertest.Call("a", time.Now())
		call.Tokens.Cached, call.Caller.TeamAlias = 100, "Search"
		engine := ledgertest.Engine(call)
		engine.Timings = sighting.Timings{Queue: 10 * time.Millisecond, Prefill: 200 * time.Millisecond, Decode: 499 * time.Millisecond}
		r.record(engine)
		r.countAfter(20 * time.Second)
		assert.Empty(t, r.series("gputoll_requests_total"), "alone, the engine span would count as unattributed")

		r.record(call)
		r.countAfter(15 * time.Second)
		r.record(call, engine)
		r.countAfter(time.Minute)
		assert.Equal(t, values{"m main ok a": 1, "m main failed a": 0, "m main cache_hit a": 0}, r.series("gputoll_requests_total"))
		assert.Equal(t, values{"uncached_input m main a": 900, "cached_input m main a": 100, "output m main a": 500}, r.series("gputoll_tokens_total"))
		assert.Equal(t, values{"m main a": 0.000682}, r.series("gputoll_cost_total"))
		assert.Equal(t, values{"response_id": 1, "trace": 0, "tokens": 0, "ambiguous": 0, "alone": 0}, r.series("gputoll_served_requests_total"))
		assert.Equal(t, values{"Search a": 1}, r.series("gputoll_team_info"))
		for phase, seconds := range map[string]float64{"queue": 0.01, "prefill": 0.2, "decode": 0.499, "per_output_token": 0.001, "duration": 1} {
			assert.InDelta(t, seconds, r.total("gputoll_request_"+phase+"_seconds_sum"), 1e-9, phase)
		}
		assert.Equal(t, values{"m": 0}, r.series("gputoll_request_first_token_seconds"), "an unknown time is no observation")
	})
}

func TestUnpricedTokensHaveNoCost(t *testing.T) {
	withRig(t, ledgertest.Pool, func(t *testing.T, r *rig) {
		call := ledgertest.Call("", time.Now())
		call.Model = "stray"
		r.record(call)
		r.countAfter(time.Minute)
		assert.Equal(t, values{"stray none none": 1500}, r.series("gputoll_unpriced_tokens_total"))
		assert.Empty(t, r.series("gputoll_cost_total"))
	})
}

func TestANewSeriesReadsZeroFirst(t *testing.T) {
	withRig(t, ledgertest.Pool, func(t *testing.T, r *rig) {
		r.settings.Hold = 75 * time.Second
		r.exporter = New(r.settings)
		r.record(ledgertest.Call("a", time.Now()))
		for _, wait := range []time.Duration{35 * time.Second, 74 * time.Second} {
			r.countAfter(wait)
			assert.Equal(t, values{"m main a": 0}, r.series("gputoll_cost_total"))
			assert.Equal(t, values{"m": 0}, r.series("gputoll_request_duration_seconds"))
		}
		r.countAfter(time.Second)
		assert.Equal(t, values{"m main a": 0.0007}, r.series("gputoll_cost_total"))
		assert.Equal(t, values{"m": 1}, r.series("gputoll_request_duration_seconds"))
	})
}

func TestWhoeverCountsNextSkipsNothingAndRepeatsNothing(t *testing.T) {
	withRig(t, ledgertest.Pool, func(t *testing.T, r *rig) {
		r.record(ledgertest.Call("early", time.Now()), ledgertest.Call("late", time.Now().Add(20*time.Second)))
		r.countAfter(35 * time.Second)
		assert.Equal(t, values{"m main early": 0.0007}, r.series("gputoll_cost_total"))

		first := r.exporter
		time.Sleep(2 * time.Minute)
		r.exporter = New(r.settings)
		r.countAfter(0)
		assert.Equal(t, values{"m main late": 0.0007}, r.series("gputoll_cost_total"))

		r.exporter = first
		first.Forget()
		r.countAfter(time.Minute)
		assert.Equal(t, values{"m main early": 0.0007}, r.series("gputoll_cost_total"))
	})
}

func TestCountingResumesAtTheRequestThatFailed(t *testing.T) {
	withRig(t, ledgertest.Pool, func(t *testing.T, r *rig) {
		r.failAt = 3
		for range 5 {
			r.record(ledgertest.Call("a", time.Now()))
		}
		time.Sleep(time.Minute)
		require.ErrorIs(t, r.exporter.count(t.Context()), errBroken)
		r.countAfter(time.Minute)
		r.countAfter(time.Minute)
		assert.InDelta(t, 5, r.total("gputoll_requests_total"), 0)
		assert.InDelta(t, time.Now().Add(-lag).Unix(), r.total("gputoll_counted_through_timestamp_seconds"), 0)
	})
}

func TestCountingSkipsWhatWasPruned(t *testing.T) {
	withRig(t, ledgertest.Pool, func(t *testing.T, r *rig) {
		r.record(ledgertest.Call("a", time.Now()))
		time.Sleep(2 * time.Hour)
		require.NoError(t, r.ledger.Prune(t.Context(), time.Now().Add(-time.Hour)))
		require.ErrorContains(t, r.exporter.count(t.Context()), "request_retention")
		r.record(ledgertest.Call("b", time.Now()))
		r.countAfter(time.Minute)
		assert.Equal(t, values{"m main b": 0.0007}, r.series("gputoll_cost_total"))
	})
}

func TestFailedCallsCannotCrowdOutModels(t *testing.T) {
	withRig(t, ledgertest.Pool, func(t *testing.T, r *rig) {
		var calls []*sighting.Sighting
		for i := range 2 * maxModels {
			call := ledgertest.Call("a", time.Now().Add(time.Duration(i)*time.Millisecond))
			call.Model, call.Failed, call.Tokens = fmt.Sprint("typo-", i), true, sighting.Tokens{}
			calls = append(calls, call)
		}
		odd := ledgertest.Call("b\xff", time.Now().Add(time.Second))
		odd.Model = "m\"\n\xff"
		r.record(append(calls, odd)...)
		r.countAfter(time.Minute)
		requests := r.series("gputoll_requests_total")
		assert.Len(t, requests, 2*len(statuses))
		assert.InDelta(t, 2*maxModels, requests["other none failed a"], 0)
		assert.Equal(t, values{"m\"\n\uFFFD": 1}, r.series("gputoll_request_duration_seconds"))
	})
}

func TestLabelsAreCappedAndTotalsKept(t *testing.T) {
	withRig(t, ledgertest.Pool, func(t *testing.T, r *rig) {
		r.settings.Budgets = map[string]decimal.Decimal{"budgeted": decimal.New(100, 0)}
		r.exporter = New(r.settings)
		var calls []*sighting.Sighting
		for model := range maxModels + 5 {
			for team := range maxTeams + 5 {
				call := ledgertest.Call(fmt.Sprint("t", team), time.Now().Add(time.Duration(len(calls))*time.Millisecond))
				call.Model = fmt.Sprint("m", model)
				calls = append(calls, call)
			}
		}
		r.record(append(calls, ledgertest.Call("budgeted", time.Now().Add(20*time.Second)))...)
		r.countAfter(time.Minute)

		costs := r.series("gputoll_cost_total")
		assert.LessOrEqual(t, len(costs), maxUsageKeys+maxTeams+2)
		assert.Contains(t, costs, "other main budgeted")
		assert.Contains(t, costs, "m0 main other")
		assert.Len(t, r.series("gputoll_team_info"), maxTeams+2)
		assert.Len(t, r.series("gputoll_request_duration_seconds"), maxModels+1)
		assert.InDelta(t, len(calls)+1, r.total("gputoll_requests_total"), 0)

		require.NoError(t, r.exporter.readStatement(t.Context()))
		assert.LessOrEqual(t, len(r.series("gputoll_team_month_cost")), maxTeams+3)
		assert.InDelta(t, r.total("gputoll_pool_month_cost"), r.total("gputoll_team_month_cost"), 1e-9)
	})
}

func TestGaugesFollowTheOpenStatement(t *testing.T) {
	const config = `
pools:
  - name: main
    from: 2026-01-01
    gpus: 4
    cost_per_gpu_hour: 2.25
    models: ["m"]
    input_tokens_per_second: 10000
    output_tokens_per_second: 2500
    changes: [{from: 2026-10-20, output_tokens_per_second: 5000}]
  - {name: unused, from: 2026-01-01, gpus: 1, cost_per_gpu_hour: 1, models: [x], price_per_million: {input: 1, cached_input: 1, output: 1}}
`
	withRig(t, config, func(t *testing.T, r *rig) {
		r.settings.Budgets = map[string]decimal.Decimal{"a": decimal.New(500, 0)}
		r.exporter = New(r.settings)
		call := ledgertest.Call("a", time.Now().Add(time.Minute))
		call.Tokens = sighting.Tokens{Output: 2_250_000} // a quarter of an hour's work
		time.Sleep(2 * time.Hour)
		r.record(call) // too late for the counters, and the second hour is unmetered
		require.NoError(t, r.exporter.readStatement(t.Context()))

		assert.Equal(t, values{"a": 2.25, "none": 17.75}, r.series("gputoll_team_month_cost"))
		assert.InDelta(t, 2.25*(744-1), r.series("gputoll_team_month_forecast")["a"], 0.01)
		assert.Equal(t, values{"a": 500}, r.series("gputoll_team_budget"))
		assert.Equal(t, values{"main": 0.75, "unused": 1}, r.series("gputoll_pool_idle_ratio"))
		assert.Equal(t, values{"main": 0.25}, r.series("gputoll_pool_utilization_ratio"))
		assert.Equal(t, values{"main": 9, "unused": 1}, r.series("gputoll_pool_cost_per_hour"))
		prices := r.series("gputoll_pool_price_per_million_tokens")
		assert.InDelta(t, 1, prices["charged output * main"], 0)
		assert.InDelta(t, 4, prices["real output * main"], 0)
		assert.NotContains(t, prices, "real output * unused")

		r.failStatement = true
		require.Error(t, r.exporter.readStatement(t.Context()))
		assert.Empty(t, r.series("gputoll_team_month_cost"))
	})
}

func TestRunReadsTheStatementOnceAMinute(t *testing.T) {
	withRig(t, ledgertest.Pool, func(t *testing.T, r *rig) {
		r.failAt = 1
		r.record(ledgertest.Call("a", time.Now()))
		ctx, cancel := context.WithTimeout(t.Context(), 150*time.Second)
		defer cancel()
		r.exporter.Run(ctx)
		assert.InDelta(t, 1, r.total("gputoll_requests_total"), 0)
		assert.Equal(t, 3, r.statements)
	})
}

func TestEveryMetricIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../../docs/metrics.md")
	require.NoError(t, err)
	for _, desc := range descriptions {
		assert.Contains(t, string(page), "`"+regexp.MustCompile(`gputoll_\w+`).FindString(desc.String())+"`")
	}
}

func TestFlaggedRequestsAreCountedAndSeldomLogged(t *testing.T) {
	withRig(t, ledgertest.Pool, func(t *testing.T, r *rig) {
		var log strings.Builder
		r.settings.Logger = slog.New(slog.NewTextHandler(&log, nil))
		r.exporter.Reconfigure(r.settings)
		cut := func() *sighting.Sighting {
			call := ledgertest.Call("", time.Now())
			call.Truncated = true
			return call
		}
		unknown := ledgertest.Call("a", time.Now())
		unknown.Work = calltype.Unknown
		r.record(cut(), cut(), unknown, ledgertest.Call("a", time.Now()))
		r.countAfter(time.Minute)
		r.record(cut())
		r.countAfter(logInterval)
		assert.Equal(t, values{"attributes_dropped": 3, "unknown_call_type": 1, "impossible_token_count": 0, "cached_exceeds_input": 0}, r.series("gputoll_flagged_requests_total"))
		assert.Equal(t, 2, strings.Count(log.String(), "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT"), log.String())
		assert.Equal(t, 1, strings.Count(log.String(), "flag=unknown_call_type"))
	})
}

func TestAPoolThatIsStillMeasuringHasNoPriceGauges(t *testing.T) {
	withRig(t, "pools: [{name: main, from: 2026-01-01, gpus: 1, cost_per_gpu_hour: 1}]", func(t *testing.T, r *rig) {
		require.NoError(t, r.exporter.readStatement(t.Context()))
		assert.Equal(t, values{"main": 1}, r.series("gputoll_pool_cost_per_hour"))
		assert.Empty(t, r.series("gputoll_pool_price_per_million_tokens"))
	})
}
