//go:build live

package e2e

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPlainSQLiteReadsTheViewsWhileGputollRuns(t *testing.T) {
	t.Parallel()
	s := newTrafficStack(t, "")
	run := func(query string) string {
		output, err := exec.CommandContext(t.Context(), "sqlite3", "-readonly", "-csv", "-nullvalue", `\N`, filepath.Join(s.dataDir, "ledger.db"), query).CombinedOutput()
		require.NoError(t, err, "%s\n%s", query, output)
		return string(output)
	}
	columns := func(view string) []string {
		return strings.Fields(run("SELECT name FROM pragma_table_info('" + view + "')"))
	}
	sqlReader{"SQLite", run, columns}.checkViews(t, s, 9)

	assert.Regexp(t, `SEARCH .*ended_ns>`, run("EXPLAIN QUERY PLAN SELECT cost FROM gputoll_request_log WHERE ended_ns >= unixepoch('2026-10-14') * 1000000000"))
}
