//go:build integration

package postgres_test

import (
	"context"
	"crypto/tls"
	"database/sql"
	"fmt"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/alert"
	"github.com/gputoll/gputoll/costsvc/coverage"
	"github.com/gputoll/gputoll/costsvc/lease"
	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
	"github.com/gputoll/gputoll/costsvc/spendlog"
	"github.com/gputoll/gputoll/costsvc/statement"
	"github.com/gputoll/gputoll/costsvc/store/postgres"
	"github.com/gputoll/gputoll/costsvc/store/records"
	"github.com/gputoll/gputoll/costsvc/store/sqlite"
	"github.com/gputoll/gputoll/internal/testutil/servertest"
)

func newDatabase(t *testing.T, dsn string) *postgres.Database {
	t.Helper()
	d, err := postgres.New(dsn, &tls.Config{})
	require.NoError(t, err)
	t.Cleanup(func() { _ = d.Close() }) // some tests restart the server
	return d
}

func migrated(t *testing.T, dsn string) *postgres.Database {
	t.Helper()
	d := newDatabase(t, dsn)
	require.NoError(t, d.Migrate(t.Context(), func(context.Context) error { return nil }))
	return d
}

// gatewayTables are another client's. One has the name of one of gputoll's.
const gatewayTables = `CREATE TABLE cursors (owner text); INSERT INTO cursors VALUES ('the gateway');
	CREATE TABLE "LiteLLM_SpendLogs" (request_id text, call_type text, api_key text, spend float8, prompt_tokens int, completion_tokens int,
		"startTime" timestamp(3), "endTime" timestamp(3), model text);
	INSERT INTO "LiteLLM_SpendLogs" VALUES ('a', 'acompletion', '', 0, 1, 2, '2026-03-01', '2026-03-01 00:01', 'm')`

// gatewayView is all that the other client can see of each of the pool's server connections.
func gatewayView(t *testing.T, dsn string, connections int) (views []string) {
	t.Helper()
	for range connections {
		conn, err := pgx.Connect(t.Context(), dsn+"?default_query_exec_mode=exec&application_name=gateway")
		require.NoError(t, err)
		defer conn.Close(t.Context())
		// An open transaction keeps its server connection, so the next client gets another.
		tx, err := conn.Begin(t.Context())
		require.NoError(t, err)
		defer func() { require.NoError(t, tx.Rollback(t.Context())) }()
		var view string
		require.NoError(t, tx.QueryRow(t.Context(), `SELECT concat_ws(E'\n',
			(SELECT owner FROM cursors),
			(SELECT string_agg(name || '=' || setting, E'\n' ORDER BY name) FROM pg_settings),
			(SELECT string_agg(statement, E'\n') FROM pg_prepared_statements),
			(SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'),
			(SELECT string_agg(tablename, ' ' ORDER BY tablename) FROM pg_tables WHERE schemaname = 'public'))`).Scan(&view))
		views = append(views, view)
	}
	return views
}

func TestServersShareATransactionPoolWithTheGateway(t *testing.T) {
	for _, connections := range []int{1, 2} {
		t.Run(fmt.Sprint(connections, " server connections"), func(t *testing.T) {
			t.Parallel()
			dsn := servertest.StartPgBouncer(t, servertest.StartPostgres(t, nil).Address(), connections)
			servertest.ExecPostgres(t, dsn, gatewayTables)
			before := gatewayView(t, dsn, connections)
			require.Contains(t, before[0], "the gateway")

			d := migrated(t, dsn)
			require.Equal(t, before, gatewayView(t, dsn, connections))
			var clients sync.WaitGroup
			for range 8 {
				clients.Go(func() {
					for i := range int64(20) {
						assert.NoError(t, d.Append(t.Context(), []ledger.Chunk{{Bucket: ledger.Bucket(i), Count: 1, Data: []byte{0, 1}}}))
						assert.NoError(t, records.Settled.Advance(t.Context(), d.Writer, i))
						assert.NoError(t, d.Ping(t.Context()))
					}
				})
			}
			clients.Wait()
			useEveryTable(t, d)
			readSpendLogs(t, dsn+"?pgbouncer=true&schema=public")
			readSpendLogs(t, dsn)
			require.Equal(t, before, gatewayView(t, dsn, connections))
		})
	}
}

