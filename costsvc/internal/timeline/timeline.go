// Package timeline says which prices and cost centres hold when: in a closed month the frozen ones, and otherwise the configured.
package timeline

import (
	"context"
	"time"

	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/statement"
)

// Of returns the timeline of the books. Amounts in it can have several currencies.
func Of(ctx context.Context, books *statement.Books, log *requestlog.Log) (requestlog.Timeline, error) {
	return of(ctx, books, log, func(*statement.Statement) bool { return true })
}

// InOneCurrency is Of, for answers that add amounts up. A month that was closed in another currency has the configured basis.
func InOneCurrency(ctx context.Context, books *statement.Books, log *requestlog.Log) (requestlog.Timeline, error) {
	return of(ctx, books, log, func(closed *statement.Statement) bool { return closed.Currency == books.Basis().Tariff.Currency })
}

// Uniform returns the timeline of one basis.
func Uniform(basis *statement.Basis) requestlog.Timeline {
	return requestlog.Timeline{Zone: basis.Tariff.Zone.Location, Bases: []requestlog.Basis{from(0, basis)}}
}

func of(ctx context.Context, books *statement.Books, log *requestlog.Log, frozen func(*statement.Statement) bool) (requestlog.Timeline, error) {
	timeline := Uniform(books.Basis())
	months, err := log.ClosedMonths(ctx)
	if err != nil {
		return timeline, err
	}
	for _, name := range months {
		month, err := statement.ParseMonth(name)
		if err != nil {
			return timeline, err
		}
		closed, err := books.Closed(ctx, month)
		if err != nil {
			return timeline, err
		}
		if closed != nil && frozen(closed) { // it may have been reopened just now
			timeline.Bases = append(timeline.Bases, from(closed.From.UnixNano(), closed.Basis), from(closed.To.UnixNano(), books.Basis()))
		}
	}
	return timeline, nil
}

func from(at int64, basis *statement.Basis) requestlog.Basis {
	return requestlog.Basis{
		From: at, Tariff: basis.Tariff, PayerChanges: basis.CostCentres.Changes(), ChargesExternal: basis.External == statement.ExternalCharge,
		Payer: func(r *requestlog.Row, at time.Time) requestlog.Payer {
			who := basis.Attribute(ledger.DimensionsOf(&r.Request, ledger.ByTeam), at)
			return requestlog.Payer{CostCentre: who.CostCentre, Cause: string(who.Cause)}
		},
	}
}
