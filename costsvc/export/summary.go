package export

import (
	"cmp"
	"fmt"
	"slices"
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
	if isMeasured(s) || len(s.Organizations) > 0 {
		widths = append(widths, 15, 16)
	}
	m := summary{b.addSheet(summarySheet, widths...), s}
	m.identity()
	m.totals()
	m.blockers()
	m.reconciliation()
	m.subtotals("By organisation", "Organisation", s.ByOrganization())
	m.subtotals("By cost centre", "Cost centre", s.ByCostCentre())
	m.teams("By team", s.Teams)
	if f := s.Forecast; f != nil {
		m.teams("Forecast for the whole month", f.Teams)
		m.cells(roleRow, text("Forecast pool cost"), money(f.PoolCost))
		m.ifAny(statement.KindExternal, "Forecast provider cost", f.ExternalCost)
	}
	m.pools()
	m.exchangeRates()
	m.prices()
	m.apart()
	b.check(b.file.AddIgnoredErrors(summarySheet, "A1:"+m.at(len(m.widths)-1), excelize.IgnoredErrorsNumberStoredAsText))
}

func (m summary) moneyHeading(words string) { m.heading(words + " (" + m.s.Currency + ")") }

// ifAny writes an amount in a month that has lines of its kind.
func (m summary) ifAny(kind statement.Kind, name string, amount statement.Money) {
	if has(m.s, kind) {
		m.cells(roleRow, text(name), money(amount))
	}
}

func (m summary) identity() {
	s := m.s
	m.title("GPU statement " + s.Month.String())
	if s.Team != nil {
		m.fact("Team", text(cmp.Or(s.Team.TeamAlias, s.Team.Team)))
	}
	m.fact("Issued by", text(s.Issuer))
	m.fact("Status", text(s.Status))
	if s.RevisionNumber() > 1 {
		m.fact("Revision", text(fmt.Sprintf("%d, which replaces revision %d", s.Revision, s.Revision-1)))
	}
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
	m.ifAny(statement.KindExternal, "Providers", m.s.ExternalCost)
	m.ifAny(statement.KindAdjustment, "Adjustments", m.s.Adjustments)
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
	m.ifAny(statement.KindExternal, "Providers", r.External)
	m.ifAny(statement.KindAdjustment, "Adjustments", r.Adjustments)
	m.cells(roleRow, text("Corrections"), money(r.Corrections))
	m.cells(roleTotal, text("Total"), money(r.Total))
	for _, sentence := range r.Explanation {
		m.note(sentence)
	}
}

func (m summary) pools() {
	type pool = statement.Pool
	if len(m.s.Pools) == 0 {
		return
	}
	m.moneyHeading("Pools")
	grouped := slices.ContainsFunc(m.s.Pools, func(p pool) bool { return p.PriceGroup != "" })
	m.table(tabulate(append([]column[pool]{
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
	}, only(grouped, column[pool]{"Price group", func(p pool) cell { return text(p.PriceGroup) }})...), m.s.Pools))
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
