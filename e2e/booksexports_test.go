package e2e

import (
	"cmp"
	"encoding/csv"
	"encoding/json"
	"maps"
	"math/big"
	"slices"
	"strings"
	"testing"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/xuri/excelize/v2"

	"github.com/gputoll/gputoll/costsvc/export"
	"github.com/gputoll/gputoll/costsvc/statement"
)

// providers stands beside the pools' names for what has no pool. Adjustments have none either, and net to zero.
const providers = "providers"

// sums are amounts by name. One of zero has no entry, so that equal sums are equal maps.
type sums map[string]statement.Money

func (s sums) add(name string, amount statement.Money) {
	if s[name] += amount; s[name] == 0 {
		delete(s, name)
	}
}

func (s sums) plus(factor statement.Money, other sums) sums {
	result := maps.Clone(s)
	for name, amount := range other {
		result.add(name, factor*amount)
	}
	return result
}

func (s sums) total() (total statement.Money) {
	for _, amount := range s {
		total += amount
	}
	return total
}

type payer struct{ team, costCentre, organization string }

func (p payer) key() string { return p.team + "/" + p.costCentre + "/" + p.organization }

func payerOf(line statement.Line) payer { return payer{line.Team, line.CostCentre, line.Organization} }

// booking is what an export says is owed, by pool, and who pays it.
type booking struct{ owed, paid sums }

func (b booking) add(pool string, p payer, amount statement.Money) {
	b.owed.add(cmp.Or(pool, providers), amount)
	b.paid.add(p.key(), amount)
}

// wholeCents refuses a fraction of a cent, which decoding a Money would drop.
func wholeCents(t *testing.T, text string) statement.Money {
	t.Helper()
	amount, err := decimal.NewFromString(text)
	require.NoError(t, err)
	require.True(t, amount.Shift(2).IsInteger(), text)
	return statement.Money(amount.Shift(2).IntPart())
}

func byHeading(table [][]string) (rows []map[string]string) {
	for _, cells := range table[1:] {
		row := make(map[string]string)
		for i, cell := range cells {
			row[table[0][i]] = cell
		}
		rows = append(rows, row)
	}
	return rows
}

func csvRows(t *testing.T, text string, separator rune) []map[string]string {
	t.Helper()
	reader := csv.NewReader(strings.NewReader(strings.TrimPrefix(text, "\ufeff")))
	reader.Comma = separator
	table, err := reader.ReadAll()
	require.NoError(t, err)
	return byHeading(table)
}

func sheetCells(t *testing.T, file, sheet string) [][]string {
	t.Helper()
	workbook, err := excelize.OpenReader(strings.NewReader(file))
	require.NoError(t, err)
	defer workbook.Close()
	cells, err := workbook.GetRows(sheet, excelize.Options{RawCellValue: true})
	require.NoError(t, err)
	return cells
}

func decodeStatement(t *testing.T, text string) (month *statement.Statement) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(text), &month))
	return month
}

