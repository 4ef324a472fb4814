package store_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
	"github.com/gputoll/gputoll/costsvc/store"
	"github.com/gputoll/gputoll/internal/model/match"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

// freezing stops in the middle of its first pass, loses its claim as a frozen process would, and goes on when it is thawed.
type freezing struct {
	store.Store
	// beforeReading says whether that is before the pass reads sightings, or before it writes.
	beforeReading  bool
	frozen, thawed chan struct{}
	once           sync.Once
	loseClaim      context.CancelFunc
}

func (f *freezing) freeze() {
	f.once.Do(func() {
		f.loseClaim()
		close(f.frozen)
		<-f.thawed
	})
}

func (f *freezing) Backlog(ctx context.Context, limit int) (ledger.Backlog, error) {
	ctx, f.loseClaim = context.WithCancel(ctx)
	backlog, err := f.Store.Backlog(ctx, limit)
	if f.beforeReading && len(backlog.Buckets) > 0 {
		f.freeze()
	}
	return backlog, err
}

func (f *freezing) Settle(ctx context.Context, buckets []ledger.Derived, through ledger.Cursor) error {
	f.freeze()
	return f.Store.Settle(ctx, buckets, through)
}

// fewAtOnce claims little, so that replicas have to share a backlog.
type fewAtOnce struct{ store.Store }

func (f fewAtOnce) Backlog(ctx context.Context, _ int) (ledger.Backlog, error) {
	return f.Store.Backlog(ctx, 12)
}

func replicasThatSettleAtOnceWriteTheSameRows(t *testing.T, k kind) {
	for seed := range k.seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			cfg, random := k.config(t), rand.New(rand.NewPCG(seed, 11))
			var sightings []*sighting.Sighting
			for range 40 {
				sightings = append(sightings, farApart(random)...)
			}
			sent := shuffledWithRepeats(random, sightings)
			take := func(n int) (some []*sighting.Sighting) {
				some, sent = sent[:min(n, len(sent))], sent[min(n, len(sent)):]
				return some
			}

			frozen := &freezing{Store: open(t, cfg), beforeReading: seed%2 == 0, frozen: make(chan struct{}), thawed: make(chan struct{})}
			require.NoError(t, ledgertest.On(frozen).Record(t.Context(), take(30)))
			var late, replicas sync.WaitGroup
			late.Go(func() { assert.NoError(t, ledgertest.On(frozen).Settle(t.Context())) })
			<-frozen.frozen
			for range 3 {
				books := ledgertest.On(fewAtOnce{open(t, cfg)})
				batches := [][]*sighting.Sighting{take(1 + random.IntN(15)), take(1 + random.IntN(15))}
				replicas.Go(func() {
					for _, batch := range batches {
						assert.NoError(t, books.Record(t.Context(), batch))
						assert.NoError(t, books.Settle(t.Context()))
					}
				})
			}
			replicas.Wait()
			record(t, ledgertest.On(frozen.Store), sent...)
			requireRequestsOf(t, frozen.Store, sightings)
			close(frozen.thawed)
			late.Wait()
			requireRequestsOf(t, frozen.Store, sightings)
		})
	}
}

// metered counts what passes read and write.
type metered struct {
	store.Store
	sightings, keys, buckets atomic.Int64
}

func (m *metered) Chunks(ctx context.Context, buckets []ledger.Bucket, through ledger.Cursor) ([]ledger.Chunk, error) {
	chunks, err := m.Store.Chunks(ctx, buckets, through)
	for _, chunk := range chunks {
		m.sightings.Add(int64(chunk.Count))
	}
	return chunks, err
}

func (m *metered) Keys(ctx context.Context, first, last ledger.Bucket, named []match.Key, visit func(ledger.Bucket, []byte)) error {
	return m.Store.Keys(ctx, first, last, named, func(bucket ledger.Bucket, keys []byte) {
		m.keys.Add(int64(len(keys) / ledger.KeyLen))
		visit(bucket, keys)
	})
}

func (m *metered) Settle(ctx context.Context, buckets []ledger.Derived, through ledger.Cursor) error {
	m.buckets.Add(int64(len(buckets)))
	return m.Store.Settle(ctx, buckets, through)
}

