package clickhouse

import (
	"context"
	"fmt"
	"slices"

	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/store/internal/passes"
	"github.com/gputoll/gputoll/costsvc/store/records"
)

const (
	bucketsPerQuarter = int64(ledger.Quarter / ledger.BucketWidth)
	quartersAtOnce    = 200
)

var totalsColumns = requestlog.List("`totals.%`", requestlog.TotalFields)

// totalsArrays returns the values of totalsColumns.
func totalsArrays(rows []*requestlog.Row) []any {
	var row requestlog.Row
	nested := newBlock(requestlog.Pointers(requestlog.TotalFields, &row))
	for _, total := range rows {
		row = *total
		nested.add()
	}
	return nested.arrays()
}

// QuarterTotals are the totals of one quarter of an hour, at the finest grain.
type QuarterTotals struct {
	Quarter int64
	Totals  ledger.Totals
	// Rows are added to Totals, and have every field that is kept.
	Rows []*requestlog.Row
}

func (d *Database) add(ctx context.Context, totals ledger.Totals, grain ledger.Grain, source string) error {
	rows, err := d.Log().Sum(ctx, requestlog.Grain(grain), source)
	totals.AddAll(ledger.TotalsOf(rows, grain), grain, 1)
	return err
}

// AddQuarters adds the totals of the quarters from first up to end.
func (d *Database) AddQuarters(ctx context.Context, totals ledger.Totals, grain ledger.Grain, first, end int64) error {
	return d.add(ctx, totals, grain, quarterTotals(grain, fmt.Sprintf("quarter >= %d AND quarter < %d", first, end)))
}

// AddBuckets adds up the requests of the buckets from first up to end.
func (d *Database) AddBuckets(ctx context.Context, totals ledger.Totals, grain ledger.Grain, first, end ledger.Bucket) error {
	return d.add(ctx, totals, grain, requestsIn(requestlog.Span{From: first.Start(), To: end.Start()}))
}

