package explore

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"net/url"
	"slices"
	"strings"

	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
	"github.com/gputoll/gputoll/internal/transport/costapi"
)

const (
	// comparedSize is about the most requests on either side. It gives a share to within a percentage point.
	comparedSize = 20_000
	shownValues  = 10
	// A value stands out from this difference of shares, at this many standard errors. That is high, because thousands of values are tried.
	leastDifference, leastErrors = 0.1, 4

	// sizeDimension is the class of a request's tokens, which no filter has by name.
	sizeDimension = "tokens"
)

// Region is the requests that ended in a span, and whose measure passes the thresholds.
type Region struct {
	Span       requestlog.Span
	Measure    requestlog.Measure
	Thresholds []requestlog.Threshold
}

func (r Region) holds(end, value int64) bool {
	return r.Span.From <= end && end < r.Span.To && !slices.ContainsFunc(r.Thresholds, func(t requestlog.Threshold) bool {
		return value == requestlog.Unknown || (t.AtMost && value > t.Value) || (!t.AtMost && value < t.Value)
	})
}

// The sides of a comparison.
const (
	inside = iota
	outside
)

// frequency is how often a value occurs on each side.
type frequency struct {
	alias, filter string
	counts        [2]int64
}

// frequencies are those of one dimension's values.
type frequencies map[string]*frequency

func (f frequencies) count(side int, value, alias, filter string) {
	if f[value] == nil {
		f[value] = &frequency{filter: filter}
	}
	f[value].alias = max(f[value].alias, alias)
	f[value].counts[side]++
}

// Compare samples each side by itself, so that a small region is read in full. Requests without the measure are on neither side.
func Compare(ctx context.Context, log *requestlog.Log, selection requestlog.Selection, region Region) (*costapi.RegionComparison, error) {
	whole, notes, err := retained(ctx, log, selection)
	if err != nil {
		return nil, err
	}
	selected := whole
	selected.Span.From = max(whole.Span.From, region.Span.From)
	selected.Span.To = max(selected.Span.From, min(whole.Span.To, region.Span.To))
	selected.Thresholds = slices.Concat(whole.Thresholds, region.Thresholds)

	names := requestlog.CategoryNames()
	query := requestlog.SampleQuery{Measures: []requestlog.Measure{region.Measure, requestlog.Tokens}, Size: comparedSize}
	found := map[string]frequencies{sizeDimension: {}}
	for _, name := range names {
		query.Groups, found[name] = append(query.Groups, onceEach(name)), frequencies{}
	}
	var sides [2]costapi.Sample
	for side, own := range []requestlog.Selection{inside: selected, outside: whole} {
		query.Selection = own
		sides[side].OneIn, err = log.Sample(ctx, query, func(seen *requestlog.Observation) {
			if seen.Values[0] == requestlog.Unknown || (side == outside && region.holds(seen.End, seen.Values[0])) {
				return
			}
			sides[side].Requests++
			for i, name := range names {
				for _, value := range valuesOf(name, seen.Labels[i]) {
					found[name].count(side, value, seen.Aliases[i], "")
				}
			}
			if tokens := seen.Values[1]; tokens != requestlog.Unknown {
				class, filter := sizeOf(tokens)
				found[sizeDimension].count(side, class, "", filter)
			}
		})
		if err != nil {
			return nil, err
		}
	}
	answer := &costapi.RegionComparison{
		Selected: sides[inside], Rest: sides[outside], Dimensions: []costapi.Contrast{},
		Notes: slices.Concat(notes, sampleNotes("The region's shares are", sides[inside]), sampleNotes("The shares of the rest are", sides[outside])),
	}
	if sides[inside].Requests == 0 || sides[outside].Requests == 0 {
		answer.Notes = append(answer.Notes, "There is nothing to compare: the region holds none of the requests that were read, or all of them.")
		return answer, nil
	}
	for _, name := range append(names, sizeDimension) {
		if values := found[name]; len(values) > 1 {
			answer.Dimensions = append(answer.Dimensions, values.contrast(name, float64(sides[inside].Requests), float64(sides[outside].Requests)))
		}
	}
	slices.SortStableFunc(answer.Dimensions, func(a, b costapi.Contrast) int { return cmp.Compare(weightOf(b), weightOf(a)) })
	if answer.Notes = append([]string{}, answer.Notes...); len(answer.Dimensions) == 0 || !answer.Dimensions[0].StandsOut {
		answer.Notes = append(answer.Notes, "Nothing stands out: no value is clearly more common in the region than in the rest.")
	}
	return answer, nil
}

func weightOf(c costapi.Contrast) float64 {
	if c.StandsOut {
		return 1 + c.Difference
	}
	return c.Difference
}

// sizeOf has classes that grow by a factor of four.
func sizeOf(tokens int64) (class, filter string) {
	least, most := int64(0), int64(249)
	for most < tokens && most < math.MaxInt64/8 {
		least, most = most+1, 4*(most+1)-1
	}
	return fmt.Sprintf("%d to %d", least, most), fmt.Sprintf("min_tokens=%d&max_tokens=%d", least, most)
}

// contrast tests each value with a two-proportion z-test.
func (f frequencies) contrast(name string, selected, rest float64) costapi.Contrast {
	c := costapi.Contrast{Name: name, MoreValues: max(0, len(f)-shownValues)}
	for value, own := range f {
		shares := costapi.Shares{Value: value, Alias: own.alias, Selected: float64(own.counts[inside]) / selected, Rest: float64(own.counts[outside]) / rest, Filter: own.filter}
		pooled, difference := float64(own.counts[inside]+own.counts[outside])/(selected+rest), shares.Selected-shares.Rest
		standardError := math.Sqrt(pooled * (1 - pooled) * (1/selected + 1/rest))
		// The test does not hold for a value that occurs once or twice.
		c.StandsOut = c.StandsOut || (own.counts[inside] >= 5 && difference >= max(leastDifference, leastErrors*standardError))
		c.Difference, c.Values = max(c.Difference, difference), append(c.Values, shares)
	}
	slices.SortFunc(c.Values, func(a, b costapi.Shares) int {
		return cmp.Or(cmp.Compare(math.Abs(b.Selected-b.Rest), math.Abs(a.Selected-a.Rest)), strings.Compare(a.Value, b.Value))
	})
	c.Values = c.Values[:len(c.Values)-c.MoreValues]
	slices.SortStableFunc(c.Values, func(a, b costapi.Shares) int { return cmp.Compare(b.Selected-b.Rest, a.Selected-a.Rest) })
	for i, shares := range c.Values {
		c.Values[i].Filter = cmp.Or(shares.Filter, url.Values{name: {shares.Value}}.Encode())
	}
	return c
}
