package store_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
	"github.com/gputoll/gputoll/costsvc/store"
	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/model/calltype"
	"github.com/gputoll/gputoll/internal/model/match"
	"github.com/gputoll/gputoll/internal/model/sighting"
	"github.com/gputoll/gputoll/internal/standin/recordings"
	"github.com/gputoll/gputoll/internal/testutil/spantest"
	"github.com/gputoll/gputoll/internal/testutil/traffictest"
	"github.com/gputoll/gputoll/internal/transport/replay"
	"github.com/gputoll/gputoll/processors/normalizeprocessor"
)

// requireSameLedger records the sightings shuffled, split and repeated, settling at random. With few, it checks after each settling.
func requireSameLedger(t *testing.T, s store.Store, random *rand.Rand, sightings []*sighting.Sighting) {
	t.Helper()
	sent, books := shuffledWithRepeats(random, sightings), ledgertest.On(s)
	for n := 0; n < len(sent); {
		from := n
		n = min(len(sent), n+1+random.IntN(max(20, len(sightings)/8)))
		require.NoError(t, books.Record(t.Context(), sent[from:n]))
		if n == len(sent) || random.IntN(3) > 0 {
			require.NoError(t, books.Settle(t.Context()))
			if n == len(sent) || len(sightings) < 100 {
				requireRequestsOf(t, s, sent[:n])
			}
		}
	}
}

func shuffledWithRepeats(random *rand.Rand, sightings []*sighting.Sighting) []*sighting.Sighting {
	sent := slices.Clone(sightings)
	for range len(sightings) / 4 {
		sent = append(sent, sightings[random.IntN(len(sightings))])
	}
	random.Shuffle(len(sent), func(i, j int) { sent[i], sent[j] = sent[j], sent[i] })
	return sent
}

// requireRequestsOf requires a store to hold what the rules make of the sightings all at once.
func requireRequestsOf(t *testing.T, s store.Store, sightings []*sighting.Sighting) {
	t.Helper()
	var want []*match.Request
	wantTotals := make(ledger.Totals)
	for _, call := range match.Resolve(sightings).Calls {
		if call.Counts() {
			request := call.Request()
			want = append(want, request)
			for part, counts := range requestlog.Parts(request) {
				wantTotals.Add(ledger.DimensionsOf(part, ledger.ByKey), counts, 1)
			}
		}
	}
	slices.SortFunc(want, func(a, b *match.Request) int { return ledger.Compare(a.ID, b.ID) })

	require.Equal(t, want, ledgertest.Requests(t, ledgertest.On(s)))
	totals, err := s.Totals(t.Context(), ledgertest.AllTime, ledger.ByKey)
	require.NoError(t, err)
	require.Equal(t, wantTotals, totals)
}

func orderSplitsAndRepeatsOfTheRecordingsDoNotMatter(t *testing.T, k kind) {
	// A kind with few seeds is slow, and gets few recordings.
	names := recordings.Names()
	for _, name := range names[:min(uint64(len(names)), 3*k.seeds)] {
		t.Run(name, func(t *testing.T) {
			recording := spantest.Load(t, name)
			for seed := range max(1, k.seeds/7) {
				random := rand.New(rand.NewPCG(seed, 1))
				td := spantest.Joined(recording)
				// The shift moves the buckets' edges through the calls.
				replay.Shift(td, spantest.Epoch.Sub(recording.Batches[0].Arrived)-time.Duration(random.Int64N(int64(time.Minute))))
				var sightings []*sighting.Sighting
				for resource, span := range attr.Spans(spantest.Process(t, normalizeprocessor.NewFactory(), nil, td)) {
					if s := sighting.FromSpan(resource, span); s != nil {
						sightings = append(sightings, s)
					}
				}
				requireSameLedger(t, k.open(t), random, sightings)
			}
		})
	}
}

func orderDoesNotMatterForSightingsThatLieFarApart(t *testing.T, k kind) {
	for seed := range k.seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 2))
			var sightings []*sighting.Sighting
			for range 30 {
				sightings = append(sightings, farApart(random)...)
			}
			requireSameLedger(t, k.open(t), random, sightings)
		})
	}
}

