//go:build integration

package e2e

import (
	"database/sql"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
	"github.com/gputoll/gputoll/internal/testutil/servertest"
	"github.com/gputoll/gputoll/internal/testutil/traffictest"
)

func TestServersHaveTheViewsOfTheEmbeddedStore(t *testing.T) {
	t.Parallel()
	storage := servertest.Start(t).Fresh(t)
	s := newTrafficStack(t, storageKeys(storage))
	conn := servertest.DialClickHouse(t, string(storage.ClickHouse))

	// The columns that the manual reads of Langfuse's table. One score was revised, and another deleted.
	require.NoError(t, conn.Exec(t.Context(), `CREATE TABLE scores (id String, trace_id String, name String, value Float64, event_ts DateTime64(3), is_deleted UInt8)
		ENGINE = ReplacingMergeTree(event_ts, is_deleted) ORDER BY id`))
	for i, score := range []string{"'a', '%[1]s', 'helpful', 0, 0", "'a', '%[1]s', 'helpful', 1, 0", "'b', '%[2]s', 'helpful', 0.5, 0", "'c', '%[2]s', 'helpful', 0, 1"} {
		values := fmt.Sprintf(score, traffictest.TraceID("fast"), traffictest.TraceID("slow"))
		require.NoError(t, conn.Exec(t.Context(), fmt.Sprintf("INSERT INTO scores (id, trace_id, name, value, is_deleted, event_ts) SELECT %s, %d", values, i)))
	}

	run := func(query string) (text string) {
		rows, err := conn.Query(t.Context(), "SELECT formatRow('CSV', *) FROM ("+strings.ReplaceAll(query, "default.scores", "scores")+")")
		require.NoError(t, err, query)
		defer rows.Close()
		for rows.Next() {
			var line string
			require.NoError(t, rows.Scan(&line))
			text += line
		}
		require.NoError(t, rows.Err())
		return text
	}
	columns := func(view string) []string {
		rows, err := conn.Query(t.Context(), "SELECT * FROM "+view)
		require.NoError(t, err)
		defer rows.Close()
		return rows.Columns()
	}
	sqlReader{"ClickHouse", run, columns}.checkViews(t, s, 10)

	dir := t.TempDir()
	ledgertest.Open(t, dir)
	embedded, err := sql.Open("sqlite", filepath.Join(dir, "ledger.db"))
	require.NoError(t, err)
	defer embedded.Close()
	for _, view := range views {
		var names string
		require.NoError(t, embedded.QueryRowContext(t.Context(), "SELECT group_concat(name ORDER BY cid) FROM pragma_table_info(?)", view).Scan(&names))
		assert.Equal(t, names, strings.Join(columns(view), ","), view)
	}
}
