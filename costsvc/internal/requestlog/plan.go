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
	// ID, unless "", is a trace, LiteLLM trace, call or response id that they have.
	ID string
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
	// callers is set if the question reads anything of them.
	callers bool
	periods []period
	// subjects and payers are those that occur in the span, if the question needs them.
	subjects, payers []*Row
	// buckets, unless nil, hold all requests that can pass.
	buckets []int64
	// slotConditions narrow the zone map's slots further than the thresholds do.
	slotConditions []string
}

// needs are what a question reads besides its selection.
type needs struct {
	groups []string
	// derived are groups that have no name of their own.
	derived []*dimension
	grain   Grain
	prices  bool
	callers bool
}

// resolve looks up the dimensions of a question, and the grain that has them all.
func resolve(selection Selection, need needs) (*plan, error) {
	p := &plan{Selection: selection, grain: need.grain, callers: need.callers || (selection.Scope != nil && !selection.Scope.All)}
	for _, filter := range p.Filters {
		d, err := dimensionNamed(filter.Name, (*dimension).isFilter)
		if err != nil {
			return nil, err
		}
		p.filters = append(p.filters, d)
	}
	for _, name := range need.groups {
		d, err := dimensionNamed(name, (*dimension).isGroup)
		if err != nil {
			return nil, err
		}
		p.groups = append(p.groups, d)
	}
	p.groups = append(p.groups, need.derived...)
	for _, d := range slices.Concat(p.filters, p.groups) {
		p.grain, p.callers = max(p.grain, d.grain), p.callers || (!d.anonymous && d.step == 0)
	}
	if len(p.Thresholds) > 0 || p.ID != "" {
		p.grain = ByRequest
	}
	return p, nil
}

// Expires reports whether the selection, in these groups, can be answered only within request_retention.
func (s Selection) Expires(groups ...string) bool {
	p, err := resolve(s, needs{groups: groups})
	return err == nil && p.grain > ByKey
}

func (l *Log) plan(ctx context.Context, selection Selection, need needs) (*plan, error) {
	p, err := resolve(selection, need)
	if err != nil {
		return nil, err
	}
	p.sql = l.sql
	var paid, timed bool
	for _, d := range slices.Concat(p.filters, p.groups) {
		need.prices, paid, timed = need.prices || d.priced, paid || d.paid, timed || d.step > 0
	}
	need.prices = need.prices || slices.ContainsFunc(p.Thresholds, func(t Threshold) bool { return t.Measure == Cost })
	if p.layout, err = l.Layout(ctx); err == nil {
		err = l.locate(ctx, p)
	}
	if err == nil && p.grain > ByKey {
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

// requestConditions hold of a request of which either part passes the filters.
func (p *plan) requestConditions() []string {
	return append(p.thresholdConditions(p.periods), ofEither(allOf(p.filterConditions(p.periods))))
}

// thresholdConditions hold of a whole request.
func (p *plan) thresholdConditions(periods []period) (all []string) {
	if p.ID != "" {
		all = append(all, p.sql.hasID(p.ID))
	}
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
