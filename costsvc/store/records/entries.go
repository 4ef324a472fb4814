package records

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"

	"github.com/gputoll/gputoll/costsvc/statement"
)

// AddEntries implements statement.Store.
func (t Tables) AddEntries(ctx context.Context, entries []statement.Entry) error {
	return InTransaction(ctx, t.Writer, func(tx *sql.Tx) error { return addEntries(ctx, tx, entries...) })
}

func addEntries(ctx context.Context, tx *sql.Tx, entries ...statement.Entry) error {
	for _, entry := range entries {
		data, err := json.Marshal(entry)
		if err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, `INSERT INTO /*gputoll.*/book_entries (month, data) VALUES ($1, $2)`, entry.Month.String(), string(data)); err != nil {
			return err
		}
	}
	return nil
}

// Entries implements statement.Store.
func (t Tables) Entries(ctx context.Context, first, last statement.Month) (entries []statement.Entry, err error) {
	var data []byte
	err = EachRow(ctx, t.Reader, `SELECT data FROM /*gputoll.*/book_entries WHERE month BETWEEN $1 AND $2 ORDER BY seq`,
		[]any{first.String(), last.String()}, []any{&data}, func() error {
			entries = append(entries, statement.Entry{})
			return json.Unmarshal(data, &entries[len(entries)-1])
		})
	return entries, err
}

// SaveRevision implements statement.Store.
func (t Tables) SaveRevision(ctx context.Context, closing statement.Entry, files statement.Files) error {
	return t.saveClosed(ctx, closing.Month, files, closing)
}

// Reopen implements statement.Store.
func (t Tables) Reopen(ctx context.Context, reopening statement.Entry) error {
	month := reopening.Month.String()
	return InTransaction(ctx, t.Writer, func(tx *sql.Tx) error {
		// The key refuses a revision that was put aside before.
		if _, err := tx.ExecContext(ctx, `INSERT INTO /*gputoll.*/reopened_statements
			SELECT month, CAST($1 AS BIGINT), format, data FROM /*gputoll.*/statements WHERE month = $2`, reopening.Revision, month); err != nil {
			return err
		}
		result, err := tx.ExecContext(ctx, `DELETE FROM /*gputoll.*/statements WHERE month = $1`, month)
		if err != nil {
			return err
		}
		if removed, err := result.RowsAffected(); err != nil || removed == 0 {
			return err
		}
		return addEntries(ctx, tx, reopening)
	})
}

// Standings implements statement.Store.
func (t Tables) Standings(ctx context.Context) (map[statement.Month]statement.Standing, error) {
	standings := make(map[statement.Month]statement.Standing)
	var name string
	var reopened, closed int
	err := EachRow(ctx, t.Reader, `SELECT month, MAX(reopened), MAX(closed) FROM (
			SELECT month, 0 AS reopened, 1 AS closed FROM /*gputoll.*/statements
			UNION ALL SELECT month, revision, 0 FROM /*gputoll.*/reopened_statements
			UNION ALL SELECT month, 0, 0 FROM /*gputoll.*/invoices
		) AS known GROUP BY month`, nil, []any{&name, &reopened, &closed}, func() error {
		month, err := statement.ParseMonth(name)
		standings[month] = statement.Standing{Revisions: reopened + closed, Closed: closed == 1}
		return err
	})
	return standings, err
}

// RevisionFile implements statement.Store. One query reads both tables, so a reopening cannot come between them.
func (t Tables) RevisionFile(ctx context.Context, month statement.Month, revision int, format string) (data []byte, err error) {
	err = t.Reader.QueryRowContext(ctx, `
		SELECT data FROM /*gputoll.*/reopened_statements WHERE month = $1 AND format = $2 AND revision = $3
		UNION ALL SELECT data FROM /*gputoll.*/statements WHERE month = $1 AND format = $2
			AND $3 = 1 + (SELECT COALESCE(MAX(revision), 0) FROM /*gputoll.*/reopened_statements WHERE month = $1)`,
		month.String(), format, revision).Scan(&data)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	}
	return data, err
}
