package requestlog

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/internal/transport/auth"
)

// Filter keeps the requests that have any of the values. An empty value stands for none.
type Filter struct {
	Name   string
	Values []string
}

// Threshold keeps the requests whose measure is known and at least the value, or at most.
type Threshold struct {
	Measure Measure
	AtMost  bool
	Value   int64
}

// Selection is the requests that ended in a span and pass all filters and thresholds.
type Selection struct {
	Span       Span
	Timeline   Timeline
	Filters    []Filter
	Thresholds []Threshold
	// Scope, unless nil, holds whatever the filters say.
	Scope *auth.Scope
}

// plan writes the SQL of one question.
type plan struct {
	Selection
	sql     *Dialect
	layout  Layout
	filters []*dimension
	groups  []*dimension
	grain   Grain
	periods []period
	// subjects and payers are those that occur in the span, if the question needs them.
	subjects, payers []*Row
}

// needs are what a question reads besides its selection.
type needs struct {
	groups []string
	grain  Grain
	prices bool
}

func (l *Log) plan(ctx context.Context, selection Selection, need needs) (p *plan, err error) {
	p = &plan{Selection: selection, sql: l.sql, grain: need.grain}
	var paid, timed bool
	use := func(into *[]*dimension, name string, fits func(*dimension) bool) {
		d, unknown := dimensionNamed(name, fits)
		if unknown != nil {
			err = unknown
			return
		}
		*into, p.grain = append(*into, d), max(p.grain, d.grain)
		need.prices, paid, timed = need.prices || d.priced, paid || d.paid, timed || d.step > 0
	}
	for _, filter := range p.Filters {
		use(&p.filters, filter.Name, (*dimension).isFilter)
	}
	for _, name := range need.groups {
		use(&p.groups, name, (*dimension).isGroup)
	}
	for _, threshold := range p.Thresholds {
		p.grain, need.prices = ByRequest, need.prices || threshold.Measure == Cost
	}
	if err == nil {
		p.layout, err = l.Layout(ctx)
	}
	if err == nil && p.grain == ByRequest {
		err = p.layout.RequireRequests(p.Span.From)
	}
	if err != nil || (!need.prices && !paid && !timed) {
		p.periods = []period{{Span: p.Span}}
		return p, err
	}

	used, err := l.Used(ctx)
	if err != nil {
		return nil, err
	}
	p.Span = p.Span.intersect(used)
	p.periods = p.Timeline.periods(p.Span, func(basis *Basis) (cuts []time.Time) {
		if paid {
			cuts = slices.Clone(basis.PayerChanges)
		}
		if timed {
			cuts = append(cuts, p.Timeline.offsetChanges(p.Span)...)
		}
		return cuts
	})
	if p.subjects, err = l.distinct(ctx, p.layout, p.Span, SubjectFields); err == nil && paid {
		p.payers, err = l.distinct(ctx, p.layout, p.Span, payerFields)
	}
	return p, err
}

// distinct returns at least the combinations of some fields of ByTeam that occur in a span.
func (l *Log) distinct(ctx context.Context, layout Layout, span Span, fields []*Field) ([]*Row, error) {
	if span.isEmpty() {
		return nil, nil
	}
	width := int64(layout.Totals[0].Width)
	whole := Span{span.From / width * width, (span.To + width - 1) / width * width}
	var row Row
	found := newTotals(fields)
	err := l.Query(ctx, union([]string{layout.Totals[0].Select(whole)}, "SELECT DISTINCT "+List(`r."%"`, fields), ""),
		Pointers(fields, &row), func() error { found.Add(&row); return nil })
	return found.Rows, err
}

func (p *plan) byPrice(in period, result func(pricing.Charge) string, otherwise string) string {
	return p.sql.lookup(SubjectFields, p.subjects, func(r *Row) string { return result(in.charge(r)) }, otherwise)
}

func (p *plan) byPayer(in period, result func(Payer) string) string {
	return p.sql.lookup(payerFields, p.payers, func(r *Row) string { return p.sql.Text(result(in.basis.Payer(r, in.start()))) }, p.sql.Text(""))
}

// across joins the SQL of each period into one expression.
func across(periods []period, each func(period) string) string {
	var cases strings.Builder
	last := each(periods[0])
	for _, in := range periods[1:] {
		if next := each(in); next != last {
			fmt.Fprintf(&cases, " WHEN r.ended_ns < %d THEN %s", in.From, last)
			last = next
		}
	}
	if cases.Len() == 0 {
		return "(" + last + ")"
	}
	return "CASE" + cases.String() + " ELSE " + last + " END"
}

func (d *Dialect) scopeConditions(scope *auth.Scope) []string {
	if scope == nil || scope.All {
		return nil
	}
	return []string{anyOf([]string{d.isIn(column("team"), scope.Teams), d.isIn(column("organization"), scope.Organizations)})}
}

// filterConditions hold of a row. Where two engines served a request, that is one's part.
func (p *plan) filterConditions(periods []period) (all []string) {
	all = p.sql.scopeConditions(p.Scope)
	for i, d := range p.filters {
		all = append(all, across(periods, func(in period) string {
			var alternatives []string
			for _, value := range p.Filters[i].Values {
				if d.matches != nil {
					alternatives = append(alternatives, d.matches(p, in, value))
				} else {
					alternatives = append(alternatives, d.value(p, in)+" = "+p.sql.Text(value))
				}
			}
			return anyOf(alternatives)
		}))
	}
	return all
}

// thresholdConditions hold of a whole request.
func (p *plan) thresholdConditions(periods []period) (all []string) {
	for _, threshold := range p.Thresholds {
		operator := ">="
		if threshold.AtMost {
			operator = "<="
		}
		all = append(all, fmt.Sprintf("%s %s %d", p.measureAcross(periods, threshold.Measure), operator, threshold.Value))
	}
	return all
}

func (p *plan) measureAcross(periods []period, m Measure) string {
	return across(periods, func(in period) string { return p.measure(m, in) })
}
