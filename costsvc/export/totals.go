package export

import (
	"cmp"
	"slices"

	"github.com/gputoll/gputoll/costsvc/statement"
)

// amountColumns end every table of totals. Providers and adjustments have one only in a month that has any.
func amountColumns[T any](s *statement.Statement, amounts func(T) statement.Subtotal) []column[T] {
	return slices.Concat([]column[T]{
		{"Usage", func(t T) cell { return money(amounts(t).Usage) }},
		{"Idle, unmetered", func(t T) cell { return money(amounts(t).Idle) }},
		{"True-up", func(t T) cell { return money(amounts(t).TrueUp) }},
	},
		only(has(s, statement.KindExternal), column[T]{"Providers", func(t T) cell { return money(amounts(t).External) }}),
		only(has(s, statement.KindAdjustment), column[T]{"Adjustments", func(t T) cell { return money(amounts(t).Adjustments) }}),
		[]column[T]{
			{"Corrections", func(t T) cell { return money(amounts(t).Corrections) }},
			{"Total", func(t T) cell { return money(amounts(t).Total) }},
		})
}

func (m summary) teams(heading string, teams []statement.TeamTotal) {
	type team = statement.TeamTotal
	names := append([]column[team]{
		{"Team", func(t team) cell { return text(cmp.Or(t.TeamAlias, t.Team, "Platform (no team)")) }},
		{"Team id", func(t team) cell { return text(t.Team) }},
		{"Cost centre", func(t team) cell { return text(t.CostCentre) }},
	}, only(len(m.s.Organizations) > 0, column[team]{"Organisation", func(t team) cell { return text(t.Organization) }})...)
	m.summed(heading, len(names), tabulate(append(names, amountColumns(m.s, func(t team) statement.Subtotal {
		return statement.Subtotal{
			Usage: t.Usage, Idle: t.Idle, TrueUp: t.TrueUp, External: t.External, Adjustments: t.Adjustments, Corrections: t.Corrections, Total: t.Total,
		}
	})...), teams))
}

func (m summary) subtotals(heading, name string, totals []statement.Subtotal) {
	type total = statement.Subtotal
	if len(totals) == 0 || isFirstEdition(m.s) {
		return
	}
	m.summed(heading, 1, tabulate(append([]column[total]{
		{name, func(t total) cell { return text(cmp.Or(t.Organization, t.CostCentre, "(none)")) }},
	}, amountColumns(m.s, func(t total) total { return t })...), totals))
}

// summed writes a table and the sum of each column after the names.
func (m summary) summed(heading string, names int, t table) {
	m.moneyHeading(heading)
	m.table(t)
	sums := make([]cell, len(t.header))
	sums[0] = text("Total")
	for i := names; i < len(sums); i++ {
		sums[i] = money(0)
		for _, row := range t.rows {
			sums[i].number = sums[i].number.Add(row[i].number)
		}
	}
	m.cells(roleTotal, sums...)
}

func (m summary) exchangeRates() {
	type rate = statement.ExchangeRate
	if len(m.s.ExchangeRates) == 0 {
		return
	}
	m.heading("Exchange rates")
	m.table(tabulate([]column[rate]{
		{"Currency", func(r rate) cell { return text(r.Currency) }},
		{"For 1 " + m.s.Currency, func(r rate) cell { return number(r.Rate, ratePlaces) }},
		{"From", func(r rate) cell { return instant(r.From) }},
		{"To (excl.)", func(r rate) cell { return instant(r.To) }},
	}, m.s.ExchangeRates))
}
