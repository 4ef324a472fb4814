package spendlog_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
	"github.com/gputoll/gputoll/costsvc/spendlog"
	"github.com/gputoll/gputoll/costsvc/spendlog/spendlogtest"
	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/model/match"
	"github.com/gputoll/gputoll/internal/model/sighting"
	"github.com/gputoll/gputoll/internal/testutil/spantest"
)

// requireOrderDoesNotMatter loses a tenth of the sightings, records the rest shuffled, split and
// repeated, and requires the ledger to hold what the rules make of them all at once.
func requireOrderDoesNotMatter(t *testing.T, random *rand.Rand, sightings []*sighting.Sighting) {
	t.Helper()
	sent := slices.DeleteFunc(sightings, func(*sighting.Sighting) bool { return random.IntN(10) == 0 })
	var want []*match.Request
	for _, call := range counted(sent) {
		want = append(want, call.Request())
	}
	slices.SortFunc(want, func(a, b *match.Request) int { return ledger.Compare(a.ID, b.ID) })

	for range len(sent) / 4 {
		sent = append(sent, sent[random.IntN(len(sent))])
	}
	random.Shuffle(len(sent), func(i, j int) { sent[i], sent[j] = sent[j], sent[i] })
	books, _ := ledgertest.Open(t, t.TempDir())
	for batch := range slices.Chunk(sent, 1+random.IntN(12)) {
		require.NoError(t, books.Record(t.Context(), batch))
		require.NoError(t, books.Settle(t.Context()))
	}
	require.Equal(t, want, ledgertest.Requests(t, books))
}

func TestOrderOfRecordedRowsAndSpansDoesNotMatter(t *testing.T) {
	for _, name := range spendlogtest.Names() {
		for seed := range uint64(4) {
			t.Run(fmt.Sprint(name, "/", seed), func(t *testing.T) {
				random := rand.New(rand.NewPCG(seed, 4))
				all := append(recordedSpans(t, name), spendlog.Sightings(spendlogtest.Rows(t, name))...)
				inThePast(spantest.Epoch.Add(time.Duration(random.Int64N(int64(time.Minute)))), all)
				requireOrderDoesNotMatter(t, random, all)
			})
		}
	}
}

func TestOrderDoesNotMatterForRowsFarFromTheirSpans(t *testing.T) {
	for seed := range uint64(20) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 5))
			var all []*sighting.Sighting
			for range 30 {
				shape := random.IntN(shapes)
				end := spantest.Epoch.Add(time.Duration(random.Int64N(int64(20 * time.Minute))))
				all = append(all, callWithRow(shape, fmt.Sprint("team-", random.IntN(3)), end, 10*time.Second+time.Duration(random.Int64N(int64(7*time.Minute))))...)
			}
			requireOrderDoesNotMatter(t, random, all)
		})
	}
}

func TestEachShapeIsOneCallWithItsRow(t *testing.T) {
	for shape := range shapes {
		all := callWithRow(shape, "a", spantest.Epoch, time.Minute)
		spans := slices.DeleteFunc(slices.Clone(all), (*sighting.Sighting).IsRow)
		require.Equal(t, sum(counted(spans)), sum(counted(all)), "shape %d", shape)
	}
}

func TestAFailureRowCountsWhenNoSpanAccountsForIt(t *testing.T) {
	const withCallID, withoutIDs = 2, 3
	mine, other := callWithRow(withCallID, "a", spantest.Epoch, time.Second), callWithRow(withCallID, "a", spantest.Epoch, time.Second)
	require.EqualValues(t, 2, sum(counted(mine[1:], other)).Failed, "a span with another call id")
	require.EqualValues(t, 2, sum(counted(mine[1:], callWithRow(withoutIDs, "b", spantest.Epoch, time.Second))).Failed, "another team's span")
	require.EqualValues(t, 2, sum(counted(mine[1:], callWithRow(withoutIDs, "a", spantest.Epoch.Add(-time.Hour), time.Second))).Failed, "an old span")
}

const shapes = 7

// callWithRow makes a call's spans, the call span first, and its row. Its retries took that long.
func callWithRow(shape int, team string, end time.Time, retries time.Duration) []*sighting.Sighting {
	call := ledgertest.Call(team, end)
	engine := ledgertest.Engine(call)
	row := spendlog.Row{
		RequestID: call.ResponseID, Start: time.Unix(0, call.Start).Truncate(time.Millisecond), End: end.Truncate(time.Millisecond),
		Model: "hosted_vllm/m", Team: team, PromptTokens: 1000, CompletionTokens: 500,
	}
	callID := "call-" + call.Span.String()
	failEarly := func() {
		call.Failed, call.ResponseID, call.Tokens = true, "", sighting.Tokens{}
		call.Start, call.End = call.Start-int64(retries), call.End-int64(retries)
	}
	spans := []*sighting.Sighting{call, engine}
	rows := []spendlog.Row{row}
	switch shape {
	case 0: // a retry that succeeds: only the raw child has the row's id
		raw := ledgertest.Engine(call)
		raw.Role, raw.Trace, raw.Parent, raw.End = attr.RoleRaw, call.Trace, call.Span, call.End
		failEarly()
		spans = append(spans, raw)
	case 1: // an embedding on langfuse_otel: no id in common
		call.Source, call.ResponseID, rows[0].RequestID, rows[0].CallType = sighting.SourceLangfuseOTel, "", callID, "aembedding"
	case 2, 3: // every attempt fails
		failEarly()
		if shape == 2 {
			call.CallID = callID
		}
		spans, rows[0] = spans[:1], spendlog.Row{RequestID: callID, Start: row.End, End: row.End, Model: row.Model, Team: team, Status: "failure"}
	case 4: // a cache hit, which langfuse_otel does not mark
		hit := ledgertest.Call("other", end.Add(retries))
		hit.Source, hit.ResponseID, hit.Start = sighting.SourceLangfuseOTel, call.ResponseID, hit.End-1e6
		row.RequestID, row.Team, row.CacheHit = call.ResponseID+"_cache_hit1766640000.25", "other", "True"
		row.Start, row.End = time.Unix(0, hit.Start).Truncate(time.Millisecond), time.Unix(0, hit.End).Truncate(time.Millisecond)
		spans, rows = append(spans, hit), append(rows, row)
	case 5: // the root span began long before the attempt
		call.Start -= int64(retries)
	case 6: // a version that keys every row by its call id
		call.CallID, rows[0].RequestID, rows[0].CallID = callID, callID, callID
	}
	return append(spans, spendlog.Sightings(rows)...)
}
