package coverage_test

import (
	"errors"
	"fmt"
	"net"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/coverage"
	ct "github.com/gputoll/gputoll/costsvc/coverage/coveragetest"
	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
	"github.com/gputoll/gputoll/internal/config"
	"github.com/gputoll/gputoll/internal/model/sighting"
	"github.com/gputoll/gputoll/internal/standin/recordings"
)

var observedPool = strings.Replace(ct.Pool, "gpus: 4", "gpus: observed\n    gpus_per_replica: 4", 1)

func withRig(t *testing.T, configuration string, test func(*testing.T, *ct.Rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(t, ct.New(t, "2026-10-05T10:14:10Z", configuration)) })
}

// compare scrapes until all that happened so far is past the lag.
func compare(t *testing.T, r *ct.Rig) coverage.Comparison {
	t.Helper()
	r.Tick(2)
	comparisons, err := r.Compare(t.Context(), r.Config.Tariff, ledgertest.AllTime)
	require.NoError(t, err)
	return comparisons[0]
}

func totals(c coverage.Comparison) [2]int64 { return [2]int64{c.Engine.Total(), c.Ledger.Total()} }

func justNow() time.Time { return time.Now().Add(-time.Second) }

func gauges(t *testing.T, r *ct.Rig, name string) (values []float64) {
	t.Helper()
	families, err := r.Registry.Gather()
	require.NoError(t, err)
	for _, family := range families {
		for _, series := range family.GetMetric() {
			if family.GetName() == name {
				values = append(values, series.GetGauge().GetValue())
			}
		}
	}
	return values
}

func TestAnEngineRestartLosesNoTokens(t *testing.T) {
	withRig(t, ct.Pool, func(t *testing.T, r *ct.Rig) {
		for _, reading := range []int{1000, 5000, 300, 2000} {
			r.Answers[ct.A] = ct.Counters(0, reading)
			r.Tick(1)
		}
		assert.Equal(t, coverage.Tokens{Output: 6000}, compare(t, r).Engine)
		counted, err := r.EngineTokens(t.Context(), ledgertest.AllTime)
		require.NoError(t, err)
		assert.Equal(t, map[string]coverage.Tokens{"main": {Output: 6000}}, counted)
	})
}

func TestARestartThatOvertakesTheOldCount(t *testing.T) {
	for _, start := range []string{"process_start_time_seconds", `vllm:generation_tokens_created{model_name="m"}`} {
		withRig(t, ct.Pool, func(t *testing.T, r *ct.Rig) {
			r.Answers[ct.A] = ct.Counters(0, 100) + start + " 1000\n"
			r.Tick(1)
			r.Answers[ct.A] = ct.Counters(0, 300) + start + " 2000\n"
			assert.EqualValues(t, 300, compare(t, r).Engine.Output, start)
		})
	}
}

func TestTheCacheMetricIsReadUnderEitherName(t *testing.T) {
	const old, renamed = "vllm:gpu_cache_usage_perc 0.4\n", "vllm:kv_cache_usage_perc 0.4\n"
	for answer, want := range map[string][]float64{old: {0.4}, renamed: {0.4}, old + renamed: {0.4}, "": nil} {
		withRig(t, ct.Pool, func(t *testing.T, r *ct.Rig) {
			r.Answers[ct.A] = ct.Counters(0, 0) + answer
			r.Tick(1)
			assert.Equal(t, want, gauges(t, r, "gputoll_engine_kv_cache_usage_ratio"))
			assert.Equal(t, want == nil, r.Snapshot()[0].Replicas[0].KVCache == nil)
		})
	}
}

func TestRecordedEngine(t *testing.T) {
	withRig(t, ct.Pool, func(t *testing.T, r *ct.Rig) {
		for _, file := range []string{"vllm-a.before.prom", "vllm-a.after.prom"} {
			text, err := recordings.File("litellm-1.82.6-otel", file)
			require.NoError(t, err)
			r.Answers[ct.A] = string(text)
			r.Tick(1)
		}
		assert.Equal(t, []coverage.ModelCounts{{Model: "acme/chat-large", Counts: coverage.Counts{Engine: coverage.Tokens{Input: 2699 - 1336, Output: 2218 - 1091}}}}, compare(t, r).Models)
		assert.Equal(t, []float64{0}, gauges(t, r, "gputoll_engine_requests_waiting"))
	})
}

