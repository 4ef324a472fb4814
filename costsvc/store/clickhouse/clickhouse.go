// Package clickhouse keeps sightings, requests and their totals in ClickHouse.
//
// Nothing is summed on insertion, where a repeat would count twice. Rows replace
// one another by key, and every read takes the latest, whether or not they are merged.
package clickhouse

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/gputoll/gputoll/costsvc/store/records"
	"github.com/gputoll/gputoll/internal/transport/dsn"
)

// errDSN quotes nothing: in a string that cannot be parsed, any part may be the password.
var errDSN = errors.New("the connection string is not valid: write clickhouse://USER:PASSWORD@HOST:9000/DATABASE, " +
	"with special characters percent-encoded and ?secure=true for TLS")

// Database is gputoll's tables in one ClickHouse database.
type Database struct {
	conn    clickhouse.Conn
	options *clickhouse.Options
	cluster string
}

// New does not connect. With a cluster, the tables are replicated on all of its servers.
func New(connection, cluster string, secure *tls.Config) (*Database, error) {
	options, err := clickhouse.ParseDSN(connection)
	if err != nil || dsn.SplitsPassword(connection) {
		return nil, errDSN
	}
	if options.TLS != nil {
		options.TLS.RootCAs, options.TLS.GetClientCertificate = secure.RootCAs, secure.GetClientCertificate
		if secure.GetClientCertificate == nil {
			// Over HTTPS the driver takes a user without a password to have a certificate.
			options.HttpHeaders = map[string]string{"X-ClickHouse-SSL-Certificate-Auth": "off"}
		}
	}
	options.DialTimeout = cmp.Or(options.DialTimeout, dsn.ConnectTimeout)
	options.MaxIdleConns, options.MaxOpenConns = cmp.Or(options.MaxIdleConns, 8), cmp.Or(options.MaxOpenConns, 16)
	settings := clickhouse.Settings{"async_insert": 0, "flatten_nested": 1, "max_partitions_per_insert_block": 0}
	if cluster != "" {
		// The next pass may reach another server, and must see all that this one wrote.
		maps.Copy(settings, clickhouse.Settings{"insert_quorum": "auto", "insert_quorum_parallel": 0, "select_sequential_consistency": 1})
	}
	maps.Copy(settings, options.Settings)
	options.Settings = settings
	conn, err := clickhouse.Open(options)
	return &Database{conn: conn, options: options, cluster: cluster}, err
}

// Ping reports whether the server answers.
func (d *Database) Ping(ctx context.Context) error { return patiently(ctx, d.conn.Ping) }

// Close closes the connections.
func (d *Database) Close() error { return d.conn.Close() }

func named(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("storage.clickhouse: %w", err)
}

// patiently lets a query that has begun outlast its context a little. Most end by then, and cancelling one breaks its connection.
func patiently(ctx context.Context, query func(context.Context) error) error {
	const grace = time.Second
	if err := ctx.Err(); err != nil {
		return err
	}
	detached, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(grace, cancel) })()
	return named(query(detached))
}

func (d *Database) eachRow(ctx context.Context, query string, args, destinations []any, visit func() error) error {
	return patiently(ctx, func(ctx context.Context) error {
		rows, err := d.conn.Query(ctx, query, args...)
		if err != nil {
			return err
		}
		return records.Scan(rows, destinations, visit)
	})
}

func (d *Database) oneRow(ctx context.Context, query string, args []any, destinations ...any) error {
	return d.eachRow(ctx, query, args, destinations, func() error { return nil })
}

// send writes what fill has put into a batch.
func (d *Database) send(ctx context.Context, table, columns string, fill func(driver.Batch) error) error {
	return patiently(ctx, func(ctx context.Context) error {
		batch, err := d.conn.PrepareBatch(ctx, "INSERT INTO "+table+" ("+columns+")")
		if err != nil {
			return err
		}
		defer batch.Close()
		if err := fill(batch); err != nil {
			return err
		}
		return batch.Send()
	})
}

// numbers returns the only column of a query.
func (d *Database) numbers(ctx context.Context, query string, args ...any) (numbers []int64, err error) {
	var number int64
	err = d.eachRow(ctx, query, args, []any{&number}, func() error { numbers = append(numbers, number); return nil })
	return numbers, err
}

// insert writes all items at once. row returns an item's values in the order of the columns.
func insert[T any](ctx context.Context, d *Database, table, columns string, items []T, row func(T) []any) error {
	if len(items) == 0 {
		return nil
	}
	return d.send(ctx, table, columns, func(batch driver.Batch) error {
		for _, item := range items {
			if err := batch.Append(row(item)...); err != nil {
				return err
			}
		}
		return nil
	})
}

// list is numbers as SQL.
func list[T ~int64 | ~uint64](numbers []T) string {
	return "(" + strings.Trim(strings.ReplaceAll(fmt.Sprint(numbers), " ", ","), "[]") + ")"
}
