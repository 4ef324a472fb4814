package store_test

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime/debug"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
	"github.com/gputoll/gputoll/costsvc/statement"
	"github.com/gputoll/gputoll/internal/model/match"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

func BenchmarkEmbeddedStatement(b *testing.B) { benchmarkStatement(b, embedded, 10_000_000) }

// benchmarkStatement reads a month of 50 teams and 5 models with a change of price. Filling the store takes minutes.
func benchmarkStatement(b *testing.B, k kind, requests int64) {
	const models = 5
	s, random := k.open(b), rand.New(rand.NewPCG(1, 1))
	october := statement.MonthOf(monthEnd) - 1
	within := october.In(time.UTC)
	var derived []ledger.Derived
	var bucket []*match.Request
	var lastID string
	endOf := func(n int64) int64 { return within.From.UnixNano() + n*(int64(within.Duration())/requests) }
	for n := range requests {
		call := ledgertest.Call(teams[random.IntN(len(teams))], time.Unix(0, endOf(n)))
		binary.LittleEndian.PutUint64(call.Trace[:], random.Uint64())
		lastID, bucket = call.ResponseID, append(bucket, &match.Request{
			ID: call.ID, Status: match.StatusOK, ResponseID: call.ResponseID, Model: "m" + strconv.Itoa(random.IntN(models)), Caller: call.Caller,
			Gateway: true, Served: true, Service: "vllm-a", Tokens: sighting.Tokens{Input: random.Int64N(4000), Output: random.Int64N(800)},
		})
		if ledger.BucketOf(endOf(n+1)) != ledger.BucketOf(call.End) || n+1 == requests {
			if derived, bucket = append(derived, ledger.Derive(ledger.BucketOf(call.End), bucket)), nil; len(derived) == 2000 || n+1 == requests {
				require.NoError(b, s.Settle(b.Context(), derived, ledger.Cursor(n)))
				derived = nil
			}
		}
	}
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
			found, err := usage.Find(b.Context(), lastID)
			require.NoError(b, err)
			require.Len(b, found, 1)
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