// Replica B serves one request in each of three stretches, and something happens during the second.
func TestWhatWasNotObservedIsNeitherGapNorSurplus(t *testing.T) {
	timeout := errors.New("timeout")
	for name, c := range map[string]struct {
		disturb func(*ct.Rig)
		// reading is B's count of requests after the second stretch, and compared how many both sides then have.
		reading, compared int
	}{
		"a few failed scrapes":     {func(r *ct.Rig) { r.Failures[ct.B] = timeout; r.Tick(3) }, 12, 3},
		"many failed scrapes":      {func(r *ct.Rig) { r.Failures[ct.B] = timeout; r.Tick(30) }, 12, 2},
		"DNS fails":                {func(r *ct.Rig) { r.DNSFailure = timeout; r.Tick(3) }, 12, 2},
		"a restart while unseen":   {func(r *ct.Rig) { r.Failures[ct.B] = timeout; r.Tick(3) }, 0, 2},
		"a restart while it's off": {func(r *ct.Rig) { r.Failures[ct.B] = syscall.ECONNREFUSED; r.Tick(3) }, 1, 3},
		"it leaves DNS":            {func(r *ct.Rig) { delete(r.Answers, ct.B); r.Tick(3) }, 12, 2},
		"no counters":              {func(r *ct.Rig) { r.Answers[ct.B] = "up 1\n"; r.Tick(3) }, 12, 3},
		"gputoll is down":          {func(r *ct.Rig) { time.Sleep(time.Hour); r.Restart() }, 12, 2},
	} {
		withRig(t, ct.Pool, func(t *testing.T, r *ct.Rig) {
			show := func(requests int) {
				r.Answers[ct.A], r.Answers[ct.B] = ct.Counters(0, 0), ct.Counters(1000*requests, 500*requests)
				r.Tick(1)
			}
			show(10)
			r.Record(1, justNow())
			show(11)
			r.Record(1, justNow())
			c.disturb(r)
			clear(r.Failures)
			r.DNSFailure = nil
			show(c.reading)
			r.Record(1, justNow())
			show(c.reading + 1)
			assert.Equal(t, [2]int64{1500 * int64(c.compared), 1500 * int64(c.compared)}, totals(compare(t, r)), name)
		})
	}
}

func TestANewReplicaCountsFromZeroOnlyIfItJustBegan(t *testing.T) {
	for age, want := range map[time.Duration]int64{5 * time.Second: 1500, time.Hour: 0} {
		withRig(t, observedPool, func(t *testing.T, r *ct.Rig) {
			r.Tick(2)
			r.Record(1, justNow())
			r.Answers[ct.A] = ct.Counters(1000, 500) + fmt.Sprintln("process_start_time_seconds", time.Now().Add(-age).Unix())
			assert.Equal(t, [2]int64{want, want}, totals(compare(t, r)))
		})
	}
}

func TestTokensAreDueWhenTheirRequestEnds(t *testing.T) {
	withRig(t, ct.Pool, func(t *testing.T, r *ct.Rig) {
		show := func(counted, finished, running int) [2]int64 {
			r.Answers[ct.A] = ct.Counters(2*counted, counted) + fmt.Sprintf(`vllm:num_requests_running{model_name="m"} %d
vllm:request_prompt_tokens_sum{model_name="m"} %d
vllm:request_generation_tokens_sum{model_name="m"} %d
`, running, 2*finished, finished)
			return totals(compare(t, r))
		}
		show(0, 0, 0)
		assert.Equal(t, [2]int64{0, 0}, show(300, 0, 1), "running")
		r.Record(1, justNow())
		assert.Equal(t, [2]int64{1500, 1500}, show(600, 500, 1), "one finished, one running")
		assert.Equal(t, [2]int64{1800, 1500}, show(600, 500, 0), "the second was aborted")
	})
}

func TestSpansOnTheirWayAreNoGap(t *testing.T) {
	withRig(t, ct.Pool, func(t *testing.T, r *ct.Rig) {
		r.Answers[ct.A] = ct.Counters(0, 0)
		r.Tick(1)
		r.Answers[ct.A] = ct.Counters(1000, 500)
		r.Tick(1)
		comparisons, err := r.Compare(t.Context(), r.Config.Tariff, ledgertest.AllTime)
		require.NoError(t, err)
		assert.Nil(t, comparisons[0].Ratio())
	})
}

