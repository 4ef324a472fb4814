package statement

import (
	"context"
	"fmt"
	"slices"

	"github.com/gputoll/gputoll/costsvc/ledger"
)

// recomputation is a closed month's lines as they would be now, and what they were worked out from.
type recomputation struct {
	revision ledger.Cursor
	invoices int
	lines    []Line
}

// corrections returns those that stand in an open month: for each month in the unbroken run of closed ones before it.
func (b *Books) corrections(ctx context.Context, open Month) ([]Line, error) {
	var corrections, laterLines []Line
	for month := open - 1; ; month-- {
		closed, err := b.Closed(ctx, month)
		if err != nil {
			return nil, err
		}
		if closed == nil {
			slices.SortFunc(corrections, compareLines)
			return corrections, nil
		}
		due, err := b.recompute(ctx, closed)
		if err != nil {
			return nil, err
		}
		differences := differ(month, due, closed.Lines, laterLines)
		if len(differences) > 0 && closed.Currency != b.settings.Tariff.Currency {
			return nil, ledger.QueryError(fmt.Sprintf("%s has corrections in %s, which cannot stand in a statement in %s: set currency back until %s is closed",
				month, closed.Currency, b.settings.Tariff.Currency, open))
		}
		corrections = append(corrections, differences...)
		for _, line := range closed.Lines {
			if line.Kind == KindCorrection {
				laterLines = append(laterLines, line)
			}
		}
	}
}

func (b *Books) recompute(ctx context.Context, closed *Statement) ([]Line, error) {
	within := ledger.Range{From: closed.From, To: closed.To}
	revision, err := b.ledger.Revision(ctx, within)
	if err != nil {
		return nil, err
	}
	invoices, err := b.store.Invoices(ctx, closed.Month)
	if err != nil {
		return nil, err
	}
	b.mu.Lock()
	known, cached := b.recomputed[closed.Month]
	b.mu.Unlock()
	if cached && known.revision == revision && known.invoices == len(invoices) {
		return known.lines, nil
	}
	d, err := b.draft(ctx, closed.Basis, within, within.To, invoices, closed)
	if err != nil {
		return nil, err
	}
	lines, _ := d.lines((*poolMonth).bill)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.recomputed[closed.Month] = recomputation{revision, len(invoices), lines}
	return lines, nil
}

// differ returns what is due for a month, less its own lines and the corrections to it in later statements.
func differ(month Month, due, own, later []Line) []Line {
	type identity struct {
		kind               Kind
		pool, model, rates string
		account            account
		cause              Cause
		from, to           int64
	}
	var differences []Line
	sole := soleOrganizationsOf(due, own, keep(later, func(line Line) bool { return line.CorrectsMonth == month }))
	index := make(map[identity]int)
	book := func(line Line, kind Kind, sign int64) {
		id := identity{kind, line.Pool, line.Model, line.rateKey(), sole.accountOf(line), line.Cause, line.From.UnixNano(), line.To.UnixNano()}
		i, known := index[id]
		if !known {
			empty := line
			empty.Kind, empty.CorrectsKind, empty.CorrectsMonth = KindCorrection, kind, month
			empty.Requests, empty.Quantities, empty.Amount, empty.Provisional = 0, Quantities{}, 0, nil
			empty.addDecimals(line, -1)
			i, index[id], differences = len(differences), len(differences), append(differences, empty)
		}
		differences[i].Requests += sign * line.Requests
		differences[i].add(line.Quantities, sign)
		differences[i].addDecimals(line, sign)
		differences[i].Amount += Money(sign) * line.Amount
	}
	for _, line := range due {
		book(line, line.Kind, 1)
	}
	for _, line := range own {
		if line.Kind != KindCorrection {
			book(line, line.Kind, -1)
		}
	}
	for _, line := range later {
		if line.CorrectsMonth == month {
			book(line, line.CorrectsKind, -1)
		}
	}
	return slices.DeleteFunc(differences, func(line Line) bool {
		return line.Amount == 0 && line.Quantities == Quantities{} && (line.GPUHours == nil || line.GPUHours.IsZero())
	})
}