// refreshQuarters draws its version after the buckets are written and before it reads.
// Of several replicas that refresh one quarter, the one with the highest has so seen the buckets of all.
func (d *Database) refreshQuarters(ctx context.Context, pass ledger.Cursor, written []ledger.Derived) error {
	version, err := d.order.Next(ctx)
	if err != nil {
		return err
	}
	state, err := d.order.State(ctx)
	if err != nil {
		return err
	}
	// A pruned quarter keeps its totals, whatever is left of its buckets.
	written = slices.DeleteFunc(slices.Clone(written), func(b ledger.Derived) bool { return b.Bucket < state.Pruned })
	for month := range byMonth(written, func(b ledger.Derived) ledger.Bucket { return b.Bucket }) {
		var quarters []int64
		for _, derived := range month {
			quarters = append(quarters, derived.Bucket.Quarter())
		}
		own := append(guard{passes.Witness{Pass: pass, Bucket: month[0].Bucket, Finished: true}}, state.Witnesses...)
		for some := range slices.Chunk(slices.Compact(quarters), quartersAtOnce) {
			sums, err := d.sumQuarters(ctx, some, own)
			if err == nil {
				err = d.ReplaceQuarters(ctx, max(version, pass), sums)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// sumQuarters takes the quarters in order.
func (d *Database) sumQuarters(ctx context.Context, quarters []int64, guard guard) ([]QuarterTotals, error) {
	sums := make([]QuarterTotals, len(quarters))
	for i, quarter := range quarters {
		sums[i].Quarter = quarter
	}
	source := bucketTotals(fmt.Sprintf("bucket >= %d AND bucket < %d AND intDiv(bucket, %d) IN %s AND %s",
		quarters[0]*bucketsPerQuarter, (quarters[len(quarters)-1]+1)*bucketsPerQuarter, bucketsPerQuarter, list(quarters), guard.buckets()))
	keys := requestlog.KeysAt(requestlog.ByKey)
	query := fmt.Sprintf("SELECT intDiv(ended_ns, %d) AS quarter, %s, %s FROM (%s) GROUP BY quarter, %[2]s",
		ledger.Quarter, requestlog.List(`"%"`, keys), requestlog.List(`sum("%")`, requestlog.Sums), source)
	var quarter int64
	var row requestlog.Row
	return sums, d.eachRow(ctx, query, nil, slices.Concat([]any{&quarter}, requestlog.Pointers(keys, &row), requestlog.Pointers(requestlog.Sums, &row)), func() error {
		i, _ := slices.BinarySearch(quarters, quarter)
		sums[i].Rows = append(sums[i].Rows, new(row))
		return nil
	})
}

// ReplaceQuarters stores totals at every grain.
func (d *Database) ReplaceQuarters(ctx context.Context, pass ledger.Cursor, quarters []QuarterTotals) error {
	var rows [][]any
	for _, grain := range ledger.Grains {
		for _, q := range quarters {
			totals := requestlog.NewTotals(requestlog.Grain(grain))
			for _, row := range append(q.Totals.Rows(), q.Rows...) {
				totals.Add(row)
			}
			rows = append(rows, append([]any{int64(grain), q.Quarter, int64(pass)}, totalsArrays(totals.Rows)...))
		}
	}
	return insert(ctx, d, "gputoll_totals", "grain, quarter, pass, "+totalsColumns, rows, slices.Clip)
}

// usedQuarters have requests. A quarter with other sightings only has a row too.
var usedQuarters = fmt.Sprintf(` FROM gputoll_totals FINAL WHERE grain = %d AND notEmpty(totals.requests)`, ledger.ByTeam)

// guardedQuarters adds the guard to a query that ends in a condition on gputoll_totals.
func (d *Database) guardedQuarters(ctx context.Context, query string, args ...any) ([]int64, error) {
	guard, err := d.guard(ctx)
	if err != nil {
		return nil, err
	}
	return d.numbers(ctx, query+" AND "+guard.quarters(), args...)
}

func (b backend) Used(ctx context.Context) (requestlog.Span, error) {
	bounds, err := b.guardedQuarters(ctx, `SELECT arrayJoin([min(quarter), if(count() = 0, 0, max(quarter) + 1)])`+usedQuarters)
	if err != nil {
		return requestlog.Span{}, err
	}
	return requestlog.SpanOf(ledger.QuarterStart(bounds[0]), ledger.QuarterStart(bounds[1])), nil
}

// UsedQuarters returns those in the range that have requests.
func (d *Database) UsedQuarters(ctx context.Context, within ledger.Range) ([]int64, error) {
	first, last := records.Quarters(within)
	return d.guardedQuarters(ctx, `SELECT quarter`+usedQuarters+` AND quarter BETWEEN ? AND ?`, first, last)
}

// passEpoch is 2025 in the microseconds that passes follow. Counted from there, a month of them adds up within 63 bits for decades.
const passEpoch = "1735689600000000"

// Revision implements ledger.Store.
func (d *Database) Revision(ctx context.Context, within ledger.Range) (ledger.Cursor, error) {
	first, last := records.Quarters(within)
	// Replicas refresh quarters in any order, so the highest version can stay while another quarter changes. The sum cannot.
	sum, err := d.guardedQuarters(ctx, `SELECT sum(greatest(1, pass - `+passEpoch+`)) FROM gputoll_totals FINAL WHERE grain = 0 AND quarter BETWEEN ? AND ?`, first, last)
	if err != nil {
		return 0, err
	}
	return ledger.Cursor(sum[0]), nil
}

// LastPass returns the latest pass that wrote totals.
func (d *Database) LastPass(ctx context.Context) (ledger.Cursor, error) {
	var pass int64
	err := d.oneRow(ctx, `SELECT max(pass) FROM gputoll_totals`, nil, &pass)
	return ledger.Cursor(pass), err
}
