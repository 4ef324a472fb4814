package requestlog

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/gputoll/gputoll/internal/model/match"
)

// ZoneMap has the highest values of the requests in each short slot of time, for a store that is slow to read them all.
type ZoneMap struct {
	// Slots returns a query for the slots that touch a span, with the columns of Peaks.
	Slots func(Span) string
	// Requests returns one for the requests in those slots r that meet a condition.
	Requests func(span Span, condition string) string
}

// Peak is a column of a zone map, and the SQL of a request r whose highest value it holds.
type Peak struct{ Column, Of string }

// Peaks are the measures, with the amounts that a cost depends on in place of it.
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
	return peaks
}()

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
		if !threshold.AtMost && p.layout.Peaks != nil {
			all = append(all, fmt.Sprintf("%s >= %d", p.ceiling(threshold.Measure), threshold.Value))
		}
	}
	return all
}

// highest lists the top of a descending order from the slots with the highest peaks alone. It lowers a threshold
// until a whole page passes it, which no request below it can then belong to. If none does, it visits nothing.
func (l *Log) highest(ctx context.Context, p *plan, query RequestsQuery, visit func(*match.Request, Position) error) (done bool, err error) {
	type listed struct {
		request *match.Request
		Position
	}
	const mostSlots, mostGrowth = 1 << 16, 8
	for slots, above := 2*query.Limit, int64(-1); slots < mostSlots; {
		var floor int64
		nth := fmt.Sprintf("ORDER BY 1 DESC LIMIT 1 OFFSET %d", slots)
		err := l.Query(ctx, union([]string{p.layout.Peaks.Slots(p.Span)}, "SELECT CAST("+p.ceiling(query.Sort)+" AS INTEGER)", nth), []any{&floor}, func() error { return nil })
		if err != nil || floor <= 0 || floor == above {
			return false, err
		}
		narrowed, page := *p, []listed(nil)
		narrowed.Thresholds, above = append(slices.Clip(p.Thresholds), Threshold{Measure: query.Sort, Value: floor}), floor
		err = l.list(ctx, &narrowed, query, func(r *match.Request, at Position) error { page = append(page, listed{r, at}); return nil })
		for i := 0; err == nil && len(page) == query.Limit && i < len(page); i++ {
			err = visit(page[i].request, page[i].Position)
		}
		if err != nil || len(page) == query.Limit {
			return true, err
		}
		// Aim at a page and a half, going by how many passed.
		slots = min(mostGrowth*slots, slots*3*query.Limit/(2*max(1, len(page))))
	}
	return false, nil
}
