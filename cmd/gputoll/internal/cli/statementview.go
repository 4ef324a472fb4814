package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/gputoll/gputoll/costsvc/api"
	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/costsvc/statement"
)

// report writes titled sections and remembers the first failure.
type report struct {
	out io.Writer
	err error
}

func (r *report) line(format string, args ...any) {
	_, err := fmt.Fprintln(r.out, printable(fmt.Sprintf(format, args...)))
	r.err = cmp.Or(r.err, err)
}

// table leaves out one that has only its header.
func (r *report) table(title string, t table) {
	if len(t.rows) > 1 {
		r.line("")
		r.line("%s", title)
		r.err = cmp.Or(r.err, t.write(r.out))
	}
}

func (r *report) list(title string, items []string) {
	if len(items) > 0 {
		r.line("")
		r.line("%s", title)
	}
	for _, item := range items {
		r.line("- %s", item)
	}
}

func writeStatement(out io.Writer, s *statement.Statement) error {
	r := &report{out: out}
	writeSummary(r, s)
	r.table("Lines (rates are per million uncached, cached and output tokens)", linesTable(s))
	r.table("Pools", poolsTable(s))
	r.table("A million tokens (uncached / cached / output)", poolRatesTable(s))
	r.table("Exchange rates", exchangeTable(s))
	r.table("Unpriced, in no sum", apartTable(s.Unpriced))
	r.table("External providers, in no sum", apartTable(s.External))
	if s.Forecast != nil {
		r.table(fmt.Sprintf("Forecast for the whole month: %s %s", s.Currency, s.Forecast.PoolCost+s.Forecast.ExternalCost), teamsTable(s.Forecast.Teams))
	}
	r.list("Method", s.Method)
	writeBlockers(r, "Not ready to close", s.Blockers)
	return r.err
}

func writeSummary(r *report, s *statement.Statement) {
	r.line("Statement %s, %s, in %s", s.Month, s.Status, s.Currency)
	if s.Through.Before(s.To) {
		r.line("Accrued through %s", s.Through.Format("2006-01-02 15:04 Z07:00"))
	}
	if c := s.Closing; c != nil {
		r.line("Closed by %s at %s, checksum %s", c.By, c.At.Format(time.RFC3339), c.Checksum)
		writeBlockers(r, "Forced ("+c.ForceReason+") despite", c.Overridden)
	}
	if s.Team == nil {
		r.table("By organisation", subtotalsTable("ORGANISATION", s.ByOrganization()))
		r.table("By cost centre", subtotalsTable("COST CENTRE", s.ByCostCentre()))
	}
	r.table("By team", teamsTable(s.Teams))
	if len(s.Teams) == 0 {
		r.line("Total: %s", s.Total)
	}
	if s.Team != nil {
		r.list("From the prices that you saw to what you pay", s.Team.Explanation)
	}
}

func writeBlockers(r *report, title string, blockers []statement.Blocker) {
	var messages []string
	for _, blocker := range blockers {
		messages = append(messages, blocker.Message)
	}
	r.list(title, messages)
}

func quantityCells(q statement.Quantities) []string {
	return []string{count(q.UncachedInputTokens), count(q.CachedInputTokens), count(q.OutputTokens)}
}

func rateText(rates *pricing.Rates, missing string) string {
	if rates == nil {
		return missing
	}
	if *rates == (pricing.Rates{}) {
		return "unknown"
	}
	return strings.Join(rateCells(api.PerMillionOf(*rates)), " / ")
}