// lookBack is traffic in which one more request has relatives far back.
type lookBack struct {
	// nth returns a request's sightings. The first has no others before it.
	nth func(n int, end time.Time) []*sighting.Sighting
	// last is the one more, if it is not of the same kind.
	last func(end time.Time) []*sighting.Sighting
}

func served(id string, end time.Time) []*sighting.Sighting {
	call := ledgertest.Call("a", end)
	if id != "" {
		call.ResponseID = id
	}
	return []*sighting.Sighting{call, ledgertest.Engine(call)}
}

func quick(id string, end time.Time) []*sighting.Sighting {
	call := ledgertest.Call("a", end)
	call.ResponseID, call.Start = id, call.End-1e7
	return []*sighting.Sighting{call}
}

func ordinary(_ int, end time.Time) []*sighting.Sighting { return served("", end) }

var lookBacks = map[string]lookBack{
	"ordinary": {nth: ordinary},
	"fixed id": {nth: func(_ int, end time.Time) []*sighting.Sighting { return served("chatcmpl-fixed", end) }},
	"cache hit": {nth: func(n int, end time.Time) []*sighting.Sighting {
		if n == 0 {
			return served("chatcmpl-popular", end)
		}
		return quick("chatcmpl-popular", end)
	}},
	"quick and unmatched": {nth: ordinary, last: func(end time.Time) []*sighting.Sighting { return quick("chatcmpl-unknown", end) }},
}

// fill records so many requests, and returns a source of further ones.
func (l lookBack) fill(t testing.TB, books *ledger.Ledger, requests int, apart time.Duration) (next func() []*sighting.Sighting) {
	n := 0
	end := func() time.Time { n++; return monthEnd.Add(time.Duration(n) * apart) }
	var batch []*sighting.Sighting
	for n < requests {
		number := n
		if batch = append(batch, l.nth(number, end())...); len(batch) >= 20_000 || n == requests {
			record(t, books, batch...)
			batch = nil
		}
	}
	return func() []*sighting.Sighting {
		if l.last != nil {
			return l.last(end())
		}
		return l.nth(requests, end())
	}
}

func oneMoreRequestReadsLittleWhateverItsID(t *testing.T, k kind) {
	const requests = 2400
	for name, traffic := range lookBacks {
		t.Run(name, func(t *testing.T) {
			s := k.open(t)
			next, work := traffic.fill(t, ledgertest.On(s), requests, time.Second), &metered{Store: s}
			record(t, ledgertest.On(work), next()...)
			t.Logf("read %d sightings and %d keys, and wrote %d buckets", work.sightings.Load(), work.keys.Load(), work.buckets.Load())
			require.Less(t, work.sightings.Load(), int64(150))
			require.Less(t, work.keys.Load(), int64(3*requests), "of about six for each request")
			require.LessOrEqual(t, work.buckets.Load(), int64(5))
			var sum ledger.Counts
			for _, counts := range totals(t, s, ledgertest.AllTime, ledger.ByTeam) {
				sum.Add(*counts, 1)
			}
			require.EqualValues(t, requests+1, sum.Requests)
			require.EqualValues(t, map[string]int{"cache hit": requests}[name], sum.CacheHits)
		})
	}
}

type readerKey struct{}

// watched fails a pass that a reader's context begins.
type watched struct {
	store.Store
	running chan struct{}
	once    sync.Once
}

func (w *watched) Unsettled(ctx context.Context) (oldest, newest ledger.Cursor, err error) {
	w.once.Do(func() { close(w.running) })
	return w.Store.Unsettled(ctx)
}

func (w *watched) Backlog(ctx context.Context, limit int) (ledger.Backlog, error) {
	if ctx.Value(readerKey{}) != nil {
		return ledger.Backlog{}, assert.AnError
	}
	return w.Store.Backlog(ctx, limit)
}

func readersLeaveTheSettlingToRun(t *testing.T, k kind) {
	s := &watched{Store: k.open(t), running: make(chan struct{})}
	books := ledgertest.On(s)
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	running.Go(func() { books.Run(ctx, 0) })
	<-s.running
	for _, call := range scattered(rand.New(rand.NewPCG(1, 12)), 3, time.Minute) {
		require.NoError(t, books.Record(t.Context(), []*sighting.Sighting{call}))
		found, err := books.Find(context.WithValue(t.Context(), readerKey{}, true), call.ResponseID)
		require.NoError(t, err)
		require.Len(t, found, 1)
	}
}
