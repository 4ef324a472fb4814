//go:build integration

package clickhouse

import (
	"cmp"
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/internal/testutil/servertest"
)

// No test has a cluster, so the server only parses these.
func TestServersParseTheSchemaOfACluster(t *testing.T) {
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
	for cluster, quoted := range map[string]string{"main": "", "eu-1.main": "`eu-1.main`", "{cluster}": "`{cluster}`"} {
		statements, err := render(schema, cluster)
		require.NoError(t, err)
		require.Len(t, statements, strings.Count(schema, "CREATE TABLE"))
		for _, statement := range append(statements, createDatabase("`a b`", cluster)) {
			require.Contains(t, parsed(statement), " ON CLUSTER "+cmp.Or(quoted, cluster))
		}
		for _, statement := range statements {
			require.Contains(t, parsed(statement), " ENGINE = ReplicatedReplacingMergeTree('/clickhouse/gputoll/{database}/{table}', ")
		}
	}
}
