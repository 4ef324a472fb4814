package servertest

import (
	"path/filepath"
	"testing"
)

// StartStandby starts a streaming replica of a server without TLS, and stops it when the test ends.
func (p *Postgres) StartStandby(t testing.TB) *Postgres {
	t.Helper()
	standby := newPostgres(t)
	standby.run(t, "pg_basebackup", "-D", "data", "-d", p.DSN("postgres"), "--write-recovery-conf", "--checkpoint", "fast", "--no-sync")
	standby.Start(t)
	return standby
}

// Demote restarts a primary as a read-only standby. Its own standbys first receive all that it has.
func (p *Postgres) Demote(t testing.TB) {
	t.Helper()
	p.run(t, "pg_ctl", "-D", "data", "-w", "-m", "fast", "stop")
	writeServerFile(t, filepath.Join(p.dir, "data", "standby.signal"), nil)
	p.Start(t)
}

// Promote makes a standby the primary.
func (p *Postgres) Promote(t testing.TB) {
	t.Helper()
	p.run(t, "pg_ctl", "-D", "data", "-w", "promote")
}
