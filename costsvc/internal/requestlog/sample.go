package requestlog

import (
	"context"
	"fmt"
	"math/bits"
	"slices"
	"strings"
	"time"
)

// Windows are stretches of time that begin at multiples of Period and last for Width, both in nanoseconds.
type Windows struct {
	Period, Width int64
	// Slots are the multiples, or nil for all.
	Slots []int64
}

// maxSlots keeps a list of windows within what both databases parse.
const maxSlots = 1 << 14

// fewest is how many sampled requests must pass for their number to be known to about 5%.
const fewest = 400

// SampleQuery reads a systematic sample of a selection: the requests that ended in evenly spaced windows.
// A store can seek to those, where it would have to read every row to test a hash of its id.
type SampleQuery struct {
	Selection
	Groups   []string
	Measures []Measure
	// Size is about the most requests to visit.
	Size int64
}

// Observation is one request of a sample.
type Observation struct {
	End int64
	// Labels has a value for each group, and Aliases the name that goes with it, if any.
	Labels, Aliases []string
	// Values has one for each measure, or Unknown.
	Values []int64
}

// Unknown is the value of a measure that a request did not report.
const Unknown = -1

// Sample visits one in so many requests, always the same ones. The observation is used again.
func (l *Log) Sample(ctx context.Context, query SampleQuery, visit func(*Observation)) (oneIn int64, err error) {
	p, err := l.plan(ctx, query.Selection, needs{groups: query.Groups, grain: ByRequest})
	if err != nil || p.Span.isEmpty() {
		return 1, err
	}
	tail := "WHERE " + isRequest + " AND " + allOf(p.requestConditions())
	if oneIn, err = l.sampleRate(ctx, p, tail, query.Size); err != nil {
		return 0, err
	}
	seen := Observation{Labels: make([]string, len(p.groups)), Aliases: make([]string, len(p.groups)), Values: make([]int64, len(query.Measures))}
	selected, destinations := []string{"r.ended_ns"}, []any{&seen.End}
	for i, d := range p.groups {
		selected, destinations = append(selected, across(p.periods, func(in period) string { return d.value(p, in) })), append(destinations, &seen.Labels[i])
		if field := Named(d.name); field != nil && field.alias != "" {
			selected, destinations = append(selected, column(field.alias)), append(destinations, &seen.Aliases[i])
		}
	}
	for i, m := range query.Measures {
		value := fmt.Sprintf("coalesce(%s, %d)", p.measureAcross(p.periods, m), Unknown)
		selected, destinations = append(selected, fmt.Sprintf(l.sql.Int, value)), append(destinations, &seen.Values[i])
	}
	for i := range selected {
		selected[i] += fmt.Sprintf(" AS value_%d", i)
	}
	return oneIn, l.Query(ctx, union([]string{p.sampled(oneIn)}, "SELECT "+strings.Join(selected, ", "), tail), destinations, func() error { visit(&seen); return nil })
}

func (l *Log) sampleRate(ctx context.Context, p *plan, tail string, size int64) (int64, error) {
	if p.buckets != nil {
		return 1, nil
	}
	all, err := l.countAll(ctx, p)
	sparsest, densest := rateFor(all, size), rateFor(all, max(size, l.sql.ScanRows))
	if err != nil || sparsest == densest || len(p.Filters)+len(p.Thresholds)+len(p.sql.scopeConditions(p.Scope)) == 0 {
		return sparsest, err
	}
	// The fewer requests pass, the more can be read.
	passed, err := l.count(ctx, []string{p.sampled(sparsest)}, "count(*)", tail)
	if stored := l.sql.StoredOneIn; len(p.groups) > 1 && sparsest >= stored && passed*sparsest >= fewest*stored {
		densest = max(densest, stored) // many columns of all requests take seconds
	}
	return min(sparsest, max(densest, rateFor(passed*sparsest, size))), err
}

func (l *Log) count(ctx context.Context, sources []string, aggregate, tail string) (total int64, err error) {
	if len(sources) == 0 {
		return 0, nil
	}
	var n int64
	head := "SELECT " + fmt.Sprintf(l.sql.Int, "coalesce("+aggregate+", 0)")
	err = l.Query(ctx, union(sources, head, tail), []any{&n}, func() error { total += n; return nil })
	return total, err
}

// EstimateRate returns the OneIn at which a selection is added up in time, by some groups. It is 1 unless
// a group or a filter needs more single requests than the store can read, and a sample has enough that pass.
func (l *Log) EstimateRate(ctx context.Context, selection Selection, groups ...string) (int64, error) {
	p, err := resolve(selection, needs{groups: groups})
	if err != nil || !slices.ContainsFunc(slices.Concat(p.filters, p.groups), func(d *dimension) bool { return d.grain == ByRequest }) {
		return 1, err
	}
	if p, err = l.plan(ctx, selection, needs{groups: groups, prices: true}); err != nil || p.buckets != nil || p.Span.isEmpty() {
		return 1, err
	}
	all, err := l.countAll(ctx, p)
	if err != nil || all <= l.sql.GroupRows {
		return 1, err
	}
	// A sample has more groups for its size, and is read with seeks.
	oneIn := max(rateFor(all, l.sql.GroupRows/2), l.sql.StoredOneIn)
	passing := fmt.Sprintf("SELECT 1 FROM (%s) AS r WHERE %s LIMIT %d", p.sampled(oneIn), allOf(p.requestConditions()), fewest)
	if passed, err := l.count(ctx, []string{passing}, "count(*)", ""); err != nil || passed < fewest {
		return 1, err
	}
	return oneIn, nil
}

func (l *Log) countAll(ctx context.Context, p *plan) (int64, error) {
	return l.count(ctx, p.layout.cover(p.Span, func(Table) bool { return true }), "sum(r.requests + r.failed)", "")
}

// rateFor is a power of two, so that a few more requests seldom change the sample.
func rateFor(requests, room int64) int64 { return 1 << bits.Len64(uint64(max(0, requests-1)/room)) }

func (p *plan) sampled(oneIn int64) string {
	if p.buckets != nil {
		return p.requests(p.Span)
	}
	if oneIn == 1 {
		return p.layout.Requests.Select(p.Span)
	}
	return p.layout.RequestsIn(p.Span, p.windows(oneIn))
}

// windows have a period that is a power of two, which keeps in step with no schedule on the clock.
func (p *plan) windows(oneIn int64) Windows {
	period := max(int64(1)<<bits.Len64(uint64((p.Span.To-p.Span.From)/maxSlots)), oneIn*int64(time.Microsecond))
	return Windows{Period: period, Width: period / oneIn}
}
