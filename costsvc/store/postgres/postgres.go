// Package postgres keeps what needs transactions in PostgreSQL: statements, cursors, alerts, leases and unsettled sightings.
package postgres

import (
	"context"
	"crypto/tls"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"

	"github.com/gputoll/gputoll/costsvc/lease"
	"github.com/gputoll/gputoll/costsvc/store/records"
	"github.com/gputoll/gputoll/internal/transport/dsn"
)

//go:embed migrations
var migrations embed.FS

const (
	// A schema of its own keeps the tables from LiteLLM's, whose migrations drop what they do not know.
	schema = "gputoll"
	// migrationLock is "gputoll" in ASCII.
	migrationLock  = 0x677075746f6c6c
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
	open := func(connections int) *sql.DB {
		db := stdlib.OpenDB(*server.Config, stdlib.OptionAfterConnect(func(ctx context.Context, conn *pgx.Conn) error {
			// A replica that is cut off in a transaction would otherwise hold its locks for hours.
			_, err := conn.Exec(ctx, `SET search_path = `+schema+`; SET idle_in_transaction_session_timeout = '30s'`)
			return err
		}))
		db.SetMaxOpenConns(connections)
		db.SetMaxIdleConns(connections)
		db.SetConnMaxIdleTime(5 * time.Minute)
		return db
	}
	db := open(maxConnections)
	return &Database{Tables: records.Tables{Writer: db, Reader: db}, leases: open(2)}, nil
}

// Migrate brings the schema to this release's and then calls also, while other replicas that start wait.
func (d *Database) Migrate(ctx context.Context, also func(context.Context) error) error {
	conn, err := d.Writer.Conn(ctx)
	if err != nil {
		return named(err)
	}
	defer conn.Close()
	if _, err := conn.ExecContext(ctx, `SELECT pg_advisory_lock($1)`, migrationLock); err != nil {
		return named(err)
	}
	// If this fails the connection is broken, which frees the lock too.
	defer func() {
		_, _ = conn.ExecContext(context.WithoutCancel(ctx), `SELECT pg_advisory_unlock($1)`, migrationLock)
	}()

	// IF NOT EXISTS would need the right to create even where the schema is there.
	var exists bool
	if err = conn.QueryRowContext(ctx, `SELECT to_regnamespace($1) IS NOT NULL`, schema).Scan(&exists); err == nil && !exists {
		_, err = conn.ExecContext(ctx, `CREATE SCHEMA `+schema)
	}
	if err == nil {
		err = d.Tables.Migrate(ctx, goose.DialectPostgres, migrations)
	}
	if err != nil {
		return named(err)
	}
	return also(ctx)
}

func named(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("storage.postgres: %w", err)
}

// Ping reports whether the server answers.
func (d *Database) Ping(ctx context.Context) error {
	_, err := records.Settled.Read(ctx, d.Reader)
	return named(err)
}

// Close closes the connections.
func (d *Database) Close() error { return errors.Join(d.Writer.Close(), d.leases.Close()) }

// TakeLease implements lease.Store.
func (d *Database) TakeLease(ctx context.Context, name lease.Name, holder string, term time.Duration) (bool, error) {
	err := d.leases.QueryRowContext(ctx, `INSERT INTO leases VALUES ($1, $2, clock_timestamp() + make_interval(secs => $3))
		ON CONFLICT (name) DO UPDATE SET holder = excluded.holder, expires = excluded.expires
		WHERE leases.holder = excluded.holder OR leases.expires <= clock_timestamp() RETURNING true`, string(name), holder, term.Seconds()).Scan(new(bool))
	if errors.Is(err, sql.ErrNoRows) {
		return false, nil
	}
	return err == nil, named(err)
}

// ReleaseLease implements lease.Store.
func (d *Database) ReleaseLease(ctx context.Context, name lease.Name, holder string) error {
	_, err := d.leases.ExecContext(ctx, `DELETE FROM leases WHERE name = $1 AND holder = $2`, string(name), holder)
	return named(err)
}
