package requestlog

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/gputoll/gputoll/internal/model/gputime"
	"github.com/gputoll/gputoll/internal/model/match"
)

// ZoneMap has the highest and lowest values of the requests in each short slot of time, for a store that is slow to read them all.
type ZoneMap struct {
	// Slots returns a query for the slots that touch a span, with until_ns, their end, and the columns of Peaks.
	Slots func(Span) string
	// Requests returns one for the requests in those slots r that meet a condition.
	Requests func(span Span, condition string) string
}

// Peak is a column of a zone map, and the SQL of a request r whose highest value it holds.
type Peak struct{ Column, Of string }

// outputWeights are ratios of the price of output to that of input. The fewest input and the fewest output tokens
// of a slot are seldom one request's, so their sum would be too low a floor for cost.
var outputWeights = []int64{2, 8, 32}

// Peaks are the measures, with the amounts that a cost depends on in place of it. The peak of a negated value gives its lowest.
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
		peaks = append(peaks, Peak{"negated_" + string(m), fmt.Sprintf("-coalesce(%s, %d)", new(plan).measure(m, period{}), unknownLast)})
	}
	for _, weight := range outputWeights {
		weighted := fmt.Sprintf("%s + %d * %s", terms[inputTerm].amount, weight, terms[outputTerm].amount)
		peaks = append(peaks, Peak{fmt.Sprintf("negated_weighted_%d", weight), "-(" + weighted + " + " + otherColumns.Replace(weighted) + ")"})
	}
	return peaks
}()

// unknownLast is the sort value of a request that lacks the measure, and the floor of a slot in which all do.
const unknownLast = math.MaxInt64

func peakOf(name string) string { return "peak_" + strings.TrimSuffix(name, "_rate") }

// rates returns every price that a request of the plan can have.
func (p *plan) rates() (all []gputime.Vector) {
	for _, in := range p.periods {
		for _, subject := range p.subjects {
			if rates := in.charge(subject).Rates; rates != nil {
				all = append(all, perUnitOf(rates))
			}
		}
	}
	return all
}

// floor is the SQL of a value that no request in a slot is below.
func (p *plan) floor(m Measure) string {
	if m != Cost {
		return "-r.negated_" + string(m)
	}
	rates, floors := p.rates(), []string{"0"}
	for _, weight := range outputWeights {
		var lowest int64
		for i, perUnit := range rates {
			rate := perUnit.Input
			if perUnit.Output != NoRate {
				rate = min(rate, perUnit.Output/weight)
			}
			if i == 0 || rate < lowest {
				lowest = rate
			}
		}
		floors = append(floors, fmt.Sprintf("-r.negated_weighted_%d * %d", weight, lowest))
	}
	return "max(" + strings.Join(floors, ", ") + ")"
}

// ceiling is the SQL of a value that no request in a slot exceeds.
func (p *plan) ceiling(m Measure) string {
	if m != Cost {
		return "r." + peakOf(string(m))
	}
	highest := make([]int64, len(terms))
	for _, perUnit := range p.rates() {
		for i, rate := range perUnit.Terms() {
			highest[i] = max(highest[i], *rate)
		}
	}
	products := []string{"0"}
	for i, term := range terms {
		if highest[i] > 0 {
			products = append(products, fmt.Sprintf("r.%s * %d", peakOf(term.rate), highest[i]))
		}
	}
	return "(" + strings.Join(products, " + ") + ")"
}

// best is the SQL of a sort value that no request in a slot comes before.
func (p *plan) best(query RequestsQuery) string {
	switch {
	case !query.Descending:
		return "CAST(" + p.floor(query.Sort) + " AS INTEGER)"
	case query.Sort == FirstToken || query.Sort == Queue:
		return fmt.Sprintf("coalesce(-nullif(%s, 0), %d)", p.ceiling(query.Sort), unknownLast)
	default:
		return "-CAST(" + p.ceiling(query.Sort) + " AS INTEGER)"
	}
}

// peakConditions hold of every slot that has a request which passes the thresholds.
func (p *plan) peakConditions() []string {
	all := slices.Clone(p.slotConditions)
	for _, threshold := range p.Thresholds {
		switch {
		case p.layout.Peaks == nil:
		case threshold.AtMost:
			all = append(all, fmt.Sprintf("%s <= %d", p.floor(threshold.Measure), threshold.Value))
		default:
			all = append(all, fmt.Sprintf("%s >= %d", p.ceiling(threshold.Measure), threshold.Value))
		}
	}
	return all
}

// byZoneMap lists a page from the most promising slots alone, and of equal ones the oldest. It takes more
// until a whole page comes before anything that the other slots can hold. If none does, it visits nothing.
func (l *Log) byZoneMap(ctx context.Context, p *plan, query RequestsQuery, visit func(*match.Request, Position) error) (done bool, err error) {
	const mostSlots, mostGrowth = 1 << 17, 8
	best := p.best(query)
	for slots := 2 * query.Limit; slots < mostSlots; {
		var bound, until int64
		nth := fmt.Sprintf("WHERE %s ORDER BY 1, 2 LIMIT 1 OFFSET %d", allOf(p.peakConditions()), slots)
		err := l.Query(ctx, union([]string{p.layout.Peaks.Slots(p.Span)}, "SELECT "+best+", r.until_ns", nth), []any{&bound, &until}, func() error { return nil })
		if err != nil || until == 0 {
			return false, err
		}
		narrowed := *p
		narrowed.slotConditions = []string{fmt.Sprintf("(%s, r.until_ns) <= (%d, %d)", best, bound, until)}
		page, err := l.page(ctx, &narrowed, query, fmt.Sprintf("(sort_value, r.ended_ns) < (%d, %d)", bound, until))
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
