package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/shopspring/decimal"
)

// table lays out text columns on the left and figures on the right.
type table struct {
	textColumns int
	rows        [][]string
}

func (t *table) add(cells ...string) {
	row := make([]string, len(cells))
	for i, cell := range cells {
		row[i] = printable(cell)
	}
	t.rows = append(t.rows, row)
}

func (t *table) write(out io.Writer) error {
	var widths []int
	for _, row := range t.rows {
		widths = append(widths, make([]int, max(0, len(row)-len(widths)))...)
		for i, cell := range row {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell))
		}
	}
	for _, row := range t.rows {
		cells := slices.Clone(row)
		for i, cell := range cells {
			if i < t.textColumns {
				cells[i] = fmt.Sprintf("%-*s", widths[i], cell)
			} else {
				cells[i] = fmt.Sprintf("%*s", widths[i], cell)
			}
		}
		if _, err := fmt.Fprintln(out, strings.TrimRight(strings.Join(cells, "  "), " ")); err != nil {
			return err
		}
	}
	return nil
}

// printable keeps users' text from steering the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			return utf8.RuneError
		}
		return r
	}, text)
}

func count(n int64) string { return humanize.Comma(n) }

// money has six decimals because a request costs a fraction of a cent, and more where six would show zero.
func money(amount decimal.Decimal) string {
	if !amount.IsZero() && amount.Round(6).IsZero() {
		return amount.String()
	}
	return amount.StringFixed(6)
}

// named shows an id with its alias.
func named(id, alias, missing string) string {
	switch {
	case id == "":
		return missing
	case alias == "" || alias == id:
		return id
	}
	return alias + " (" + id + ")"
}
