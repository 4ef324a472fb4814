package api_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/api"
	"github.com/gputoll/gputoll/costsvc/statement"
	"github.com/gputoll/gputoll/internal/testutil/traffictest"
)

func TestAShowbackSumsToItsTeamsStatement(t *testing.T) {
	r := newRig(t)
	r.serve(t, traffictest.Config+"idle: spread\n", &http.Server{})
	require.Equal(t, http.StatusOK, r.send(t, "POST observed?from=2026-10-01&to=2026-11-01", "").status)
	own := decode[statement.Statement](t, r.send(t, "GET statements/2026-10?team=support", ""))
	require.Positive(t, own.Total)
	shown := decode[api.Showback](t, r.send(t, "GET statements/2026-10/showback?team=support", ""))
	require.Len(t, shown.Rows, 1)
	assert.Equal(t, "carol@example.com "+own.Total.String(), shown.Rows[0].Label+" "+shown.Rows[0].Total.String())

	records := r.csv(t, "statements/2026-10/showback?team=Search&group_by=tag&tag_prefix=ra")
	require.Len(t, records, 3)
	assert.Equal(t, "month tag team team_alias usage idle true_up external adjustments corrections total currency", strings.Join(records[0], " "))
	assert.Equal(t, []string{"2026-10", "rag", "search", "Search"}, records[1][:4])

	for query, want := range map[string]string{"group_by=model": "end_user tag", "tag_prefix=c": "needs group_by=tag", "team=nobody": "its teams are"} {
		refusal := r.send(t, "GET statements/2026-10/showback?"+query, "")
		assert.Equal(t, http.StatusBadRequest, refusal.status)
		assert.Contains(t, refusal.body, want)
	}
}

func TestUsageCountsProvidersOnlyWhereTheyAreCharged(t *testing.T) {
	r := newRig(t)
	const query = "month=2026-10&team=support"
	assert.Nil(t, r.usage(t, query).Rows[0].TotalCost)
	header := r.csv(t, "usage?"+query)[0]

	r.serve(t, traffictest.Config+"external: charge\nusd_rate: [{from: 2026-10-01, rate: 4}, {from: 2026-10-13, rate: 1.25}]\n", &http.Server{})
	row := r.usage(t, query).Rows[0]
	assert.Equal(t, []string{"0.0012", "0.008", "0.0092"}, []string{row.Cost.String(), row.ExternalCost.String(), row.TotalCost.String()})
	assert.Equal(t, append(header, "external_cost", "total_cost"), r.csv(t, "usage?"+query)[0])

	r.serve(t, traffictest.Config+"external: charge\n", &http.Server{})
	row = r.usage(t, query).Rows[0]
	assert.Nil(t, row.TotalCost)
	assert.Equal(t, "no exchange rate", row.Cause)
}
