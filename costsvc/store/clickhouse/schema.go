package clickhouse

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/cespare/xxhash/v2"

	"github.com/gputoll/gputoll/costsvc/store/records"
)

// migrations are numbered by their order. goose is not used, because its own table would not be replicated.
//
//go:embed migrations
var migrations embed.FS

const versionTable = `CREATE TABLE IF NOT EXISTS gputoll_schema {{on_cluster}} (version Int64) {{replacing "version"}} ORDER BY version {{settings}}`

// Migrate brings the database to this release's schema. The caller keeps other replicas from doing so at the same time.
func (d *Database) Migrate(ctx context.Context) error {
	if err := d.ensureDatabase(ctx); err != nil {
		return named(err)
	}
	if err := d.findTopology(ctx); err != nil {
		return err
	}
	// DDL on a cluster waits for every server, so a start that has nothing to change sends none.
	exists, err := d.hasTable(ctx, "gputoll_schema")
	if err == nil && !exists {
		err = d.apply(ctx, versionTable)
	}
	if err != nil {
		return err
	}
	found, err := d.numbers(ctx, `SELECT max(version) FROM gputoll_schema`)
	if err != nil {
		return err
	}
	files, err := fs.Glob(migrations, "migrations/*.sql")
	if err = errors.Join(err, records.CheckVersion(found[0], int64(len(files)))); err != nil {
		return named(err)
	}
	for version := found[0] + 1; version <= int64(len(files)); version++ {
		text, err := migrations.ReadFile(files[version-1])
		if err != nil {
			return err
		}
		if err := d.apply(ctx, string(text)); err != nil {
			return err
		}
		if err := insert(ctx, d, "gputoll_schema", "version", []int64{version}, func(v int64) []any { return []any{v} }); err != nil {
			return err
		}
	}
	if err := d.upgrade(ctx); err != nil {
		return err
	}
	return d.createViews(ctx)
}

func (d *Database) hasTable(ctx context.Context, name string) (exists bool, err error) {
	err = d.oneRow(ctx, `SELECT toBool(count()) FROM system.tables WHERE database = currentDatabase() AND name = ?`, []any{name}, &exists)
	return exists, err
}

// createViews makes them anew where the field table has changed them. The server rewrites a definition, so the comment has its hash.
func (d *Database) createViews(ctx context.Context) error {
	for _, view := range dialect.Views() {
		var stored string
		err := d.oneRow(ctx, `SELECT comment FROM system.tables WHERE database = currentDatabase() AND name = ?`, []any{view.Name}, &stored)
		if comment := fmt.Sprintf("gputoll %x", xxhash.Sum64String(view.Query)); err == nil && stored != comment {
			err = named(d.conn.Exec(ctx, fmt.Sprintf("CREATE OR REPLACE VIEW %s %s AS (%s) COMMENT '%s'", view.Name, d.topology.onCluster(), view.Query, comment)))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// ensureDatabase asks for the right to create one only when there is none.
func (d *Database) ensureDatabase(ctx context.Context) error {
	name, options := d.options.Auth.Database, *d.options
	if name == "" {
		return nil
	}
	options.Auth.Database = ""
	conn, err := clickhouse.Open(&options)
	if err != nil {
		return err
	}
	defer conn.Close()
	name = "`" + strings.NewReplacer(`\`, `\\`, "`", "\\`").Replace(name) + "`"
	var exists uint8
	if err := conn.QueryRow(ctx, "EXISTS DATABASE "+name).Scan(&exists); err != nil || exists == 1 {
		return err
	}
	return conn.Exec(ctx, createDatabase(name, d.topology))
}

func createDatabase(quotedName string, t topology) string {
	return "CREATE DATABASE IF NOT EXISTS " + quotedName + " " + t.onCluster()
}

func (d *Database) apply(ctx context.Context, text string) error {
	statements, err := d.topology.render(text)
	for _, statement := range statements {
		if err := d.conn.Exec(ctx, statement); err != nil {
			return named(err)
		}
	}
	return err
}
