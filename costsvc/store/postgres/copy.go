package postgres

import (
	"context"
	"database/sql"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/gputoll/gputoll/costsvc/store/records"
)

// copied are the embedded store's tables that have the same form here.
var copied = []struct{ table, columns, which string }{
	{"observed", "quarter", "true"},
	{"invoices", "month, pool, cents, recorded_by, recorded_at", "true ORDER BY seq"},
	{"statements", "month, format, data", "true"},
	{"reopened_statements", "month, revision, format, data", "true"},
	{"book_entries", "month, data", "true ORDER BY seq"},
	{"engine_intervals", "track, start, pool, length, replicas, tokens", "true"},
	{"alert_states", "owner, saved_at, data", "true"},
	{"fits", "pool, day, saved, data", "true"},
	{"cursors", "name, position", "name <> 'settled'"},
}

// CopyRecords adds the rows of an embedded store's small tables, in place of those of an earlier copy.
func (d *Database) CopyRecords(ctx context.Context, source *sql.DB) error {
	return named(d.inDriverTransaction(ctx, func(target *conn) error {
		for _, c := range copied {
			if err := copyTable(ctx, source, target.Conn.Conn(), c.table, c.columns, c.which); err != nil {
				return err
			}
		}
		return nil
	}))
}

func copyTable(ctx context.Context, source *sql.DB, target *pgx.Conn, table, columns, which string) error {
	names := strings.Split(columns, ", ")
	row, destinations := make([]any, len(names)), make([]any, len(names))
	for i := range row {
		destinations[i] = &row[i]
	}
	var rows [][]any
	var firsts []any
	err := records.EachRow(ctx, source, `SELECT `+columns+` FROM `+table+` WHERE `+which, nil, destinations, func() error {
		rows, firsts = append(rows, append([]any(nil), row...)), append(firsts, row[0])
		return nil
	})
	if err != nil {
		return err
	}
	if _, err := target.Exec(ctx, `DELETE FROM `+schema+`.`+table+` WHERE `+names[0]+` = ANY($1)`, firsts); err != nil {
		return err
	}
	_, err = target.CopyFrom(ctx, pgx.Identifier{schema, table}, names, pgx.CopyFromRows(rows))
	return err
}
