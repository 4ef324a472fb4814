// Package why compares a period with the one before it, and ranks the causes of what changed. docs/page.md#why-it-is-slow-or-expensive has the method.
package why

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
	"github.com/gputoll/gputoll/internal/transport/costapi"
)

const (
	mostFindings = 10
	// mostShifts bounds the findings of a measure that cost further queries.
	mostShifts = 3
	decimals   = 9
)

// Question asks about the selected requests of a period. The selection's own span is not used.
type Question struct {
	Period
	Selection requestlog.Selection
	// Filters are the selection as the API spells it.
	Filters  url.Values
	Currency string
}

type explainer struct {
	Question
	log *requestlog.Log
	// first is when the ledger begins, and kept when its single requests do.
	first, kept time.Time
	// windows are in the order of a view's sides.
	windows  []*window
	findings []*finding
	notes    []string
}

type finding struct {
	costapi.Finding
	// score is the change in proportion to its measure.
	score float64
}

// Explain answers a question. It reads nothing outside the selection's scope but how many requests the ledger has, and since when.
func Explain(ctx context.Context, log *requestlog.Log, q Question) (*costapi.Why, error) {
	layout, err := log.Layout(ctx)
	if err != nil {
		return nil, err
	}
	used, err := log.Used(ctx)
	if err != nil {
		return nil, err
	}
	e := &explainer{Question: q, log: log, first: time.Unix(0, used.From), kept: time.Unix(0, layout.Requests.Since), notes: []string{}}
	e.windows = windowsOf(q.Period, e.first)
	if err := e.read(ctx); err != nil {
		return nil, err
	}
	latency, err := e.latency(ctx)
	if err != nil {
		return nil, err
	}
	failures := e.failures()
	cost, err := e.cost(ctx)
	if err != nil {
		return nil, err
	}
	return e.answer(latency, failures, cost), nil
}

func (e *explainer) answer(measures ...costapi.Comparison) *costapi.Why {
	why := &costapi.Why{Before: e.previous().From, Since: e.From, Until: e.To, Currency: e.Currency, Measures: measures, Findings: []costapi.Finding{}}
	slices.SortStableFunc(e.findings, func(a, b *finding) int {
		return cmp.Or(cmp.Compare(b.Change.Sign(), a.Change.Sign()), cmp.Compare(b.score, a.score))
	})
	for _, f := range e.findings[:min(len(e.findings), mostFindings)] {
		why.Findings = append(why.Findings, f.Finding)
	}
	switch {
	case len(why.Findings) > 0:
		why.Verdict, why.Summary = costapi.StandsOut, why.Findings[0].Sentence
	case measures[0].Verdict == costapi.TooLittleData && measures[1].Verdict == costapi.TooLittleData && (!e.pruned() || measures[2].Verdict == costapi.TooLittleData):
		why.Verdict, why.Summary = costapi.TooLittleData, "There are too few requests to compare: ask about a longer period, or with fewer filters."
	default:
		why.Verdict, why.Summary = costapi.NothingStandsOut, "Nothing stands out."
	}
	if why.Verdict != costapi.TooLittleData {
		e.noteLimits()
	}
	why.Notes = e.notes
	return why
}

func (e *explainer) noteLimits() {
	if e.previous().From.Before(e.first) {
		e.note("The ledger begins within the period before, so that one's totals are short.")
	}
	if len(e.windows) == 2 && e.length() < week {
		e.note("There is no earlier day of this kind to tell what is usual at these hours, so a gradual change in volume is not reported.")
	}
	if e.windows[0].weight > 1 || e.windows[1].weight > 1 {
		e.note("Latency and failures are estimated from one request in %s. Cost is exact.", whole(max(e.windows[0].weight, e.windows[1].weight)))
	}
	if scope := e.Selection.Scope; scope != nil && !scope.All && e.found(costapi.Latency) {
		e.note("Only your own requests were read. Load from others on the same model can be a cause that does not show here.")
	}
}

