package store_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/alert"
	"github.com/gputoll/gputoll/costsvc/coverage"
	"github.com/gputoll/gputoll/costsvc/lease"
	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
	"github.com/gputoll/gputoll/costsvc/statement"
	"github.com/gputoll/gputoll/costsvc/store"
	"github.com/gputoll/gputoll/internal/config"
	"github.com/gputoll/gputoll/internal/model/match"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

var moreSeeds = flag.Uint64("seeds", 0, "seeds of the property tests, in place of their few")

// kind is one kind of store.
type kind struct {
	// fresh returns the settings of an empty one.
	fresh func(testing.TB) config.Storage
	seeds uint64
	// diskBytes is the space that one takes.
	diskBytes func(testing.TB, *config.Config) int64
}

var embedded = kind{fresh: func(testing.TB) config.Storage { return config.Storage{} }, seeds: 8, diskBytes: func(t testing.TB, cfg *config.Config) int64 {
	info, err := os.Stat(cfg.LedgerFile())
	require.NoError(t, err)
	return info.Size()
}}

func (k kind) config(t testing.TB) *config.Config {
	return &config.Config{DataDir: t.TempDir(), Storage: k.fresh(t)}
}

func (k kind) open(t testing.TB) store.Store { return open(t, k.config(t)) }

func open(t testing.TB, cfg *config.Config) store.Store {
	t.Helper()
	s, err := store.Open(t.Context(), cfg)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return s
}

// runContract is what every store must do.
func runContract(t *testing.T, k kind) {
	if *moreSeeds > 0 {
		k.seeds = *moreSeeds
	}
	for name, test := range map[string]func(*testing.T, kind){
		"recordings in any order":  orderSplitsAndRepeatsOfTheRecordingsDoNotMatter,
		"far sightings":            orderDoesNotMatterForSightingsThatLieFarApart,
		"every kind of traffic":    orderDoesNotMatterForTrafficOfEveryKind,
		"the views":                theViewsChargeWhatTheAPIDoes,
		"totals of any range":      totalsOfAnyRangeEqualItsRequests,
		"every field of a request": everyFieldOfARequestIsKept,
		"lists of tags":            aRequestCountsOnceUnderItsListOfTags,
		"a scope":                  aScopeHoldsByIDInTotalsAndRequests,
		"a plan":                   aPlanAddsUpHoursAndLosses,
		"renaming":                 theLastNameWinsHoweverSoonItCame,
		"slow requests":            slowRequestsAreCountedByReplica,
		"recurring ids":            orderDoesNotMatterWhenIDsRecur,
		"weak matches":             weakMatchesGoByAllThatIsKnown,
		"replicas at once":         replicasThatSettleAtOnceWriteTheSameRows,
		"work for a recurring id":  oneMoreRequestReadsLittleWhateverItsID,
		"readers":                  readersLeaveTheSettlingToRun,
		"series":                   aSeriesEqualsItsRequests,
		"a slow replica":           aSlowReplicaShowsInEveryView,
		"usage queries":            usageEqualsItsRequests,
		"request queries":          requestsAreFilteredSortedAndPaged,
		"rederiving":               rederivingMendsWhatOtherRulesStored,
		"large queries":            thousandsOfModelsAndCostCentresFitInAQuery,
		"forgetting":               forgettingKeepsTheTotals,
		"finding":                  idsAreFoundNewestFirst,
		"pruning":                  pruningKeepsTheTotals,
		"observed time":            observedTimeIsMarkedOrUsed,
		"recording while settling": settlingWhileOthersRecordLosesNothing,
		"statements":               aMonthIsClosedOnce,
		"the books":                allThatWasBookedEqualsAllThatWasBilled,
		"engine intervals":         intervalsAreReplacedAndCompacted,
		"cursors and alerts":       cursorsAndAlertsOutliveTheProcess,
		"leases":                   aLeaseHasOneHolder,
	} {
		t.Run(name, func(t *testing.T) { test(t, k) })
	}
}

