package servertest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/internal/testutil/tlstest"
)

// Password is that of every role.
const Password = "DB-PASSWORD-CANARY" //nolint:gosec // for a server that lives as long as one test

// Postgres is a server on loopback that asks for passwords. Its time zone is not UTC.
type Postgres struct {
	dir, port, options string
}

// StartPostgres starts a server, and stops it when the test ends. With a certificate it offers TLS.
func StartPostgres(t testing.TB, certificate *tlstest.Certificate) *Postgres {
	t.Helper()
	// Under root the server runs as another user, who cannot enter the test's own directory.
	dir, err := os.MkdirTemp("", "gputoll-postgres")
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(dir)) })
	p := &Postgres{dir: dir, port: freePorts(t, 1)[0]}
	p.options = "-p " + p.port + " -h 127.0.0.1 -k '' -c timezone=Asia/Tokyo"
	if _, measuring := t.(*testing.B); !measuring {
		p.options += " -F"
	}
	require.NoError(t, os.WriteFile(filepath.Join(dir, "password"), []byte(Password), 0o600))
	if certificate != nil {
		for setting, file := range map[string]string{"ssl_cert_file": certificate.CertFile, "ssl_key_file": certificate.KeyFile} {
			pem, err := os.ReadFile(file)
			require.NoError(t, err)
			require.NoError(t, os.WriteFile(filepath.Join(dir, setting), pem, 0o600)) //nolint:gosec // our own directory
			p.options += " -c ssl=on -c " + setting + "=../" + setting
		}
	}
	if os.Geteuid() == 0 {
		require.NoError(t, exec.CommandContext(t.Context(), "chown", "-R", "postgres", dir).Run()) //nolint:gosec // our own directory
	}
	p.run(t, "initdb", "-D", "data", "-A", "scram-sha-256", "-U", "postgres", "--pwfile", "password", "-E", "UTF8", "--no-sync")
	p.Start(t)
	t.Cleanup(func() { p.Kill(t) })
	return p
}

// Start starts the server again after Kill.
func (p *Postgres) Start(t testing.TB) {
	t.Helper()
	p.run(t, "pg_ctl", "-D", "data", "-l", "log", "-w", "-o", p.options, "start")
}

// Kill stops the server as a crash would.
func (p *Postgres) Kill(t testing.TB) {
	t.Helper()
	if _, err := os.Stat(filepath.Join(p.dir, "data", "postmaster.pid")); err == nil {
		p.run(t, "pg_ctl", "-D", "data", "-w", "-m", "immediate", "stop")
	}
}

func (p *Postgres) run(t testing.TB, program string, args ...string) {
	t.Helper()
	path, err := exec.LookPath(program)
	if debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin/" + program); err != nil {
		require.NotEmpty(t, debian, "install PostgreSQL: %s is missing", program)
		path = debian[len(debian)-1]
	}
	if os.Geteuid() == 0 {
		path, args = "runuser", append([]string{"-u", "postgres", "--", path}, args...)
	}
	cmd := exec.CommandContext(context.Background(), path, args...) //nolint:gosec // the tests choose these; the last runs after the test's context
	cmd.Dir = p.dir
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
}

// DSN is a role's connection string.
func (p *Postgres) DSN(role string) string {
	return fmt.Sprintf("postgresql://%s:%s@127.0.0.1:%s/postgres", role, Password, p.port)
}
