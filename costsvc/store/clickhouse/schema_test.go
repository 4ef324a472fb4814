//go:build integration

package clickhouse

import (
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/internal/testutil/servertest"
)

// No test has a cluster, a Replicated database or ClickHouse Cloud, so the server only parses these.
func TestServersParseTheSchemaOfEveryTopology(t *testing.T) {
	dsn := os.Getenv("GPUTOLL_TEST_CLICKHOUSE")
	if dsn == "" {
		dsn = servertest.StartClickHouse(t).DSN()
	}
	conn := servertest.DialClickHouse(t, dsn)
	parsed := func(statement string) (formatted string) {
		require.NoError(t, conn.QueryRow(t.Context(), "SELECT formatQuerySingleLine(?)", statement).Scan(&formatted))
		return formatted
	}
	files, err := fs.Glob(migrations, "migrations/*.sql")
	require.NoError(t, err)
	schema := versionTable
	for _, name := range files {
		text, err := migrations.ReadFile(name)
		require.NoError(t, err)
		schema += ";" + string(text)
	}
	const ownPath, noPath = "ReplicatedReplacingMergeTree('/clickhouse/gputoll/{database}/{table}', ", "ReplicatedReplacingMergeTree(pass)"
	for kind, want := range map[topology]struct{ onCluster, engine string }{
		{cluster: "main"}:                   {"main", ownPath},
		{cluster: "eu-1.main"}:              {"`eu-1.main`", ownPath},
		{cluster: "{cluster}"}:              {"`{cluster}`", ownPath},
		{replicated: true}:                  {"", noPath},
		{replicated: true, cluster: "main"}: {"", noPath},
		{cloud: true, cluster: "default"}:   {"", "ReplacingMergeTree(pass)"},
	} {
		statements, err := kind.render(schema)
		require.NoError(t, err)
		require.Len(t, statements, strings.Count(schema, "CREATE TABLE")+strings.Count(schema, "ALTER TABLE"))
		for _, statement := range append(statements, createDatabase("`a b`", kind)) {
			formatted := strings.NewReplacer("MergeTree(version)", "MergeTree(pass)", "MergeTree(bucket)", "MergeTree(pass)").Replace(parsed(statement))
			if _, cluster, _ := strings.Cut(formatted, " ON CLUSTER "); want.onCluster == "" {
				require.Empty(t, cluster)
			} else {
				require.True(t, strings.HasPrefix(cluster, want.onCluster), formatted)
			}
			if strings.HasPrefix(formatted, "CREATE TABLE") {
				require.Contains(t, formatted, " ENGINE = "+want.engine)
			}
		}
	}
}