func TestTheEmbeddedStoreKeepsTheContract(t *testing.T) { runContract(t, embedded) }

// monthEnd is where the servers begin another partition.
var monthEnd = time.Date(2026, 11, 1, 0, 0, 0, 0, time.UTC)

func record(t testing.TB, books *ledger.Ledger, sightings ...*sighting.Sighting) {
	t.Helper()
	require.NoError(t, books.Record(t.Context(), sightings))
	require.NoError(t, books.Settle(t.Context()))
}

// scattered are calls of several teams and keys within some time either side of monthEnd.
func scattered(random *rand.Rand, n int, spread time.Duration) (calls []*sighting.Sighting) {
	for range n {
		call := ledgertest.Call(fmt.Sprint("team-", random.IntN(3)), monthEnd.Add(time.Duration(random.Int64N(int64(2*spread)))-spread))
		call.Caller.Key = fmt.Sprint("key-", random.IntN(4))
		calls = append(calls, call)
	}
	return calls
}

func totals(t testing.TB, s store.Store, within ledger.Range, grain ledger.Grain) ledger.Totals {
	t.Helper()
	sum, err := s.Totals(t.Context(), within, grain)
	require.NoError(t, err)
	return sum
}

func totalsOfAnyRangeEqualItsRequests(t *testing.T, k kind) {
	s, random := k.open(t), rand.New(rand.NewPCG(1, 3))
	books := ledgertest.On(s)
	extent, err := s.Extent(t.Context())
	require.NoError(t, err)
	require.True(t, extent.IsEmpty())
	record(t, books, scattered(random, 5000, 3*time.Hour)...)
	requests := ledgertest.Requests(t, books)
	require.Len(t, requests, 5000)
	require.True(t, slices.IsSortedFunc(requests, func(a, b *match.Request) int { return ledger.Compare(a.ID, b.ID) }))

	extent, err = s.Extent(t.Context())
	require.NoError(t, err)
	require.Equal(t, ledger.Range{From: monthEnd.Add(-3 * time.Hour), To: monthEnd.Add(3 * time.Hour)}, extent.In(time.UTC))
	for i := range 24 {
		from := time.Unix(0, requests[random.IntN(len(requests))].End)
		within := ledger.Range{From: from, To: from.Add(time.Duration(random.Int64N(int64(time.Second) << (i % 16))))}
		grain, want := ledger.Grains[i%2], make(ledger.Totals)
		for _, r := range requests {
			if r.End >= within.From.UnixNano() && r.End < within.To.UnixNano() {
				want.Add(ledger.DimensionsOf(r, grain), ledger.CountsOf(r), 1)
			}
		}
		require.Equal(t, want, totals(t, s, within, grain))
	}

	october := ledger.Range{From: monthEnd.AddDate(0, -1, 0), To: monthEnd}
	revision := func() ledger.Cursor {
		revision, err := books.Revision(t.Context(), october)
		require.NoError(t, err)
		return revision
	}
	before := revision()
	record(t, books, ledgertest.Call("a", monthEnd.Add(time.Hour)))
	require.Equal(t, before, revision())
	record(t, books, ledgertest.Call("a", monthEnd.Add(-time.Hour)))
	require.Greater(t, revision(), before)
}

