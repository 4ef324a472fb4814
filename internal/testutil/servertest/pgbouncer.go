package servertest

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/internal/standin/loopback"
)

// Round robin moves a client to another server connection as often as it can.
const pgBouncerConfig = `[databases]
* = host=127.0.0.1 port=%s
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %s
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users
logfile = log
pool_mode = transaction
default_pool_size = %d
server_round_robin = 1
max_client_conn = 200
`

// StartPgBouncer starts a pooler in transaction mode with that many server connections for each database, and stops it when the test ends.
// The backend is an address on loopback. It returns the connection string of the role postgres.
func StartPgBouncer(t testing.TB, backend string, connections int) string {
	t.Helper()
	_, backendPort, err := net.SplitHostPort(backend)
	require.NoError(t, err)
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		program, err = exec.LookPath("/usr/sbin/pgbouncer") // on Debian, only root has it on the PATH
	}
	require.NoError(t, err, "install PgBouncer, as make integration does for root on Debian")
	dir, port := serverDir(t), freePorts(t, 1)[0]
	writeServerFile(t, filepath.Join(dir, "users"), fmt.Appendf(nil, "%q %q\n", "postgres", Password))
	writeServerFile(t, filepath.Join(dir, "pgbouncer.ini"), fmt.Appendf(nil, pgBouncerConfig, backendPort, port, connections))
	args := []string{"-q", "pgbouncer.ini"}
	if os.Geteuid() == 0 {
		args = append([]string{"-u", "postgres"}, args...)
	}
	cmd := exec.Command(program, args...) //nolint:gosec // the tests choose these
	cmd.Dir = dir
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})

	dsn := PostgresDSN("postgres", "127.0.0.1:"+port)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	err = loopback.Await(ctx, func() error {
		conn, err := pgx.Connect(ctx, dsn)
		if err != nil {
			return err
		}
		return conn.Close(ctx)
	})
	log, _ := os.ReadFile(filepath.Join(dir, "log")) // only for the message
	require.NoError(t, err, "%s", log)
	return dsn
}
