package requestlog

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"
)

// BreakdownQuery adds up a selection by subject, for a caller that needs more of each sum than its cost.
type BreakdownQuery struct {
	Selection
	// Columns are further ones to keep apart.
	Columns []string
	// Step keeps apart the steps of the local clock, unless it is 0. It divides a day.
	Step time.Duration
	// Group, unless "", is a dimension of which each of the Values is kept apart, and all others are taken together.
	Group  string
	Values []string
	// OneIn is as in UsageQuery.
	OneIn int64
}

// Part is one sum of a breakdown. It spans no change of price.
type Part struct {
	*Row
	// From is the first instant that it covers.
	From time.Time
	// Value is its place among the query's Values, or their number for any other.
	Value int
	Basis *Basis
}

// Breakdown visits each sum. The row is used again.
func (l *Log) Breakdown(ctx context.Context, query BreakdownQuery, visit func(Part)) error {
	need, further := needs{prices: true}, columns(query.Columns...)
	if query.Step > 0 {
		need.derived = append(need.derived, stepOf(query.Step))
	}
	if query.Group != "" {
		group, err := dimensionNamed(query.Group, (*dimension).isGroup)
		if err != nil {
			return err
		}
		need.derived = append(need.derived, group.among(query.Values))
	}
	for _, field := range further {
		need.grain, need.callers = max(need.grain, field.Grain), need.callers || !field.IsAnonymous()
	}
	p, err := l.plan(ctx, query.Selection, need)
	if err != nil {
		return err
	}
	// What all subjects have in common is no key. That leaves out only a subject that was first settled since the plan.
	varying, constant := l.sql.factor(SubjectFields, p.subjects)
	g := &grouping{plan: p, log: l, current: make([]groupValue, len(p.groups)), conditions: constant, oneIn: query.OneIn}
	var sum Row
	if len(p.subjects) > 0 {
		sum.SetSubject(p.subjects[0].Subject())
	}
	fields := slices.Concat(varying, further)
	var keys []string
	for _, field := range fields {
		keys = append(keys, column(field.Column))
	}
	for _, in := range p.periods {
		sources := g.sources(in)
		if len(sources) == 0 {
			continue
		}
		err := g.query(ctx, []period{in}, sources, keys, []string{g.sums()}, Pointers(slices.Concat(fields, Sums), &sum), func() (err error) {
			part := Part{Row: &sum, From: in.start(), Basis: in.basis}
			if query.Step > 0 {
				part.From = time.Unix(0, max(in.From, g.current[0].time))
			}
			if query.Group != "" {
				part.Value, err = strconv.Atoi(g.current[len(g.current)-1].text)
			}
			visit(part)
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// among returns a dimension whose values are the places of d's in a list.
func (d *dimension) among(values []string) *dimension {
	folded := *d
	folded.value = func(p *plan, in period) string {
		other := fmt.Sprintf("'%d'", len(values))
		if len(values) == 0 {
			return other
		}
		sql := "CASE " + d.value(p, in)
		for i, value := range values {
			sql += fmt.Sprintf(" WHEN %s THEN '%d'", p.sql.Text(value), i)
		}
		return sql + " ELSE " + other + " END"
	}
	return &folded
}
