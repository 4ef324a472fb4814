// Package clickhouse keeps sightings, requests and their totals in ClickHouse.
//
// Nothing is summed on insertion, where a repeat would count twice. A pass replaces
// whole buckets, and every read takes the latest, whether or not they are merged.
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

	"github.com/gputoll/gputoll/costsvc/store/internal/logreader"
	"github.com/gputoll/gputoll/costsvc/store/internal/passes"
	"github.com/gputoll/gputoll/costsvc/store/records"
	"github.com/gputoll/gputoll/internal/transport/dsn"
)

// errDSN quotes nothing: in a string that cannot be parsed, any part may be the password.
var errDSN = errors.New("the connection string is not valid: write clickhouse://USER:PASSWORD@HOST:9000/DATABASE, " +
	"with special characters percent-encoded and ?secure=true for TLS")

// Database is gputoll's tables in one ClickHouse database.
type Database struct {
	logreader.Methods
	conn     clickhouse.Conn
	options  *clickhouse.Options
	topology topology
	order    passes.Order
	schedule rollupSchedule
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
	options.FreeBufOnConnRelease = true // or each connection would keep room for the largest insert
	settings := clickhouse.Settings{
		// The driver holds several blocks of an answer, and a request has fifty columns.
		"max_block_size": 8192,
		"async_insert":   0, "flatten_nested": 1,
		// The server builds dictionaries several times as fast as the driver.
		"low_cardinality_allow_in_native_format": 0,
		// The next query may reach another server, and must see all that this one wrote. Tables that are not replicated ignore these.
		"insert_quorum": "auto", "insert_quorum_parallel": 0, "select_sequential_consistency": 1,
		// Prices and cost centres are spelt out in queries.
		"max_query_size": 64 << 20, "max_ast_elements": 5_000_000, "max_expanded_ast_elements": 50_000_000,
	}
	maps.Copy(settings, options.Settings)
	options.Settings = settings
	d := &Database{options: options, topology: topology{cluster: cluster}, order: passes.Unshared}
	d.Methods = logreader.New(backend{d}, dialect)
	d.conn, err = clickhouse.Open(options)
	return d, err
}

// Share is for a database that several replicas write to. It must be called before any other method.
func (d *Database) Share(order passes.Order) { d.order = order }

// Ping reports whether the server answers.
func (d *Database) Ping(ctx context.Context) error { return withCancelGrace(ctx, d.conn.Ping) }

// Close closes the connections.
func (d *Database) Close() error { return d.conn.Close() }

func named(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("storage.clickhouse: %w", err)
}

const cancelGrace = time.Second

// withCancelGrace lets a query that has begun outlast its context a little. Most end by then, and cancelling one breaks its connection.
func withCancelGrace(ctx context.Context, query func(context.Context) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	detached, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(cancelGrace, cancel) })()
	return named(query(detached))
}

func (d *Database) eachRow(ctx context.Context, query string, args, destinations []any, visit func() error) error {
	return withCancelGrace(ctx, func(ctx context.Context) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		rows, err := d.conn.Query(ctx, query, args...)
		if err != nil {
			return err
		}
		return records.Scan(rows, destinations, func() error {
			err := visit()
			if err != nil {
				time.AfterFunc(cancelGrace, cancel) // closing the rows would read all that are left
			}
			return err
		})
	})
}

func (d *Database) oneRow(ctx context.Context, query string, args []any, destinations ...any) error {
	return d.eachRow(ctx, query, args, destinations, func() error { return nil })
}

// numbers returns the only column of a query.
func (d *Database) numbers(ctx context.Context, query string, args ...any) (numbers []int64, err error) {
	var number int64
	err = d.eachRow(ctx, query, args, []any{&number}, func() error { numbers = append(numbers, number); return nil })
	return numbers, err
}

// list is numbers as SQL.
func list[T ~int64 | ~uint64](numbers []T) string {
	return "(" + strings.Trim(strings.ReplaceAll(fmt.Sprint(numbers), " ", ","), "[]") + ")"
}
