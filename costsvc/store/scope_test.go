package store_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
	"github.com/gputoll/gputoll/internal/model/match"
	"github.com/gputoll/gputoll/internal/transport/auth"
)

func aScopeHoldsByIDInTotalsAndRequests(t *testing.T, k kind) {
	const odd = `o'\`
	books := ledgertest.On(k.open(t))
	for team, organization := range map[string]string{"a": "acme", "A": "", "b": "acme", odd: "a", "": ""} {
		call := ledgertest.Call(team, monthEnd)
		call.Caller.TeamAlias, call.Caller.Organization = "a", organization
		record(t, books, call)
	}
	log, err := books.Log(t.Context())
	require.NoError(t, err)
	for _, c := range []struct {
		scope auth.Scope
		want  []string
	}{
		{auth.Scope{}, nil},
		{auth.Scope{Teams: []string{"a"}}, []string{"a"}},
		{auth.Scope{Teams: []string{odd}, Organizations: []string{"acme"}}, []string{"a", "b", odd}},
	} {
		selection := requestlog.Selection{
			Span: requestlog.SpanOf(ledgertest.AllTime.From, ledgertest.AllTime.To), Scope: &c.scope,
			Timeline: requestlog.Uniform(ledgertest.Config(t, ledgertest.Pool).Tariff),
		}
		rows, err := log.Usage(t.Context(), requestlog.UsageQuery{Selection: selection, Groups: []string{"team"}})
		require.NoError(t, err)
		var totalled, listed []string
		for _, row := range rows {
			totalled = append(totalled, row.Labels[0])
		}
		require.NoError(t, log.Requests(t.Context(), requestlog.RequestsQuery{Selection: selection}, func(r *match.Request, _ requestlog.Position) error {
			listed = append(listed, r.Caller.Team)
			return nil
		}))
		assert.ElementsMatch(t, c.want, totalled, "%+v", c.scope)
		assert.ElementsMatch(t, c.want, listed, "%+v", c.scope)
	}
}
