package api_test

import (
	"crypto/sha256"
	"encoding/csv"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/export"
	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
	"github.com/gputoll/gputoll/costsvc/statement"
	"github.com/gputoll/gputoll/internal/model/sighting"
	"github.com/gputoll/gputoll/internal/testutil/traffictest"
)

// closeOctober first gives the team search enough usage for a row in the journal.
func (r *rig) closeOctober(t *testing.T) statement.Statement {
	t.Helper()
	call := ledgertest.Call("search", ledgertest.At(t, "2026-10-20T00:00:00Z"))
	call.Tokens.Output = 1_000_000
	require.NoError(t, r.ledger.Record(t.Context(), []*sighting.Sighting{call}))
	return decode[statement.Statement](t, r.send(t, "POST statements/2026-10/close?force=test", ""))
}

func (r *rig) serveWithAccounts(t *testing.T, accounts string) {
	t.Helper()
	r.serve(t, traffictest.Config+"statements: {journal: {"+accounts+"}}\n", &http.Server{})
}

func (r *rig) journalAccounts(t *testing.T, query string) (accounts []string) {
	t.Helper()
	a := r.send(t, "GET statements/2026-10?format=journal"+query, "")
	require.Equal(t, http.StatusOK, a.status, a.body)
	records, err := csv.NewReader(strings.NewReader(a.body)).ReadAll()
	require.NoError(t, err)
	for _, record := range records[1:] {
		accounts = append(accounts, record[slices.Index(records[0], "account")])
	}
	slices.Sort(accounts)
	return slices.Compact(accounts)
}

func TestAMonthClosedByAnEarlierReleaseHasTheConfiguredJournalAccounts(t *testing.T) {
	t.Parallel()
	earlier := newRig(t).closeOctober(t)
	earlier.Revision, earlier.Closing.Checksum = 0, ""
	unsigned, err := export.Render(&earlier, export.JSON)
	require.NoError(t, err)
	earlier.Closing.Checksum = fmt.Sprintf("%x", sha256.Sum256(unsigned))
	frozen, err := export.Render(&earlier, export.JSON)
	require.NoError(t, err)
	r := newRig(t)
	require.NoError(t, r.store.SaveClosed(t.Context(), earlier.Month, statement.Files{statement.JSONFormat: frozen}))
	teamsOwn := r.send(t, "GET statements/2026-10?format=json&team=search", "").body

	r.serveWithAccounts(t, `usage: "6100", platform: "6190", pool_clearing: "2100"`)
	whole := r.journalAccounts(t, "")
	assert.Equal(t, []string{"2100", "6100", "6190"}, whole)
	assert.Equal(t, whole, r.journalAccounts(t, "&revision=1"))
	assert.Equal(t, []string{"2100", "6100"}, r.journalAccounts(t, "&team=search"))
	assert.Equal(t, string(frozen), r.send(t, "GET statements/2026-10", "").body)
	assert.Equal(t, teamsOwn, r.send(t, "GET statements/2026-10?format=json&team=search", "").body)
}

func TestACloseFreezesTheDefaultJournalAccountsToo(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.closeOctober(t)
	r.serveWithAccounts(t, `usage: "6100"`)
	assert.Contains(t, r.journalAccounts(t, ""), "usage")
	assert.Contains(t, r.journalAccounts(t, "&team=search"), "usage")
}
