package requestlog

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/gputoll/gputoll/internal/model/match"
)

// ZoneMap has the highest and lowest values of the requests in each short slot of time, for a store that is slow to read them all.
type ZoneMap struct {
	// Slots returns a query for the slots that touch a span, with the columns of Peaks.
	Slots func(Span) string
	// Requests returns one for the requests in those slots r that meet a condition.
	Requests func(span Span, condition string) string
}

// Peak is a column of a zone map, and the SQL of a request r whose highest value it holds.
type Peak struct{ Column, Of string }

// Peaks are the measures, with the amounts that a cost depends on in place of it. The peak of a negated measure gives its lowest value.
var Peaks = func() []Peak {
	peaks := []Peak{
		{"peak_duration", "r.ended_ns - r.started_ns"},
		{"peak_first_token", "r.first_token_ns"},
		{"peak_queue", "r.queue_ns"},
		{"peak_tokens", "r.input_tokens + r.output_tokens + r.other_input_tokens + r.other_output_tokens"},
	}
	for _, term := range terms {
		peaks = append(peaks, Peak{peakOf(term.rate), term.amount + " + " + otherColumns.Replace(term.amount)})
	}
	for _, m := range []Measure{Duration, FirstToken, Queue, Tokens} {
		peaks = append(peaks, Peak{"negated_" + string(m), fmt.Sprintf("-coalesce(%s, %d)", new(plan).measure(m, period{}), noFloor)})
	}
	return peaks
}()

// noFloor is the floor of a slot in which no request has the measure.
const noFloor = math.MaxInt64

// floor is the SQL of a value that no request in a slot is below. Cost has none.
func floor(m Measure) string { return "-r.negated_" + string(m) }

func peakOf(name string) string { return "peak_" + strings.TrimSuffix(name, "_rate") }

// ceiling is the SQL of a value that no request in a slot exceeds.
func (p *plan) ceiling(m Measure) string {
	if m != Cost {
		return "r." + peakOf(string(m))
	}
	highest := make([]int64, len(terms))
	for _, in := range p.periods {
		for _, subject := range p.subjects {
			if rates := in.charge(subject).Rates; rates != nil {
				perUnit := perUnitOf(rates)
				for i, rate := range perUnit.Terms() {
					highest[i] = max(highest[i], *rate)
				}
			}
		}
	}
	products := make([]string, len(terms))
	for i, term := range terms {
		products[i] = fmt.Sprintf("r.%s * %d", peakOf(term.rate), highest[i])
	}
	return "(" + strings.Join(products, " + ") + ")"
}

// peakConditions hold of every slot that has a request which passes the thresholds.
func (p *plan) peakConditions() (all []string) {
	for _, threshold := range p.Thresholds {
		switch {
		case p.layout.Peaks == nil:
		case !threshold.AtMost:
			all = append(all, fmt.Sprintf("%s >= %d", p.ceiling(threshold.Measure), threshold.Value))
		case threshold.Measure != Cost:
			all = append(all, fmt.Sprintf("%s <= %d", floor(threshold.Measure), threshold.Value))
		}
	}
	return all
}

// byZoneMap lists a page from the slots with the most extreme values alone. It loosens a threshold
// until a whole page passes it, which no request beyond it can then belong to. If none does, it visits nothing.
func (l *Log) byZoneMap(ctx context.Context, p *plan, query RequestsQuery, visit func(*match.Request, Position) error) (done bool, err error) {
	extreme, direction := p.ceiling(query.Sort), "DESC"
	if !query.Descending {
		if query.Sort == Cost {
			return false, nil
		}
		extreme, direction = floor(query.Sort), "ASC"
	}
	const mostSlots, mostGrowth, none = 1 << 16, 8, -1
	for slots, tried := 2*query.Limit, int64(none); slots < mostSlots; {
		bound := int64(none)
		nth := fmt.Sprintf("ORDER BY 1 %s LIMIT 1 OFFSET %d", direction, slots)
		err := l.Query(ctx, union([]string{p.layout.Peaks.Slots(p.Span)}, "SELECT CAST("+extreme+" AS INTEGER)", nth), []any{&bound}, func() error { return nil })
		if err != nil || bound < 0 || bound == tried || bound == noFloor || (bound == 0 && query.Descending) {
			return false, err
		}
		narrowed := *p
		narrowed.Thresholds, tried = append(slices.Clip(p.Thresholds), Threshold{Measure: query.Sort, AtMost: !query.Descending, Value: bound}), bound
		page, err := l.page(ctx, &narrowed, query)
		if err != nil {
			return false, err
		}
		if len(page) == query.Limit {
			return true, page.each(visit)
		}
		// Aim at a page and a half, going by how many passed.
		slots = min(mostGrowth*slots, slots*3*query.Limit/(2*max(1, len(page))))
	}
	return false, nil
}
