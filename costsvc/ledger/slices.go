package ledger

import (
	"cmp"
	"context"
	"time"

	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/internal/model/match"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

// Slice is usage with one price: the same dimensions, and no change of figures in between.
type Slice struct {
	Dimensions
	Counts
	Range  Range
	Charge pricing.Charge
	// Session and Tags are set only when the query reads single requests.
	Session string
	Tags    []string
}

// Query selects usage.
type Query struct {
	Range Range
	Grain Grain
	// Daily cuts the slices at midnight, and Detailed makes a slice of each request.
	Daily, Detailed bool
	// Cuts are further times that no slice may span.
	Cuts []time.Time
}

// Slices prices the usage in a range and visits it in the order of time.
func (l *Ledger) Slices(ctx context.Context, tariff *pricing.Tariff, query Query, visit func(Slice)) error {
	if err := l.await(ctx); err != nil {
		return err
	}
	extent, err := l.store.Extent(ctx)
	if err != nil {
		return err
	}
	if query.Detailed {
		layout, err := l.store.Log().Layout(ctx)
		if err = cmp.Or(err, layout.RequireRequests(query.Range.span().From)); err != nil {
			return err
		}
	}
	for _, part := range query.Range.Intersect(extent).Split(tariff, query.Daily, query.Cuts...) {
		emit := func(slice Slice) {
			slice.Range, slice.Charge = part, tariff.PriceUsage(slice.Subject, slice.Billable(), part.From)
			visit(slice)
		}
		if query.Detailed {
			err = l.each(ctx, part, sighting.ID{}, func(r *match.Request) bool {
				for part, counts := range requestlog.Parts(r) {
					emit(Slice{Dimensions: DimensionsOf(part, query.Grain), Counts: counts, Session: r.Caller.Session, Tags: r.Caller.Tags})
				}
				return true
			})
		} else {
			var totals Totals
			totals, err = l.store.Totals(ctx, part, query.Grain)
			for dimensions, counts := range totals {
				emit(Slice{Dimensions: dimensions, Counts: *counts})
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}
