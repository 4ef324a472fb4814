// Package servertest starts real database servers for tests.
package servertest

import (
	"context"
	"crypto/rand"
	"net"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/config/configopaque"

	"github.com/gputoll/gputoll/internal/config"
	"github.com/gputoll/gputoll/internal/standin/loopback"
	"github.com/gputoll/gputoll/internal/testutil/tlstest"
)

// Servers are a ClickHouse and a PostgreSQL.
type Servers struct {
	// OwnClickHouse and OwnPostgres are nil for a server that the environment names, which a test must leave running.
	OwnClickHouse        *ClickHouse
	OwnPostgres          *Postgres
	clickhouse, postgres string
}

// Start uses the URLs in GPUTOLL_TEST_CLICKHOUSE and GPUTOLL_TEST_POSTGRES, and starts a server for each that is not set.
func Start(t testing.TB) *Servers {
	t.Helper()
	return StartWithTLS(t, nil)
}

// StartWithTLS is Start, and has its own PostgreSQL offer TLS with the certificate.
func StartWithTLS(t testing.TB, certificate *tlstest.Certificate) *Servers {
	t.Helper()
	s := &Servers{clickhouse: os.Getenv("GPUTOLL_TEST_CLICKHOUSE"), postgres: os.Getenv("GPUTOLL_TEST_POSTGRES")}
	if s.clickhouse == "" {
		s.OwnClickHouse = StartClickHouse(t)
		s.clickhouse = s.OwnClickHouse.DSN()
	}
	if s.postgres == "" {
		s.OwnPostgres = StartPostgres(t, certificate)
		s.postgres = s.OwnPostgres.DSN("postgres")
	}
	return s
}

// Fresh returns databases that last as long as the test. gputoll has to create ClickHouse's.
func (s *Servers) Fresh(t testing.TB) config.Storage {
	t.Helper()
	name := "gputoll_test_" + strings.ToLower(rand.Text())
	ExecPostgres(t, s.postgres, "CREATE DATABASE "+name)
	clickhouse := DialClickHouse(t, s.clickhouse)
	t.Cleanup(func() {
		ExecPostgres(t, s.postgres, "DROP DATABASE "+name+" WITH (FORCE)")
		require.NoError(t, clickhouse.Exec(context.Background(), "DROP DATABASE IF EXISTS "+name))
	})
	named := func(dsn string) configopaque.String {
		address, err := url.Parse(dsn)
		require.NoError(t, err)
		address.Path = "/" + name
		return configopaque.String(address.String())
	}
	return config.Storage{ClickHouse: named(s.clickhouse), Postgres: named(s.postgres)}
}

// ExecPostgres runs SQL on a connection of its own.
func ExecPostgres(t testing.TB, dsn, sql string) {
	t.Helper()
	ctx := context.Background() // it also cleans up, after the test's context
	conn, err := pgx.Connect(ctx, dsn)
	require.NoError(t, err)
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, sql)
	require.NoError(t, err)
}

func freePorts(t testing.TB, n int) []string {
	t.Helper()
	addresses, err := loopback.FreeAddresses(t.Context(), n)
	require.NoError(t, err)
	for i, address := range addresses {
		_, addresses[i], err = net.SplitHostPort(address)
		require.NoError(t, err)
	}
	return addresses
}