func (e *explainer) note(format string, args ...any) {
	e.notes = append(e.notes, fmt.Sprintf(format, args...))
}

func (e *explainer) newFinding(measure costapi.Measure, change, scale float64, filters url.Values) *finding {
	return &finding{costapi.Finding{Measure: measure, Change: rounded(change), Filters: e.filters(filters)}, math.Abs(divide(change, scale))}
}

// add takes a sentence that begins with a word of ours.
func (e *explainer) add(f *finding, format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	f.Sentence = strings.ToUpper(text[:1]) + text[1:] + "."
	e.findings = append(e.findings, f)
}

func (e *explainer) found(measure costapi.Measure) bool {
	return slices.ContainsFunc(e.findings, func(f *finding) bool { return f.Measure == measure })
}

// conclude ends a measure's summary. The metric is the measure as a whole.
func (e *explainer) conclude(c costapi.Comparison, summary string, v view, overall metric) costapi.Comparison {
	c.Verdict, c.Summary = costapi.NothingStandsOut, summary+": nothing stands out."
	now, _ := overall.level(v.now())
	then, _ := overall.level(v.before())
	isAlike := func(s side) bool {
		usual, _ := overall.level(s)
		return differs(now, usual, overall.factor, 0, 0) == 0
	}
	switch {
	case e.found(c.Measure):
		c.Verdict, c.Summary = costapi.StandsOut, summary+"."
	case overall.moved(v) > 0:
		c.Summary = summary + ", but no single cause stands out."
	case differs(now, then, overall.factor, 0, 0) == 0:
	case slices.ContainsFunc(v.usual(), isAlike):
		c.Summary = summary + ", which is usual at these hours: nothing stands out."
	case now < then:
		c.Summary = summary + "."
	}
	return c
}

// scarcity says why a view has too few of something to compare, or returns "".
func (e *explainer) scarcity(v view, of quantity, noun string) string {
	if e.pruned() {
		return "single requests before " + e.kept.In(e.From.Location()).Format(time.RFC3339) + " are past request_retention."
	}
	then, now := v.before().sum(of)/v.before().weight, v.now().sum(of)/v.now().weight
	if math.Round(min(then, now)) >= fewest {
		return ""
	}
	return fmt.Sprintf("each period needs %d %s, and there are %s (%s before).", fewest, noun, whole(now), whole(then))
}

func (e *explainer) pruned() bool { return e.previous().From.Before(e.kept) }

func tooLittle(c costapi.Comparison, summary string) costapi.Comparison {
	if c.Verdict, c.Summary = costapi.TooLittleData, summary; c.Parts == nil {
		c.Parts = []costapi.Part{}
	}
	return c
}

func rounded(value float64) decimal.Decimal { return decimal.NewFromFloat(value).Round(decimals) }

// partsOf leaves out those that are 0. The largest takes what rounding leaves, so that they add up exactly.
func partsOf(c costapi.Comparison, changes []float64, name func(int) string) []costapi.Part {
	parts, left := []costapi.Part{}, c.Now.Sub(*c.Before)
	for i, change := range changes {
		part := costapi.Part{Name: name(i), Change: rounded(change)}
		parts, left = append(parts, part), left.Sub(part.Change)
	}
	slices.SortStableFunc(parts, func(a, b costapi.Part) int { return b.Change.Abs().Cmp(a.Change.Abs()) })
	if len(parts) > 0 {
		parts[0].Change = parts[0].Change.Add(left)
	}
	return slices.DeleteFunc(parts, func(p costapi.Part) bool { return p.Change.IsZero() })
}

func largest[T any](all []T, size func(T) float64) []T {
	slices.SortStableFunc(all, func(a, b T) int { return cmp.Compare(size(b), size(a)) })
	return all[:min(len(all), mostShifts)]
}

// narrow sets a filter if requests can be filtered by that name.
func narrow(filters url.Values, name, value string) {
	if slices.Contains(requestlog.FilterNames(), name) {
		filters.Set(name, value)
	}
}