func everyFieldOfARequestIsKept(t *testing.T, k kind) {
	s, request := k.open(t), distinct[match.Request]()
	request.End, request.Other.Tokens.Reasoning = monthEnd.UnixNano(), 0 // that is the last engine's
	twin := request
	twin.CallID = "ends in the same nanosecond, with the same ids"
	derived := ledger.Derive(ledger.BucketOf(request.End), []*match.Request{&request, &twin})
	require.NoError(t, s.Settle(t.Context(), []ledger.Derived{derived}, 1))
	require.Equal(t, []*match.Request{&request, &twin}, ledgertest.Requests(t, ledgertest.On(s)))
	for _, length := range []time.Duration{time.Second, ledger.BucketWidth, ledger.Quarter, time.Hour, 24 * time.Hour} {
		require.Equal(t, derived.Totals, totals(t, s, ledger.Range{From: monthEnd, To: monthEnd.Add(length)}, ledger.ByKey))
	}

	visited := 0
	visit := func(packed ledger.Packed) (bool, error) {
		visited++
		require.Equal(t, derived.Requests, packed)
		return true, nil
	}
	require.NoError(t, s.Requests(t.Context(), 0, math.MaxInt64, visit))
	require.NoError(t, s.RequestsWithID(t.Context(), derived.IDs[0], visit))
	require.Equal(t, 2, visited)
}

func idsAreFoundNewestFirst(t *testing.T, k kind) {
	books := ledgertest.On(k.open(t))
	calls := scattered(rand.New(rand.NewPCG(1, 4)), ledger.MaxFound+100, 2*time.Minute)
	for _, call := range calls {
		call.LiteLLMTraceID = "'; shared --"
	}
	engine := ledgertest.Engine(calls[0])
	record(t, books, engine)
	record(t, books, calls...)

	found, err := books.Find(t.Context(), engine.Trace.String())
	require.NoError(t, err)
	require.Len(t, found, 1, "the engine span that stood alone is gone")
	require.Equal(t, calls[0].ID, found[0].ID)

	found, err = books.Find(t.Context(), "'; shared --")
	require.NoError(t, err)
	slices.Reverse(found)
	require.Equal(t, ledgertest.Requests(t, books)[100:], found)

	found, err = books.Find(t.Context(), "unknown")
	require.NoError(t, err)
	require.Empty(t, found)
}

func pruningKeepsTheTotals(t *testing.T, k kind) {
	s := k.open(t)
	books, cut := ledgertest.On(s), monthEnd.Add(time.Hour)
	require.NoError(t, books.Prune(t.Context(), cut))
	old, recent, kept := ledgertest.Call("a", monthEnd.Add(-time.Hour)), ledgertest.Call("a", cut.Add(-20*time.Minute)), ledgertest.Call("a", cut)
	require.NoError(t, books.Record(t.Context(), []*sighting.Sighting{old, recent, kept}), "nothing was pruned, so the past is still open")
	require.NoError(t, books.Prune(t.Context(), cut.Add(time.Minute)))
	pruned, err := s.Pruned(t.Context())
	require.NoError(t, err)
	require.Equal(t, cut.Add(-ledger.Quarter), pruned.UTC())

	// As from a replica that took them in just before the pruning.
	require.NoError(t, s.Append(t.Context(), ledger.Chunks([]*sighting.Sighting{old, recent})))
	require.NoError(t, books.Settle(t.Context()))
	record(t, books, old, ledgertest.Engine(kept))
	var requests int64
	for _, counts := range totals(t, s, ledgertest.AllTime, ledger.ByTeam) {
		requests += counts.Requests
	}
	require.EqualValues(t, 3, requests)
	require.Len(t, totals(t, s, ledger.Range{From: monthEnd.Add(-50 * time.Minute), To: monthEnd}, ledger.ByTeam), 1, "a bound moves back to its quarter")
	for call, want := range map[*sighting.Sighting]int{old: 0, recent: 0, kept: 1} {
		found, err := books.Find(t.Context(), call.ResponseID)
		require.NoError(t, err)
		require.Len(t, found, want)
	}
	require.NoError(t, books.Prune(t.Context(), cut))
	require.NoError(t, s.Requests(t.Context(), 0, ledger.BucketOf(monthEnd.UnixNano()), func(ledger.Packed) (bool, error) {
		return false, errors.New("the month before still takes up space")
	}))
}

