// Package records keeps the small tables that need transactions, in SQL that SQLite and PostgreSQL both understand.
//
// Write a table as /*gputoll.*/NAME. SQLite skips the comment, and the connections of package postgres turn it into the schema.
package records

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"

	"github.com/pressly/goose/v3"
)

// Tables are those of one database. Writer and Reader may be the same.
type Tables struct {
	Writer, Reader *sql.DB
}

// Migrate brings the database to the schema in the files' directory "migrations", and refuses a later one.
func (t Tables) Migrate(ctx context.Context, dialect goose.Dialect, files fs.FS) error {
	files, err := fs.Sub(files, "migrations")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(dialect, t.Writer, files)
	if err != nil {
		return err
	}
	found, known, err := provider.GetVersions(ctx)
	if err != nil {
		return err
	}
	if err := CheckVersion(found, known); err != nil {
		return err
	}
	_, err = provider.Up(ctx)
	return err
}

// CheckVersion refuses a schema that this release does not know.
func CheckVersion(found, known int64) error {
	if found > known {
		return fmt.Errorf("a newer gputoll wrote schema version %d, and this release reads up to %d", found, known)
	}
	return nil
}

// InTransaction commits when work returns nil.
func InTransaction(ctx context.Context, db *sql.DB, work func(*sql.Tx) error) error {
	tx, err := db.BeginTx(ctx, &sql.TxOptions{})
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // does nothing after the commit
	if err := work(tx); err != nil {
		return err
	}
	return tx.Commit()
}

// Querier is a database or a transaction.
type Querier interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

// ErrEnough ends EachRow without a failure.
var ErrEnough = errors.New("enough rows")

// Rows is the answer to a query, from any driver.
type Rows interface {
	Next() bool
	Scan(destinations ...any) error
	Err() error
	Close() error
}

// EachRow scans every row into the same destinations and calls visit.
func EachRow(ctx context.Context, db Querier, query string, args, destinations []any, visit func() error) error {
	rows, err := db.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	return Scan(rows, destinations, visit)
}

// Scan is EachRow for rows that are open. It closes them.
func Scan(rows Rows, destinations []any, visit func() error) error {
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(destinations...); err != nil {
			return err
		}
		if err := visit(); errors.Is(err, ErrEnough) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return rows.Err()
}

// Until turns a visitor's answer into that of EachRow's visit.
func Until(more bool, err error) error {
	if err == nil && !more {
		return ErrEnough
	}
	return err
}
