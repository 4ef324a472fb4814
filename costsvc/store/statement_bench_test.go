package store_test

import (
	"cmp"
	"crypto/md5"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"runtime/debug"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/alert"
	"github.com/gputoll/gputoll/costsvc/coverage"
	"github.com/gputoll/gputoll/costsvc/internal/anomaly"
	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
	"github.com/gputoll/gputoll/costsvc/statement"
	"github.com/gputoll/gputoll/costsvc/store"
	"github.com/gputoll/gputoll/internal/config"
	"github.com/gputoll/gputoll/internal/model/match"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

var (
	fewerRequests = flag.Int64("requests", 0, "requests with which to fill a benchmark's store, in place of its many")
	keptStore     = flag.String("store", "", "a gputoll.yaml that names a store for the benchmarks to fill once, and keep")
)

func BenchmarkEmbeddedStatement(b *testing.B) { benchmarkStatement(b, embedded, 10_000_000) }

// benchRequest is the nth of a month: 50 teams that all use 5 models on two replicas each, 10,000 end users, and lengths with a long tail.
// A fifth of the end users have a session each day. One call in a hundred fails, and one agent makes thousands.
func benchRequest(random *rand.Rand, n, end int64) *match.Request {
	const models, endUsers = 5, 10_000
	around := func(median float64) int64 { return 1 + int64(median*math.Exp(random.NormFloat64())) }
	user, model := random.IntN(endUsers), strconv.Itoa(random.IntN(models))
	r := &match.Request{
		Status: match.StatusOK, Usage: match.UsageEngine, Rule: match.ByResponseID, Sequences: 1,
		Caller: sighting.Caller{
			Organization: "org-" + strconv.Itoa(user%5), Team: teams[user%len(teams)], Key: keys[user%len(keys)], EndUser: "user-" + strconv.Itoa(user),
			Tags: []string{"app-" + strconv.Itoa(user%20)},
		},
		Model: "m" + model, Gateway: true, Served: true, Service: "vllm-a", Replica: fmt.Sprintf("pod-%s-%d", model, random.IntN(2)),
		Tokens: sighting.Tokens{Input: around(1200), Output: around(200)},
	}
	if n < 100_000 && n%20 == 0 {
		r.Caller.Session = "agent"
	} else if user < endUsers/5 {
		r.Caller.Session = fmt.Sprintf("%d-%d", user, end/int64(24*time.Hour))
	}
	if random.IntN(100) == 0 {
		r.Status, r.Waste, r.ErrorType = match.StatusFailed, match.TimedOut, "Timeout"
	}
	t := &r.Timings
	t.Queue, t.Prefill, t.Decode = time.Duration(around(5e6)), time.Duration(r.Tokens.Input*1e5), time.Duration(r.Tokens.Output*2e7)
	t.FirstToken = t.Queue + t.Prefill
	r.Start, r.End = end-int64(t.FirstToken+t.Decode)-around(1e7), end
	return r
}

// benchMonth is the one that the benchmarks fill.
var benchMonth = statement.MonthOf(monthEnd) - 1

// filled returns a store with that many requests in benchMonth. Filling it takes minutes.
func filled(b *testing.B, k kind, requests int64) store.Store {
	var cfg *config.Config
	if *keptStore == "" {
		cfg = k.config(b)
	} else {
		var err error
		cfg, err = config.Load(*keptStore)
		require.NoError(b, err)
	}
	s := open(b, cfg)
	if len(totals(b, s, ledgertest.AllTime, ledger.ByTeam)) == 0 {
		fillMonth(b, s, benchMonth.In(time.UTC), requests)
	}
	return s
}

// fillMonth stores requests as a pass does.
func fillMonth(b testing.TB, s store.Store, within ledger.Range, requests int64) {
	source := rand.NewChaCha8([32]byte{})
	random := rand.New(source)
	var derived []ledger.Derived
	var bucket []*match.Request
	var held int
	endOf := func(n int64) int64 { return within.From.UnixNano() + n*(int64(within.Duration())/requests) }
	for n := range requests {
		last := benchRequest(random, n, endOf(n))
		last.ResponseID, last.CallID = benchID(n), randomID(source)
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
}

func benchID(n int64) string { return fmt.Sprintf("chatcmpl-%x", md5.Sum(fmt.Append(nil, n))) }

// benchmarkStatement asks questions of a month with a change of price.
func benchmarkStatement(b *testing.B, k kind, requests int64) {
	requests = cmp.Or(*fewerRequests, requests)
	s := filled(b, k, requests)
	usage, cfg := ledgertest.On(s), ledgertest.Config(b, ledgertest.Pool+"    changes: [{from: 2026-10-12, cost_per_gpu_hour: 2.20}]")
	books := statement.NewBooks(usage, s, cfg.StatementSettings(), nil)

	b.Run("statement", func(b *testing.B) {
		debug.FreeOSMemory()
		require.NoError(b, os.WriteFile("/proc/self/clear_refs", []byte("5"), 0), "resets the peak; needs Linux")
		for b.Loop() {
			var counted int64
			month, err := books.Statement(b.Context(), benchMonth)
			require.NoError(b, err)
			for _, line := range month.Lines {
				counted += line.Requests
			}
			require.Equal(b, requests, counted)
		}
		b.ReportMetric(peakMiB(b), "peak-RSS-MiB")
	})
	traffic, lastHour := anomaly.Traffic{Ledger: usage, Tariff: cfg.Tariff, Window: cfg.Alerts.Window}, benchMonth.In(time.UTC).To.Add(-7*time.Minute)
	for name, fresh := range map[string]func() alert.Check{
		"spend": func() alert.Check { return traffic.Spend(cfg.Alerts.SpendFactor, new(decimal.Zero)) }, // so that every key is looked up
		"slow":  func() alert.Check { return traffic.Slow(cfg.SamplingPolicy(), cfg.Alerts.MaxSlow) },
		"spans": func() alert.Check { return traffic.Silent(func() []coverage.PoolState { return nil }) },
	} {
		check := fresh()
		b.Run("alert on "+name+" at first", func(b *testing.B) {
			for b.Loop() {
				check = fresh()
				require.NoError(b, check.Run(b.Context(), lastHour, new(alert.Findings)))
			}
		})
		b.Run("alert on "+name+" again", func(b *testing.B) {
			for b.Loop() {
				require.NoError(b, check.Run(b.Context(), lastHour, new(alert.Findings)))
			}
		})
	}
	b.Run("find", func(b *testing.B) {
		for b.Loop() {
			found, err := usage.Find(b.Context(), benchID(requests-1))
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
