package store_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
)

func theLastNameWinsHoweverSoonItCame(t *testing.T, k kind) {
	books := ledgertest.On(k.open(t))
	for _, apart := range []time.Duration{time.Millisecond, time.Minute, 40 * 24 * time.Hour} {
		for i, alias := range []string{"Search", "Discovery", ""} {
			call := ledgertest.Call(fmt.Sprint(apart), monthEnd.AddDate(0, -3, 0).Add(time.Duration(i)*apart))
			call.Caller.TeamAlias, call.Caller.Key, call.Caller.KeyAlias = alias, call.Caller.Team, alias
			record(t, books, call)
		}
	}
	rows, err := books.Usage(t.Context(), ledgertest.Config(t, ledgertest.Pool).Tariff, ledgertest.AllTime, []ledger.Group{ledger.GroupTeam, ledger.GroupKey})
	require.NoError(t, err)
	require.Len(t, rows, 3)
	for _, row := range rows {
		assert.Equal(t, "Discovery Discovery", row.TeamAlias+" "+row.KeyAlias, row.Team)
	}
}
