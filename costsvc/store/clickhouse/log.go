package clickhouse

import (
	"context"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
	"github.com/gputoll/gputoll/costsvc/ledger"
)

const allRequests, sampledRequests = "gputoll_request_rows", "gputoll_request_sample"

var dialect = &requestlog.Dialect{
	Text: literal, Bytes: literal, Int: "toInt64(%s)", Tuples: "%s",
	Has:     func(list, text string) string { return "has(" + list + ", " + literal(text) + ")" },
	IsEmpty: "empty(%s)", Unnest: " LEFT ARRAY JOIN %s AS item", Item: "item", JSON: "toJSONString(%s)",
	// quantilesExact rounds a rank down. Counted from the top, that is the nearest rank.
	Percentiles: "if(count(%s) = 0, '[]', toString(arrayMap(x -> -x, quantilesExact(0.5, 0.05, 0.01)(-(%[1]s)))))",
	ScanRows:    20_000_000, GroupRows: 2_000_000, StoredOneIn: sampleOneIn,

	Hex: "lower(hex(%s))", List: "%s", Money: "toDecimal128(%s, %d) / toInt64(1e%[2]d)",
	Time: "fromUnixTimestamp64Milli(intDiv(%s, 1000000), 'UTC')", Ended: "r.ended",
	JoinPrices: "ASOF LEFT JOIN (%s) AS %s ON %s AND r.ended_ns >= %[2]s.from_ns",
	Prices:     "SELECT " + requestlog.List(`"%"`, requestlog.SubjectFields) + ", " + pricesAs("prices.%s AS %[1]s") + " FROM gputoll_price_lists FINAL ARRAY JOIN prices",
	Requests:   currentRequests(allRequests, "true"), Totals: quarterTotals(ledger.ByKey, "true"),
}

func literal(text string) string {
	var sql strings.Builder
	for digits := range slices.Chunk([]byte(hex.EncodeToString([]byte(text))), 2) {
		sql.WriteString(`\x` + string(digits))
	}
	return "'" + sql.String() + "'"
}

func pricesAs(format string) string {
	var parts []string
	for _, name := range requestlog.PriceColumns {
		parts = append(parts, fmt.Sprintf(format, name))
	}
	return strings.Join(parts, ", ")
}

// currentRequests selects the rows that the latest markers, of those that meet a condition, stand for.
// Without identity, the server sorts the whole set of versions to try it on the indexes, which takes longer than the scan.
func currentRequests(table, markers string) string {
	return "SELECT *, ended FROM " + table + " WHERE is_request AND identity(version) IN " +
		"(SELECT version FROM gputoll_request_rows FINAL WHERE NOT is_request AND " + markers + ")"
}

func requestsIn(span requestlog.Span) string { return requestsOfMarkers(allRequests, span, "true") }

func requestsOfMarkers(table string, span requestlog.Span, condition string) string {
	markers := fmt.Sprintf("ended_ns >= %d AND ended_ns < %d AND %s", ledger.BucketOf(span.From).Start(), span.To, condition)
	return fmt.Sprintf("%s AND ended_ns >= %d AND ended_ns < %d", currentRequests(table, markers), span.From, span.To)
}

// requestsInWindows wants only the markers of the buckets that overlap a window, which makes the set of versions small.
func requestsInWindows(span requestlog.Span, in requestlog.Windows) string {
	if in.Slots != nil && in.Period == int64(ledger.BucketWidth) && in.Width == in.Period {
		inBuckets := fmt.Sprintf("intDiv(ended_ns, %d) IN %s", in.Period, list(in.Slots))
		return requestsOfMarkers(allRequests, span, inBuckets) + " AND " + inBuckets
	}
	table := allRequests
	if in.Slots == nil && in.Width*sampleOneIn <= in.Period {
		// Windows are shorter than a granule, so they spare no reading. Wider ones of the stored sample have as many requests.
		table, in.Width = sampledRequests, in.Width*sampleOneIn
	}
	phase := fmt.Sprintf("ended_ns %% %d", in.Period)
	if in.Period&(in.Period-1) == 0 {
		phase = fmt.Sprintf("bitAnd(ended_ns, %d)", in.Period-1) // dividing would be a third of a sample's time
	}
	overlaps := fmt.Sprintf("(ended_ns + %d) %% %d < %d", ledger.BucketWidth-1, in.Period, in.Width+int64(ledger.BucketWidth)-1)
	query := fmt.Sprintf("%s AND %s < %d", requestsOfMarkers(table, span, overlaps), phase, in.Width)
	if in.Slots != nil {
		query += fmt.Sprintf(" AND intDiv(ended_ns, %d) IN %s", in.Period, list(in.Slots))
	}
	return query
}

