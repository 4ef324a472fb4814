package statement

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gputoll/gputoll/costsvc/ledger"
)

// inputs are what can change of a closed month.
type inputs struct {
	statement *Statement
	usage     ledger.Cursor
	entries   int
	gaps      string
}

// recomputation is a closed month's lines as they would be now, and what they were worked out from.
type recomputation struct {
	inputs inputs
	// engines is empty where the lines do not depend on the engines' readings.
	engines string
	lines   []Line
}

// corrections returns those that stand in an open month: for each month in the unbroken run of closed ones before it.
// If the month was reopened, they also take back what later months have booked for it.
func (b *Books) corrections(ctx context.Context, open Month) ([]Line, error) {
	standings, err := b.store.Standings(ctx)
	if err != nil {
		return nil, err
	}
	first := open
	for standings[first-1].Closed {
		first--
	}
	var run []*Statement
	booked := make(map[Month][]Line)
	for _, month := range slices.Sorted(maps.Keys(standings)) {
		if month < first || month == open || !standings[month].Closed {
			continue
		}
		closed, err := b.closedIn(ctx, standings, month)
		if err != nil {
			return nil, err
		}
		if month < open {
			run = append(run, closed)
		}
		for _, line := range closed.Lines {
			if line.Kind == KindCorrection {
				booked[line.CorrectsMonth] = append(booked[line.CorrectsMonth], line)
			}
		}
	}
	corrections := differ(open, nil, nil, booked[open])
	for _, closed := range run {
		due, err := b.recompute(ctx, closed)
		if err != nil {
			return nil, err
		}
		differences := differ(closed.Month, due, closed.Lines, booked[closed.Month])
		if len(differences) > 0 && closed.Currency != b.settings.Tariff.Currency {
			return nil, refuse("%s has corrections in %s, which cannot stand in a statement in %s: set currency back until %s is closed",
				closed.Month, closed.Currency, b.settings.Tariff.Currency, open)
		}
		corrections = append(corrections, differences...)
	}
	slices.SortStableFunc(corrections, compareLines)
	return corrections, nil
}

func (b *Books) recompute(ctx context.Context, closed *Statement) ([]Line, error) {
	within := ledger.Range{From: closed.From, To: closed.To}
	usage, err := b.ledger.Revision(ctx, within)
	if err != nil {
		return nil, err
	}
	h, err := b.history(ctx, closed.Month)
	if err != nil {
		return nil, err
	}
	gaps, err := b.ledger.Unobserved(ctx, within)
	if err != nil {
		return nil, err
	}
	basis, next := h.extend(closed.Basis, within), recomputation{inputs: inputs{closed, usage, len(h.entries), fmt.Sprint(gaps)}}
	b.mu.Lock()
	known := b.recomputed[closed.Month]
	b.mu.Unlock()
	if known.inputs == next.inputs && known.engines == "" {
		return known.lines, nil
	}
	// The engines count for a pool that was added, and for a shortfall once usage has come late.
	added := basis.Tariff != closed.Basis.Tariff
	if added || slices.ContainsFunc(closed.Lines, func(line Line) bool { return line.Cause == CauseShortfall }) {
		if next.engines, err = b.enginesDigest(ctx, basis, within); err != nil {
			return nil, err
		}
		if known.inputs == next.inputs && known.engines == next.engines {
			return known.lines, nil
		}
	}
	d, err := b.draft(ctx, basis, within, within.To, h.invoices, closed)
	if err != nil {
		return nil, err
	}
	next.lines = d.lines()
	next.lines = append(next.lines, h.adjustmentLines(d.usage.within)...)
	if !added && !slices.ContainsFunc(differ(closed.Month, next.lines, closed.Lines, nil), func(line Line) bool { return line.Quantities != Quantities{} }) {
		next.engines = ""
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.recomputed[closed.Month] = next
	return next.lines, nil
}

// enginesDigest changes with whatever a draft takes from the engines.
func (b *Books) enginesDigest(ctx context.Context, basis *Basis, within ledger.Range) (string, error) {
	engines, err := b.readEngines(ctx, basis.Tariff, within)
	var digest strings.Builder
	for _, pool := range basis.Tariff.Pools {
		fmt.Fprint(&digest, meter(pool, within, engines.replicas[pool.Name], nil))
		for _, period := range pool.Periods {
			fmt.Fprint(&digest, engines.comparisons[pool.Name].Periods[period].Shortfall())
		}
	}
	return digest.String(), err
}

// differ returns what is due for a month, less its own lines and the corrections to it in closed statements.
func differ(month Month, due, own, later []Line) []Line {
	type identity struct {
		kind               Kind
		pool, model, rates string
		account            account
		cause              Cause
		from, to           int64
		adjustment         string
	}
	var differences []Line
	sole := soleOrganizationsOf(due, own, keep(later, func(line Line) bool { return line.CorrectsMonth == month }))
	index := make(map[identity]int)
	book := func(line Line, kind Kind, sign int64) {
		id := identity{kind, line.Pool, line.Model, line.rateKey(), sole.accountOf(line), line.Cause, line.From.UnixNano(), line.To.UnixNano(), line.Adjustment}
		if kind == KindAdjustment { // its organization is only a label, which each statement sets anew
			id.account.organization = ""
		}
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
