package ledger_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
	"github.com/gputoll/gputoll/internal/model/sighting"
	"github.com/gputoll/gputoll/internal/testutil/spantest"
)

func newLedger(t *testing.T, sightings ...*sighting.Sighting) *ledger.Ledger {
	t.Helper()
	books, _ := ledgertest.Open(t, t.TempDir())
	require.NoError(t, books.Record(t.Context(), sightings))
	return books
}

func usage(t *testing.T, books *ledger.Ledger, config string, groups ...ledger.Group) []*ledger.Row {
	t.Helper()
	rows, err := books.Usage(t.Context(), ledgertest.Config(t, config).Tariff, ledgertest.AllTime, groups)
	require.NoError(t, err)
	return rows
}

func total(t *testing.T, books *ledger.Ledger) *ledger.Row {
	t.Helper()
	rows := usage(t, books, ledgertest.Pool)
	require.Len(t, rows, 1)
	return rows[0]
}

func call() *sighting.Sighting { return ledgertest.Call("a", spantest.Epoch) }

func TestZeroGatewaySpendIsPricedAndAModelInNoPoolIsNot(t *testing.T) {
	stray := call()
	stray.Model = "stray"
	books := newLedger(t, call(), stray)

	rows := usage(t, books, ledgertest.Pool, ledger.GroupModel)
	require.Len(t, rows, 2)
	assert.Equal(t, "0.0007", rows[0].Cost.String())
	assert.EqualValues(t, 1500, rows[1].UnpricedTokens)

	rows = usage(t, books, ledgertest.Pool+`  - {name: b, from: 2026-01-01, gpus: 1, cost_per_gpu_hour: 1, models: stray, price_per_million: {input: 1, output: 1}}`)
	assert.Equal(t, "0.0022", rows[0].Cost.String(), "adding a pool reprices what was recorded")
}

func TestCachedTokensHaveTheirOwnRate(t *testing.T) {
	cached := call()
	cached.Tokens = sighting.Tokens{Input: 6074, Cached: 3456, Output: 285}
	assert.Equal(t, "0.00087772", total(t, newLedger(t, cached, ledgertest.Engine(cached))).Cost.String())

	cached.Tokens = sighting.Tokens{Input: 100, Cached: 5000}
	row := total(t, newLedger(t, cached))
	assert.EqualValues(t, 1, row.Flagged)
	assert.Equal(t, "0.000002", row.Cost.String())
}

func TestReasoningIsPartOfOutput(t *testing.T) {
	thinker := call()
	thinker.Tokens = sighting.Tokens{Output: 1970, Reasoning: 956}
	row := total(t, newLedger(t, thinker))
	assert.Equal(t, thinker.Tokens, row.Tokens)
	assert.Equal(t, "0.00197", row.Cost.String())
}

func TestOneCallCountsOnceUnderTwoSpanIDsAndAcrossARestart(t *testing.T) {
	first, second := call(), call()
	first.CallID, second.CallID, second.ResponseID = "call", "call", first.ResponseID
	dir := t.TempDir()
	for range 2 {
		books, store := ledgertest.Open(t, dir)
		require.NoError(t, books.Record(t.Context(), []*sighting.Sighting{first, second}))
		assert.Equal(t, "0.0007", total(t, books).Cost.String())
		require.NoError(t, store.Close())
	}
}

func TestDistinctRequestsThatShareAnIDAllCount(t *testing.T) {
	var calls []*sighting.Sighting
	for i := range 3 {
		c := ledgertest.Call("a", spantest.Epoch.Add(time.Duration(i)*time.Millisecond))
		c.CallID, c.ResponseID = "chosen", ""
		calls = append(calls, c)
	}
	books := newLedger(t, calls...)
	assert.Equal(t, "0.0021", total(t, books).Cost.String())
	found, err := books.Find(t.Context(), "chosen")
	require.NoError(t, err)
	assert.Len(t, found, 3)
}

func TestAFailureWithoutUsageIsMissingNotFree(t *testing.T) {
	failed := call()
	failed.Failed, failed.Tokens = true, sighting.Tokens{}
	assert.Equal(t, ledger.Counts{Failed: 1, MissingUsage: 1}, total(t, newLedger(t, failed)).Counts)
}

func TestEveryGroupingHasTheSameTotal(t *testing.T) {
	var calls []*sighting.Sighting
	for _, model := range []string{"m1", "m2", "m3"} {
		c := call()
		c.Model, c.Caller.Key, c.Caller.Session, c.Caller.Tags = model, "key", model, []string{"tag"}
		calls = append(calls, c)
	}
	books := newLedger(t, calls...)
	for _, group := range ledger.Groups {
		var tokens int64
		for _, row := range usage(t, books, ledgertest.Pool, group) {
			tokens += row.Tokens.Total()
		}
		assert.EqualValues(t, 4500, tokens, group)
	}
}

func TestARequestIsPricedAndDatedWhenItEnded(t *testing.T) {
	change := ledgertest.At(t, "2026-10-15T18:37:11Z")
	midnight := ledgertest.At(t, "2026-10-16T00:00:00+05:45")
	books := newLedger(t, ledgertest.Call("a", midnight.Add(-1)), ledgertest.Call("a", change.Add(-1)), ledgertest.Call("a", change))
	rows := usage(t, books, ledgertest.Pool+"    changes: [{from: 2026-10-15T18:37:11Z, price_per_million: {output: 3}}]\ntimezone: Asia/Kathmandu", ledger.GroupDay)
	require.Len(t, rows, 2)
	assert.Equal(t, []string{"2026-10-15", "0.0007", "2026-10-16", "0.0024"}, []string{rows[0].Day, rows[0].Cost.String(), rows[1].Day, rows[1].Cost.String()})
}

func TestBoundsIncludeFromAndNotTo(t *testing.T) {
	from, to := spantest.Epoch.Add(-7*time.Second), spantest.Epoch.Add(47*time.Minute)
	var calls []*sighting.Sighting
	for _, end := range []time.Time{from.Add(-1), from, spantest.Epoch.Add(time.Minute), to.Add(-1), to} {
		calls = append(calls, ledgertest.Call("a", end))
	}
	rows, err := newLedger(t, calls...).Usage(t.Context(), ledgertest.Config(t, "").Tariff, ledger.Range{From: from, To: to}, nil)
	require.NoError(t, err)
	assert.EqualValues(t, 3, rows[0].Requests)
}

func TestAProvidersCallIsListedApartAtTheGatewaysCost(t *testing.T) {
	external := call()
	external.Model, external.GatewayCost = "gpt", sighting.NanoUSDOf(0.0125)
	row := total(t, newLedger(t, external))
	assert.Equal(t, "0.0125", row.ExternalUSD.String())
	assert.True(t, row.Cost.IsZero())
	assert.Zero(t, row.UnpricedTokens)
}

func TestImpossibleFiguresAreSetAsideAndTheRestGoesOn(t *testing.T) {
	negative := call()
	negative.Tokens.Output = -5
	row := total(t, newLedger(t, negative, ledgertest.Call("a", time.Now().AddDate(1, 0, 0)), call()))
	assert.Equal(t, ledger.Counts{Requests: 2, MissingUsage: 1, MissingSuccesses: 1, Flagged: 1, Tokens: call().Tokens}, row.WithoutWork())
}
