package sqlite

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"

	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/store/records"
)

// writer changes requests and their totals within one transaction.
type writer struct {
	tx         *sql.Tx
	statements map[string]*sql.Stmt
	// first is the first bucket that is not pruned, and recent the first that has bucket totals and indexed keys.
	first, recent ledger.Bucket

	encoder requestlog.Encoder
	ids     map[string]dimensionsID
	changes map[finest]*requestlog.Counts
	// outcomes are by quarter of an hour.
	outcomes map[outcomeKey]*requestlog.Counts
}

func (s *Store) write(ctx context.Context, work func(*writer) error) error {
	return records.InTransaction(ctx, s.Writer, func(tx *sql.Tx) error {
		pruned, err := records.Pruned.Read(ctx, tx)
		recent, recentErr := recentFrom.Read(ctx, tx)
		if err := errors.Join(err, recentErr); err != nil {
			return err
		}
		return work(&writer{
			tx: tx, statements: make(map[string]*sql.Stmt), first: ledger.BucketOf(pruned), recent: ledger.Bucket(recent),
			ids: make(map[string]dimensionsID), changes: make(map[finest]*requestlog.Counts), outcomes: make(map[outcomeKey]*requestlog.Counts),
		})
	})
}

// prepared returns a statement that the end of the transaction closes.
func (w *writer) prepared(ctx context.Context, query string) (_ *sql.Stmt, err error) {
	if w.statements[query] == nil {
		if w.statements[query], err = w.tx.PrepareContext(ctx, query); err != nil {
			return nil, err
		}
	}
	return w.statements[query], nil
}

func (w *writer) exec(ctx context.Context, query string, args ...any) error {
	statement, err := w.prepared(ctx, query)
	if err == nil {
		// The driver starts a goroutine for each statement that can be cancelled. The transaction still ends with the context.
		_, err = statement.ExecContext(context.WithoutCancel(ctx), args...)
	}
	return err
}

func (w *writer) eachRow(ctx context.Context, query string, args, destinations []any, visit func() error) error {
	statement, err := w.prepared(ctx, query)
	if err != nil {
		return err
	}
	rows, err := statement.QueryContext(context.WithoutCancel(ctx), args...)
	if err != nil {
		return err
	}
	return records.Scan(rows, destinations, visit)
}

// dimensionsID has a row's id in the table dimensions at each grain.
type dimensionsID [requestlog.ByKey + 1]int64

var (
	dimensionFields = requestlog.KeysAt(requestlog.ByKey)
	addDimensions   = `INSERT INTO dimensions (digest, by_team, ` + requestlog.List(`"%"`, dimensionFields) + `) VALUES ` +
		placeholders(2+len(dimensionFields)) + ` RETURNING id`
)

func (w *writer) dimensionsOf(ctx context.Context, row *requestlog.Row) (id dimensionsID, err error) {
	key := w.encoder.Key(dimensionFields, row)
	if id, known := w.ids[string(key)]; known {
		return id, nil
	}
	byTeam := requestlog.NewTotals(requestlog.ByTeam)
	byTeam.Add(row)
	if id[requestlog.ByTeam], err = w.intern(ctx, byTeam.Rows[0], nil); err == nil {
		id[requestlog.ByKey], err = w.intern(ctx, row, id[requestlog.ByTeam])
	}
	w.ids[string(key)] = id
	return id, err
}

func (w *writer) intern(ctx context.Context, row *requestlog.Row, byTeam any) (id int64, err error) {
	// Empty fields are left out, so that a new one changes no digest.
	hash, values := sha256.New(), appendValues(nil, requestlog.Pointers(dimensionFields, row))
	for i, value := range values {
		if value != "" && value != false {
			fmt.Fprintf(hash, "%s=%#v,", dimensionFields[i].Column, value)
		}
	}
	digest, found := hash.Sum(nil)[:16], func() error { return nil }
	if err = w.eachRow(ctx, `SELECT id FROM dimensions WHERE digest = ?`, []any{digest}, []any{&id}, found); err == nil && id == 0 {
		err = w.eachRow(ctx, addDimensions, append([]any{digest, byTeam}, values...), []any{&id}, found)
	}
	return id, err
}
