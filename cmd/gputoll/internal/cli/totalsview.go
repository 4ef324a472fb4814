package cli

import (
	"cmp"
	"slices"

	"github.com/gputoll/gputoll/costsvc/statement"
)

// totalsColumns that are optional stand only where some row has an amount.
var totalsColumns = []struct {
	heading  string
	optional bool
}{{"USAGE", false}, {"IDLE, UNMETERED", false}, {"TRUE-UP", false}, {"PROVIDERS", true}, {"ADJUSTMENTS", true}, {"CORRECTIONS", false}, {"TOTAL", false}}

// totalsRow has an amount for each of totalsColumns.
type totalsRow struct {
	names   []string
	amounts []*statement.Money
}

// totalsTable ends in the sum of each column.
func totalsTable(headings []string, rows []totalsRow) table {
	if len(rows) == 0 {
		return table{}
	}
	cells := [][]string{slices.Clone(headings)}
	for _, row := range rows {
		cells = append(cells, slices.Clone(row.names))
	}
	cells = append(cells, append([]string{"Total"}, make([]string, len(headings)-1)...))
	for i, column := range totalsColumns {
		if column.optional && !slices.ContainsFunc(rows, func(row totalsRow) bool { return *row.amounts[i] != 0 }) {
			continue
		}
		var sum statement.Money
		for j, row := range rows {
			sum, cells[j+1] = sum+*row.amounts[i], append(cells[j+1], row.amounts[i].String())
		}
		cells[0], cells[len(rows)+1] = append(cells[0], column.heading), append(cells[len(rows)+1], sum.String())
	}
	t := table{textColumns: len(headings)}
	for _, row := range cells {
		t.add(row...)
	}
	return t
}

func teamsTable(teams []statement.TeamTotal) table {
	headings := []string{"TEAM", "COST CENTRE"}
	if slices.ContainsFunc(teams, func(team statement.TeamTotal) bool { return team.Organization != "" }) {
		headings = append(headings, "ORGANISATION")
	}
	var rows []totalsRow
	for _, t := range teams {
		names := []string{named(t.Team, t.TeamAlias, "(platform)"), t.CostCentre, t.Organization}
		rows = append(rows, totalsRow{names[:len(headings)], []*statement.Money{&t.Usage, &t.Idle, &t.TrueUp, &t.External, &t.Adjustments, &t.Corrections, &t.Total}})
	}
	return totalsTable(headings, rows)
}

func subtotalsTable(heading string, subtotals []statement.Subtotal) table {
	var rows []totalsRow
	for _, t := range subtotals {
		names := []string{cmp.Or(t.Organization, t.CostCentre, "(none)")}
		rows = append(rows, totalsRow{names, []*statement.Money{&t.Usage, &t.Idle, &t.TrueUp, &t.External, &t.Adjustments, &t.Corrections, &t.Total}})
	}
	return totalsTable([]string{heading}, rows)
}
