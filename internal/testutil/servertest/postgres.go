package servertest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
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

// serverDir lasts as long as the test. Under root a server runs as another user, who cannot enter the test's own directory.
func serverDir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "gputoll-postgres")
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(dir)) })
	handOver(t, dir)
	return dir
}

// writeServerFile writes a file that only the server's user can read.
func writeServerFile(t testing.TB, path string, data []byte) {
	t.Helper()
	require.NoError(t, os.WriteFile(path, data, 0o600)) //nolint:gosec // our own directory
	handOver(t, path)
}

func handOver(t testing.TB, path string) {
	t.Helper()
	if os.Geteuid() == 0 {
		require.NoError(t, exec.CommandContext(t.Context(), "chown", "postgres", path).Run()) //nolint:gosec // our own directory
	}
}

func newPostgres(t testing.TB) *Postgres {
	t.Helper()
	p := &Postgres{dir: serverDir(t), port: freePorts(t, 1)[0]}
	p.options = "-p " + p.port + " -h 127.0.0.1 -k '' -c timezone=Asia/Tokyo"
	if _, measuring := t.(*testing.B); !measuring {
		p.options += " -F"
	}
	t.Cleanup(func() { p.Kill(t) })
	return p
}

// StartPostgres starts a server, and stops it when the test ends. With a certificate it offers TLS.
func StartPostgres(t testing.TB, certificate *tlstest.Certificate) *Postgres {
	t.Helper()
	p := newPostgres(t)
	writeServerFile(t, filepath.Join(p.dir, "password"), []byte(Password))
	if certificate != nil {
		p.options += " -c ssl=on"
		p.setFile(t, "ssl_cert_file", certificate.CertFile)
		p.setFile(t, "ssl_key_file", certificate.KeyFile)
	}
	p.run(t, "initdb", "-D", "data", "-A", "scram-sha-256", "-U", "postgres", "--pwfile", "password", "-E", "UTF8", "--no-sync")
	p.Start(t)
	return p
}

// setFile points a setting at a copy of a file, from the next start on.
func (p *Postgres) setFile(t testing.TB, setting, file string) {
	t.Helper()
	data, err := os.ReadFile(file)
	require.NoError(t, err)
	writeServerFile(t, filepath.Join(p.dir, setting), data)
	p.options += " -c " + setting + "=../" + setting
}

// RequireClientCertificate restarts a server that offers TLS, and has it admit only clients with a certificate from the authority.
func (p *Postgres) RequireClientCertificate(t testing.TB, ca *tlstest.CA) {
	t.Helper()
	p.Kill(t)
	p.setFile(t, "ssl_ca_file", ca.File)
	writeServerFile(t, filepath.Join(p.dir, "data", "pg_hba.conf"), []byte("hostssl all all 127.0.0.1/32 scram-sha-256 clientcert=verify-ca\n"))
	p.Start(t)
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

// Address is the server's host and port.
func (p *Postgres) Address() string { return "127.0.0.1:" + p.port }

// DSN is a role's connection string.
func (p *Postgres) DSN(role string) string { return PostgresDSN(role, p.Address()) }

// PostgresDSN is a role's connection string for one or more addresses.
func PostgresDSN(role string, addresses ...string) string {
	return fmt.Sprintf("postgresql://%s:%s@%s/postgres", role, Password, strings.Join(addresses, ","))
}
