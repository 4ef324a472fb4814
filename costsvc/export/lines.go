package export

import (
	"slices"

	"github.com/gputoll/gputoll/costsvc/internal/fitview"
	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/costsvc/statement"
)

// line gives the cells of a statement's line that are not always known.
type line struct{ statement.Line }

func linesOf(s *statement.Statement) []line {
	lines := make([]line, len(s.Lines))
	for i, l := range s.Lines {
		lines[i] = line{l}
	}
	return lines
}

// subject is what the line is about, looking through a correction.
func (l line) subject() statement.Kind {
	if l.Kind == statement.KindCorrection {
		return l.CorrectsKind
	}
	return l.Kind
}

func (l line) hasTokens() bool {
	return slices.Contains([]statement.Kind{statement.KindUsage, statement.KindUnattributed, statement.KindExternal}, l.subject())
}

func (l line) tokens(n int64) cell {
	if !l.hasTokens() {
		return cell{}
	}
	return count(n)
}

// requests is unknown for a shortfall, which comes from the engines' token counters.
func (l line) requests() cell {
	if l.Cause == statement.CauseShortfall {
		return cell{}
	}
	return l.tokens(l.Requests)
}

func (l line) correctsMonth() cell { return monthCell(l.CorrectsMonth) }

func (l line) estimate() cell {
	if l.Estimate {
		return text("true")
	}
	return text("false")
}

type rateCells struct{ input, cached, output cell }

func ratesOf(r *pricing.Rates) rateCells {
	if r == nil || !fitview.Known(*r) {
		return rateCells{}
	}
	return rateCells{number(r.Input, ratePlaces), number(r.CachedInput, ratePlaces), optional(r.Output, ratePlaces)}
}

func isMeasured(s *statement.Statement) bool {
	measured := slices.ContainsFunc(s.Lines, func(l statement.Line) bool { return l.PerGPUHour != nil })
	for _, pool := range s.Pools {
		measured = measured || slices.ContainsFunc(pool.Rates, func(rate statement.PoolRate) bool { return rate.PerGPUHour != nil })
	}
	return measured
}

// ifMeasured returns columns that only a statement with a measured pool has, so that the files of any other stay as they are.
func ifMeasured[T any](s *statement.Statement, columns ...column[T]) []column[T] {
	return only(isMeasured(s), columns...)
}

// has reports whether any line is of one of the kinds, or corrects one.
func has(s *statement.Statement, kinds ...statement.Kind) bool {
	return slices.ContainsFunc(s.Lines, func(l statement.Line) bool { return slices.Contains(kinds, line{l}.subject()) })
}

// bookingColumns are left out of a month that needs none of them, so that its importers see the columns that they know.
func bookingColumns(s *statement.Statement) []column[line] {
	rates := exchangeRates(s)
	return only(has(s, statement.KindExternal, statement.KindAdjustment, statement.KindTransfer) || len(s.ExchangeRates) > 0 || s.RevisionNumber() > 1,
		[]column[line]{
			{"revision", func(line) cell { return revision(s) }},
			{"organization", func(l line) cell { return text(l.Organization) }},
			{"provider", func(l line) cell { return text(l.Provider) }},
			{"gateway_cost_usd", func(l line) cell { return optional(l.GatewayCostUSD, moneyPlaces) }},
			{"usd_rate", func(l line) cell { return optional(l.USDRate, ratePlaces) }},
			{"adjustment", func(l line) cell { return text(l.Adjustment) }},
			{"reason", func(l line) cell { return text(l.Reason) }},
			{"exchange_rates", func(line) cell { return rates }},
		}...)
}

func gpuTimeColumns(s *statement.Statement, hours, price string) []column[line] {
	return ifMeasured(s,
		column[line]{hours, func(l line) cell { return optional(l.GPUHours, ratePlaces) }},
		column[line]{price, func(l line) cell { return optional(l.PerGPUHour, ratePlaces) }})
}

// linesTable is the CSV export. Importers depend on its columns.
func linesTable(s *statement.Statement) table {
	return tabulate(slices.Concat([]column[line]{
		{"month", func(line) cell { return text(s.Month.String()) }},
		{"status", func(line) cell { return text(s.Status) }},
		{"currency", func(line) cell { return text(s.Currency) }},
		{"kind", func(l line) cell { return text(l.Kind) }},
		{"pool", func(l line) cell { return text(l.Pool) }},
		{"team", func(l line) cell { return text(l.Team) }},
		{"team_alias", func(l line) cell { return text(l.TeamAlias) }},
		{"cost_centre", func(l line) cell { return text(l.CostCentre) }},
		{"model", func(l line) cell { return text(l.Model) }},
		{"amount", func(l line) cell { return money(l.Amount) }},
		{"cause", func(l line) cell { return text(l.Cause) }},
		{"estimate", line.estimate},
		{"from", func(l line) cell { return instant(l.From) }},
		{"to", func(l line) cell { return instant(l.To) }},
		{"requests", line.requests},
		{"uncached_input_tokens", func(l line) cell { return l.tokens(l.UncachedInputTokens) }},
		{"cached_input_tokens", func(l line) cell { return l.tokens(l.CachedInputTokens) }},
		{"output_tokens", func(l line) cell { return l.tokens(l.OutputTokens) }},
		{"input_per_million", func(l line) cell { return ratesOf(l.Rates).input }},
		{"cached_input_per_million", func(l line) cell { return ratesOf(l.Rates).cached }},
		{"output_per_million", func(l line) cell { return ratesOf(l.Rates).output }},
		{"corrects_month", line.correctsMonth},
		{"corrects_kind", func(l line) cell { return text(l.CorrectsKind) }},
	}, gpuTimeColumns(s, "gpu_hours", "per_gpu_hour"), bookingColumns(s)), linesOf(s))
}

// label is a kind in words.
func label(kind statement.Kind) string {
	switch kind {
	case statement.KindUsage:
		return "Usage"
	case statement.KindUnattributed:
		return "Unattributed usage"
	case statement.KindTrueUp:
		return "True-up"
	case statement.KindIdle:
		return "Idle capacity"
	case statement.KindUnmetered:
		return "Unmetered hours"
	case statement.KindTransfer:
		return "Price group transfer"
	case statement.KindExternal:
		return "Provider usage"
	case statement.KindAdjustment:
		return "Adjustment"
	case statement.KindCorrection:
		return "Correction"
	default:
		return string(kind)
	}
}
