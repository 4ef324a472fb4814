package export

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/xuri/excelize/v2"

	"github.com/gputoll/gputoll/costsvc/statement"
)

// summary is the sheet that a controller reads first.
type summary struct {
	*sheet
	s *statement.Statement
}

func writeSummary(b *book, s *statement.Statement) {
	widths := []float64{32, 22, 16, 16, 17, 17, 17, 15, 17, 15}
	if isMeasured(s) {
		widths = append(widths, 15, 16)
	}
	m := summary{b.addSheet(summarySheet, widths...), s}
	m.identity()
	m.totals()
	m.blockers()
	m.reconciliation()
	m.teams("By team", s.Teams)
	if f := s.Forecast; f != nil {
		m.teams("Forecast for the whole month", f.Teams)
		m.cells(roleRow, text("Forecast pool cost"), money(f.PoolCost))
	}
	m.pools()
	m.prices()
	m.apart()
	b.check(b.file.AddIgnoredErrors(summarySheet, "A1:"+m.at(len(m.widths)-1), excelize.IgnoredErrorsNumberStoredAsText))
}

func (m summary) moneyHeading(words string) { m.heading(words + " (" + m.s.Currency + ")") }

func (m summary) identity() {
	s := m.s
	m.title("GPU statement " + s.Month.String())
	if s.Team != nil {
		m.fact("Team", text(cmp.Or(s.Team.TeamAlias, s.Team.Team)))
	}
	m.fact("Issued by", text(s.Issuer))
	m.fact("Status", text(s.Status))
	m.fact("Time zone", text(s.Timezone))
	if s.Through.Before(s.To) {
		m.fact("Accrued up to", instant(s.Through))
	}
	if c := s.Closing; c != nil {
		m.fact("Closed by", text(c.By))
		m.fact("Closed at (UTC)", instant(c.At.UTC()))
		m.fact("Forced, because", text(c.ForceReason))
		for _, blocker := range c.Overridden {
			m.fact("Closed despite", text(blocker.Message))
		}
		m.fact("Checksum (SHA-256)", text(c.Checksum))
	}
}

func (m summary) totals() {
	m.moneyHeading("Totals")
	name := "Pool cost"
	if m.s.Team != nil {
		name = "Share of pool cost"
	}
	m.cells(roleRow, text(name), money(m.s.PoolCost))
	m.cells(roleRow, text("Corrections of earlier months"), money(m.s.Corrections))
	m.cells(roleTotal, text("Total"), money(m.s.Total))
}

func (m summary) blockers() {
	if len(m.s.Blockers) == 0 {
		return
	}
	m.heading("Not ready to close")
	for _, blocker := range m.s.Blockers {
		m.note(blocker.Message)
	}
}

func (m summary) reconciliation() {
	r := m.s.Team
	if r == nil {
		return
	}
	m.moneyHeading("From provisional prices to the total")
	m.cells(roleRow, text("Tokens at provisional prices"), number(r.Provisional, ratePlaces))
	m.cells(roleRow, text("Rounding"), number(r.Rounding, ratePlaces))
	m.cells(roleRow, text("Share of idle capacity"), money(r.Idle))
	m.cells(roleRow, text("True-up"), money(r.TrueUp))
	m.cells(roleRow, text("Corrections"), money(r.Corrections))
	m.cells(roleTotal, text("Total"), money(r.Total))
	for _, sentence := range r.Explanation {
		m.note(sentence)
	}
}

func (m summary) teams(heading string, teams []statement.TeamTotal) {
	type team = statement.TeamTotal
	m.moneyHeading(heading)
	t := tabulate([]column[team]{
		{"Team", func(t team) cell { return text(cmp.Or(t.TeamAlias, t.Team, "Platform (no team)")) }},
		{"Team id", func(t team) cell { return text(t.Team) }},
		{"Cost centre", func(t team) cell { return text(t.CostCentre) }},
		{"Usage", func(t team) cell { return money(t.Usage) }},
		{"Idle, unmetered", func(t team) cell { return money(t.Idle) }},
		{"True-up", func(t team) cell { return money(t.TrueUp) }},
		{"Corrections", func(t team) cell { return money(t.Corrections) }},
		{"Total", func(t team) cell { return money(t.Total) }},
	}, teams)
	m.table(t)
	sums := []cell{text("Total"), {}, {}}
	for i := len(sums); i < len(t.header); i++ {
		sum := money(0)
		for _, row := range t.rows {
			sum.number = sum.number.Add(row[i].number)
		}
		sums = append(sums, sum)
	}
	m.cells(roleTotal, sums...)
}