// farApart makes one request, in one of the shapes whose sightings end in different buckets.
func farApart(random *rand.Rand) []*sighting.Sighting {
	call := ledgertest.Call(fmt.Sprint("team-", random.IntN(3)), spantest.Epoch.Add(time.Duration(random.Int64N(int64(3*time.Minute)))))
	long := int64(10*time.Second) + random.Int64N(int64(4*time.Minute))
	call.Start -= long
	engine := ledgertest.Engine(call)
	all := []*sighting.Sighting{call, engine}
	switch random.IntN(12) {
	case 0: // a retry: the call's span ends at the first failure
		raw := ledgertest.Engine(call)
		raw.Role, raw.Trace, raw.Parent, raw.End = attr.RoleRaw, call.Trace, call.Span, call.End
		call.Failed, call.ResponseID, call.Tokens, call.End = true, "", sighting.Tokens{}, call.End-long
		all = append(all, raw)
	case 1: // one choice of two ends early
		early := ledgertest.Engine(call)
		early.ResponseID, early.End, engine.ResponseID = "0_"+call.ResponseID, call.End-long, "1_"+call.ResponseID
		all = append(all, early)
	case 2: // prefill and decode on different engines
		prefill := ledgertest.Engine(call)
		prefill.End, prefill.Tokens.Output, engine.Start = call.End-long, 1, call.End-long+1e6
		all = append(all, prefill)
	case 3: // an unlabelled cache hit, up to hours later
		hit := ledgertest.Call("other", time.Unix(0, call.End+50*long))
		hit.ResponseID, hit.Start = call.ResponseID, hit.End-1e6
		all = append(all, hit)
	case 4: // clients choose one id
		call.ResponseID, engine.ResponseID = "chatcmpl-fixed", "chatcmpl-fixed"
	case 5: // only the trace joins them, and a slow client ends the call late
		call.ResponseID, engine.Trace, engine.Parent, engine.End = "", call.Trace, spantest.SpanID(1), call.End-long/2
	case 6: // only the tokens join them
		call.ResponseID = ""
	case 7: // the engine's clock is off
		engine.Start, engine.End = engine.Start+long, engine.End+long
	case 8: // only the tokens join them, and the gateway ends long after the engine
		call.ResponseID, call.Tokens.Input, engine.End = "", 1+random.Int64N(3), call.End-long/2
		engine.Tokens = call.Tokens
	case 9: // likewise for a batch
		second := ledgertest.Engine(call)
		engine.ResponseID, second.ResponseID = "embd-"+call.ResponseID+"-0", "embd-"+call.ResponseID+"-1"
		engine.End, second.End, call.ResponseID = call.End-long/2, call.End-long/3, ""
		call.Tokens.Add(second.Tokens, 1)
		all = append(all, second)
	case 10: // a stored result is fetched, and its call may be lost
		call.ResponseID = "resp_" + call.ResponseID
		engine.ResponseID, all = call.ResponseID+"_0", all[random.IntN(3):]
		for n := range int64(3) {
			fetch := ledgertest.Call("reader", time.Unix(0, call.End+(n+1)*20*long))
			fetch.ResponseID, fetch.Work = call.ResponseID, calltype.Reads
			all = append(all, fetch)
		}
	case 11: // the note beside the call has its tags
		note := ledgertest.Call("", time.Unix(0, call.End+random.Int64N(3e9)))
		call.Parent = spantest.SpanID(1)
		note.Role, note.Trace, note.Parent, note.ResponseID, note.Tokens = attr.RoleNote, call.Trace, call.Parent, "", sighting.Tokens{}
		note.Caller.Tags, all = []string{"noted"}, append(all, note)
	}
	return all
}

func orderDoesNotMatterWhenIDsRecur(t *testing.T, k kind) {
	for seed := range k.seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 9))
			requireSameLedger(t, k.open(t), random, recurring(random))
		})
	}
}

// recurring makes traffic under one id: calls short and long, halves, cache hits, skewed clocks and lost spans.
func recurring(random *rand.Rand) (all []*sighting.Sighting) {
	spread := int64(time.Minute) << random.IntN(7)
	for range 60 {
		call := ledgertest.Call("a", spantest.Epoch.Add(time.Duration(random.Int64N(spread))))
		long := random.Int64N(int64(time.Minute))
		call.ResponseID = "chatcmpl-fixed"
		engine := ledgertest.Engine(call)
		switch random.IntN(10) {
		case 0:
			call.Start = call.End - 1e6
			all = append(all, call)
		case 1:
			all = append(all, call)
		case 2:
			all = append(all, engine)
		case 3:
			call.Start -= long
			prefill := ledgertest.Engine(call)
			prefill.End, prefill.Tokens.Output = call.End-long, 1
			all = append(all, call, prefill, engine)
		case 4:
			engine.Start, engine.End = engine.Start+long-30e9, engine.End+long-30e9
			all = append(all, call, engine)
		default:
			all = append(all, call, engine)
		}
	}
	return all
}

func orderDoesNotMatterForTrafficOfEveryKind(t *testing.T, k kind) {
	for seed := range k.seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 11))
			traffic := traffictest.Generate(random, 60, 2*time.Minute)
			lost := func(*sighting.Sighting) bool { return seed%2 == 1 && random.IntN(6) == 0 }
			requireSameLedger(t, k.open(t), random, slices.DeleteFunc(traffic.Sightings, lost))
		})
	}
}
