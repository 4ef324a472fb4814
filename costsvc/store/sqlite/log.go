package sqlite

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/store/internal/logreader"
	"github.com/gputoll/gputoll/costsvc/store/records"
)

// The views use only what a plain sqlite3 has.
var dialect = &requestlog.Dialect{
	Text:  func(text string) string { return fmt.Sprintf("CAST(x'%x' AS TEXT)", text) },
	Bytes: func(bytes string) string { return fmt.Sprintf("x'%x'", bytes) },
	Int:   "%s", Tuples: "VALUES %s",
	Has: has, IsEmpty: "%s IS NULL",
	Unnest: " LEFT JOIN json_each(%s) AS item", Item: "coalesce(item.value, '')", JSON: "coalesce(%s, '[]')",
	Percentiles: percentilesFunction + "(%s)", ScanRows: 250_000, GroupRows: 64_000,

	Hex: "lower(hex(%s))", List: "coalesce(%s, '[]')", Money: "(%s) / 1e%d",
	Time:  timeText,
	Ended: fmt.Sprintf(timeText, "r.ended_ns"),
	// A measured pool has a price for each day, so the latest is sought and not the range.
	JoinPrices: "LEFT JOIN (%s) AS %s ON %s AND %[2]s.from_ns = (SELECT max(from_ns) FROM prices AS %[2]s WHERE %[3]s AND from_ns <= r.ended_ns)",
	Prices:     "SELECT * FROM prices", Requests: allRequests, Totals: quartersByKey.query(),
}

// has first seeks the text as appendValues spells it, which spares most lists the parsing.
func has(list, text string) string {
	quoted, _ := json.Marshal(text) // texts always marshal
	return fmt.Sprintf("(%s IS NOT NULL AND instr(%[1]s, CAST(x'%x' AS TEXT)) > 0 AND EXISTS (SELECT 1 FROM json_each(%[1]s) WHERE value = CAST(x'%[3]x' AS TEXT)))", list, quoted, text)
}

const (
	timeText    = "datetime(%[1]s / 1000000000, 'unixepoch') || printf('.%%03d', %[1]s / 1000000 %% 1000)"
	allRequests = "SELECT * FROM request_rows CROSS JOIN dimensions ON id = dimensions_id"
)

// backend implements requestlog.Backend.
type backend struct{ *Store }

func (b backend) Layout(ctx context.Context) (layout requestlog.Layout, err error) {
	layout.Requests = requestlog.Table{Grain: requestlog.ByRequest, Select: func(span requestlog.Span) string {
		return fmt.Sprintf("%s WHERE ended_ns >= %d AND ended_ns < %d", allRequests, span.From, span.To)
	}}
	layout.RequestsIn, layout.Peaks = requestsIn, &requestlog.ZoneMap{Slots: peaksIn, Requests: requestsWithPeaks}
	layout.EndUsers = func(span requestlog.Span) string {
		return fmt.Sprintf("SELECT end_user, ended_ns FROM request_rows INDEXED BY request_rows_by_end_user WHERE end_user <> '' AND ended_ns >= %d AND ended_ns < %d", span.From, span.To)
	}
	var recent ledger.Bucket
	err = b.Reader.QueryRowContext(ctx, `SELECT (SELECT position FROM cursors WHERE name = ?), coalesce((SELECT position FROM cursors WHERE name = ?), 0)`,
		string(records.Pruned), string(recentFrom)).Scan(&layout.Requests.Since, &recent)
	for _, r := range rollups {
		table := requestlog.Table{Grain: r.grain, Width: r.width, Select: r.within}
		if r == bucketsByKey {
			table.Since = recent.Start()
		}
		layout.Totals = append(layout.Totals, table)
	}
	for _, s := range summaries {
		layout.Summaries = append(layout.Summaries, s.table(layout.Requests.Since))
	}
	return layout, err
}

// requestsIn seeks to each window.
func requestsIn(span requestlog.Span, in requestlog.Windows) string {
	slots := in.Slots
	for slot := span.From / in.Period; in.Slots == nil && slot*in.Period < span.To; slot++ {
		slots = append(slots, slot)
	}
	list, _ := json.Marshal(slots) // numbers always marshal
	return requestsInSlots(span, fmt.Sprintf(`SELECT value AS slot FROM json_each('%s')`, list), in.Period, in.Width)
}

