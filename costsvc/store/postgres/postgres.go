// Package postgres keeps what needs transactions in PostgreSQL: statements, cursors, alerts, leases and unsettled sightings.
//
// It keeps no session state, because behind a pooler in transaction mode a session is shared with other clients.
// So every query names its tables' schema, and every setting and lock ends with its transaction.
package postgres

import (
	"context"
	"crypto/tls"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/gputoll/gputoll/costsvc/lease"
	"github.com/gputoll/gputoll/costsvc/store/records"
	"github.com/gputoll/gputoll/internal/transport/dsn"
)

const (
	// A schema of its own keeps the tables from LiteLLM's, whose migrations drop what they do not know.
	schema         = "gputoll"
	maxConnections = 8
)

// Database is gputoll's schema in one PostgreSQL database.
type Database struct {
	records.Tables
	// leases has connections of its own, so that a renewal never waits behind a burst of sightings.
	leases *sql.DB
	inbox  inboxSize
}

// New does not connect.
func New(connection string, secure *tls.Config) (*Database, error) {
	server, err := dsn.ParsePostgres(connection)
	if err != nil {
		return nil, err
	}
	server.UseTLS(secure)
	shared := newConnector(*server.Config)
	open := func(connections int) *sql.DB {
		db := sql.OpenDB(shared)
		db.SetMaxOpenConns(connections)
		db.SetMaxIdleConns(connections)
		db.SetConnMaxIdleTime(5 * time.Minute)
		return db
	}
	db := open(maxConnections)
	return &Database{Tables: records.Tables{Writer: db, Reader: db}, leases: open(2)}, nil
}

func named(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("storage.postgres: %w", err)
}

// Ping reports whether the server takes writes. It changes nothing.
func (d *Database) Ping(ctx context.Context) error {
	_, err := d.Writer.ExecContext(ctx, `UPDATE gputoll.cursors SET position = position WHERE false`)
	return named(err)
}

// Close closes the connections.
func (d *Database) Close() error { return errors.Join(d.Writer.Close(), d.leases.Close()) }

// TakeLease implements lease.Store.
func (d *Database) TakeLease(ctx context.Context, name lease.Name, holder string, term time.Duration) (bool, error) {
	err := d.leases.QueryRowContext(ctx, `INSERT INTO gputoll.leases VALUES ($1, $2, clock_timestamp() + make_interval(secs => $3))
		ON CONFLICT (name) DO UPDATE SET holder = excluded.holder, expires = excluded.expires
		WHERE leases.holder = excluded.holder OR leases.expires <= clock_timestamp() RETURNING true`, string(name), holder, term.Seconds()).Scan(new(bool))
	if errors.Is(err, sql.ErrNoRows) {
		return false, nil
	}
	return err == nil, named(err)
}

// ReleaseLease implements lease.Store.
func (d *Database) ReleaseLease(ctx context.Context, name lease.Name, holder string) error {
	_, err := d.leases.ExecContext(ctx, `DELETE FROM gputoll.leases WHERE name = $1 AND holder = $2`, string(name), holder)
	return named(err)
}
