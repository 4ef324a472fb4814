package requestlog

import (
	"context"
	"encoding/base64"
	"fmt"
	"slices"

	"github.com/gputoll/gputoll/internal/disk/wire"
	"github.com/gputoll/gputoll/internal/model/match"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

// Position is a request's place in a list.
type Position struct {
	sighting.ID
	// Value is that of the measure by which the list is sorted.
	Value int64
}

// Fields implements wire.Record.
func (p *Position) Fields(c *wire.Codec) {
	p.ID.Fields(c)
	c.Int(&p.Value)
}

// Token returns the position as text for a URL.
func (p Position) Token() string {
	return base64.RawURLEncoding.EncodeToString(new(wire.Codec).Append(nil, &p))
}

// ParseToken is the inverse of Token. An empty one stands before all requests.
func ParseToken(token string) (p Position, err error) {
	record, err := base64.RawURLEncoding.DecodeString(token)
	if err == nil && token != "" {
		_, err = new(wire.Codec).Next(string(record), &p)
	}
	if err != nil {
		return p, QueryError("after must be the value of next from the page before")
	}
	return p, nil
}

// RequestsQuery lists a selection. Requests whose measure is unknown come last, and ties oldest first.
type RequestsQuery struct {
	Selection
	// Sort is "" for oldest first.
	Sort       Measure
	Descending bool
	After      Position
	// Limit is 0 for all.
	Limit int
}

// Requests visits the requests in order, until visit returns an error.
func (l *Log) Requests(ctx context.Context, query RequestsQuery, visit func(*match.Request, Position) error) error {
	p, err := l.plan(ctx, query.Selection, needs{grain: ByRequest, prices: query.Sort == Cost})
	if err != nil {
		return err
	}
	if query.Sort == "" {
		p.Span.From = max(p.Span.From, query.After.End)
	}
	if p.Span.isEmpty() {
		return nil
	}
	// A store with a zone map has its rows in the order of time, and needs no shortcut for that.
	if (query.Sort != "" || p.layout.Peaks == nil) && query.Limit > 0 && query.Limit < maxSlots && p.buckets == nil {
		shortcut := l.byZoneMap
		if p.layout.Peaks == nil {
			shortcut = l.byKeys
		}
		if done, err := shortcut(ctx, p, query, visit); done || err != nil {
			return err
		}
	}
	return l.list(ctx, p, query, visit)
}

// byKeys sorts by a few columns, and then reads whole rows from the page's buckets alone.
// It visits nothing if the page has changed in between.
func (l *Log) byKeys(ctx context.Context, p *plan, query RequestsQuery, visit func(*match.Request, Position) error) (done bool, err error) {
	var last Position
	narrowed := *p
	value, tail := l.order(p, query)
	head := "SELECT r.ended_ns, " + fmt.Sprintf(l.sql.Int, value) + " AS sort_value"
	err = l.Query(ctx, union([]string{p.requests(p.Span)}, head, "WHERE "+isRequest+" "+tail), []any{&last.End, &last.Value}, func() error {
		narrowed.buckets = append(narrowed.buckets, last.End/int64(BucketWidth))
		return nil
	})
	found := len(narrowed.buckets)
	if err != nil || found == 0 {
		return true, err
	}
	slices.Sort(narrowed.buckets)
	narrowed.buckets = slices.Compact(narrowed.buckets)
	page, err := l.page(ctx, &narrowed, query)
	if err != nil || len(page) != found || page[found-1].Value != last.Value || page[found-1].End != last.End {
		return false, err
	}
	return true, page.each(visit)
}

// page is a list that is held back until it is known to be the right one.
type page []listed

type listed struct {
	request *match.Request
	Position
}

func (l *Log) page(ctx context.Context, p *plan, query RequestsQuery, conditions ...string) (all page, err error) {
	err = l.list(ctx, p, query, func(r *match.Request, at Position) error { all = append(all, listed{r, at}); return nil }, conditions...)
	return all, err
}

func (p page) each(visit func(*match.Request, Position) error) error {
	for _, item := range p {
		if err := visit(item.request, item.Position); err != nil {
			return err
		}
	}
	return nil
}

func (l *Log) list(ctx context.Context, p *plan, query RequestsQuery, visit func(*match.Request, Position) error, conditions ...string) error {
	value, tail := l.order(p, query)
	return l.rows(ctx, p.requests(p.Span), value, "AND "+allOf(conditions)+" "+tail, visit)
}

// order returns the SQL of sort_value, and of the further conditions, the order and the limit.
func (l *Log) order(p *plan, query RequestsQuery) (value, tail string) {
	conditions, value, order := p.requestConditions(), "0", ""
	if query.Sort != "" {
		value = p.measureAcross(p.periods, query.Sort)
		if query.Descending {
			value = "-" + value
		}
		value, order = fmt.Sprintf("coalesce(%s, %d)", value, int64(unknownLast)), "sort_value, "
	}
	if after := query.After; after != (Position{}) {
		conditions = append(conditions, fmt.Sprintf("(%s, r.ended_ns, r.started_ns, r.trace, r.span) > (%d, %d, %d, %s, %s)",
			value, after.Value, after.End, after.Start, l.sql.Bytes(string(after.Trace[:])), l.sql.Bytes(string(after.Span[:]))))
	}
	tail = "AND " + allOf(conditions) + " ORDER BY " + order + "r.ended_ns, r.ordinal"
	if query.Limit > 0 {
		tail += fmt.Sprintf(" LIMIT %d", query.Limit)
	}
	return value, tail
}

func (l *Log) rows(ctx context.Context, source, value, tail string, visit func(*match.Request, Position) error) error {
	var row Row
	var sorted int64
	head := "SELECT " + List(`r."%"`, Fields) + ", " + fmt.Sprintf(l.sql.Int, value) + " AS sort_value"
	return l.Query(ctx, union([]string{source}, head, "WHERE "+isRequest+" "+tail), append(Pointers(Fields, &row), &sorted), func() error {
		for _, list := range []*[]string{&row.OtherIDs, &row.Caller.Tags} {
			if len(*list) == 0 {
				*list = nil
			}
		}
		return visit(row.AsRequest(), Position{row.ID, sorted})
	})
}

// Stored visits the requests in a span, oldest first, whether or not their time counts as pruned.
func (l *Log) Stored(ctx context.Context, span Span, visit func(*match.Request) error) error {
	layout, err := l.Layout(ctx)
	if err != nil {
		return err
	}
	return l.rows(ctx, layout.Requests.Select(span), "0", "ORDER BY r.ended_ns, r.ordinal", func(r *match.Request, _ Position) error { return visit(r) })
}