func observedTimeIsMarkedOrUsed(t *testing.T, k kind) {
	s := k.open(t)
	// The engine's span ends in the quarter before, which has a request only until the call arrives.
	call := ledgertest.Call("a", monthEnd.Add(-ledger.Quarter))
	record(t, ledgertest.On(s), ledgertest.Engine(call))
	record(t, ledgertest.On(s), call, ledgertest.Call("a", monthEnd.Add(time.Minute)))
	extent, err := s.Extent(t.Context())
	require.NoError(t, err)
	require.Equal(t, monthEnd.Add(-ledger.Quarter), extent.From.UTC())
	for range 2 {
		require.NoError(t, s.MarkObserved(t.Context(), ledger.Range{From: monthEnd.Add(time.Minute), To: monthEnd.Add(3 * ledger.Quarter)}))
	}
	starts, err := s.Observed(t.Context(), ledger.Range{From: monthEnd.Add(-time.Hour), To: monthEnd.Add(2 * ledger.Quarter)})
	require.NoError(t, err)
	require.Equal(t, []time.Time{monthEnd.Add(-ledger.Quarter).Local(), monthEnd.Local(), monthEnd.Add(ledger.Quarter).Local()}, starts)
}

func settlingWhileOthersRecordLosesNothing(t *testing.T, k kind) {
	s := k.open(t)
	var replicas sync.WaitGroup
	for seed := range uint64(4) {
		replicas.Go(func() {
			books := ledgertest.On(s)
			for _, call := range scattered(rand.New(rand.NewPCG(seed, 5)), 10, 10*time.Second) {
				err := books.Record(t.Context(), []*sighting.Sighting{ledgertest.Engine(call), call})
				if found, findErr := books.Find(t.Context(), call.ResponseID); assert.NoError(t, errors.Join(err, findErr)) {
					assert.Len(t, found, 1, "a replica reads what it recorded")
				}
			}
		})
	}
	replicas.Wait()
	require.Len(t, ledgertest.Requests(t, ledgertest.On(s)), 40)
}

func aMonthIsClosedOnce(t *testing.T, k kind) {
	s, month := k.open(t), statement.MonthOf(monthEnd)
	invoices := []statement.Invoice{
		{Month: month, Pool: "it's", Amount: 99_999_999_999_999, By: "Ana Pérez", At: monthEnd},
		{Month: month, Pool: "a", Amount: 1, At: monthEnd.Add(-time.Hour)},
	}
	for _, invoice := range append(invoices, statement.Invoice{Month: month + 1, At: monthEnd}) {
		require.NoError(t, s.SaveInvoice(t.Context(), invoice))
	}
	saved, err := s.Invoices(t.Context(), month)
	require.NoError(t, err)
	require.Equal(t, invoices, saved)

	file := func(format string) []byte {
		data, err := s.ClosedFile(t.Context(), month, format)
		require.NoError(t, err)
		return data
	}
	require.Nil(t, file("json"))
	var closers sync.WaitGroup
	for i := range byte(6) {
		closers.Go(func() {
			data := []byte{0, 0xff, i}
			assert.NoError(t, s.SaveClosed(t.Context(), month, statement.Files{"json": data, "csv": data, fmt.Sprint(i): data}))
		})
	}
	closers.Wait()
	winner := file("json")
	require.Equal(t, winner, file("csv"))
	for i := range byte(6) {
		require.Equal(t, i == winner[2], file(fmt.Sprint(i)) != nil)
	}
}

