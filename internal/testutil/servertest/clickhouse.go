package servertest

import (
	"context"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/internal/standin/loopback"
)

// ClickHouse is a server on loopback, from the library that .ci/servers fetches. It has no users, TLS or replication.
//
// It aborts when a native handshake fails, as for an unknown database or a password. It also does when a client resets
// its connection, as one does that is killed or cancels a query. So tests reach it through a Relay.
type ClickHouse struct {
	dir, port, httpPort string
	// ownPort and ownHTTPPort are behind the relays, if there are any.
	ownPort, ownHTTPPort string
	cmd                  *exec.Cmd
	relays               []net.Listener
}

// StartClickHouse starts a server, and stops it when the test ends.
func StartClickHouse(t testing.TB) *ClickHouse {
	t.Helper()
	ports := freePorts(t, 4)
	c := &ClickHouse{dir: t.TempDir(), port: ports[0], httpPort: ports[1], ownPort: ports[2], ownHTTPPort: ports[3]}
	if _, measuring := t.(*testing.B); measuring {
		c.port, c.httpPort = c.ownPort, c.ownHTTPPort
	}
	t.Cleanup(func() { c.Kill(t) })
	c.Start(t)
	return c
}

// Start starts the server again after Kill.
func (c *ClickHouse) Start(t testing.TB) {
	t.Helper()
	fetched := os.Getenv("GPUTOLL_TEST_CHDB")
	require.NotEmpty(t, fetched, "ClickHouse is missing: run make integration")
	//nolint:gosec // the tests choose these
	c.cmd = exec.Command(filepath.Join(fetched, "clickhouse"), filepath.Join(fetched, "libchdb.so"),
		"--path", c.dir, "--listen_host", "127.0.0.1", "--tcp_port", c.ownPort, "--http_port", c.ownHTTPPort, "--query",
		"SYSTEM START LISTEN TCP; SYSTEM START LISTEN HTTP; SELECT sleepEachRow(1) FROM system.numbers SETTINGS max_block_size=1 FORMAT Null")
	c.cmd.Stderr = os.Stderr
	require.NoError(t, c.cmd.Start())
	for port, own := range map[string]string{c.port: c.ownPort, c.httpPort: c.ownHTTPPort} {
		if port != own {
			listener, err := net.Listen("tcp", "127.0.0.1:"+port)
			require.NoError(t, err)
			c.relays = append(c.relays, listener)
			go Relay(listener, "127.0.0.1:"+own)
		}
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	conn := DialClickHouse(t, c.DSN())
	require.NoError(t, loopback.Await(ctx, func() error { return conn.Ping(ctx) }))
}

// Kill stops the server as a crash would.
func (c *ClickHouse) Kill(testing.TB) {
	if c.cmd != nil && c.cmd.Process != nil && c.cmd.ProcessState == nil {
		_ = c.cmd.Process.Kill()
		_ = c.cmd.Wait()
	}
	for _, listener := range c.relays {
		_ = listener.Close()
	}
	c.relays = nil
}

// DSN is the connection string of the native protocol.
func (c *ClickHouse) DSN() string { return "clickhouse://127.0.0.1:" + c.port + "/default" }

// HTTPAddress is where the server speaks HTTP.
func (c *ClickHouse) HTTPAddress() string { return "127.0.0.1:" + c.httpPort }

// DialClickHouse returns a connection that lasts as long as the test.
func DialClickHouse(t testing.TB, dsn string) clickhouse.Conn {
	t.Helper()
	options, err := clickhouse.ParseDSN(dsn)
	require.NoError(t, err)
	conn, err := clickhouse.Open(options)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}
