package records

import (
	"context"
	"slices"
	"time"

	"github.com/gputoll/gputoll/costsvc/ledger"
)

// Quarters returns the first and the last quarter that a range touches.
func Quarters(within ledger.Range) (first, last int64) {
	return ledger.QuarterOf(within.From), ledger.QuarterOf(within.To.Add(-1))
}

// MarkObserved implements ledger.Store.
func (t Tables) MarkObserved(ctx context.Context, within ledger.Range) error {
	first, last := Quarters(within)
	_, err := t.Writer.ExecContext(ctx, `
		WITH RECURSIVE span(quarter) AS (SELECT CAST($1 AS BIGINT) UNION ALL SELECT quarter + 1 FROM span WHERE quarter < $2)
		INSERT INTO /*gputoll.*/observed SELECT quarter FROM span WHERE true ON CONFLICT DO NOTHING`, first, last)
	return err
}

// MarkedOr is ledger.Store's Observed, given the quarters in the range that have requests.
func (t Tables) MarkedOr(ctx context.Context, within ledger.Range, quarters []int64) ([]time.Time, error) {
	first, last := Quarters(within)
	marked, err := Numbers(ctx, t.Reader, `SELECT quarter FROM /*gputoll.*/observed WHERE quarter BETWEEN $1 AND $2`, first, last)
	var starts []time.Time
	for _, quarter := range slices.Compact(slices.Sorted(slices.Values(append(marked, quarters...)))) {
		starts = append(starts, ledger.QuarterStart(quarter))
	}
	return starts, err
}

// Numbers returns the only column of a query.
func Numbers(ctx context.Context, db Querier, query string, args ...any) (numbers []int64, err error) {
	var number int64
	err = EachRow(ctx, db, query, args, []any{&number}, func() error { numbers = append(numbers, number); return nil })
	return numbers, err
}