func TestAdaptersUnclaimedAndUnpricedRequestsAreNoShortfall(t *testing.T) {
	withRig(t, ct.Pool, func(t *testing.T, r *ct.Rig) {
		engine := func(requests int) string {
			return strings.ReplaceAll(ct.Counters(1000*requests, 500*requests), `"m"`, `"base"`)
		}
		r.Answers[ct.A] = engine(0)
		r.Tick(1)
		adapter, unpriced := ledgertest.Call("a", justNow()), ledgertest.Call("b", justNow())
		adapter.Model, unpriced.Model = "acme/lora", "base"
		unclaimed := ledgertest.Engine(ledgertest.Call("", justNow().Add(-5*time.Second)))
		require.NoError(t, r.Ledger.Record(t.Context(), []*sighting.Sighting{adapter, unpriced, unclaimed}))
		r.Answers[ct.A] = engine(3)
		three := coverage.Tokens{Input: 3000, Output: 1500}
		assert.Equal(t, []coverage.ModelCounts{{Model: "base", Counts: coverage.Counts{Engine: three, Ledger: three}}}, compare(t, r).Models)
	})
}

func TestCompactionKeepsTheSums(t *testing.T) {
	withRig(t, ct.Pool, func(t *testing.T, r *ct.Rig) {
		for i := range 70 {
			r.Answers[ct.A] = ct.Counters(1000*i, 500*i)
			r.Tick(1)
			r.Record(1, justNow())
		}
		r.Answers[ct.A] = ct.Counters(70_000, 35_000)
		r.Tick(1)
		time.Sleep(3 * time.Hour)
		require.NoError(t, r.Compact(t.Context()))
		intervals, err := r.Store.Intervals(t.Context(), coverage.Compared, ledgertest.AllTime)
		require.NoError(t, err)
		assert.Len(t, intervals, 3)
		assert.Equal(t, [2]int64{105_000, 105_000}, totals(compare(t, r)))
	})
}

func TestScalingToZeroIsNoFailure(t *testing.T) {
	for _, answer := range []error{nil, &net.DNSError{IsNotFound: true}} {
		withRig(t, observedPool, func(t *testing.T, r *ct.Rig) {
			r.DNSFailure = answer
			assert.Nil(t, compare(t, r).Ratio())
			assert.Empty(t, r.Snapshot()[0].Replicas)
			assert.Empty(t, r.Log.String())
			assert.Equal(t, []float64{0}, gauges(t, r, "gputoll_engine_replicas"))
		})
	}
}

func TestAFixedPoolWarnsOnceWhenItsReplicasDisagree(t *testing.T) {
	withRig(t, ct.Pool, func(t *testing.T, r *ct.Rig) {
		r.Answers[ct.A], r.Answers[ct.B] = ct.Counters(0, 0), ct.Counters(0, 0)
		r.Tick(3)
		assert.Equal(t, 1, strings.Count(r.Log.String(), "found=2 expected=1"))
		assert.Equal(t, []float64{1}, gauges(t, r, "gputoll_engine_replicas_mismatch"))
		delete(r.Answers, ct.B)
		r.Tick(1)
		assert.Equal(t, []float64{0}, gauges(t, r, "gputoll_engine_replicas_mismatch"))
	})
}

func TestBadSettings(t *testing.T) {
	for want, text := range map[string]string{
		"needs gpus_per_replica": strings.Replace(ct.Pool, "gpus: 4", "gpus: observed", 1),
		"needs metrics":          strings.Replace(observedPool, "metrics:", "# metrics:", 1),
		"or as observed":         strings.Replace(ct.Pool, "gpus: 4", "gpus: auto", 1),
		"metrics[0]":             strings.Replace(ct.Pool, "dns+http://", "", 1),
		"scrape_interval":        "scrape_interval: 0s",
		"min_coverage":           "statements: {min_coverage: 98}",
	} {
		_, err := config.Parse([]byte(text))
		assert.ErrorContains(t, err, want)
	}
}
