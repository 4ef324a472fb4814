//go:build integration

package store_test

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
	"github.com/gputoll/gputoll/costsvc/store"
	"github.com/gputoll/gputoll/internal/model/sighting"
	"github.com/gputoll/gputoll/internal/testutil/servertest"
	"github.com/gputoll/gputoll/internal/transport/costapi"
)

func TestServersReadARollupOnlyWhileItIsUpToDate(t *testing.T) {
	t.Parallel()
	cfg, reference := onServers(t).config(t), embedded.open(t)
	s, conn := open(t, cfg), servertest.DialClickHouse(t, string(cfg.Storage.ClickHouse))
	from := time.Date(2026, 10, 20, 0, 0, 0, 0, time.UTC)
	const period = "from=2026-10-20T00:00:00Z&to=2026-10-25T00:00:00Z"
	var calls, engines []*sighting.Sighting
	for n := range 60 {
		call := ledgertest.Call(fmt.Sprint("team-", n%5), from.Add(time.Duration(n+1)*7*time.Minute))
		engine := ledgertest.Engine(call)
		call.Caller.KeyOwner, engine.Replica = "ann", fmt.Sprint("pod-", n%3)
		calls, engines = append(calls, call), append(engines, engine)
	}
	ask := func(s store.Store) (answers []string) {
		for _, groups := range []string{"team", "user", "replica,hour", "team,replica", "model"} {
			answers = append(answers, string(get[json.RawMessage](t, routesOn(t, s, ledgertest.Pool), "usage?group_by="+groups+"&"+period)))
		}
		return answers
	}
	// The engines' spans come late for hours that are rolled up, and the last call makes those due again.
	for _, batch := range [][]*sighting.Sighting{calls, engines[20:40], {ledgertest.Call("late", from.Add(72*time.Hour))}} {
		record(t, ledgertest.On(s), batch...)
		record(t, ledgertest.On(reference), batch...)
		require.Equal(t, ask(reference), ask(s))
	}

	require.NoError(t, conn.Exec(t.Context(), "INSERT INTO gputoll_rollups SELECT * REPLACE (pass + 1 AS pass, arrayMap(n -> 2 * n, `totals.requests`) AS `totals.requests`) FROM gputoll_rollups FINAL"))
	for _, group := range []string{"", "group_by=user&", "group_by=replica&", "group_by=replica&user=ann&user=&"} {
		series := get[costapi.Series](t, routesOn(t, s, ledgertest.Pool), "series?step=1h&"+group+period)
		require.EqualValues(t, 2*60+1, series.All.Total.Requests, "the past hours come from a rollup: %s", group)
	}

	require.NoError(t, s.Log().Erase(t.Context(), requestlog.Named("user"), []string{"ann"}))
	require.NotContains(t, ask(s)[1], "ann")
}

func TestServersSampleFromTheStoredSample(t *testing.T) {
	t.Parallel()
	s, from := onServers(t).open(t), time.Date(2026, 10, 20, 14, 0, 0, 0, time.UTC)
	fillMonth(t, s, ledger.Range{From: from, To: from.Add(time.Hour)}, 25_600)
	endUsers := func(size, wantOneIn int64) (found []string) {
		query := requestlog.SampleQuery{Selection: requestlog.Selection{Span: requestlog.SpanOf(from, from.Add(time.Hour))}, Groups: []string{"end_user"}, Size: size}
		oneIn, err := s.Log().Sample(t.Context(), query, func(seen *requestlog.Observation) { found = append(found, seen.Labels[0]) })
		require.NoError(t, err)
		require.Equal(t, wantOneIn, oneIn)
		require.InEpsilon(t, 25_600/oneIn, len(found), 0.2)
		return found
	}
	found := endUsers(500, 64)
	require.Subset(t, found, endUsers(250, 128))
	require.NoError(t, s.Log().Erase(t.Context(), requestlog.Named("end_user"), found[:1]))
	require.NotContains(t, endUsers(500, 64), found[0])
}