// readExport reads a file as its importer would.
func readExport(t *testing.T, format export.Format, file string) booking {
	t.Helper()
	b := booking{sums{}, sums{}}
	addRows := func(rows []map[string]string, pool, team, centre, organization, amount string) {
		for _, row := range rows {
			b.add(row[pool], payer{row[team], row[centre], row[organization]}, wholeCents(t, row[amount]))
		}
	}
	switch format {
	case export.JSON:
		for _, line := range decodeStatement(t, file).Lines {
			b.add(line.Pool, payerOf(line), line.Amount)
		}
	case export.CSV:
		addRows(csvRows(t, file, ','), "pool", "team", "cost_centre", "organization", "amount")
	case export.CSVEuropean:
		addRows(csvRows(t, strings.ReplaceAll(file, ",", "."), ';'), "pool", "team", "cost_centre", "organization", "amount")
	case export.FOCUS:
		addRows(csvRows(t, file, ','), "x_Pool", "SubAccountId", "x_CostCentre", "x_Organization", "BilledCost")
	case export.XLSX:
		addRows(byHeading(sheetCells(t, file, "Lines")), "Pool", "Team", "Cost centre", "Organisation", "Amount (EUR)")
	case export.Journal:
		accounts := map[string]string{"owned": "2100", "reserved": "2100", "spot": "2101", "openai": "2110", "anthropic": "2110", "": "2100"}
		for _, row := range csvRows(t, file, ',') {
			debit := wholeCents(t, row["debit"]) - wholeCents(t, row["credit"])
			if row["side"] == "clearing" {
				assert.Equal(t, accounts[row["pool"]+row["provider"]], row["account"])
				b.owed.add(cmp.Or(row["pool"], providers), -debit)
			} else {
				assert.Contains(t, []string{"6100", "6110", "6190"}, row["account"])
				b.paid.add(payer{row["team"], row["cost_centre"], row["organization"]}.key(), debit)
			}
		}
	default:
		require.FailNow(t, "this test cannot read the format", format)
	}
	return b
}

func (s *stack) cliAs(t *testing.T, token string, args ...string) string {
	t.Helper()
	output, err := gputollWith(t, []string{"GPUTOLL_TOKEN=" + token}, append(args, "--url", s.client.URL)...)
	require.NoError(t, err, output)
	return output
}

func (s *stack) download(t *testing.T, token, month string, flags ...string) map[export.Format]string {
	t.Helper()
	files := make(map[export.Format]string)
	for _, format := range export.Formats {
		files[format] = s.cliAs(t, token, append([]string{"statement", month, "--format", string(format)}, flags...)...)
	}
	return files
}

// checkClosed requires that every export of a month that was just closed books what is owed, and to the same payers.
func (s *stack) checkClosed(t *testing.T, m *billedMonth, owed sums) *statement.Statement {
	t.Helper()
	files := s.download(t, s.token, m.name)
	closed := decodeStatement(t, files[export.JSON])
	require.Equal(t, statement.Closed, closed.Status)
	assert.Empty(t, closed.Unpriced)
	assert.Empty(t, closed.External)
	assert.Equal(t, owed.total(), closed.Total, m.name)
	checkOwnLines(t, m, closed)

	paid, teams, centres, organizations := sums{}, sums{}, sums{}, sums{}
	for _, total := range closed.Teams {
		paid.add(payer{total.Team, total.CostCentre, total.Organization}.key(), total.Total)
		teams.add(total.Team, total.Total)
		centres.add(total.CostCentre, total.Total)
		organizations.add(total.Organization, total.Total)
	}
	for format, file := range files {
		assert.Equal(t, booking{owed, paid}, readExport(t, format, file), "%s as %s", m.name, format)
	}

	summary, text := sheetCells(t, files[export.XLSX], "Summary"), s.cli(t, "statement", m.name)
	checkSubtotals := func(heading string, want sums, totals []statement.Subtotal) {
		inJSON := sums{}
		for _, total := range totals {
			inJSON.add(total.Organization+total.CostCentre, total.Total)
		}
		assert.Equal(t, want, inJSON, heading)
		assert.Equal(t, want, summaryTable(t, summary, heading), heading)
		for name, amount := range want.plus(1, sums{"Total": owed.total()}).plus(-1, sums{"": want[""]}) {
			assert.Regexp(t, `(?m)^`+name+` .* `+amount.String()+`$`, text)
		}
	}
	checkSubtotals("By organisation (EUR)", organizations, closed.Organizations)
	checkSubtotals("By cost centre (EUR)", centres, closed.CostCentres)

	wantUsage := sums{}
	for _, call := range m.calls {
		if call.pool != "" {
			wantUsage.add(call.team+"/"+call.customer, call.usage())
		}
	}
	for label, flag := range map[string]string{"end_user": "--tag-prefix=", "tag": "--tag-prefix=customer-"} {
		usage, shown := sums{}, sums{}
		for _, row := range csvRows(t, s.cli(t, "showback", m.name, "--format", "csv", "--group-by", label, flag), ',') {
			usage.add(row["team"]+"/"+row[label], wholeCents(t, row["usage"]))
			shown.add(row["team"], wholeCents(t, row["total"]))
		}
		assert.Equal(t, wantUsage, usage, "usage by %s", label)
		assert.Equal(t, teams, shown, "totals by %s", label)
	}
	return closed
}