func linesTable(s *statement.Statement) table {
	t := table{textColumns: 6}
	t.add("POOL", "KIND", "TEAM", "COST CENTRE", "MODEL", "FROM", "UNCACHED", "CACHED", "OUTPUT", "RATES", "AMOUNT")
	for _, line := range s.Lines {
		kind, who, quantities := string(line.Kind), cmp.Or(line.TeamAlias, line.Team, string(line.Cause)), make([]string, 3)
		if line.Kind == statement.KindCorrection {
			kind = fmt.Sprintf("corrects %s %s", line.CorrectsMonth, line.CorrectsKind)
		}
		if line.Estimate {
			who += " (estimate)"
		}
		if line.Rates != nil || line.PerGPUHour != nil || line.GatewayCostUSD != nil {
			quantities = quantityCells(line.Quantities)
		}
		rates := rateText(line.Rates, "")
		if line.GPUHours != nil {
			rates = line.GPUHours.StringFixed(6) + " GPU-hours × " + hourly(*line.PerGPUHour)
		}
		if line.GatewayCostUSD != nil && line.USDRate != nil {
			rates = "USD " + money(*line.GatewayCostUSD) + " / " + line.USDRate.String()
		}
		t.add(slices.Concat([]string{cmp.Or(line.Pool, line.Provider), kind, who, line.CostCentre, cmp.Or(line.Model, line.Reason), line.From.Format(time.DateOnly)},
			quantities, []string{rates, line.Amount.String()})...)
	}
	return t
}

func percent(share *decimal.Decimal) string {
	if share == nil {
		return "unknown"
	}
	return share.Shift(2).StringFixed(1) + "%"
}

func poolsTable(s *statement.Statement) table {
	t := table{textColumns: 2}
	t.add("POOL", "COST FROM", "COST", "GPU-HOURS", "UNMETERED HOURS", "UTILISATION", "RECOVERED BY USAGE", "COVERAGE")
	for _, pool := range s.Pools {
		source := "hours"
		if pool.Invoice != nil {
			source = "invoice (computed: " + pool.ComputedCost.String() + ")"
		}
		name := pool.Name
		if pool.PriceGroup != "" && pool.PriceGroup != name {
			name += " (price group " + pool.PriceGroup + ")"
		}
		t.add(name, source, pool.Cost.String(), pool.GPUHours.StringFixed(1), pool.UnmeteredHours.StringFixed(1),
			percent(pool.Utilization), percent(pool.Recovery), percent(pool.Coverage))
	}
	return t
}

func exchangeTable(s *statement.Statement) table {
	t := table{textColumns: 2}
	t.add("CURRENCY", "FROM", "PER "+s.Currency)
	for _, rate := range s.ExchangeRates {
		t.add(rate.Currency, rate.From.Format(time.DateOnly), rate.Rate.String())
	}
	return t
}

func poolRatesTable(s *statement.Statement) table {
	t := table{textColumns: 3}
	t.add("POOL", "MODELS", "FROM", "CHARGED", "REAL")
	for _, pool := range s.Pools {
		for _, rate := range pool.Rates {
			charged, noReal := rateText(&rate.Charged, ""), "no usage"
			if rate.PerGPUHour != nil {
				charged, noReal = fmt.Sprintf("%s a GPU-hour (%s), on average %s", hourly(*rate.PerGPUHour), rate.Method, charged), "unknown"
			}
			t.add(pool.Name, strings.Join(rate.Models, ", "), rate.From.Format(time.DateOnly), charged, rateText(rate.Real, noReal))
		}
	}
	return t
}

func apartTable(entries []statement.Apart) table {
	t := table{textColumns: 3}
	t.add("TEAM", "MODEL", "ENGINE", "REQUESTS", "UNCACHED", "CACHED", "OUTPUT", "GATEWAY'S USD")
	if slices.ContainsFunc(entries, func(entry statement.Apart) bool { return entry.Cause != "" }) {
		t.rows[0] = append(t.rows[0], "CAUSE")
	}
	for _, entry := range entries {
		usd := ""
		if entry.GatewayCostUSD != nil {
			usd = money(*entry.GatewayCostUSD)
		}
		t.add(slices.Concat([]string{named(entry.Team, entry.TeamAlias, "(none)"), entry.Model, entry.Engine, count(entry.Requests)},
			quantityCells(entry.Quantities), []string{usd, entry.Cause})...)
	}
	return t
}
