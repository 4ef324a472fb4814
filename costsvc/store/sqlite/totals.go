package sqlite

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/store/records"
)

// rollup is one grain and width at which the requests are added up.
type rollup struct {
	grain requestlog.Grain
	width time.Duration
}

const day = 24 * time.Hour

var (
	quartersByTeam, quartersByKey = rollup{requestlog.ByTeam, ledger.Quarter}, rollup{requestlog.ByKey, ledger.Quarter}
	hoursByKey                    = rollup{requestlog.ByKey, time.Hour}
	// bucketsByKey is kept for recent time only. Alerts read the last minutes from it, again and again.
	bucketsByKey = rollup{requestlog.ByKey, ledger.BucketWidth}

	// rollups are ordered from the cheapest to read to the dearest.
	rollups = []rollup{{requestlog.ByTeam, day}, {requestlog.ByKey, day}, {requestlog.ByTeam, time.Hour}, hoursByKey, quartersByTeam, quartersByKey, bucketsByKey}
)

func (r rollup) seconds() int64 { return int64(r.width / time.Second) }

// rows is the condition that picks the rollup's out of total_rows.
func (r rollup) rows() string {
	return fmt.Sprintf("grain = %d AND seconds = %d", r.grain, r.seconds())
}

func (r rollup) query() string {
	return fmt.Sprintf("SELECT slot * %d AS ended_ns, * FROM total_rows CROSS JOIN dimensions ON id = dimensions_id WHERE %s", r.width, r.rows())
}

func (r rollup) within(span requestlog.Span) string {
	return fmt.Sprintf("%s AND slot >= %d AND slot < %d", r.query(), span.From/int64(r.width), span.To/int64(r.width))
}

// totalKey is the primary key of total_rows.
type totalKey struct {
	rollup
	slot, dimensions int64
}

func compareKeys(a, b totalKey) int {
	return cmp.Or(cmp.Compare(a.grain, b.grain), cmp.Compare(a.width, b.width), cmp.Compare(a.slot, b.slot), cmp.Compare(a.dimensions, b.dimensions))
}

// count notes what a request or a total at a time adds to the rollups, or takes from them.
func (w *writer) count(at int64, id dimensionsID, counts requestlog.Counts, sign int64) {
	addCounts(w.changes, finest{ledger.BucketOf(at), id}, counts, sign)
}

// finest is what all rollups follow from.
type finest struct {
	bucket ledger.Bucket
	id     dimensionsID
}

// applyChanges adds what count noted to the stored totals.
func (w *writer) applyChanges(ctx context.Context, revision ledger.Cursor) error {
	changes, quarters := make(map[totalKey]*requestlog.Counts), make(map[int64]bool)
	for change, counts := range w.changes {
		for _, r := range rollups {
			key := totalKey{r, change.bucket.Start() / int64(r.width), change.id[r.grain]}
			if *counts == (requestlog.Counts{}) || (r == bucketsByKey && change.bucket < w.recent) {
				continue
			}
			quarters[change.bucket.Quarter()] = true
			addCounts(changes, key, *counts, 1)
		}
	}
	clear(w.changes)
	var row requestlog.Row
	sums := requestlog.Pointers(requestlog.Sums, &row)
	// In the table's order, each page is visited once.
	for _, key := range slices.SortedFunc(maps.Keys(changes), compareKeys) {
		counts := changes[key]
		row.Counts = *counts
		args := []any{int64(key.grain), key.seconds(), key.slot, key.dimensions}
		if err := w.exec(ctx, addTotal, appendValues(args, sums)...); err != nil {
			return err
		}
		if mayEmpty(counts) {
			const empty = `(grain, seconds, slot, dimensions_id, requests, failed, input_tokens + output_tokens) = (?, ?, ?, ?, 0, 0, 0)`
			if err := w.exec(ctx, `DELETE FROM total_rows WHERE `+empty, args...); err != nil {
				return err
			}
		}
	}
	for quarter := range quarters {
		if err := w.exec(ctx, `REPLACE INTO revisions VALUES (?, ?)`, quarter, revision); err != nil {
			return err
		}
	}
	return nil
}

// mayEmpty reports whether a change takes from what every row has one of. A total with none is left by requests that have moved.
func mayEmpty(change *requestlog.Counts) bool {
	return change.Requests < 0 || change.Failed < 0 || change.Tokens.Total() < 0
}

var (
	addOnConflict = ` ON CONFLICT DO UPDATE SET ` + requestlog.List(`% = % + excluded.%`, requestlog.Sums)
	addTotal      = `INSERT INTO total_rows (grain, seconds, slot, dimensions_id, ` + requestlog.List(`%`, requestlog.Sums) + `) VALUES ` +
		placeholders(4+len(requestlog.Sums)) + addOnConflict
)

func (b backend) Used(ctx context.Context) (requestlog.Span, error) {
	var first, end int64
	quarters := ` FROM total_rows WHERE ` + quartersByTeam.rows()
	err := b.Reader.QueryRowContext(ctx, `SELECT coalesce((SELECT min(slot)`+quarters+`), 0), coalesce((SELECT max(slot)`+quarters+`) + 1, 0)`).Scan(&first, &end)
	return requestlog.SpanOf(ledger.QuarterStart(first), ledger.QuarterStart(end)), err
}

// Revision implements ledger.Store.
func (s *Store) Revision(ctx context.Context, within ledger.Range) (revision ledger.Cursor, err error) {
	first, last := records.Quarters(within)
	err = s.Reader.QueryRowContext(ctx, `SELECT coalesce(max(revision), 0) FROM revisions WHERE quarter BETWEEN ? AND ?`, first, last).Scan(&revision)
	return revision, err
}

// Observed implements ledger.Store.
func (s *Store) Observed(ctx context.Context, within ledger.Range) ([]time.Time, error) {
	first, last := records.Quarters(within)
	quarters, err := records.Numbers(ctx, s.Reader, `SELECT quarter FROM revisions WHERE quarter BETWEEN ? AND ?
		AND EXISTS (SELECT 1 FROM total_rows WHERE `+quartersByTeam.rows()+` AND slot = quarter)`, first, last)
	if err != nil {
		return nil, err
	}
	return s.MarkedOr(ctx, within, quarters)
}
