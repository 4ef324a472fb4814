// Package ledgerdiff sums up how rederived requests differ from the stored ones, in bounded memory.
package ledgerdiff

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/costsvc/statement"
	"github.com/gputoll/gputoll/internal/model/match"
	"github.com/gputoll/gputoll/internal/transport/costapi"
)

const (
	// maxLines is for all months together. Callers choose the names of models, so there can be any number.
	maxLines          = 10_000
	examplesPerEffect = 3
)

// Summary collects differences.
type Summary struct {
	tariff   *pricing.Tariff
	closed   []*statement.Statement
	counts   map[costapi.Effect]int64
	months   map[statement.Month]*costapi.MonthChange
	lines    map[lineKey]*costapi.Change
	examples []costapi.Example
}

type lineKey struct {
	month       statement.Month
	team, model string
}

// New takes the configured tariff and the closed months, which have their own.
func New(tariff *pricing.Tariff, closed []*statement.Statement) *Summary {
	return &Summary{
		tariff: tariff, closed: closed, counts: make(map[costapi.Effect]int64), examples: []costapi.Example{},
		months: make(map[statement.Month]*costapi.MonthChange), lines: make(map[lineKey]*costapi.Change),
	}
}

// Add takes a request as it was and as it becomes. Either may be nil.
func (s *Summary) Add(before, after *match.Request) {
	effect := costapi.Changed
	if before == nil {
		effect = costapi.Added
	} else if after == nil {
		effect = costapi.Removed
	}
	s.count(before, -1)
	s.count(after, 1)
	if s.counts[effect]++; s.counts[effect] <= examplesPerEffect {
		r := cmp.Or(after, before)
		s.examples = append(s.examples, costapi.Example{
			Effect: effect, End: time.Unix(0, r.End).In(s.tariff.Zone.Location), TraceID: r.Trace.String(), ResponseID: r.ResponseID,
			Team: r.Caller.Team, Model: r.Model, Fields: differingFields(before, after),
		})
	}
}

func (s *Summary) count(r *match.Request, sign int64) {
	if r == nil {
		return
	}
	end := time.Unix(0, r.End)
	month, tariff, closed := s.monthAt(end)
	charge := tariff.PriceRequest(r)
	add := func(c *costapi.Change) {
		c.Requests += sign * requestlog.CountsOf(r).Requests
		c.InputTokens += sign * r.Tokens.Input
		c.CachedInputTokens += sign * r.Tokens.Cached
		c.OutputTokens += sign * r.Tokens.Output
		c.UnpricedTokens += sign * charge.UnpricedTokens
		c.Cost = c.Cost.Add(charge.Total().Mul(decimal.NewFromInt(sign)))
	}
	if s.months[month] == nil {
		s.months[month] = &costapi.MonthChange{Month: month.String(), Closed: closed, Currency: tariff.Currency}
	}
	add(&s.months[month].Change)

	key := lineKey{month, r.Caller.Team, r.Model}
	if s.lines[key] == nil {
		if len(s.lines) == maxLines {
			s.months[month].Truncated = true
			return
		}
		// The texts may be parts of a whole bucket's bytes.
		key.team, key.model = strings.Clone(key.team), strings.Clone(key.model)
		s.lines[key] = new(costapi.Change)
	}
	add(s.lines[key])
}

// monthAt agrees with Books.Frame: a closed month keeps its bounds when the time zone changes.
func (s *Summary) monthAt(at time.Time) (month statement.Month, tariff *pricing.Tariff, closed bool) {
	own := statement.MonthOf(at.In(s.tariff.Zone.Location))
	month = own
	for _, c := range s.closed {
		switch {
		case !at.Before(c.From) && at.Before(c.To):
			return c.Month, c.Basis.Tariff, true
		case c.Month != own:
		case at.Before(c.From):
			month--
		default:
			month++
		}
	}
	return month, s.tariff, false
}

func differingFields(before, after *match.Request) (fields []costapi.FieldChange) {
	if before == nil || after == nil {
		return nil
	}
	text := func(field *requestlog.Field, r *match.Request) string {
		return fmt.Sprint(reflect.Indirect(reflect.ValueOf(field.Pointer(&requestlog.Row{Request: *r, Counts: requestlog.CountsOf(r)}))))
	}
	for _, field := range requestlog.Fields {
		if was, is := text(field, before), text(field, after); was != is {
			fields = append(fields, costapi.FieldChange{Name: cmp.Or(field.Name, field.Column), Before: was, After: is})
		}
	}
	return fields
}

// Result leaves out the lines whose figures end up the same.
func (s *Summary) Result() *costapi.Rederivation {
	result := &costapi.Rederivation{
		Added: s.counts[costapi.Added], Removed: s.counts[costapi.Removed], Changed: s.counts[costapi.Changed],
		Months: []costapi.MonthChange{}, Examples: s.examples,
	}
	keys := slices.SortedFunc(maps.Keys(s.lines), func(a, b lineKey) int { return cmp.Or(cmp.Compare(a.team, b.team), cmp.Compare(a.model, b.model)) })
	for _, month := range slices.Sorted(maps.Keys(s.months)) {
		change := *s.months[month]
		change.Lines = []costapi.LineChange{}
		for _, key := range keys {
			if line := *s.lines[key]; key.month == month && (!line.Cost.IsZero() || line != costapi.Change{Cost: line.Cost}) {
				change.Lines = append(change.Lines, costapi.LineChange{Team: key.team, Model: key.model, Change: line})
			}
		}
		result.Months = append(result.Months, change)
	}
	return result
}
