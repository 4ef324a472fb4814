package tabular

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// Row is a row of cells, numbered as a spreadsheet shows it.
type Row struct {
	Number int
	// cells are cleaned when they are asked for: most columns of a cloud's export never are.
	cells   []string
	numbers []string
	// unclosed is the cell whose quotation mark is not closed, if any.
	unclosed *Cell
}

// Cell is a value with its place. Columns count from 0.
type Cell struct {
	Row, Column int
	Text        string
	// Number is what a workbook stores for a number, with a decimal point, however Text shows it.
	Number string
}

// Len is the number of cells, with empty ones.
func (r Row) Len() int { return len(r.cells) }

// Cell is empty for a column that the row lacks, such as -1.
func (r Row) Cell(column int) Cell {
	c := Cell{Row: r.Number, Column: column}
	if column >= 0 && column < len(r.cells) {
		if c.Text = clean(r.cells[column]); r.numbers != nil {
			c.Number = r.numbers[column]
		}
	}
	return c
}

// Texts returns the text of each cell.
func (r Row) Texts() []string {
	texts := make([]string, len(r.cells))
	for i, text := range r.cells {
		texts[i] = clean(text)
	}
	return texts
}

// first returns the first text that is not empty.
func (r Row) first() string {
	for _, text := range r.cells {
		if text = clean(text); text != "" {
			return text
		}
	}
	return ""
}

var remark = regexp.MustCompile(`(?i)^(#|(grand )?totals?\b|summe\b|gesamt\b|[\pL ]+: |(exported|generated|printed) )`)

// IsRemark reports whether a row is a comment, a total or a footer, given two columns that every real row fills.
// A real row that lacks one of them is none of these.
func (r Row) IsRemark(one, other int) bool {
	if start := r.Cell(0).Text; strings.HasPrefix(start, "# ") || strings.HasPrefix(start, "```") {
		return true
	}
	a, b := r.Cell(one).Text, r.Cell(other).Text
	return a+b == "" || ((a == "" || b == "") && remark.MatchString(r.first()))
}

// Name is the cell's address, such as C4.
func (c Cell) Name() string {
	letters := ""
	for n := c.Column + 1; n > 0; n = (n - 1) / 26 {
		letters = string(rune('A'+(n-1)%26)) + letters
	}
	return fmt.Sprintf("%s%d", letters, c.Row)
}

// Errorf returns an error that names the cell.
func (c Cell) Errorf(format string, args ...any) error {
	return fmt.Errorf("cell %s: %s", c.Name(), fmt.Sprintf(format, args...))
}

// Headings are the cells of a header, reduced so that "Cost Center (SAP)" is costcentre.
type Headings []string

var notHeading = regexp.MustCompile(`\([^)]*\)|\[[^]]*\]|[^a-z0-9]`)

// Headings reads the row as a header.
func (r Row) Headings() Headings {
	names := r.Texts()
	for i, text := range names {
		names[i] = Heading(text)
	}
	return names
}

// Heading reduces one text as Headings does.
func Heading(text string) string {
	return strings.ReplaceAll(notHeading.ReplaceAllString(fold(text), ""), "center", "centre")
}

// Find returns the column of the earliest of the names that is there, or -1.
func (h Headings) Find(names ...string) int {
	for _, name := range names {
		if i := slices.Index(h, name); i >= 0 {
			return i
		}
	}
	return -1
}

// RefuseRepeats fails when the heading of a column that is used stands over a second column.
func (r Row) RefuseRepeats(used ...int) error {
	names := r.Headings()
	for i, name := range names {
		if first := slices.Index(names, name); first < i && slices.Contains(used, first) {
			return r.Cell(i).Errorf("%q is also the heading in %s: rename the column that does not count", r.Cell(i).Text, r.Cell(first).Name())
		}
	}
	return nil
}

// keptAsText matches ="007" and '007, with which people keep leading zeros from a spreadsheet.
var keptAsText = regexp.MustCompile(`^="([^"]*)"$|^'(\d[^']*)$`)

func clean(text string) string {
	text = strings.TrimSpace(strings.ReplaceAll(norm.NFC.String(text), "\u00a0", " "))
	if text != "" && (text[0] == '=' || text[0] == '\'') {
		if found := keptAsText.FindStringSubmatch(text); found != nil {
			return found[1] + found[2]
		}
	}
	return text
}

// fold lowers the case and drops accents.
func fold(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Mn, r) {
			return -1
		}
		return unicode.ToLower(r)
	}, norm.NFKD.String(text))
}
