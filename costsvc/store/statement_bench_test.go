package store_test

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime/debug"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
	"github.com/gputoll/gputoll/costsvc/statement"
	"github.com/gputoll/gputoll/costsvc/store"
	"github.com/gputoll/gputoll/internal/model/match"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

var fewerRequests = flag.Int64("requests", 0, "requests with which to fill a benchmark's store, in place of its many")

func BenchmarkEmbeddedStatement(b *testing.B) { benchmarkStatement(b, embedded, 10_000_000) }

// fillMonth stores requests of 50 teams, 5 models and 10,000 end users, as a pass does, and returns the last.
func fillMonth(b *testing.B, s store.Store, within ledger.Range, requests int64) (last *match.Request) {
	const models, endUsers = 5, 10_000
	source := rand.NewChaCha8([32]byte{})
	random := rand.New(source)
	var derived []ledger.Derived
	var bucket []*match.Request
	var held int
	endOf := func(n int64) int64 { return within.From.UnixNano() + n*(int64(within.Duration())/requests) }
	for n := range requests {
		user := random.IntN(endUsers)
		last = &match.Request{
			Status: match.StatusOK, Usage: match.UsageEngine, Rule: match.ByResponseID, ResponseID: "chatcmpl-" + randomID(source), CallID: randomID(source),
			Caller: sighting.Caller{Team: teams[user%len(teams)], Key: keys[user%len(keys)], EndUser: "user-" + strconv.Itoa(user)},
			Model:  "m" + strconv.Itoa(random.IntN(models)), Gateway: true, Served: true, Service: "vllm-a",
			Tokens:  sighting.Tokens{Input: random.Int64N(4000), Output: random.Int64N(800)},
			Timings: sighting.Timings{Queue: time.Duration(random.Int64N(1e7)), FirstToken: time.Duration(random.Int64N(1e9))},
		}
		last.Start, last.End = endOf(n)-random.Int64N(3e10), endOf(n)
		_, _ = source.Read(last.Trace[:])
		_, _ = source.Read(last.Span[:])
		if bucket = append(bucket, last); ledger.BucketOf(endOf(n+1)) == ledger.BucketOf(last.End) && n+1 < requests {
			continue
		}
		derived, held, bucket = append(derived, ledger.Derive(ledger.BucketOf(last.End), bucket)), held+len(bucket), nil
		if held >= 400_000 || n+1 == requests {
			require.NoError(b, s.Settle(b.Context(), derived, ledger.Cursor(n)))
			derived, held = nil, 0
		}
	}
	return last
}

// benchmarkStatement asks questions of a month with a change of price. Filling the store takes minutes.
func benchmarkStatement(b *testing.B, k kind, requests int64) {
	s, october := k.open(b), statement.MonthOf(monthEnd)-1
	requests = cmp.Or(*fewerRequests, requests)
	last := fillMonth(b, s, october.In(time.UTC), requests)
	usage, cfg := ledgertest.On(s), ledgertest.Config(b, ledgertest.Pool+"    changes: [{from: 2026-10-12, cost_per_gpu_hour: 2.20}]")
	books := statement.NewBooks(usage, s, cfg.StatementSettings(), nil)

	b.Run("statement", func(b *testing.B) {
		debug.FreeOSMemory()
		require.NoError(b, os.WriteFile("/proc/self/clear_refs", []byte("5"), 0), "resets the peak; needs Linux")
		for b.Loop() {
			var counted int64
			month, err := books.Statement(b.Context(), october)
			require.NoError(b, err)
			for _, line := range month.Lines {
				counted += line.Requests
			}
			require.Equal(b, requests, counted)
		}
		b.ReportMetric(peakMiB(b), "peak-RSS-MiB")
	})
	b.Run("find", func(b *testing.B) {
		for b.Loop() {
			found, err := usage.Find(b.Context(), last.ResponseID)
			require.NoError(b, err)
			require.Len(b, found, 1)
		}
	})
	day := requestlog.Selection{Span: requestlog.SpanOf(monthEnd.AddDate(0, 0, -10), monthEnd.AddDate(0, 0, -9)), Timeline: requestlog.Uniform(cfg.Tariff)}
	b.Run("slowest of a day", func(b *testing.B) {
		for b.Loop() {
			found := 0
			query := requestlog.RequestsQuery{Selection: day, Sort: requestlog.Duration, Descending: true, Limit: 100}
			require.NoError(b, s.Log().Requests(b.Context(), query, func(r *match.Request, _ requestlog.Position) error {
				require.Greater(b, r.Duration(), 29*time.Second)
				found++
				return nil
			}))
			require.Equal(b, 100, found)
		}
	})
	b.Run("a day by end user", func(b *testing.B) {
		for b.Loop() {
			rows, err := s.Log().Usage(b.Context(), requestlog.UsageQuery{Selection: day, Groups: []string{"end_user"}})
			require.NoError(b, err)
			var counted int64
			for _, row := range rows {
				counted += row.Requests
			}
			require.InDelta(b, requests/31, counted, 2)
		}
	})
}

func peakMiB(b *testing.B) float64 {
	status, err := os.ReadFile("/proc/self/status")
	require.NoError(b, err)
	_, after, _ := strings.Cut(string(status), "VmHWM:")
	var kiB float64
	_, err = fmt.Sscan(after, &kiB)
	require.NoError(b, err)
	return kiB / 1024
}
