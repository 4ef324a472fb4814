package store_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/internal/plan"
	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
)

func aPlanAddsUpHoursAndLosses(t *testing.T, k kind) {
	// A call's 500 output tokens take a tenth of the GPU's hour, which costs 10.
	cfg := ledgertest.Config(t, `timezone: Asia/Kolkata
pools: [{name: main, from: 2025-01-01, gpus: 1, cost_per_gpu_hour: 10, input_tokens_per_second: 1000, output_tokens_per_second: 1.38888888889}]`)
	books, monday := ledgertest.On(k.open(t)), ledgertest.At(t, "2025-09-01T00:00:00+05:30")
	served, lost, later := ledgertest.Call("a", monday.Add(time.Minute)), ledgertest.Call("a", monday.Add(59*time.Minute)), ledgertest.Call("a", monday.Add(time.Hour))
	lost.Failed, lost.ErrorType = true, "Timeout"
	served.Tokens.Input, lost.Tokens.Input, later.Tokens.Input = 0, 0, 0
	record(t, books, served, lost, later)
	answer, err := plan.Make(t.Context(), books, plan.Question{Tariff: cfg.Tariff, Within: ledger.Range{From: monday, To: monday.Add(3 * time.Hour)}})
	require.NoError(t, err)
	require.Equal(t, "[0.2 0.1 <nil>] 3 {1 1 0}", fmt.Sprint(answer.Pools[0].Week[0][:3], answer.Teams[0].Cost, answer.Teams[0].Timeouts))
}
