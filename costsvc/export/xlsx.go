package export

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/xuri/excelize/v2"

	"github.com/gputoll/gputoll/costsvc/statement"
)

const summarySheet = "Summary"

// workbook holds values and no formulas: a statement's figures are fixed, and
// previews and importers that do not calculate must see the same ones.
func workbook(s *statement.Statement) ([]byte, error) {
	b := &book{file: excelize.NewFile(), styles: map[look]int{}, clean: cleanerOf(s), footer: fmt.Sprintf("GPU statement %s (%s)", s.Month, s.Status)}
	if s.RevisionNumber() > 1 {
		b.footer += fmt.Sprintf(", revision %d", s.Revision)
	}
	defer b.file.Close()
	b.check(b.file.SetSheetName(b.file.GetSheetName(0), summarySheet))
	stamp := s.Through.UTC().Format(time.RFC3339)
	b.check(b.file.SetDocProps(&excelize.DocProperties{Title: b.footer, Creator: "gputoll", Created: stamp, Modified: stamp}))

	writeSummary(b, s)
	b.addList("Lines", linesSheet(s))
	if len(s.Unpriced) > 0 {
		hasCause := slices.ContainsFunc(s.Unpriced, func(a statement.Apart) bool { return a.Cause != "" })
		b.addList("Unpriced", tabulate(append(apartColumns(column[statement.Apart]{
			"Engine", func(a statement.Apart) cell { return text(a.Engine) },
		}), only(isMeasured(s) || hasCause, column[statement.Apart]{"Cause", func(a statement.Apart) cell { return text(a.Cause) }})...), s.Unpriced))
	}
	if len(s.External) > 0 {
		b.addList("External", tabulate(apartColumns(column[statement.Apart]{
			"Gateway's cost (USD)", func(a statement.Apart) cell { return optional(a.GatewayCostUSD, moneyPlaces) },
		}), s.External))
	}
	method := b.addSheet("Method", 100)
	method.title("Method and assumptions")
	for _, paragraph := range s.Method {
		method.note(paragraph)
	}

	if b.err != nil {
		return nil, fmt.Errorf("building the workbook: %w", b.err)
	}
	out, err := b.file.WriteToBuffer()
	if err != nil {
		return nil, fmt.Errorf("writing the workbook: %w", err)
	}
	return out.Bytes(), nil
}

func linesSheet(s *statement.Statement) table {
	return tabulate(slices.Concat([]column[line]{
		{"Kind", func(l line) cell { return text(label(l.Kind)) }},
		{"Pool", func(l line) cell { return text(l.Pool) }},
		{"Team", func(l line) cell { return text(l.Team) }},
		{"Team name", func(l line) cell { return text(l.TeamAlias) }},
		{"Cost centre", func(l line) cell { return text(l.CostCentre) }},
		{"Model", func(l line) cell { return text(l.Model) }},
		{"Amount (" + s.Currency + ")", func(l line) cell { return money(l.Amount) }},
		{"From", func(l line) cell { return instant(l.From) }},
		{"To (excl.)", func(l line) cell { return instant(l.To) }},
		{"Requests", line.requests},
		{"Uncached input tokens", func(l line) cell { return l.tokens(l.UncachedInputTokens) }},
		{"Cached input tokens", func(l line) cell { return l.tokens(l.CachedInputTokens) }},
		{"Output tokens", func(l line) cell { return l.tokens(l.OutputTokens) }},
		{"Input per million", func(l line) cell { return ratesOf(l.Rates).input }},
		{"Cached per million", func(l line) cell { return ratesOf(l.Rates).cached }},
		{"Output per million", func(l line) cell { return ratesOf(l.Rates).output }},
		{"Note", line.note},
	}, gpuTimeColumns(s, "GPU-hours", "Per GPU-hour"),
		only(len(s.Organizations) > 0, column[line]{"Organisation", func(l line) cell { return text(l.Organization) }}),
		only(has(s, statement.KindExternal),
			column[line]{"Gateway's cost (USD)", func(l line) cell { return optional(l.GatewayCostUSD, moneyPlaces) }},
			column[line]{"USD for 1 " + s.Currency, func(l line) cell { return optional(l.USDRate, ratePlaces) }}),
	), linesOf(s))
}

// note gathers what few lines have into one column, so that the sheet still prints legibly.
func (l line) note() cell {
	var parts []string
	if l.Kind == statement.KindCorrection {
		parts = append(parts, fmt.Sprintf("%s of %s", strings.ToLower(label(l.CorrectsKind)), l.CorrectsMonth))
	}
	if l.Cause != "" {
		parts = append(parts, strings.ReplaceAll(string(l.Cause), "_", " "))
	}
	if l.Estimate {
		parts = append(parts, "estimate")
	}
	parts = append(parts, l.Provider, l.Adjustment, l.Reason)
	return text(strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ", "))
}

func apartColumns(last column[statement.Apart]) []column[statement.Apart] {
	return []column[statement.Apart]{
		{"Team", func(a statement.Apart) cell { return text(a.Team) }},
		{"Team name", func(a statement.Apart) cell { return text(a.TeamAlias) }},
		{"Model", func(a statement.Apart) cell { return text(a.Model) }},
		{"Requests", func(a statement.Apart) cell { return count(a.Requests) }},
		{"Uncached input tokens", func(a statement.Apart) cell { return count(a.UncachedInputTokens) }},
		{"Cached input tokens", func(a statement.Apart) cell { return count(a.CachedInputTokens) }},
		{"Output tokens", func(a statement.Apart) cell { return count(a.OutputTokens) }},
		last,
	}
}
