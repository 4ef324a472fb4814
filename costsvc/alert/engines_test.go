package alert_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/alert"
	ct "github.com/gputoll/gputoll/costsvc/coverage/coveragetest"
	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/costsvc/scrape"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

func TestFortyWaitingAreABacklogOnEveryEngine(t *testing.T) {
	for _, series := range []string{
		`vllm:num_requests_waiting{engine="0"}`, `ray_vllm_num_requests_waiting{engine="0"}`, `ray_vllm:num_requests_waiting{engine="0"}`,
		`sglang:num_queue_reqs{tp_rank="0"}`, `sglang_num_queue_reqs{tp_rank="0"}`,
	} {
		withRig(t, options{}, func(r *rig) {
			r.serve("vllm", series+" 40")
			pass(interval)
			require.Contains(r.t, r.expect("QueueBacklog engine main vllm")[0].Summary, "40 requests wait", series)
		})
	}
}

func TestABacklogNamesItsReplicaOnARayNode(t *testing.T) {
	withRig(t, options{}, func(r *rig) {
		r.serve("vllm", `ray_vllm_num_requests_waiting{ReplicaId="a"} 4`, `ray_vllm_num_requests_waiting{ReplicaId="b"} 4`, `ray_vllm_num_requests_waiting{ReplicaId="c"} 40`)
		pass(interval)
		const backlog = "QueueBacklog engine main vllm/metrics#c"
		require.Contains(r.t, r.expect(backlog, "ReplicaMismatch main")[0].Summary, "40 requests wait")
		r.serve("vllm")
		pass(interval)
		r.expect(backlog, "ReplicaMismatch main", "TargetDown main engine vllm/metrics#a", "TargetDown main engine vllm/metrics#b", "TargetDown main engine vllm/metrics#c")
	})
}

func TestARouterAsATargetIsNamed(t *testing.T) {
	withRig(t, options{}, func(r *rig) {
		r.serve("vllm", `inference_pool_ready_pods{name="a"} 2`)
		pass(interval)
		down := r.expect("TargetDown main engine vllm")[0]
		require.Contains(r.t, down.Summary, "endpoint picker")
		require.Contains(r.t, down.Fix, "each engine's own /metrics")
	})
}

func TestAnUnpricedRequestExplainsSilenceOnlyWhereItsModelRuns(t *testing.T) {
	for model, more := range map[string][]string{"other": {"ZeroSpend no_data main"}, "served": nil} {
		withRig(t, options{}, func(r *rig) {
			for i := range 4 {
				r.serve("vllm", fmt.Sprintf(`vllm:prompt_tokens_total{model_name="served"} %d`, 1500*i))
				r.record(callTo(model))
				pass(interval)
			}
			r.expect(append(more, "ZeroSpend no_price "+model)...)
		})
	}
}

func TestAProxyThatRefusesAScrapeAsksForAKey(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) }))
	defer server.Close()
	target, err := scrape.ParseTarget(server.URL)
	require.NoError(t, err)
	var found alert.Findings
	check := alert.Gateways(alert.Scraped(scrape.NewClient(scrape.Options{}), []scrape.Target{target}), 500)
	require.NoError(t, check.Run(t.Context(), time.Now(), &found))
	require.Contains(t, found.Active()[0].Summary, "401 Unauthorized")
	require.Contains(t, found.Active()[0].Fix, "needs a key: set litellm.key")
}

// prefillOnly is a ledger in which the pool main did the first half of another pool's request.
type prefillOnly struct{}

func (prefillOnly) Slices(_ context.Context, _ *pricing.Tariff, _ ledger.Query, visit func(ledger.Slice)) error {
	visit(ledger.Slice{Counts: ledger.Counts{Tokens: sighting.Tokens{Input: 1500}}, Charge: pricing.Charge{State: pricing.Priced, Pool: "main"}})
	return nil
}

func TestTokensWithoutARequestAreNoSilence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := ct.New(t, "2026-11-01T00:00:00Z", ct.Pool)
		for i := range 4 {
			r.Answers[ct.A] = ct.Counters(1500*i, 0)
			r.Tick(1)
		}
		for usage, want := range map[alert.Usage]int{r.Ledger: 1, prefillOnly{}: 0} {
			var found alert.Findings
			check := alert.Completeness{Monitor: r.Monitor, Readings: r.Store, Usage: usage, Tariff: r.Config.Tariff, Window: window}.Check()
			require.NoError(t, check.Run(t.Context(), time.Now(), &found))
			require.Len(t, found.Active(), want)
		}
	})
}

func TestCoverageWellAboveOneAlerts(t *testing.T) {
	for counted, want := range map[int][]string{14_500: nil, 7500: {"HighCoverage main"}} {
		withRig(t, options{}, func(r *rig) {
			for range 8 {
				r.engineWorks(counted, 0)
				r.calls(10, nil)
				pass(interval)
			}
			r.expect(want...)
		})
	}
}

func TestATargetThatIsDownHidesNeitherMissingSpansNorOtherMissingReplicas(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := ct.New(t, "2026-11-01T00:00:00Z", ct.Pool+"    gpus_per_replica: 1\n")
		r.Answers[ct.B], r.Failures[ct.B] = "", errors.New("no route to host")
		for i := range 5 {
			r.Answers[ct.A] = ct.Counters(20_000*i, 0)
			r.Tick(1)
		}
		engine := alert.NewEngine(alert.Settings{Interval: interval}, quiet, alert.Replicas(r.Snapshot, 5),
			alert.Completeness{Monitor: r.Monitor, Readings: r.Store, Usage: r.Ledger, Tariff: r.Config.Tariff, Window: window}.Check())
		background(t, engine.Run)
		expect(t, engine, "TargetDown main engine "+ct.B+":8000", "ZeroSpend no_data main", "ReplicaMismatch main")
	})
}

func TestInventedModelsDoNotCrowdOutABusyOne(t *testing.T) {
	withRig(t, options{}, func(r *rig) {
		for i := range 30 {
			r.record(callTo(fmt.Sprint("invented-", i)), callTo("real"))
		}
		pass(interval)
		require.True(r.t, slices.ContainsFunc(r.engine.Alerts(), func(a alert.Alert) bool { return a.Labels.Model == "real" }))
	})
}
