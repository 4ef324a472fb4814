package clickhouse

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
	"github.com/gputoll/gputoll/costsvc/ledger"
)

const bucketsPerDay = int64(24 * time.Hour / ledger.BucketWidth)

// upgrade copies the blobs of schema 1 into rows, a day at a time, and carries on where an earlier start stopped.
// It derives nothing anew, so no closed month gains a correction.
func (d *Database) upgrade(ctx context.Context) error {
	if due, err := d.hasTable(ctx, "gputoll_requests"); err != nil || !due {
		return err
	}
	days, err := d.numbers(ctx, `SELECT DISTINCT intDiv(bucket, ?) AS day FROM gputoll_requests ORDER BY day`, bucketsPerDay)
	if err != nil {
		return err
	}
	for _, day := range days {
		first, end := ledger.Bucket(day*bucketsPerDay), ledger.Bucket((day+1)*bucketsPerDay)
		if err := d.upgradeDay(ctx, first, end); err != nil {
			return fmt.Errorf("copying the requests into rows: %w", err)
		}
		if err := d.addWorkToQuarters(ctx, first, end); err != nil {
			return fmt.Errorf("adding up the copied requests: %w", err)
		}
	}
	anySize := clickhouse.Context(ctx, clickhouse.WithSettings(clickhouse.Settings{"max_table_size_to_drop": 0}))
	return d.apply(anySize, `DROP TABLE IF EXISTS gputoll_requests {{on_cluster}} SYNC`)
}

func (d *Database) upgradeDay(ctx context.Context, first, end ledger.Bucket) error {
	if same, err := d.isCopied(ctx, first, end); err != nil || same {
		return err
	}
	date := time.Unix(0, first.Start()).UTC().Format(time.DateOnly)
	slog.InfoContext(ctx, "Copying the ledger's requests into rows", "day", date)
	const requestsAtOnce = 200_000
	var bucket, count, held int64
	bounds := []int64{int64(first)}
	err := d.eachRow(ctx, `SELECT bucket, count FROM gputoll_requests FINAL WHERE bucket >= ? AND bucket < ? ORDER BY bucket`,
		[]any{int64(first), int64(end)}, []any{&bucket, &count}, func() error {
			if held += count; held >= requestsAtOnce {
				bounds, held = append(bounds, bucket+1), 0
			}
			return nil
		})
	for bounds = append(bounds, int64(end)); err == nil && len(bounds) > 1; bounds = bounds[1:] {
		err = d.copyBlobs(ctx, bounds[0], bounds[1])
	}
	if err != nil {
		return err
	}
	if same, err := d.isCopied(ctx, first, end); err != nil || same {
		return err
	}
	return fmt.Errorf("storage.clickhouse: the rows of %s (UTC) do not add up to that day's totals, which are intact: stop any earlier release, and start again", date)
}

// addWorkToQuarters adds a day's quarters up again, with the sums that schema 1 lacked. Pruned ones stay as they are.
func (d *Database) addWorkToQuarters(ctx context.Context, first, end ledger.Bucket) error {
	state, err := d.order.State(ctx)
	if err != nil {
		return err
	}
	quarters, err := d.numbers(ctx, `SELECT DISTINCT intDiv(bucket, ?) AS quarter FROM gputoll_bucket_totals WHERE bucket >= ? AND bucket < ? ORDER BY quarter`,
		bucketsPerQuarter, int64(max(first, state.Pruned)), int64(end))
	if err != nil || len(quarters) == 0 {
		return err
	}
	version, err := d.order.Next(ctx)
	if err != nil {
		return err
	}
	sums, err := d.sumQuarters(ctx, quarters, nil)
	if err != nil {
		return err
	}
	return d.ReplaceQuarters(ctx, version, sums)
}

func (d *Database) copyBlobs(ctx context.Context, first, end int64) error {
	var bucket, pass, latest int64
	var data []byte
	var buckets []ledger.Derived
	err := d.eachRow(ctx, `SELECT bucket, pass, data FROM gputoll_requests WHERE bucket >= ? AND bucket < ? ORDER BY bucket, pass DESC LIMIT 1 BY bucket`,
		[]any{first, end}, []any{&bucket, &pass, &data}, func() error {
			requests, err := ledger.Packed(data).Unpack()
			buckets, latest = append(buckets, ledger.Derive(ledger.Bucket(bucket), requests)), max(latest, pass)
			return err
		})
	if err != nil {
		return err
	}
	return d.writeBuckets(ctx, ledger.Cursor(latest), buckets)
}

// firstTotals are the columns of the nested table in schema 1.
var firstTotals = strings.Fields(`team team_alias model public_model provider service key key_alias key_owner served gateway_priced gateway
	requests failed cache_hits missing_usage missing_successes flagged input_tokens cached_tokens output_tokens reasoning_tokens gateway_nano_usd gateway_zero`)

// isCopied reports whether the rows and the new totals of some buckets both add up to the old totals.
func (d *Database) isCopied(ctx context.Context, first, end ledger.Bucket) (bool, error) {
	within := fmt.Sprintf("bucket >= %d AND bucket < %d", first, end)
	old := "SELECT " + requestlog.List(`totals.% AS "%"`, requestlog.Where(func(f *requestlog.Field) bool { return slices.Contains(firstTotals, f.Column) }))
	for _, later := range requestlog.TotalFields {
		if !slices.Contains(firstTotals, later.Column) {
			old += fmt.Sprintf(`, (SELECT any("%s") FROM gputoll_request_rows WHERE false) AS "%[1]s"`, later.Column) // the zero of its type
		}
	}
	want := make(ledger.Totals)
	if err := d.add(ctx, want, ledger.ByKey, old+" FROM gputoll_requests FINAL ARRAY JOIN totals WHERE "+within); err != nil {
		return false, err
	}
	for _, copied := range []string{bucketTotals(within), requestsIn(requestlog.Span{From: first.Start(), To: end.Start()})} {
		got := make(ledger.Totals)
		if err := d.add(ctx, got, ledger.ByKey, copied); err != nil || !maps.EqualFunc(want, got, func(a, b *ledger.Counts) bool { return a.WithoutWork() == b.WithoutWork() }) {
			return false, err
		}
	}
	return true, nil
}
