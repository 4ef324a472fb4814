// Package requestlog keeps requests as rows and asks SQL questions about them, the same on every store.
// The database filters, sorts and groups; prices are applied to what it returns.
package requestlog

import (
	"context"
	"fmt"
	"time"

	"github.com/gputoll/gputoll/internal/model/match"
)

const (
	// BucketWidth is the time whose requests are replaced together.
	BucketWidth = 5 * time.Second
	// Quarter is the shortest time whose totals are kept for ever.
	Quarter = 15 * time.Minute
)

// Span is a stretch of time in Unix nanoseconds that includes From and not To.
type Span struct{ From, To int64 }

// SpanOf converts two times.
func SpanOf(from, to time.Time) Span { return Span{from.UnixNano(), to.UnixNano()} }

func (s Span) isEmpty() bool { return s.From >= s.To }

func (s Span) intersect(other Span) Span { return Span{max(s.From, other.From), min(s.To, other.To)} }

// Table is one place where a store has counts.
type Table struct {
	Grain Grain
	// Width is the time that one row of totals covers. It is 0 for the requests themselves.
	Width time.Duration
	// Since is the time from which the table is complete.
	Since int64
	// Anonymous marks a table that has nothing of the callers.
	Anonymous bool
	// Select returns a query for the rows in a span, with the grain's columns. A total's ended_ns is where its time begins.
	Select func(Span) string
}

// Layout is what a store holds at one moment.
type Layout struct {
	// Totals are ordered from the cheapest to read to the dearest.
	Totals   []Table
	Requests Table
	// RequestsIn is Requests.Select for those that ended in some windows. Without Slots, any fixed sample at their rate will do.
	RequestsIn func(Span, Windows) string
	// Summaries are totals at ByOutcome, in the order of Totals. They and Peaks are optional.
	Summaries []Table
	Peaks     *ZoneMap
	// SummariesLag is set where they read single requests for the latest time, and so are no stand-in for Totals.
	SummariesLag bool
	// EndUsers, if the store has an index of them, returns a query for the end_user and ended_ns of a span's requests that have one.
	EndUsers func(Span) string
}

// Backend is a store's side of the log.
type Backend interface {
	Layout(ctx context.Context) (Layout, error)
	// Query scans every row into the same destinations, which are of the types that Field.Pointer returns, and calls visit.
	Query(ctx context.Context, query string, destinations []any, visit func() error) error
	// Used returns a span that covers all requests.
	Used(ctx context.Context) (Span, error)
	// BucketsWithID returns at least the buckets that have a request with the hash among its ids, newest first.
	BucketsWithID(ctx context.Context, hash uint32) ([]int64, error)
	// BucketsWithSightings returns those from first to last, in order.
	BucketsWithSightings(ctx context.Context, first, last int64) ([]int64, error)
	// EngineKeys is ledger.Store's Keys, for named keys that all stand for engines' ids. A store may keep those few apart.
	EngineKeys(ctx context.Context, first, last int64, named []match.Key, visit func(bucket int64, keys []byte)) error
	// ClosedMonths returns their names, in order.
	ClosedMonths(ctx context.Context) ([]string, error)
	// ReplacePrices stores all prices of some subjects.
	ReplacePrices(ctx context.Context, lists []PriceList) error
	// RewriteSightings replaces the data of each stored chunk for which rewrite returns any.
	RewriteSightings(ctx context.Context, rewrite func(data []byte) ([]byte, error)) error
	// Erase empties a text field wherever it has one of the values, and leaves no copy of them or of rewritten sightings on disk.
	Erase(ctx context.Context, field *Field, values []string) error
}

// Log is the requests of one store. It is safe for concurrent use.
type Log struct {
	Backend
	sql    *Dialect
	prices publisher
}

// New returns the log of a store.
func New(backend Backend, dialect *Dialect) *Log { return &Log{Backend: backend, sql: dialect} }

// QueryError is a question that cannot be answered as it was put.
type QueryError string

func (e QueryError) Error() string { return string(e) }

// RequireRequests refuses a time whose requests are pruned, where an answer would be silently short.
func (l Layout) RequireRequests(from int64) error {
	if from < l.Requests.Since {
		return QueryError(fmt.Sprintf("single requests before %s are past request_retention: ask from then on",
			time.Unix(0, l.Requests.Since).UTC().Format(time.RFC3339)))
	}
	return nil
}

// cover returns queries that have between them the rows of a span, from the cheapest of the tables that are usable.
func (l Layout) cover(span Span, usable func(Table) bool) []string {
	// Where the requests are gone, a bound moves back to its quarter, so that neighbouring spans still add up.
	for _, bound := range []*int64{&span.From, &span.To} {
		if *bound < l.Requests.Since {
			*bound -= *bound % int64(Quarter)
		}
	}
	var queries []string
	left := []Span{span}
	for _, table := range l.Totals {
		if !usable(table) {
			continue
		}
		var edges []Span
		for _, part := range left {
			width := int64(table.Width)
			whole := Span{(max(part.From, table.Since) + width - 1) / width * width, part.To / width * width}
			if whole.isEmpty() {
				edges = append(edges, part)
			} else {
				queries, edges = append(queries, table.Select(whole)), append(edges, Span{part.From, whole.From}, Span{whole.To, part.To})
			}
		}
		left = edges
	}
	for _, part := range left {
		if !part.isEmpty() {
			queries = append(queries, l.Requests.Select(part))
		}
	}
	return queries
}

// Totals adds up the requests that ended in a span.
func (l *Log) Totals(ctx context.Context, span Span, grain Grain) ([]*Row, error) {
	layout, err := l.Layout(ctx)
	if err != nil {
		return nil, err
	}
	return l.Sum(ctx, grain, layout.cover(span, func(t Table) bool { return t.Grain >= grain })...)
}

// Sum adds up the rows of some queries.
func (l *Log) Sum(ctx context.Context, grain Grain, sources ...string) ([]*Row, error) {
	if len(sources) == 0 {
		return nil, nil
	}
	keys, totals := List(`r."%"`, KeysAt(grain)), NewTotals(grain)
	var row Row
	err := l.Query(ctx, union(sources, "SELECT "+keys+", "+List(`sum(r."%")`, Sums), "GROUP BY "+keys),
		append(Pointers(KeysAt(grain), &row), Pointers(Sums, &row)...), func() error { totals.Add(&row); return nil })
	return totals.Rows, err
}