func unnested(table, time string, fields []*requestlog.Field, where string) string {
	return "SELECT " + time + " AS ended_ns, " + requestlog.List(`totals.% AS "%"`, fields) + " FROM " + table + " FINAL ARRAY JOIN totals WHERE " + where
}

func quarterTotals(grain ledger.Grain, where string) string {
	return unnested("gputoll_totals", fmt.Sprintf("quarter * %d", ledger.Quarter), requestlog.TotalFields, fmt.Sprintf("grain = %d AND %s", grain, where))
}

func bucketTotals(where string) string {
	return unnested("gputoll_bucket_totals", fmt.Sprintf("bucket * %d", ledger.BucketWidth), requestlog.TotalFields, where)
}

// backend implements requestlog.Backend.
type backend struct{ *Database }

func (b backend) Layout(ctx context.Context) (requestlog.Layout, error) {
	state, err := b.order.State(ctx)
	guard := guard(state.Witnesses)
	quarters := func(grain ledger.Grain) requestlog.Table {
		return requestlog.Table{Grain: requestlog.Grain(grain), Width: ledger.Quarter, Select: func(span requestlog.Span) string {
			return quarterTotals(grain, quartersIn(span)+" AND "+guard.quarters())
		}}
	}
	buckets := requestlog.Table{Grain: requestlog.ByKey, Width: ledger.BucketWidth, Select: func(span requestlog.Span) string {
		return bucketTotals(fmt.Sprintf("bucket >= %d AND bucket < %d AND %s", ledger.BucketOf(span.From), ledger.BucketOf(span.To), guard.buckets()))
	}}
	requests := requestlog.Table{Grain: requestlog.ByRequest, Since: state.Pruned.Start(), Select: func(span requestlog.Span) string {
		return requestsIn(span) + " AND " + guard.requests()
	}}
	inWindows := func(span requestlog.Span, in requestlog.Windows) string {
		return requestsInWindows(span, in) + " AND " + guard.requests()
	}
	hours := func(r rollup) requestlog.Table { return r.table(requests.Since, guard) }
	return requestlog.Layout{
		Totals:    []requestlog.Table{hours(hoursByTeam), hours(hoursByKey), quarters(ledger.ByTeam), quarters(ledger.ByKey), buckets},
		Summaries: []requestlog.Table{hours(anonymousHours), hours(hoursByOutcome)},
		Requests:  requests, RequestsIn: inWindows, SummariesLag: true,
	}, err
}

func (b backend) Query(ctx context.Context, query string, destinations []any, visit func() error) error {
	destinations = slices.Clone(destinations)
	for i, destination := range destinations {
		if id, isID := destination.([]byte); isID {
			destinations[i] = fixedID(id)
		}
	}
	return b.eachRow(ctx, query, nil, destinations, visit)
}

type fixedID []byte

// Scan implements sql.Scanner.
func (id fixedID) Scan(value any) error {
	bytes, _ := value.(string)
	if copy(id, bytes) != len(id) {
		return fmt.Errorf("an id has %d bytes and not %d", len(bytes), len(id))
	}
	return nil
}

func (b backend) BucketsWithID(ctx context.Context, hash uint32) ([]int64, error) {
	guard, err := b.guard(ctx)
	if err != nil {
		return nil, err
	}
	return b.numbers(ctx, fmt.Sprintf(`SELECT DISTINCT bucket FROM gputoll_request_ids WHERE hash = %d AND %s ORDER BY bucket DESC`, hash, guard.requests()))
}

func (b backend) ClosedMonths(ctx context.Context) ([]string, error) {
	return b.order.ClosedMonths(ctx)
}

func (b backend) ReplacePrices(ctx context.Context, lists []requestlog.PriceList) error {
	pass, err := b.order.Next(ctx)
	if err != nil {
		return err
	}
	var price requestlog.Price
	prices := newBlock(price.Pointers())
	columns := "pass, " + requestlog.List(`%`, requestlog.SubjectFields) + ", " + pricesAs("`prices.%s`")
	return insert(ctx, b.Database, "gputoll_price_lists", columns, lists, func(list requestlog.PriceList) []any {
		for _, price = range list.Prices {
			prices.add()
		}
		return slices.Concat([]any{int64(pass)}, requestlog.Pointers(requestlog.SubjectFields, list.Subject), prices.arrays())
	})
}