func (m summary) pools() {
	type pool = statement.Pool
	if len(m.s.Pools) == 0 {
		return
	}
	m.moneyHeading("Pools")
	m.table(tabulate([]column[pool]{
		{"Pool", func(p pool) cell { return text(p.Name) }},
		{"Cost", func(p pool) cell { return money(p.Cost) }},
		{"Computed", func(p pool) cell { return money(p.ComputedCost) }},
		{"Invoiced", func(p pool) cell {
			if p.Invoice == nil {
				return cell{}
			}
			return money(*p.Invoice)
		}},
		{"GPU hours", func(p pool) cell { return number(p.GPUHours, 1) }},
		{"Unmetered hours", func(p pool) cell { return number(p.UnmeteredHours, 1) }},
		{"Utilisation", func(p pool) cell { return percent(p.Utilization) }},
		{"Recovered", func(p pool) cell { return percent(p.Recovery) }},
		{"Coverage", func(p pool) cell { return percent(p.Coverage) }},
	}, m.s.Pools))
	m.note("Recovered is the share of the metered hours' cost that the rates brought in. " +
		"Coverage is the share of the engines' own token counts that was recorded. An empty cell is unknown.")
}

func (m summary) prices() {
	type price struct {
		statement.PoolRate
		pool string
	}
	var prices []price
	for _, pool := range m.s.Pools {
		for _, rate := range pool.Rates {
			prices = append(prices, price{rate, pool.Name})
		}
	}
	if len(prices) == 0 {
		return
	}
	m.moneyHeading("Charged and real price per million tokens")
	measured := ifMeasured(m.s,
		column[price]{"Per GPU-hour", func(p price) cell { return optional(p.PerGPUHour, ratePlaces) }},
		column[price]{"Method", func(p price) cell { return text(p.Method) }})
	m.table(tabulate(append([]column[price]{
		{"Pool", func(p price) cell { return text(p.pool) }},
		{"Models", func(p price) cell { return text(strings.Join(p.Models, ", ")) }},
		{"From", func(p price) cell { return instant(p.From) }},
		{"To (excl.)", func(p price) cell { return instant(p.To) }},
		{"Input, charged", func(p price) cell { return ratesOf(&p.Charged).input }},
		{"Input, real", func(p price) cell { return ratesOf(p.Real).input }},
		{"Cached, charged", func(p price) cell { return ratesOf(&p.Charged).cached }},
		{"Cached, real", func(p price) cell { return ratesOf(p.Real).cached }},
		{"Output, charged", func(p price) cell { return ratesOf(&p.Charged).output }},
		{"Output, real", func(p price) cell { return ratesOf(p.Real).output }},
	}, measured...), prices))
	m.note("The real price would have recovered the cost of the metered hours.")
	if measured != nil {
		m.note("A measured pool charges by the GPU-hour. Its prices per million are the last day's averages.")
	}
}

func (m summary) apart() {
	if len(m.s.Unpriced)+len(m.s.External) == 0 {
		return
	}
	m.heading("Not in the total")
	for _, group := range []struct {
		sheet string
		usage []statement.Apart
	}{{"Unpriced", m.s.Unpriced}, {"External", m.s.External}} {
		if len(group.usage) == 0 {
			continue
		}
		var tokens int64
		for _, a := range group.usage {
			tokens += a.Total()
		}
		m.cells(roleRow, text(group.sheet+" tokens"), count(tokens))
		m.span(2, text(fmt.Sprintf("See the sheet %s.", group.sheet)), roleLabel)
	}
}
