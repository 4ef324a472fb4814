package ledger

import (
	"slices"
	"time"

	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
	"github.com/gputoll/gputoll/costsvc/pricing"
)

// Range is a stretch of time that includes From and not To.
type Range struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
}

// IsEmpty reports whether the range holds no time.
func (r Range) IsEmpty() bool { return !r.From.Before(r.To) }

func (r Range) span() requestlog.Span {
	r = r.Intersect(representable)
	return requestlog.SpanOf(r.From, r.To)
}

// representable keeps clear of the times that Unix nanoseconds cannot hold.
var representable = Range{time.Unix(0, 0), time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC)}

// Duration is the length of the range, and 0 for an empty one.
func (r Range) Duration() time.Duration { return max(0, r.To.Sub(r.From)) }

// Intersect returns the time that both ranges hold.
func (r Range) Intersect(other Range) Range {
	if other.From.After(r.From) {
		r.From = other.From
	}
	if other.To.Before(r.To) {
		r.To = other.To
	}
	return r
}

// Split cuts the range wherever a pool's figures change, at any further cuts and, if daily, at each midnight.
func (r Range) Split(tariff *pricing.Tariff, daily bool, cuts ...time.Time) []Range {
	var parts []Range
	changes := append(tariff.Changes(), cuts...)
	slices.SortFunc(changes, time.Time.Compare)
	for !r.IsEmpty() {
		part := r
		for len(changes) > 0 && !changes[0].After(r.From) {
			changes = changes[1:]
		}
		if len(changes) > 0 {
			part = part.Intersect(Range{r.From, changes[0]})
		}
		if daily {
			year, month, day := r.From.In(tariff.Zone.Location).Date()
			part = part.Intersect(Range{r.From, pricing.Midnight(year, month, day+1, tariff.Zone.Location)})
		}
		parts, r.From = append(parts, part), part.To
	}
	return parts
}

// In returns the range with its times in a zone.
func (r Range) In(zone *time.Location) Range { return Range{r.From.In(zone), r.To.In(zone)} }

// Clip narrows the range to bounds of which either may be zero, for an open end.
func (r Range) Clip(from, until time.Time) Range {
	if until.IsZero() {
		until = r.To
	}
	return r.Intersect(Range{from, until})
}
