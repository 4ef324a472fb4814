package store_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
	"github.com/gputoll/gputoll/costsvc/store"
	"github.com/gputoll/gputoll/internal/model/match"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

// storeWithoutMatching settles sightings as if no rule joined any two.
func storeWithoutMatching(t *testing.T, s store.Store, sightings []*sighting.Sighting) {
	require.NoError(t, s.Append(t.Context(), ledger.Chunks(sightings)))
	backlog, err := s.Backlog(t.Context(), len(sightings))
	require.NoError(t, err)
	var derived []ledger.Derived
	for _, bucket := range backlog.Buckets {
		var requests []*match.Request
		for _, one := range sightings {
			if ledger.BucketOf(one.End) == bucket {
				requests = append(requests, match.Resolve([]*sighting.Sighting{one}).Calls[0].Request())
			}
		}
		derived = append(derived, ledger.Derive(bucket, requests))
	}
	require.NoError(t, s.Settle(t.Context(), derived, backlog.Through))
}

func rederivingMendsWhatOtherRulesStored(t *testing.T, k kind) {
	s := k.open(t)
	books := ledgertest.On(s)
	sightings := scattered(rand.New(rand.NewPCG(1, 15)), 30, time.Hour)
	for _, call := range sightings[:10] {
		sightings = append(sightings, ledgertest.Engine(call))
	}
	// Its engine's span lies before the range, and must not stay behind as a request of its own.
	within := ledger.Range{From: monthEnd.Add(-2 * time.Hour), To: monthEnd.Add(2 * time.Hour)}
	straddling := ledgertest.Call("a", within.From)
	sightings = append(sightings, straddling, ledgertest.Engine(straddling))
	storeWithoutMatching(t, s, sightings)
	stored := ledgertest.Requests(t, books)
	revision, err := books.Revision(t.Context(), within)
	require.NoError(t, err)

	rederive := func(apply bool) (removed, changed int) {
		require.NoError(t, books.Rederive(t.Context(), within, apply, func(before, after *match.Request) {
			if require.NotNil(t, before); after == nil {
				removed++
			} else {
				require.True(t, after.Served && !before.Served)
				changed++
			}
		}))
		return removed, changed
	}
	for _, apply := range []bool{false, true} {
		require.Equal(t, stored, ledgertest.Requests(t, books))
		removed, changed := rederive(apply)
		require.Equal(t, []int{11, 11}, []int{removed, changed})
	}
	requireRequestsOf(t, s, sightings)
	revised, err := books.Revision(t.Context(), within)
	require.NoError(t, err)
	require.Greater(t, revised, revision)
	removed, changed := rederive(false)
	require.Zero(t, removed+changed)

	require.NoError(t, books.Prune(t.Context(), monthEnd))
	require.ErrorContains(t, books.Rederive(t.Context(), within, true, nil), "may have lost sightings to request_retention")
}

const person = "CANARY o'brien@example.com"

// forgettable are calls of which some name the person, as end user or as the key's owner.
func forgettable(random *rand.Rand, n int) []*sighting.Sighting {
	calls := scattered(random, n, time.Hour)
	for _, call := range calls {
		call.Caller.EndUser, call.Caller.KeyOwner = pick(random, person, "other"), pick(random, person, "", "other")
	}
	return calls
}

func forgettingKeepsTheTotals(t *testing.T, k kind) {
	s := k.open(t)
	books, calls := ledgertest.On(s), forgettable(rand.New(rand.NewPCG(1, 16)), 60)
	record(t, books, calls[:40]...)
	require.NoError(t, books.Record(t.Context(), calls[40:]))
	for name, place := range map[string]func(*sighting.Sighting) *string{
		"end_user": func(s *sighting.Sighting) *string { return &s.Caller.EndUser },
		"user":     func(s *sighting.Sighting) *string { return &s.Caller.KeyOwner },
	} {
		var want int64
		for _, call := range calls {
			if *place(call) == person {
				*place(call), want = "", want+1
			}
		}
		forgotten, err := books.Forget(t.Context(), requestlog.Named(name), []string{"nobody", person})
		require.NoError(t, err)
		require.Equal(t, want, forgotten)
		requireRequestsOf(t, s, calls)
	}

	// Deriving the buckets again does not bring the name back.
	all := slices.Clone(calls)
	for _, call := range calls {
		all = append(all, ledgertest.Engine(call))
	}
	record(t, books, all[len(calls):]...)
	requireRequestsOf(t, s, all)
}
