package requestlog

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/internal/model/match"
)

// ReplicaQuery counts the requests of a short span by subject and replica, before a cut and from then on.
type ReplicaQuery struct {
	Span Span
	Cut  int64
	// Limit returns the time past which a request is slow by Queue, FirstToken or TimePerToken, or 0 for none. It may be nil.
	Limit func(Measure, pricing.Subject) time.Duration
}

// TimePerToken is the time between output tokens. Only ByReplica takes it.
const TimePerToken Measure = "per_token"

// Slow counts the requests that have a timing and a limit for it, and those past the limit.
type Slow struct{ Timed, Past int64 }

// ReplicaCounts are those of one subject on one replica, which is "" without an engine's span.
type ReplicaCounts struct {
	pricing.Subject
	Replica string
	// Gateway is false where only the engine reported, and Recent is set from the cut on.
	Gateway, Recent bool
	// Succeeded leaves out cache hits. A request that two engines served counts at each.
	Succeeded                   int64
	Queue, FirstToken, PerToken Slow
	// Last is when the latest ended.
	Last time.Time
}

// ByReplica reads each request of the span once.
func (l *Log) ByReplica(ctx context.Context, query ReplicaQuery) (all []ReplicaCounts, err error) {
	p, err := l.plan(ctx, Selection{Span: query.Span}, needs{grain: ByRequest})
	if err == nil && query.Limit != nil {
		p.subjects, err = l.distinct(ctx, p.layout, query.Span, SubjectFields)
	}
	if err != nil {
		return nil, err
	}
	count := func(condition string) string {
		return fmt.Sprintf(l.sql.Int, "sum(CASE WHEN "+condition+" THEN 1 ELSE 0 END)")
	}
	var row Row
	var counts ReplicaCounts
	var recent, last int64
	fields := slices.Concat(SubjectFields, columns("gateway", "instance"))
	var keys []string
	for _, field := range fields {
		keys = append(keys, field.expression())
	}
	keys = append(keys, fmt.Sprintf(l.sql.Int, fmt.Sprintf("CASE WHEN r.ended_ns >= %d THEN 1 ELSE 0 END", query.Cut)))
	aggregates := []string{"max(r.ended_ns)", count(column("status") + " = " + l.sql.Text(string(match.StatusOK)))}
	destinations := append(Pointers(fields, &row), &recent, &last, &counts.Succeeded)
	for measure, slow := range map[Measure]*Slow{Queue: &counts.Queue, FirstToken: &counts.FirstToken, TimePerToken: &counts.PerToken} {
		limit := l.sql.lookup(SubjectFields, p.subjects, func(r *Row) string { return strconv.FormatInt(int64(query.Limit(measure, r.Subject())), 10) }, "0")
		timed := fmt.Sprintf("%s AND r.%s_ns > 0 AND (%s) > 0", isRequest, measure, limit)
		aggregates = append(aggregates, count(timed), count(fmt.Sprintf("%s AND r.%s_ns > (%s)", timed, measure, limit)))
		destinations = append(destinations, &slow.Timed, &slow.Past)
	}
	g := &grouping{plan: p, log: l}
	err = g.query(ctx, p.periods, []string{p.layout.Requests.Select(query.Span)}, keys, aggregates, destinations, func() error {
		counts.Subject, counts.Replica, counts.Gateway, counts.Recent, counts.Last = row.Subject(), row.Replica, row.Gateway, recent == 1, time.Unix(0, last)
		all = append(all, counts)
		return nil
	})
	return all, err
}
