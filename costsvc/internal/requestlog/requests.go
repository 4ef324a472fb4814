package requestlog

import (
	"context"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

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
	conditions, value, order := append(p.thresholdConditions(p.periods), ofEither(allOf(p.filterConditions(p.periods)))), "0", ""
	if query.Sort != "" {
		value = p.measureAcross(p.periods, query.Sort)
		if query.Descending {
			value = "-" + value
		}
		value, order = fmt.Sprintf("coalesce(%s, %d)", value, int64(math.MaxInt64)), "sort_value, "
	}
	if after := query.After; after != (Position{}) {
		conditions = append(conditions, fmt.Sprintf("(%s, r.ended_ns, r.started_ns, r.trace, r.span) > (%d, %d, %d, %s, %s)",
			value, after.Value, after.End, after.Start, l.sql.Bytes(string(after.Trace[:])), l.sql.Bytes(string(after.Span[:]))))
	}
	tail := "AND " + allOf(conditions) + " ORDER BY " + order + "r.ended_ns, r.ordinal"
	if query.Limit > 0 {
		tail += fmt.Sprintf(" LIMIT %d", query.Limit)
	}
	return l.rows(ctx, p.layout.Requests.Select(p.Span), value, tail, visit)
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

// HashID is the hash under which a store indexes an id. Different ids can share one.
func HashID(id string) uint32 { return uint32(xxhash.Sum64String(id)) }

// Find returns the newest requests with a trace, LiteLLM trace, call or response id.
func (l *Log) Find(ctx context.Context, id string, limit int) (found []*match.Request, err error) {
	layout, err := l.Layout(ctx)
	if err != nil {
		return nil, err
	}
	buckets, err := l.BucketsWithID(ctx, HashID(id))
	if err != nil {
		return nil, err
	}
	hasID := []string{fmt.Sprintf(l.sql.Has, column("other_ids"), l.sql.Text(id)), l.sql.Text(id) + " IN (r.response_id, r.call_id, r.litellm_trace_id)"}
	if trace, err := hex.DecodeString(id); err == nil && len(trace) == len(sighting.Ref{}.Trace) && id == strings.ToLower(id) {
		hasID = append(hasID, "r.trace = "+l.sql.Bytes(string(trace)))
	}
	buckets = slices.DeleteFunc(buckets, func(bucket int64) bool { return bucket*int64(BucketWidth) < layout.Requests.Since })
	for len(buckets) > 0 && len(found) < limit && err == nil {
		// Buckets that lie close together are read as one span.
		const reach = int64(Quarter / BucketWidth)
		n := 1
		for n < len(buckets) && buckets[n] > buckets[0]-reach {
			n++
		}
		tail := fmt.Sprintf("AND %s ORDER BY r.ended_ns DESC, r.ordinal DESC LIMIT %d", anyOf(hasID), limit-len(found))
		source := layout.Requests.Select(Span{buckets[n-1] * int64(BucketWidth), (buckets[0] + 1) * int64(BucketWidth)})
		err = l.rows(ctx, source, "0", tail, func(r *match.Request, _ Position) error { found = append(found, r); return nil })
		buckets = buckets[n:]
	}
	return found, err
}
