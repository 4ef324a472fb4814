// Package showback shares what each team pays among its end users or its tags.
//
// Invariant: each column of a team's rows sums to that column of the team's totals in the statement, to the cent.
package showback

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strings"

	"github.com/gputoll/gputoll/costsvc/statement"
)

// Showback is a statement's total by label and team.
type Showback struct {
	Month     statement.Month  `json:"month"`
	Status    statement.Status `json:"status"`
	Currency  string           `json:"currency"`
	GroupBy   string           `json:"group_by"`
	TagPrefix string           `json:"tag_prefix,omitempty"`
	Rows      []Row            `json:"rows"`
	// Labels adds the rows up over the teams.
	Labels []Row           `json:"labels"`
	Total  statement.Money `json:"total"`
	// Notes say what could not be shared, and why.
	Notes []string `json:"notes,omitempty"`
}

// Row is one label's share of one team. The empty label has what belongs to none, and the empty team is the platform.
type Row struct {
	Label       string          `json:"label"`
	Team        string          `json:"team"`
	TeamAlias   string          `json:"team_alias,omitempty"`
	Usage       statement.Money `json:"usage"`
	Idle        statement.Money `json:"idle"`
	TrueUp      statement.Money `json:"true_up"`
	External    statement.Money `json:"external"`
	Adjustments statement.Money `json:"adjustments"`
	Corrections statement.Money `json:"corrections"`
	Total       statement.Money `json:"total"`
}

// Amounts are the row's columns in order, with the total last.
func (r *Row) Amounts() []*statement.Money {
	return []*statement.Money{&r.Usage, &r.Idle, &r.TrueUp, &r.External, &r.Adjustments, &r.Corrections, &r.Total}
}

var columnOf = map[statement.Kind]int{
	statement.KindUsage: 0, statement.KindUnattributed: 0, statement.KindIdle: 1, statement.KindUnmetered: 1, statement.KindTransfer: 1,
	statement.KindTrueUp: 2, statement.KindExternal: 3, statement.KindAdjustment: 4, statement.KindCorrection: 5,
}

// cell is what is rounded as one. Organizations are apart so that each one's view agrees with the whole.
type cell struct {
	team, organization string
	column             int
}

// origin is the requests that a line pays for. The zero value is none.
type origin struct {
	month statement.Month
	pool  string
}

func originOf(line statement.Line, month statement.Month) origin {
	kind := cmp.Or(line.CorrectsKind, line.Kind)
	leftOver := line.Team == "" && columnOf[kind] == columnOf[statement.KindIdle]
	if leftOver || kind == statement.KindAdjustment || line.Cause == statement.CauseShortfall {
		return origin{}
	}
	return origin{cmp.Or(line.CorrectsMonth, month), line.Pool}
}

// Of shares the lines of visible, which is whole or a part of it. It reveals no label of a team that has no line there.
func Of(ctx context.Context, source Source, whole, visible *statement.Statement, by Grouping) (*Showback, error) {
	result := &Showback{Month: whole.Month, Status: whole.Status, Currency: whole.Currency, GroupBy: by.Name, TagPrefix: by.TagPrefix, Total: visible.Total}
	cells, aliases, months := map[cell]map[origin]statement.Money{}, map[string]string{}, map[statement.Month]bool{}
	for _, line := range visible.Lines {
		key, from := cell{line.Team, line.Organization, columnOf[line.Kind]}, originOf(line, whole.Month)
		if cells[key] == nil {
			cells[key] = map[origin]statement.Money{}
		}
		if cells[key][from] += line.Amount; from != (origin{}) {
			months[from.month] = true
		}
		aliases[line.Team] = cmp.Or(aliases[line.Team], line.TeamAlias)
	}
	reader := &weigher{source: source, by: by, organizations: soleOrganizations(whole), weights: map[weightKey]weights{}}
	if visible != whole {
		reader.teams = slices.Sorted(maps.Keys(aliases))
	}
	for _, month := range slices.Sorted(maps.Keys(months)) {
		switch kept, err := reader.read(ctx, month); {
		case err != nil:
			return nil, err
		case !kept && month == whole.Month:
			return nil, prunedError(month)
		case !kept:
			result.Notes = append(result.Notes, fmt.Sprintf("The corrections to %s have no label, because its requests are past request_retention.", month))
		}
	}

	rows, labels := rowSet{}, rowSet{}
	for key, amounts := range cells {
		for label, amount := range share(amounts, func(from origin) weights { return reader.weights[weightKey{key.team, key.organization, from}] }) {
			rows.add(Row{Label: label, Team: key.team, TeamAlias: aliases[key.team]}, key.column, amount)
			labels.add(Row{Label: label}, key.column, amount)
		}
	}
	result.Rows, result.Labels = rows.sorted(), labels.sorted()
	return result, nil
}

// share divides each amount by the weights of its origin, and rounds the labels' sums once.
func share(amounts map[origin]statement.Money, weightsOf func(origin) weights) map[string]statement.Money {
	var total statement.Money
	exact := weights{}
	for from, amount := range amounts {
		total += amount
		own, sum := weightsOf(from), new(big.Rat)
		for _, weight := range own {
			sum.Add(sum, weight)
		}
		if sum.Sign() == 0 {
			exact.add("", amount.Rat())
			continue
		}
		perWeight := sum.Quo(amount.Rat(), sum)
		for label, weight := range own {
			exact.add(label, new(big.Rat).Mul(weight, perWeight))
		}
	}
	labels := slices.Sorted(maps.Keys(exact))
	inOrder := make([]*big.Rat, len(labels))
	for i, label := range labels {
		inOrder[i] = exact[label]
	}
	shares := make(map[string]statement.Money, len(labels))
	for i, amount := range statement.Allocate(total, inOrder) {
		shares[labels[i]] = amount
	}
	return shares
}

// rowSet has rows by their names.
type rowSet map[Row]*Row

func (s rowSet) add(names Row, column int, amount statement.Money) {
	if s[names] == nil {
		s[names] = new(names)
	}
	*s[names].Amounts()[column] += amount
	s[names].Total += amount
}

func (s rowSet) sorted() []Row {
	rows := make([]Row, 0, len(s))
	for names, row := range s {
		if row.Label != "" || *row != names {
			rows = append(rows, *row)
		}
	}
	slices.SortFunc(rows, func(a, b Row) int { return cmp.Or(emptyLast(a.Label, b.Label), emptyLast(a.Team, b.Team)) })
	return rows
}

func emptyLast(a, b string) int {
	if a == "" || b == "" {
		return strings.Compare(b, a)
	}
	return strings.Compare(a, b)
}
