package api_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/api"
	"github.com/gputoll/gputoll/internal/testutil/traffictest"
	"github.com/gputoll/gputoll/internal/transport/costapi"
)

func TestEveryGroupOfASeriesCanBeReached(t *testing.T) {
	r := newRig(t)
	var teams []string
	for offset := range 5 {
		series := decode[costapi.Series](t, r.send(t, fmt.Sprint("GET series?month=2026-10&group_by=team&limit=1&offset=", offset), ""))
		cost := series.Others.Total.Cost
		for _, line := range series.Lines {
			teams, cost = append(teams, line.Value+"/"+line.Alias), cost.Add(line.Total.Cost)
		}
		assert.Equal(t, series.All.Total.Cost.String(), cost.String())
		assert.Nil(t, series.All.Total.GPUSeconds, "set prices say nothing of GPU time")
	}
	assert.Equal(t, []string{"search/Search", "/", "support/", traffictest.Formula + "/"}, []string{teams[0], min(teams[1], teams[2]), max(teams[1], teams[2]), teams[3]})
}

func TestAReplicaHasALoadAndAPeak(t *testing.T) {
	r := newRig(t)
	r.serve(t, `pools: [{name: main, from: 2026-10-01, gpus: 2, gpus_per_replica: 1, cost_per_gpu_hour: 1, services: [vllm-a], input_tokens_per_second: 100, output_tokens_per_second: 10}]
`, &http.Server{})
	line := decode[costapi.Series](t, r.send(t, "GET series?from=2026-10-14&to=2026-10-15&group_by=replica&replica=pod-0&step=1h", "")).Lines[0]
	// 1,000 tokens in and 500 out take 10 s and 50 s.
	assert.Equal(t, "60 0.000694 0.016667 9", fmt.Sprint(line.Total.GPUSeconds, line.Total.Load, line.Peak.Load, line.Peak.At.Hour()))
}

func TestARunHasItsTotalItsCostliestCallsAndItsWaste(t *testing.T) {
	r := newRig(t)
	run := decode[api.Run](t, r.send(t, "GET run?session=s1&limit=1", ""))
	assert.Equal(t, "2 0.00358 601 31", fmt.Sprint(run.Calls, run.Total.Cost, run.DurationSeconds, run.BusySeconds))
	assert.Equal(t, "slow fast", names(api.Requests{Requests: run.Costliest}))
	assert.Equal(t, "slow", names(api.Requests{Requests: decode[api.Run](t, r.send(t, "GET run?id=%22s1%22&after="+run.Next, "")).Requests}))
	assert.Len(t, r.csv(t, "run?id=s1"), 3)

	assert.Equal(t, "[{failed {1 0 1} 2}]", fmt.Sprint(decode[api.Run](t, r.send(t, "GET run?id="+traffictest.TraceID("failed"), "")).Waste))
	for _, query := range []string{"id=none", "id=%20", "id=s1&team=support"} {
		assert.Zero(t, decode[api.Run](t, r.send(t, "GET run?"+query, "")).Calls, query)
	}
}

func TestTheExplorersFilesKeepTextAsText(t *testing.T) {
	r := newRig(t)
	for _, path := range []string{"series?month=2026-10&group_by=tag&step=1d", "comparison?month=2026-10&region_max=2s"} {
		cells := slices.Concat(r.csv(t, path)...)
		assert.NotContains(t, cells, traffictest.Formula, path)
		assert.True(t, slices.ContainsFunc(cells, func(cell string) bool { return len(cell) > 5 && cell[:5] == "'=cmd" }), path)
	}
	assert.Equal(t, []string{"2026-10-14T00:00:00Z", "2026-10-15T00:00:00Z", "queue", "3", "5", "1", "1"}, r.csv(t, "heatmap?month=2026-10&step=1d&measure=queue")[2])
}

func TestTheExplorerRefusesWhatItCannotAnswer(t *testing.T) {
	r := newRig(t)
	for query, want := range map[string]string{
		"series?group_by=hour": "group_by", "series?step=7m": "step", "series?rank=x": "rank", "series?offset=-1": "offset", "series?limit=101": "limit",
		"series?month=2026-10&step=1m": "more than 1500 steps", "heatmap?from=1971-01-01&to=2199-01-01": "more than 1500 steps", "heatmap?measure=cost": "measure",
		"comparison": "name the region", "comparison?region_min=soon": "region_min", "comparison?region_from=2026-10-02&region_to=2026-10-01": "region_to", "run": "id or session",
	} {
		a := r.send(t, "GET "+query, "")
		require.Equal(t, http.StatusBadRequest, a.status, query)
		assert.Contains(t, a.body, want)
	}
	for _, route := range []string{"series?group_by=team&", "heatmap?", "comparison?region_min=1&", "run?id=s1&"} {
		for _, period := range []string{"month=2199-01", "from=2026-10-14&to=2026-10-14", "from=2100-01-01", "to=0001-01-01", "from=9000-01-01&to=9001-01-01"} {
			a := r.send(t, "GET "+route+period, "")
			assert.Contains(t, []int{http.StatusOK, http.StatusBadRequest}, a.status, "%s%s: %s", route, period, a.body)
		}
	}
}
