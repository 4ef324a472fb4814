package store_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
	"github.com/gputoll/gputoll/costsvc/store"
	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

// counted counts how often each bucket is written whole.
type counted struct {
	store.Store
	writes map[ledger.Bucket]int
}

func (c *counted) Settle(ctx context.Context, buckets []ledger.Derived, through ledger.Cursor) error {
	for _, derived := range buckets {
		if len(derived.Gone) == 0 {
			c.writes[derived.Bucket]++
		}
	}
	return c.Store.Settle(ctx, buckets, through)
}

// busyTraffic returns, by the second of their arrival, sightings of which a tenth have no id and few different counts.
// Calls and engine spans come in either order, notes end just after their calls, and some calls succeed on a retry.
// With stragglers, some engine spans come very late, never, or from a clock that is off, and some retries have no counts.
func busyTraffic(random *rand.Rand, seconds, rate int, stragglers bool) map[int][]*sighting.Sighting {
	arrivals, start := make(map[int][]*sighting.Sighting), time.Now()
	send := func(s *sighting.Sighting, late int) {
		second := max(0, int(time.Unix(0, s.End).Sub(start)/time.Second)) + 1 + random.IntN(5) + late
		arrivals[second] = append(arrivals[second], s)
	}
	child := func(call *sighting.Sighting, role attr.Role) *sighting.Sighting {
		s := ledgertest.Engine(call)
		s.Role, s.Trace, s.Parent, s.End, s.Service = role, call.Trace, call.Span, call.End, ""
		return s
	}
	for i := range seconds * rate {
		call := ledgertest.Call("search", start.Add(time.Duration(i/rate)*time.Second+time.Duration(random.Int64N(int64(time.Second)))))
		call.Tokens.Input = 1 + random.Int64N(12)
		retried := random.IntN(30) == 0
		if retried {
			call.Start -= random.Int64N(int64(20 * time.Second))
		}
		engine, late := ledgertest.Engine(call), 0
		if random.IntN(10) == 0 {
			call.ResponseID = ""
			switch lot := random.IntN(30); {
			case !stragglers:
			case lot == 0:
				late = 25
			case lot == 1:
				engine.Start, engine.End = engine.Start-int64(20*time.Second), engine.End-int64(20*time.Second)
			case lot == 2:
				engine = nil
			case lot < 20 && retried:
				call.Tokens = sighting.Tokens{}
			}
		}
		if retried {
			send(child(call, attr.RoleRaw), 0)
			call.Failed, call.ResponseID, call.Tokens, call.End = true, "", sighting.Tokens{}, call.Start+1e6
		} else if random.IntN(4) == 0 {
			note := child(call, attr.RoleNote)
			note.End, note.Tokens, note.Caller.Tags = note.End+random.Int64N(2e8), sighting.Tokens{}, []string{"noted"}
			send(note, 0)
		}
		if send(call, 0); engine != nil {
			send(engine, late)
		}
	}
	return arrivals
}

func TestABusyLedgerDerivesABucketOnceAndMissesNothing(t *testing.T) {
	t.Parallel()
	for seed := range max(2, *moreSeeds) {
		stragglers := seed > 0
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) {
				const seconds, rate = 30, 230
				time.Sleep(time.Until(monthEnd))
				s := &counted{embedded.open(t), make(map[ledger.Bucket]int)}
				books, arrivals := ledgertest.On(s), busyTraffic(rand.New(rand.NewPCG(seed, 13)), seconds, rate, stragglers)
				ctx, stop := context.WithCancel(t.Context())
				var running sync.WaitGroup
				running.Go(func() { books.Run(ctx, 0) })
				var all []*sighting.Sighting
				for second := range seconds + 45 {
					all = slices.Concat(all, arrivals[second])
					require.NoError(t, books.Record(t.Context(), arrivals[second]))
					time.Sleep(time.Second)
				}
				stop()
				running.Wait()
				oldest, _, err := s.Unsettled(t.Context())
				require.NoError(t, err)
				require.Zero(t, oldest, "all is settled although nobody asked")
				if middle := ledger.BucketOf(monthEnd.Add(seconds / 2 * time.Second).UnixNano()); !stragglers {
					require.Equal(t, []int{1, 1}, []int{s.writes[middle], s.writes[middle+1]})
				}
				requireRequestsOf(t, s, all)
			})
		})
	}
}
