package requestlog

import (
	"context"
	"slices"
	"time"
)

// BreakdownQuery adds up a selection by subject, for a caller that needs more of each sum than its cost.
type BreakdownQuery struct {
	Selection
	// Columns are further ones to keep apart.
	Columns []string
	Hourly  bool
}

// Breakdown visits each sum with the first instant that it covers. No sum spans a change of price. The row is used again.
func (l *Log) Breakdown(ctx context.Context, query BreakdownQuery, visit func(sum *Row, from time.Time)) error {
	need, fields := needs{prices: true}, slices.Concat(SubjectFields, columns(query.Columns...))
	if query.Hourly {
		need.groups = []string{"hour"}
	}
	var keys []string
	for _, field := range fields {
		keys, need.grain = append(keys, column(field.Column)), max(need.grain, field.Grain)
	}
	p, err := l.plan(ctx, query.Selection, need)
	if err != nil {
		return err
	}
	g := &grouping{plan: p, log: l, current: make([]groupValue, len(p.groups))}
	var sum Row
	for _, in := range p.periods {
		sources := g.layout.cover(in.Span, func(table Table) bool { return g.usable(table, in) })
		if len(sources) == 0 {
			continue
		}
		err := g.query(ctx, []period{in}, sources, keys, []string{List(`sum(r."%")`, Sums)}, Pointers(slices.Concat(fields, Sums), &sum), func() error {
			from := in.From
			if query.Hourly {
				from = max(from, g.current[0].time)
			}
			visit(&sum, time.Unix(0, from))
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
