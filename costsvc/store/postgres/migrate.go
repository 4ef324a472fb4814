package postgres

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"embed"
	"time"

	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"

	"github.com/gputoll/gputoll/costsvc/lease"
	"github.com/gputoll/gputoll/costsvc/store/records"
)

//go:embed migrations
var migrations embed.FS

const (
	// migrationLock is "gputoll" in ASCII.
	migrationLock = 0x677075746f6c6c

	migrating     lease.Name = "migrating"
	migratingPoll            = 100 * time.Millisecond
)

// Migrate brings the schema to this release's and then calls also, while other replicas that start wait.
//
// also runs under a lease, which holds no connection. If that cannot be renewed, its context ends and Migrate fails.
func (d *Database) Migrate(ctx context.Context, also func(context.Context) error) error {
	if err := d.inDriverTransaction(ctx, func(c *conn) error { return migrateSchema(ctx, c) }); err != nil {
		return named(err)
	}
	return lease.Hold(ctx, d, migrating, migratingPoll, also)
}

// migrateSchema runs all migrations in the connection's open transaction, whose lock and search path end with it.
func migrateSchema(ctx context.Context, c *conn) error {
	db := sql.OpenDB(nested{c})
	defer db.Close()
	db.SetMaxOpenConns(1)
	if _, err := db.ExecContext(ctx, `SELECT pg_advisory_xact_lock($1), set_config('search_path', $2, true)`, migrationLock, schema); err != nil {
		return err
	}
	// IF NOT EXISTS would need the right to create even where the schema is there.
	var exists bool
	err := db.QueryRowContext(ctx, `SELECT EXISTS (SELECT FROM pg_namespace WHERE nspname = $1)`, schema).Scan(&exists)
	if err == nil && !exists {
		_, err = db.ExecContext(ctx, `CREATE SCHEMA `+schema)
	}
	if err != nil {
		return err
	}
	return records.Tables{Writer: db, Reader: db}.Migrate(ctx, goose.DialectPostgres, migrations)
}

// nested makes an open transaction a database, which is all that goose takes. Its own transactions are part of the open one.
type nested struct{ *conn }

func (n nested) Connect(context.Context) (driver.Conn, error)                 { return n, nil }
func (n nested) BeginTx(context.Context, driver.TxOptions) (driver.Tx, error) { return n, nil }
func (nested) Driver() driver.Driver                                          { return stdlib.GetDefaultDriver() }
func (nested) ResetSession(context.Context) error                             { return nil }
func (nested) Commit() error                                                  { return nil }
func (nested) Rollback() error                                                { return nil }
func (nested) Close() error                                                   { return nil }