// summaryTable returns the last column of a table in the workbook's summary, after checking its total row.
func summaryTable(t *testing.T, summary [][]string, heading string) sums {
	t.Helper()
	at := slices.IndexFunc(summary, func(row []string) bool { return slices.Contains(row, heading) })
	require.GreaterOrEqual(t, at, 0, heading)
	table := sums{}
	for _, row := range summary[at+2:] {
		amount := wholeCents(t, row[len(row)-1])
		if row[0] == "Total" {
			assert.Equal(t, table.total(), amount, heading)
			break
		}
		table.add(strings.TrimPrefix(row[0], "(none)"), amount)
	}
	return table
}

// checkOwnLines sets the lines that are no corrections against the month's calls, invoices and adjustments.
func checkOwnLines(t *testing.T, m *billedMonth, closed *statement.Statement) {
	t.Helper()
	lines, owed := make(map[statement.Kind]sums), sums{}
	for _, line := range closed.Lines {
		if line.Kind == statement.KindCorrection {
			continue
		}
		if lines[line.Kind] == nil {
			lines[line.Kind] = sums{}
		}
		lines[line.Kind].add(payerOf(line).key(), line.Amount)
		owed.add(cmp.Or(line.Pool, providers), line.Amount)
	}
	assert.Equal(t, m.due(), owed, m.name)
	assert.Equal(t, m.adjustments, lines[statement.KindAdjustment], m.name)

	usage, teamUsage, spend := sums{}, sums{}, make(map[string]*big.Rat)
	for _, call := range m.calls {
		if call.pool != "" {
			usage.add(call.key(), call.usage())
			teamUsage.add(call.team, call.usage())
		}
		spend[call.team] = new(big.Rat).Add(cmp.Or(spend[call.team], new(big.Rat)), call.providerCost())
	}
	assert.Equal(t, usage, lines[statement.KindUsage], "one price on every pool")

	// A team's share of a sum that is rounded once may be a cent off.
	idle, external := sums{}, sums{}
	for _, total := range closed.Teams {
		idle.add(total.Team, total.Idle)
		external.add(total.Team, total.External)
	}
	spread := lines[statement.KindIdle].total()
	require.Positive(t, spread)
	for team, used := range teamUsage {
		assert.InDelta(t, int64(toCents(spend[team])), int64(external[team]), 1, "%s at providers", team)
		assert.InDelta(t, int64(toCents(big.NewRat(int64(spread*used), int64(100*usage.total())))), int64(idle[team]), 1, "%s's idle cost", team)
	}
}

// checkScope requires that a token gets its own part of a month in every export, and nothing else.
func (s *stack) checkScope(t *testing.T, token string, whole *statement.Statement, owns func(payer) bool) {
	t.Helper()
	want, teams, shown := booking{sums{}, sums{}}, sums{}, sums{}
	for _, line := range whole.Lines {
		if owns(payerOf(line)) {
			want.add(line.Pool, payerOf(line), line.Amount)
			teams.add(line.Team, line.Amount)
		}
	}
	require.NotEmpty(t, teams)
	for format, file := range s.download(t, token, whole.Month.String()) {
		assert.Equal(t, want, readExport(t, format, file), "%s with %s", format, token)
	}
	for _, row := range csvRows(t, s.cliAs(t, token, "showback", whole.Month.String(), "--format", "csv"), ',') {
		shown.add(row["team"], wholeCents(t, row["total"]))
	}
	assert.Equal(t, teams, shown, "the showback with %s", token)
}
