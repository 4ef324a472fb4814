package store_test

import (
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
	"github.com/gputoll/gputoll/internal/gcpace"
	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/model/sighting"
	"github.com/gputoll/gputoll/internal/testutil/spantest"
)

func BenchmarkEmbeddedIngest(b *testing.B) { benchmarkIngest(b, embedded, 1000) }

// benchmarkIngest stores b.N requests whose times are as dense as the rate, as fast as they are taken.
// Each ten seconds of them are settled while the next ten are decoded and recorded, in batches of 1,000.
func benchmarkIngest(b *testing.B, k kind, rate int) {
	const batchSize = 1000
	gcpace.Start()
	cfg := k.config(b)
	s := open(b, cfg)
	books, random := ledgertest.On(s), rand.NewChaCha8([32]byte{})
	var settling sync.WaitGroup
	var batch []*sighting.Sighting
	b.ResetTimer()
	for n := 1; n <= b.N; n++ {
		batch = append(batch, realistic(random, n, spantest.Epoch.Add(time.Duration(n)*time.Second/time.Duration(rate)))...)
		if n%batchSize == 0 || n == b.N {
			received, err := sighting.DecodeBatch(sighting.EncodeBatch(batch))
			require.NoError(b, err)
			require.NoError(b, books.Record(b.Context(), received))
			batch = nil
		}
		if n%(10*rate) == 5*rate/2 { // as Ledger.Run does
			settling.Wait()
			settling.Go(func() { assert.NoError(b, books.Settle(context.Background())) })
		}
	}
	settling.Wait()
	require.NoError(b, books.Settle(b.Context()))
	b.StopTimer()
	var requests int64
	for _, counts := range totals(b, s, ledgertest.AllTime, ledger.ByTeam) {
		requests += counts.Requests
	}
	require.EqualValues(b, b.N, requests)
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "requests/s")
	b.ReportMetric(peakMiB(b), "peak-RSS-MiB")
	b.ReportMetric(float64(k.diskBytes(b, cfg))/float64(b.N), "disk-B/request")
}

// BenchmarkEmbeddedOneMore stores and settles one request after six hours at 20 a second.
func BenchmarkEmbeddedOneMore(b *testing.B) {
	for name, traffic := range lookBacks {
		books := ledgertest.On(embedded.open(b))
		next := sync.OnceValue(func() func() []*sighting.Sighting {
			return traffic.fill(b, books, int(cmp.Or(*fewerRequests, 6*3600*20)), time.Second/20)
		})
		b.Run(name, func(b *testing.B) {
			next()
			b.ReportAllocs()
			for b.Loop() {
				record(b, books, next()()...)
			}
		})
	}
}

var teams, keys = func() (teams, keys [50]string) {
	for i := range teams {
		teams[i], keys[i] = fmt.Sprint("team-", i), fmt.Sprintf("%064x", i)
	}
	return teams, keys
}()

func randomID(random *rand.ChaCha8) string {
	var id [16]byte
	_, _ = random.Read(id[:])
	return hex.EncodeToString(id[:])
}

// realistic is a request as it comes from the otel callback and an engine: four sightings with random ids.
// One in a hundred is quick and has no engine span, so that the ledger must look a day back for a cache hit.
func realistic(random *rand.ChaCha8, n int, end time.Time) []*sighting.Sighting {
	team := random.Uint64() % 50
	call := ledgertest.Call(teams[team], end)
	call.ResponseID, call.Caller.Key = "chatcmpl-"+randomID(random), keys[team]
	call.Tokens = sighting.Tokens{Input: int64(random.Uint64() % 4000), Output: int64(random.Uint64() % 800)}
	engine, raw, note := ledgertest.Engine(call), ledgertest.Engine(call), ledgertest.Engine(call)
	all := []*sighting.Sighting{call, engine, raw, note}
	for _, s := range all {
		_, _ = random.Read(s.Trace[:])
		_, _ = random.Read(s.Span[:])
	}
	engine.Timings = sighting.Timings{Queue: time.Duration(random.Uint64() % 1e7), Decode: time.Duration(random.Uint64() % 1e9)}
	raw.Role, raw.Trace, raw.Parent = attr.RoleRaw, call.Trace, call.Span
	note.Role, note.Trace, note.Parent, note.ResponseID, note.CallID, note.Tokens = attr.RoleNote, call.Trace, call.Span, "", randomID(random), sighting.Tokens{}
	if n%100 == 0 {
		call.Start, raw.Start, note.Start = call.End-5e7, call.End-5e7, call.End-5e7
		return []*sighting.Sighting{call, raw, note}
	}
	return all
}