func useEveryTable(t *testing.T, d *postgres.Database) {
	t.Helper()
	ctx, now := t.Context(), time.Now().Truncate(ledger.Quarter)
	within := ledger.Range{From: now, To: now.Add(time.Minute)}

	embedded, err := sqlite.Open(ctx, filepath.Join(t.TempDir(), "ledger.db"))
	require.NoError(t, err)
	defer embedded.Close()
	require.NoError(t, embedded.MarkCounted(ctx, now))
	require.NoError(t, d.CopyRecords(ctx, embedded.Reader))
	counted, err := d.Counted(ctx)
	require.NoError(t, err)
	require.True(t, counted.Equal(now))

	require.NoError(t, lease.Try(ctx, d, lease.Closing, func(ctx context.Context) error { return d.MarkObserved(ctx, within) }))
	observed, err := d.MarkedOr(ctx, within, nil)
	require.NoError(t, err)
	require.Len(t, observed, 1)

	require.NoError(t, d.SaveAlerts(ctx, alert.Saved{At: now, Data: []byte("{}")}))
	alerts, err := d.SavedAlerts(ctx)
	require.NoError(t, err)
	require.Len(t, alerts, 1)

	require.NoError(t, d.SaveIntervals(ctx, []coverage.Interval{{Track: coverage.Counted, Range: within}}))
	require.NoError(t, d.CompactIntervals(ctx, within.To, func(all []coverage.Interval) []coverage.Interval { return all }))
	intervals, err := d.Intervals(ctx, coverage.Counted, within)
	require.NoError(t, err)
	require.Len(t, intervals, 1)

	var month statement.Month
	require.NoError(t, d.SaveInvoice(ctx, statement.Invoice{Month: month, At: now}))
	invoices, err := d.Invoices(ctx, month)
	require.NoError(t, err)
	require.Len(t, invoices, 1)
	require.NoError(t, d.SaveClosed(ctx, month, statement.Files{statement.JSONFormat: []byte("{}")}))
	file, err := d.ClosedFile(ctx, month, statement.JSONFormat)
	require.NoError(t, err)
	require.Equal(t, "{}", string(file))
}

func readSpendLogs(t *testing.T, dsn string) {
	t.Helper()
	database, err := spendlog.NewDatabase(dsn)
	require.NoError(t, err)
	table, err := database.Open(t.Context())
	require.NoError(t, err)
	defer table.Close(t.Context())
	counts, err := table.Count(t.Context(), ledgertest.AllTime)
	require.NoError(t, err)
	require.Len(t, counts, 1)
	var read []spendlog.Row
	require.NoError(t, table.Read(t.Context(), ledgertest.AllTime, func(rows []spendlog.Row) error { read = append(read, rows...); return nil }))
	require.Len(t, read, 1)
}

func TestServersEndTheTransactionOfAFrozenReplica(t *testing.T) {
	t.Parallel()
	dsn := servertest.StartPgBouncer(t, servertest.StartPostgres(t, nil).Address(), 1)
	frozen, other := migrated(t, dsn), migrated(t, dsn)
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	err := records.InTransaction(t.Context(), frozen.Writer, func(tx *sql.Tx) error {
		require.NoError(t, records.Settled.Advance(ctx, tx, 2))
		// This needs the row's lock and the pool's only connection, so it returns once the server has ended the transaction.
		require.NoError(t, records.Settled.Advance(ctx, other.Writer, 1))
		return nil
	})
	require.Error(t, err)
	position, err := records.Settled.Read(ctx, frozen.Reader)
	require.NoError(t, err)
	require.EqualValues(t, 1, position)
}
