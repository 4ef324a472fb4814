package postgres

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"strings"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
)

// readOnlyTransaction is the SQLSTATE of a write to a standby.
const readOnlyTransaction = "25006"

var errReadOnly = errors.New("the server is read-only: after a failover, name the new primary, or list every host")

// connector makes connections to a server that takes writes.
type connector struct {
	driver.Connector
	// refusals counts the writes that a read-only server refused. Each one retires all older connections, which would give stale reads.
	refusals atomic.Int64
}

func newConnector(config pgx.ConnConfig) *connector {
	c := &connector{}
	// These two modes prepare a statement in one round trip and use it in another, which a pooler may send elsewhere.
	if mode := config.DefaultQueryExecMode; mode == pgx.QueryExecModeCacheStatement || mode == pgx.QueryExecModeDescribeExec {
		config.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
		config.DescriptionCacheCapacity = cmp.Or(config.DescriptionCacheCapacity, 512)
	}
	config.ValidateConnect = requireWritable
	staysOpen := config.OnPgError
	config.OnPgError = func(conn *pgconn.PgConn, err *pgconn.PgError) bool {
		if err.Code == readOnlyTransaction {
			c.refusals.Add(1)
		}
		return staysOpen(conn, err)
	}
	c.Connector = stdlib.GetConnector(config)
	return c
}

// requireWritable makes the driver try the next host. It leaves a read-only server in mid-transaction,
// so that a pooler too drops its connection there.
func requireWritable(ctx context.Context, conn *pgconn.PgConn) error {
	results, err := conn.Exec(ctx, limitIdling(`BEGIN`)+`; SHOW transaction_read_only`).ReadAll()
	if err != nil {
		return err
	}
	if string(results[len(results)-1].Rows[0][0]) == "on" {
		return errReadOnly
	}
	return conn.Exec(ctx, `COMMIT`).Close()
}

// limitIdling keeps a replica that is frozen or cut off in a transaction from holding its locks for hours.
func limitIdling(begin string) string {
	return begin + `; SET LOCAL idle_in_transaction_session_timeout = '30s'`
}

func (c *connector) Connect(ctx context.Context) (driver.Conn, error) {
	refusals := c.refusals.Load()
	opened, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	return &conn{Conn: opened.(*stdlib.Conn), retired: func() bool { return c.refusals.Load() != refusals }}, nil
}

// conn qualifies the tables of package records, and limits its transactions.
type conn struct {
	*stdlib.Conn
	retired func() bool
}

func qualify(query string) string { return strings.ReplaceAll(query, "/*"+schema+".*/", schema+".") }

func (c *conn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	return c.Conn.ExecContext(ctx, qualify(query), args)
}

func (c *conn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	return c.Conn.QueryContext(ctx, qualify(query), args)
}

func (c *conn) ResetSession(ctx context.Context) error {
	if c.retired() {
		return driver.ErrBadConn
	}
	return c.Conn.ResetSession(ctx)
}

// BeginTx sends the limit with BEGIN, so that there is no moment without it.
func (c *conn) BeginTx(ctx context.Context, options driver.TxOptions) (driver.Tx, error) {
	if c.Conn.Conn().IsClosed() {
		return nil, driver.ErrBadConn
	}
	begin := `BEGIN`
	if level := sql.IsolationLevel(options.Isolation); level != sql.LevelDefault {
		begin += ` ISOLATION LEVEL ` + level.String()
	}
	if options.ReadOnly {
		begin += ` READ ONLY`
	}
	tx, err := c.Conn.Conn().BeginTx(ctx, pgx.TxOptions{BeginQuery: limitIdling(begin)})
	if err != nil {
		return nil, err
	}
	return transaction{ctx, tx}, nil
}

type transaction struct {
	ctx context.Context
	tx  pgx.Tx
}

func (t transaction) Commit() error   { return t.tx.Commit(t.ctx) }
func (t transaction) Rollback() error { return t.tx.Rollback(t.ctx) }

// inDriverTransaction is records.InTransaction for work that needs the connection itself.
func (d *Database) inDriverTransaction(ctx context.Context, work func(*conn) error) error {
	pooled, err := d.Writer.Conn(ctx)
	if err != nil {
		return err
	}
	defer pooled.Close()
	return pooled.Raw(func(raw any) error {
		c := raw.(*conn)
		// Whatever the server's default, a statement must see what was committed while an earlier one waited for a lock.
		options := pgx.TxOptions{BeginQuery: limitIdling(`BEGIN ISOLATION LEVEL READ COMMITTED`)}
		return pgx.BeginTxFunc(ctx, c.Conn.Conn(), options, func(pgx.Tx) error { return work(c) })
	})
}
