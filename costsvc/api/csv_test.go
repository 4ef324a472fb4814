package api_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
	"github.com/gputoll/gputoll/internal/model/sighting"
	"github.com/gputoll/gputoll/internal/testutil/traffictest"
	"github.com/gputoll/gputoll/internal/transport/costapi"
)

func (r *rig) addCalls(t *testing.T, n int) {
	t.Helper()
	calls := make([]*sighting.Sighting, n)
	for i := range calls {
		calls[i] = ledgertest.Call("bulk", ledgertest.At(t, "2026-10-20T00:00:00Z").Add(time.Duration(i)*time.Second))
	}
	require.NoError(t, r.ledger.Record(t.Context(), calls))
	require.NoError(t, r.ledger.Settle(t.Context()))
}

func TestCSVOfRequestsKeepsTextAsTextAndUnknownEmpty(t *testing.T) {
	records := newRig(t).csv(t, "requests?")
	cells := make(map[string]string)
	for _, record := range records[1:] {
		for i, cell := range record {
			cells[traffictest.NameOf(record[0])+" "+records[0][i]] = cell
		}
	}
	for cell, want := range map[string]string{
		"slow cost": "0.00288", "slow currency": "EUR", "slow queue_seconds": "4", "slow end": "2026-10-14T09:10:00Z", "slow retried": "false",
		"slow organization": "acme", "slow replica": "pod-1", "fast tags": `["prod","rag"]`, "hit cost": "0", "hit tags": "",
		"missing cost": "", "missing queue_seconds": "", "external gateway_cost_usd": "0.01",
		"unpriced team": `'=cmd|'x';'@y`, "unpriced tags": `["=cmd|'x'\u003b@y"]`,
	} {
		require.Contains(t, cells, cell)
		assert.Equal(t, want, cells[cell], cell)
	}
}

func TestCSVOfUsageHasOnlyWhatWasAskedFor(t *testing.T) {
	r := newRig(t)
	const figures = "requests,failed_attempts,cache_hits,missing_usage,flagged,input_tokens,cached_input_tokens,output_tokens,reasoning_tokens,unpriced_tokens,cost,external_cost_usd"
	assert.Equal(t, "status,team,team_alias,"+figures+",currency\nok,'=cmd|'x';'@y,,1,0,0,0,0,1000,0,500,0,1500,0,0,EUR\n",
		r.send(t, "GET usage?format=csv&group_by=status,team&model=other", "").body)
	assert.Equal(t, "model,"+figures+",currency\n", r.send(t, "GET usage?format=csv&group_by=model&team=nobody", "").body)
	records := r.csv(t, "usage?group_by=model&model=gpt&percentiles=true")
	assert.Contains(t, strings.Join(records[0], ","), "external_cost_usd,duration_p50_seconds,")
	assert.Equal(t, "gpt,1,0,0,0,0,1000,0,500,0,0,0,0.01,4,4,4,,,,,,,EUR", strings.Join(records[1], ","))
}

func TestCSVHasEveryRequestUnlessLimited(t *testing.T) {
	r := newRig(t)
	r.addCalls(t, 10_050)
	assert.Len(t, r.csv(t, "requests?team=bulk"), 1+10_050)
	assert.Len(t, r.csv(t, "requests?team=bulk&limit=10001"), 1+10_001)
	assert.Len(t, r.csv(t, "requests?id="+traffictest.TraceID("fast")), 1+1)
}

// failing is a store whose queries break after some rows.
type failing struct {
	requestlog.Backend
	rows int
}

func (f failing) Query(ctx context.Context, query string, destinations []any, visit func() error) error {
	return f.Backend.Query(ctx, query, destinations, func() error {
		if f.rows--; f.rows < 0 {
			return errors.New("the disk is gone")
		}
		return visit()
	})
}

func TestACSVThatFailsNeverLooksWhole(t *testing.T) {
	r := newRig(t)
	r.addCalls(t, 500)
	log := r.store.Log()
	sound := log.Backend

	log.Backend = failing{sound, 1}
	early := r.send(t, "GET requests?format=csv", "")
	assert.Equal(t, http.StatusServiceUnavailable, early.status)
	assert.JSONEq(t, `{"error": "the disk is gone"}`, early.body)

	log.Backend = failing{sound, 400}
	response, err := r.client.Send(t.Context(), http.MethodGet, costapi.RequestsRoute, url.Values{"format": {"csv"}}, nil)
	require.NoError(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.ErrorIs(t, err, io.ErrUnexpectedEOF)
	assert.True(t, strings.HasSuffix(string(text), "this file is incomplete"))
}
