// Package ledgertest opens ledgers and makes sightings for tests.
package ledgertest

import (
	"fmt"
	"log/slog"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/store/sqlite"
	"github.com/gputoll/gputoll/internal/config"
	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/model/match"
	"github.com/gputoll/gputoll/internal/model/sighting"
	"github.com/gputoll/gputoll/internal/testutil/spantest"
)

// Pool is 4 GPUs at EUR 2.50, so 10 an hour. One Call costs 0.0007 on it.
const Pool = `
pools:
  - name: main
    from: 2026-01-01
    gpus: 4
    cost_per_gpu_hour: 2.50
    models: ["m*", "acme/*"]
    services: ["vllm*"]
    price_per_million: {input: 0.20, cached_input: 0.02, output: 1.00}
`

// AllTime holds every request.
var AllTime = ledger.Range{From: time.Unix(0, 0), To: time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC)}

// Config parses a configuration.
func Config(t testing.TB, text string) *config.Config {
	t.Helper()
	cfg, err := config.Parse([]byte(text))
	require.NoError(t, err)
	return cfg
}

// Open opens the ledger in a directory and closes it when the test ends.
func Open(t testing.TB, dir string) (*ledger.Ledger, *sqlite.Store) {
	t.Helper()
	store, err := sqlite.Open(t.Context(), filepath.Join(dir, "ledger.db"))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, store.Close()) })
	return On(store), store
}

// On returns a ledger on a store.
func On(store ledger.Store) *ledger.Ledger {
	return ledger.New(store, slog.New(slog.DiscardHandler), prometheus.NewRegistry())
}

// Requests returns all that are in a ledger without pruned time.
func Requests(t testing.TB, books *ledger.Ledger) (all []*match.Request) {
	t.Helper()
	require.NoError(t, books.Each(t.Context(), AllTime, sighting.ID{}, func(r *match.Request) bool { all = append(all, r); return true }))
	return all
}

// At parses an RFC 3339 time.
func At(t testing.TB, text string) time.Time {
	t.Helper()
	at, err := time.Parse(time.RFC3339, text)
	require.NoError(t, err)
	return at
}

var lastID atomic.Uint64

// Call is a new gateway call to the model "m" that lasts a second, with 1,000 tokens in and 500 out.
func Call(team string, end time.Time) *sighting.Sighting {
	n := lastID.Add(1)
	return &sighting.Sighting{
		ID:   sighting.ID{Ref: sighting.Ref{Trace: spantest.TraceID(n), Span: spantest.SpanID(n)}, Start: end.UnixNano() - 1e9, End: end.UnixNano()},
		Role: attr.RoleCall, Source: sighting.SourceOTel, ResponseID: fmt.Sprintf("chatcmpl-%x-x", n), Model: "m",
		Caller: sighting.Caller{Team: team}, Tokens: sighting.Tokens{Input: 1000, Output: 500},
	}
}

// Engine is the engine span that served a call.
func Engine(call *sighting.Sighting) *sighting.Sighting {
	n := lastID.Add(1)
	return &sighting.Sighting{
		ID:   sighting.ID{Ref: sighting.Ref{Trace: spantest.TraceID(n), Span: spantest.SpanID(n)}, Start: call.Start + 1e6, End: call.End - 2e6},
		Role: attr.RoleEngine, Source: sighting.SourceVLLM, ResponseID: call.ResponseID, Service: "vllm-a",
		Tokens: sighting.Tokens{Input: call.Tokens.Input, Output: call.Tokens.Output},
	}
}