// requestsInSlots names the primary key. Under a filter, SQLite would otherwise first build an index of the whole table.
func requestsInSlots(span requestlog.Span, slots string, period, width int64) string {
	return fmt.Sprintf(`SELECT request_rows.*, dimensions.* FROM (%s)
		CROSS JOIN request_rows INDEXED BY sqlite_autoindex_request_rows_1 ON ended_ns >= max(%d, slot * %d) AND ended_ns < min(%d, slot * %[3]d + %[5]d)
		CROSS JOIN dimensions ON dimensions.id = dimensions_id`, slots, span.From, period, span.To, width)
}

func (b backend) Query(ctx context.Context, query string, destinations []any, visit func() error) error {
	return records.EachRow(ctx, b.Reader, query, nil, scanners(destinations), visit)
}

// scanners adapts the places of lists and ids.
func scanners(pointers []any) []any {
	pointers = slices.Clone(pointers)
	for i, pointer := range pointers {
		switch p := pointer.(type) {
		case *[]string:
			pointers[i] = (*jsonList)(p)
		case []byte:
			pointers[i] = fixedID(p)
		}
	}
	return pointers
}

type jsonList []string

// Scan implements sql.Scanner.
func (l *jsonList) Scan(value any) error {
	*l = nil
	if text, isText := value.(string); isText {
		return json.Unmarshal([]byte(text), l)
	}
	return nil
}

type fixedID []byte

// Scan implements sql.Scanner.
func (id fixedID) Scan(value any) error {
	bytes, _ := value.([]byte)
	if copy(id, bytes) != len(id) {
		return fmt.Errorf("an id has %d bytes and not %d", len(bytes), len(id))
	}
	return nil
}

// appendValues appends what some places hold, as arguments of a statement.
func appendValues(args, pointers []any) []any {
	for _, pointer := range pointers {
		switch p := pointer.(type) {
		case *string:
			args = append(args, *p)
		case *int64:
			args = append(args, *p)
		case *bool:
			args = append(args, *p)
		case *[]string:
			if args = append(args, nil); len(*p) > 0 {
				text, _ := json.Marshal(*p) // texts always marshal
				args[len(args)-1] = string(text)
			}
		default:
			args = append(args, p)
		}
	}
	return args
}

func placeholders(n int) string { return "(?" + strings.Repeat(", ?", n-1) + ")" }

func (b backend) ClosedMonths(ctx context.Context) ([]string, error) {
	return logreader.ClosedMonths(ctx, b.Reader)
}

func (b backend) ReplacePrices(ctx context.Context, lists []requestlog.PriceList) error {
	subject := requestlog.List(`"%"`, requestlog.SubjectFields)
	return records.InTransaction(ctx, b.Writer, func(tx *sql.Tx) error {
		for _, list := range lists {
			key := slices.Clip(appendValues(nil, requestlog.Pointers(requestlog.SubjectFields, list.Subject)))
			//nolint:gosec // the names are those of the field table
			if _, err := tx.ExecContext(ctx, `DELETE FROM prices WHERE (`+subject+`) = `+placeholders(len(key)), key...); err != nil {
				return err
			}
			for _, price := range list.Prices {
				args := appendValues(key, price.Pointers())
				//nolint:gosec // likewise
				_, err := tx.ExecContext(ctx, `INSERT INTO prices (`+subject+`, `+strings.Join(requestlog.PriceColumns, ", ")+`) VALUES `+placeholders(len(args)), args...)
				if err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// createViews makes them anew where the field table has changed them.
func (s *Store) createViews(ctx context.Context) error {
	for _, view := range dialect.Views() {
		var current bool
		definition := "CREATE VIEW " + view.Name + " AS " + view.Query
		err := s.Reader.QueryRowContext(ctx, `SELECT EXISTS (SELECT 1 FROM sqlite_schema WHERE sql = ?)`, definition).Scan(&current)
		if err == nil && !current {
			err = records.InTransaction(ctx, s.Writer, func(tx *sql.Tx) error {
				_, err := tx.ExecContext(ctx, "DROP VIEW IF EXISTS "+view.Name+"; "+definition)
				return err
			})
		}
		if err != nil {
			return err
		}
	}
	return nil
}
