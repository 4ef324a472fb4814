package spendlog_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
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
	"github.com/gputoll/gputoll/processors/normalizeprocessor"
)

func recordedSpans(t *testing.T, name string) (spans []*sighting.Sighting) {
	t.Helper()
	for resource, span := range attr.Spans(spantest.Process(t, normalizeprocessor.NewFactory(), nil, spantest.Joined(spantest.Load(t, name)))) {
		if s := sighting.FromSpan(resource, span); s != nil {
			spans = append(spans, s)
		}
	}
	return spans
}

// inThePast moves sightings so that the first starts at the given time: the ledger sets aside those from the future.
func inThePast(at time.Time, sightings ...[]*sighting.Sighting) {
	all := slices.Concat(sightings...)
	shift := at.UnixNano() - all[0].Start
	for _, s := range all {
		s.Start, s.End = s.Start+shift, s.End+shift
	}
}

// usage returns what a fresh ledger reports by team and model.
func usage(t *testing.T, sightings ...[]*sighting.Sighting) map[string]string {
	t.Helper()
	books, _ := ledgertest.Open(t, t.TempDir())
	for _, batch := range sightings {
		require.NoError(t, books.Record(t.Context(), batch))
		require.NoError(t, books.Settle(t.Context()))
	}
	rows, err := books.Usage(t.Context(), ledgertest.Config(t, ledgertest.Pool).Tariff, ledgertest.AllTime, []ledger.Group{ledger.GroupTeam, ledger.GroupModel})
	require.NoError(t, err)
	require.NotEmpty(t, rows)
	byKey := make(map[string]string)
	for _, row := range rows {
		byKey[row.Team+" "+row.Model] = fmt.Sprintf("%d requests, %d failed, %d hits, %+v, cost %s", row.Requests, row.Failed, row.CacheHits, row.Tokens, row.Cost)
	}
	return byKey
}

func counted(sightings ...[]*sighting.Sighting) []*match.Call {
	return slices.DeleteFunc(match.Resolve(slices.Concat(sightings...)).Calls, func(c *match.Call) bool { return c.Report == nil && c.Rule == match.Ambiguous })
}

// sum leaves out the gateway's own price, which rows have where some spans do not, and the times of calls.
func sum(calls []*match.Call) (total ledger.Counts) {
	for _, call := range calls {
		total.Add(ledger.CountsOf(call.Request()), 1)
	}
	total.GatewayCost, total.GatewayZero = 0, 0
	return total.WithoutWork()
}

// silenced returns the response id of the call whose unsampled traceparent kept the gateway from sending spans.
func silenced(t *testing.T, name string) (id string) {
	t.Helper()
	for _, request := range spantest.Load(t, name).Truth {
		if strings.HasSuffix(request.TraceParent, "-00") {
			id = request.ResponseID
		}
	}
	return id
}

func requireRowsAddNothing(t *testing.T, name string, rows []*sighting.Sighting) {
	t.Helper()
	spans := recordedSpans(t, name)
	inThePast(spantest.Epoch, spans, rows)
	id := silenced(t, name)
	known := slices.DeleteFunc(slices.Clone(rows), func(s *sighting.Sighting) bool { return s.ResponseID == id })
	require.Equal(t, usage(t, spans), usage(t, spans, known))
	require.Equal(t, usage(t, spans), usage(t, known, spans))

	// The silenced call was counted from its engine span already. Its row only tells whose it was.
	before, after := sum(counted(spans)), sum(counted(spans, rows))
	require.Equal(t, before, after)
	for _, call := range counted(spans, rows) {
		if request := call.Request(); call.Report != nil && call.Report.IsRow() {
			require.Equal(t, id, request.ResponseID)
			require.Equal(t, "team-search", request.Caller.Team)
			require.Equal(t, "org-acme", request.Caller.Organization)
			require.True(t, request.Served)
			require.Empty(t, request.Trace.String())
		} else {
			require.NotContains(t, strings.Join(request.Caller.Tags, ","), "User-Agent")
		}
	}
}

func requireRowsRestoreCalls(t *testing.T, name string, rows []*sighting.Sighting) {
	t.Helper()
	spans := recordedSpans(t, name)
	whole := counted(spans, rows)
	failuresHaveIDs := !slices.ContainsFunc(spans, func(s *sighting.Sighting) bool { return s.Source == sighting.SourceLangfuseOTel })
	restored := 0
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 3))
		kept := slices.DeleteFunc(slices.Clone(spans), func(*sighting.Sighting) bool { return random.IntN(10) == 0 })
		got := counted(kept, rows)
		require.LessOrEqual(t, sum(got).Requests, sum(whole).Requests, "seed %d: a call counts twice", seed)
		require.LessOrEqual(t, sum(got).Failed, sum(whole).Failed, "seed %d: a failure counts twice", seed)
		for _, row := range rows {
			if row.Failed {
				failures := where(got, func(c *match.Call) bool { return c.Report != nil && c.Report.CallID == row.CallID })
				require.True(t, len(failures) == 1 || !failuresHaveIDs, "seed %d, %s", seed, row.CallID)
				continue
			}
			// LiteLLM writes no row for a second call with one id, so nothing tells their engine spans apart.
			if len(where(whole, func(c *match.Call) bool { return len(c.Engines) > 0 && c.Request().ResponseID == row.ResponseID })) > 1 {
				continue
			}
			has := func(c *match.Call) bool { return slices.Contains(c.Sightings(), row) }
			call := where(got, has)[0]
			want, request := where(whole, has)[0].Request(), call.Request()
			if len(call.Engines) == 0 && want.Status == match.StatusOK {
				// The row has the gateway's counts: it estimates streams, and counts a prompt once for all choices.
				want.Tokens = row.Tokens
			}
			require.Equal(t, []any{want.Caller.Team, want.Model, want.Status, want.Tokens.Output},
				[]any{request.Caller.Team, request.Model, request.Status, request.Tokens.Output}, "seed %d, %s", seed, row.ResponseID)
			require.GreaterOrEqual(t, request.Tokens.Input, min(want.Tokens.Input, row.Tokens.Input), "seed %d, %s", seed, row.ResponseID)
			require.LessOrEqual(t, request.Tokens.Input, want.Tokens.Input, "seed %d, %s", seed, row.ResponseID)
			if call.Report.IsRow() {
				restored++
			}
		}
	}
	require.Positive(t, restored)
}

func where(calls []*match.Call, test func(*match.Call) bool) []*match.Call {
	return slices.DeleteFunc(slices.Clone(calls), func(c *match.Call) bool { return !test(c) })
}

func TestRowsAddNothingToTheCallsThatSpansReported(t *testing.T) {
	require.Len(t, spendlogtest.Names(), 5)
	for _, name := range spendlogtest.Names() {
		t.Run(name, func(t *testing.T) { requireRowsAddNothing(t, name, spendlog.Sightings(spendlogtest.Rows(t, name))) })
	}
}

func TestRowsRestoreTheCallsOfWithheldSpans(t *testing.T) {
	for _, name := range spendlogtest.Names() {
		t.Run(name, func(t *testing.T) { requireRowsRestoreCalls(t, name, spendlog.Sightings(spendlogtest.Rows(t, name))) })
	}
}
