package cli

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/api"
	"github.com/gputoll/gputoll/costsvc/statement"
	"github.com/gputoll/gputoll/internal/transport/costapi"
)

func TestRatesOfAMeasuredPoolComeFromTheServiceOrAreUnknown(t *testing.T) {
	var down atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if down.Load() {
			panic(http.ErrAbortHandler)
		}
		_ = json.NewEncoder(w).Encode(api.Rates{Rates: []api.PoolRates{
			{Pool: "main", Method: "measured", PerGPUHour: new(decimal.New(4, 0)), PerMillion: api.PerMillion{Input: "0.123456"}},
		}})
	}))
	defer server.Close()
	t.Setenv("GPUTOLL_URL", server.URL)
	path := filepath.Join(t.TempDir(), "gputoll.yaml")
	require.NoError(t, os.WriteFile(path, []byte("pools: [{name: main, from: 2020-01-01, gpus: 1, cost_per_gpu_hour: 2}]"), 0o600))
	rates := func() string {
		var out strings.Builder
		cmd := NewCommand()
		cmd.SetOut(&out)
		cmd.SetErr(&out)
		cmd.SetArgs([]string{"rates", "--explain", "--config", path})
		require.NoError(t, cmd.ExecuteContext(t.Context()))
		return out.String()
	}
	assert.Regexp(t, `0.123456 .* measured +4.00`, rates())
	down.Store(true)
	alone := rates()
	assert.Contains(t, alone, "from the file alone")
	assert.Regexp(t, `(unknown +){4}2.00`, alone)
	assert.NotContains(t, alone, "still measuring")
}

func TestUsageRequestsAndTracesShowGPUSecondsAndWhyThereIsNoPrice(t *testing.T) {
	seconds, amount := decimal.New(15, -1), decimal.New(1, -3)
	requests := &api.Requests{Requests: []api.Request{{Pool: "a", Cost: &amount, GPUSeconds: &seconds}, {Pool: "b", Cause: "still measuring"}}}
	usage := &api.Usage{Rows: []api.UsageRow{{Cost: amount, GPUSeconds: &seconds}, {UnpricedTokens: 1, Cause: "still measuring"}}}
	usage.GroupBy = append(usage.GroupBy, "pool")
	for i := range usage.Rows {
		usage.Rows[i].Pool = new(fmt.Sprint(i))
	}
	var outputs [3]strings.Builder
	require.NoError(t, writeUsage(&outputs[0], usage))
	require.NoError(t, writeRequests(&outputs[1], requests, false))
	require.NoError(t, writeTraces(&outputs[2], requests))
	for i := range outputs {
		assert.Regexp(t, `(?is)GPU seconds.*1\.500000.*still measuring`, outputs[i].String())
	}
}

func TestSuggestionsSayWhatMeasuringWouldChange(t *testing.T) {
	portion := func(amount int64) costapi.Portion {
		return costapi.Portion{Amount: decimal.New(amount, 0), Share: new(decimal.New(amount, -2))}
	}
	var out strings.Builder
	require.NoError(t, writeSuggestions(&out, &api.Suggestions{
		Pools: []statement.Suggestion{{Pool: "new", Rates: []statement.PoolRate{{Method: "still measuring", PerGPUHour: new(decimal.New(4, 0))}}}},
		IfMeasured: []costapi.PoolIfMeasured{
			{Pool: "old", Methods: []string{"measured"}, Teams: []costapi.TeamIfMeasured{{Team: "agents", Now: portion(11), Measured: portion(24)}}},
		},
	}))
	assert.Regexp(t, `(?s)It is still measuring.*would change in old.*agents +11.000000 +11.0% +24.000000 +24.0%`, out.String())
}
