package api_test

import (
	"bytes"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
	"github.com/gputoll/gputoll/costsvc/statement"
	"github.com/gputoll/gputoll/internal/model/sighting"
	"github.com/gputoll/gputoll/internal/testutil/traffictest"
)

var fifthOfOctober = time.Date(2026, 10, 5, 10, 0, 0, 0, time.UTC)

func TestARenamedTeamOrKeyHasItsLastName(t *testing.T) {
	for _, apart := range []time.Duration{20 * 24 * time.Hour, time.Second} {
		r := newRig(t)
		for i, alias := range []string{"Search", "Discovery", ""} {
			call := ledgertest.Call("renamed", fifthOfOctober.Add(time.Duration(min(i, 1))*apart+time.Duration(i)*time.Second))
			call.Caller.TeamAlias, call.Caller.Key, call.Caller.KeyAlias = alias, "key", alias
			require.NoError(t, r.ledger.Record(t.Context(), []*sighting.Sighting{call}))
		}
		rows := r.usage(t, "team=renamed&group_by=team,key,day").Rows
		require.NotEmpty(t, rows)
		for _, row := range rows {
			assert.Equal(t, "Discovery Discovery", row.TeamAlias+" "+row.KeyAlias, apart)
		}
		assert.Equal(t, "Search", r.usage(t, "team=renamed&to=2026-10-05T10:00:01Z").Rows[0].TeamAlias)
		assert.Equal(t, "Discovery", decode[statement.Statement](t, r.send(t, "GET statements/2026-10?team=renamed", "")).Team.TeamAlias, apart)
	}
}

func TestARequestFoundByIDHasTheBilledPrice(t *testing.T) {
	r := newRig(t)
	call := ledgertest.Call("a", fifthOfOctober)
	require.NoError(t, r.ledger.Record(t.Context(), []*sighting.Sighting{call}))
	r.serve(t, ledgertest.Pool, &http.Server{})
	require.Equal(t, http.StatusOK, r.send(t, "POST statements/2026-10/close?force=test", "").status)
	billed := r.requests(t, "id="+call.ResponseID)
	require.NotNil(t, billed.Requests[0].Cost)
	dearer := strings.Replace(ledgertest.Pool, "cost_per_gpu_hour: ", "cost_per_gpu_hour: 1", 1)
	require.NotEqual(t, ledgertest.Pool, dearer)
	for _, settings := range []string{dearer, dearer + "currency: GBP\n"} {
		r.serve(t, settings, &http.Server{})
		assert.Equal(t, billed, r.requests(t, "id="+call.ResponseID))
	}
}

func TestOnlyAHeartbeatMakesAQuietHourObserved(t *testing.T) {
	r := newRig(t)
	gaps := func() []ledger.Range {
		found, err := r.ledger.Unobserved(t.Context(), ledger.Range{From: time.Now().Add(-30 * time.Minute), To: time.Now()})
		require.NoError(t, err)
		return found
	}
	require.NoError(t, r.client.SendSightings(t.Context(), traffictest.Sightings()))
	assert.Len(t, gaps(), 1, "old usage says nothing of the present")
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, r.client.URL+sighting.Route, bytes.NewReader(sighting.EmptyBatch(0)))
	require.NoError(t, err)
	request.Header.Set("Content-Type", sighting.ContentType)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	assert.Empty(t, gaps())
}

func TestTheJournalKeepsTheAccountsThatItWasClosedWith(t *testing.T) {
	r := newRig(t)
	call := ledgertest.Call("search", fifthOfOctober)
	call.Tokens.Input = 1e6
	require.NoError(t, r.ledger.Record(t.Context(), []*sighting.Sighting{call}))
	r.serve(t, traffictest.Config+"statements: {journal: {usage: 0610, pool_clearing: 2100}}\n", &http.Server{})
	require.Equal(t, http.StatusOK, r.send(t, "POST statements/2026-10/close?force=test", "").status)
	r.serve(t, traffictest.Config, &http.Server{})
	assert.Contains(t, r.send(t, "GET statements/2026-10?format=journal", "").body, ",2100,,0.00,")
	assert.Contains(t, r.send(t, "GET statements/2026-10?format=journal&team=search", "").body, ",0610,4711,")
}
