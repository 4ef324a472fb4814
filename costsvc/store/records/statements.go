package records

import (
	"context"
	"database/sql"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/gputoll/gputoll/costsvc/statement"
)

// SaveInvoice implements statement.Store.
func (t Tables) SaveInvoice(ctx context.Context, invoice statement.Invoice) error {
	_, err := t.Writer.ExecContext(ctx, `INSERT INTO /*gputoll.*/invoices (month, pool, cents, recorded_by, recorded_at) VALUES ($1, $2, $3, $4, $5)`,
		invoice.Month.String(), invoice.Pool, int64(invoice.Amount), invoice.By, invoice.At.Format(time.RFC3339))
	return err
}

// Invoices implements statement.Store.
func (t Tables) Invoices(ctx context.Context, month statement.Month) ([]statement.Invoice, error) {
	var invoices []statement.Invoice
	invoice, at := statement.Invoice{Month: month}, ""
	err := EachRow(ctx, t.Reader, `SELECT pool, cents, recorded_by, recorded_at FROM /*gputoll.*/invoices WHERE month = $1 ORDER BY seq`,
		[]any{month.String()}, []any{&invoice.Pool, &invoice.Amount, &invoice.By, &at}, func() (err error) {
			invoice.At, err = time.Parse(time.RFC3339, at)
			invoices = append(invoices, invoice)
			return err
		})
	return invoices, err
}

// SaveClosed implements statement.Store.
func (t Tables) SaveClosed(ctx context.Context, month statement.Month, files statement.Files) error {
	return t.saveClosed(ctx, month, files)
}

func (t Tables) saveClosed(ctx context.Context, month statement.Month, files statement.Files, entries ...statement.Entry) error {
	return InTransaction(ctx, t.Writer, func(tx *sql.Tx) error {
		// Every closing has this file, so of two at once the second finds it taken.
		for i, format := range append([]string{statement.JSONFormat}, slices.Collect(maps.Keys(files))...) {
			result, err := tx.ExecContext(ctx, `INSERT INTO /*gputoll.*/statements VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`, month.String(), format, files[format])
			if err != nil {
				return err
			}
			if added, err := result.RowsAffected(); err != nil || (i == 0 && added == 0) {
				return err
			}
		}
		return addEntries(ctx, tx, entries...)
	})
}

// ClosedFile implements statement.Store.
func (t Tables) ClosedFile(ctx context.Context, month statement.Month, format string) (data []byte, err error) {
	err = t.Reader.QueryRowContext(ctx, `SELECT data FROM /*gputoll.*/statements WHERE month = $1 AND format = $2`, month.String(), format).Scan(&data)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	}
	return data, err
}