func intervalsAreReplacedAndCompacted(t *testing.T, k kind) {
	s, start := k.open(t), monthEnd.Local()
	interval := func(pool string, minute, replicas int) coverage.Interval {
		from := start.Add(time.Duration(minute) * time.Minute)
		return coverage.Interval{
			Track: coverage.Compared, Pool: pool, Range: ledger.Range{From: from, To: from.Add(time.Minute)},
			Tokens: coverage.ByModel{"m\x00": {Input: 1 << 40}}, Replicas: replicas,
		}
	}
	read := func(from int) []coverage.Interval {
		intervals, err := s.Intervals(t.Context(), coverage.Compared, ledger.Range{From: start.Add(time.Duration(from) * time.Second), To: start.Add(time.Hour)})
		require.NoError(t, err)
		return intervals
	}
	require.NoError(t, s.SaveIntervals(t.Context(), []coverage.Interval{interval("a", 0, 1), interval("B", 1, 1), interval("a", 30, 1)}))
	require.NoError(t, s.SaveIntervals(t.Context(), []coverage.Interval{interval("a", 0, 2)}))
	require.Equal(t, []coverage.Interval{interval("a", 0, 2), interval("B", 1, 1), interval("a", 30, 1)}, read(59))
	require.Len(t, read(60), 2)

	var passed []coverage.Interval
	for range 2 {
		require.NoError(t, s.CompactIntervals(t.Context(), start.Add(ledger.Quarter), func(intervals []coverage.Interval) []coverage.Interval {
			passed = append(passed, intervals...)
			return intervals[:1]
		}))
	}
	require.Equal(t, []coverage.Interval{interval("B", 1, 1), interval("a", 0, 2)}, passed)
	require.Equal(t, []coverage.Interval{interval("B", 1, 1), interval("a", 30, 1)}, read(0))
}

func cursorsAndAlertsOutliveTheProcess(t *testing.T, k kind) {
	cfg, at := k.config(t), monthEnd.Local()
	s := open(t, cfg)
	read, err := s.SpendLogsRead(t.Context())
	require.NoError(t, err)
	require.True(t, read.IsZero())
	require.NoError(t, s.MarkSpendLogsRead(t.Context(), at.Add(time.Hour)))
	require.NoError(t, s.MarkSpendLogsRead(t.Context(), at))
	require.NoError(t, s.MarkCounted(t.Context(), at.Add(1)))
	want := []alert.Saved{{Owner: "", At: at, Data: []byte("new")}, {Owner: "b", At: at, Data: []byte("{}")}}
	for _, saved := range append([]alert.Saved{{Owner: "gone", At: at.Add(-2 * alert.Remembered), Data: []byte("{}")}, {At: at, Data: []byte("old")}}, want...) {
		require.NoError(t, s.SaveAlerts(t.Context(), saved))
	}

	s = open(t, cfg)
	require.NoError(t, s.Ping(t.Context()))
	read, err = s.SpendLogsRead(t.Context())
	require.NoError(t, err)
	require.Equal(t, at, read)
	counted, err := s.Counted(t.Context())
	require.NoError(t, err)
	require.Equal(t, at.Add(1), counted)
	saved, err := s.SavedAlerts(t.Context())
	require.NoError(t, err)
	require.Equal(t, want, saved)
}

func aLeaseHasOneHolder(t *testing.T, k kind) {
	s := k.open(t)
	take := func(name lease.Name, holder string, term time.Duration) bool {
		granted, err := s.TakeLease(t.Context(), name, holder, term)
		assert.NoError(t, err)
		return granted
	}
	require.True(t, take(lease.Leader, "a", time.Hour))
	require.True(t, take(lease.Closing, "b", time.Hour))
	require.NoError(t, s.ReleaseLease(t.Context(), lease.Leader, "b"))
	require.False(t, take(lease.Leader, "b", time.Hour))
	require.True(t, take(lease.Leader, "a", 0), "the holder renews, here for no time")
	require.True(t, take(lease.Leader, "b", time.Hour))
	require.NoError(t, s.ReleaseLease(t.Context(), lease.Leader, "b"))

	var rivals sync.WaitGroup
	var holders atomic.Int32
	for range 8 {
		rivals.Go(func() {
			assert.NoError(t, lease.Hold(t.Context(), s, lease.Leader, time.Millisecond, func(ctx context.Context) error {
				defer holders.Add(-1)
				assert.EqualValues(t, 1, holders.Add(1))
				return s.Ping(ctx)
			}))
		})
	}
	rivals.Wait()
}
