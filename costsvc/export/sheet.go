package export

import (
	"strings"
	"time"
	"unicode/utf8"

	"github.com/xuri/excelize/v2"
)

// book wraps a workbook and keeps its first error, so that layout code reads as layout.
type book struct {
	file   *excelize.File
	footer string
	clean  func(string) string
	styles map[look]int
	err    error
}

func (b *book) check(err error) {
	if b.err == nil {
		b.err = err
	}
}

// sheet is filled from the top down.
type sheet struct {
	*book
	name   string
	widths []float64
	// row is the last one written, from 1.
	row int
}

const (
	paperA4    = 9
	lineHeight = 14 // points
	// A spreadsheet's limit is 409 points.
	maxLines = 29
	// The file format reads _x0041_ in text as the letter A.
	escapedUnderscore = "_x005F_"
)

// addSheet starts a sheet that prints one landscape page wide.
func (b *book) addSheet(name string, widths ...float64) *sheet {
	_, err := b.file.NewSheet(name)
	b.check(err)
	for i, width := range widths {
		letters, err := excelize.ColumnNumberToName(i + 1)
		b.check(err)
		b.check(b.file.SetColWidth(name, letters, letters, width))
	}
	b.fitToPage(name)
	b.check(b.file.SetSheetView(name, 0, &excelize.ViewOptions{ShowGridLines: new(false)}))
	b.check(b.file.SetPageLayout(name, &excelize.PageLayoutOptions{
		Size: new(paperA4), Orientation: new("landscape"), FitToWidth: new(1), FitToHeight: new(0),
	}))
	b.check(b.file.SetPageMargins(name, &excelize.PageLayoutMarginsOptions{
		Left: new(0.4), Right: new(0.4), Top: new(0.5), Bottom: new(0.7), Header: new(0.3), Footer: new(0.3),
	}))
	b.check(b.file.SetHeaderFooter(name, &excelize.HeaderFooterOptions{OddFooter: "&L" + b.footer + "&C&A&RPage &P of &N"}))
	return &sheet{book: b, name: name, widths: widths}
}

func (b *book) fitToPage(sheet string) {
	b.check(b.file.SetSheetProps(sheet, &excelize.SheetPropsOptions{FitToPage: new(true)}))
}

// at names a column, from 0, in the current row.
func (s *sheet) at(column int) string {
	name, err := excelize.CoordinatesToCellName(column+1, s.row)
	s.check(err)
	return name
}

func (s *sheet) put(column int, c cell, l look) {
	at := s.at(column)
	switch c.kind {
	case textCell:
		s.check(s.file.SetCellStr(s.name, at, strings.ReplaceAll(s.clean(c.text), "_x", escapedUnderscore+"x")))
	case timeCell:
		// Spreadsheets have no zones, so they get what the clock showed.
		_, offset := c.time.Zone()
		s.check(s.file.SetCellValue(s.name, at, c.time.UTC().Add(time.Duration(offset)*time.Second).Truncate(time.Second)))
	case numberCell, percentCell:
		// The digits go in as they are, without passing through a float.
		s.check(s.file.SetCellDefault(s.name, at, c.number.String()))
	}
	l.format = numberFormat(c)
	s.check(s.file.SetCellStyle(s.name, at, at, s.style(l)))
}

// span writes a cell from a column to the sheet's last one.
func (s *sheet) span(column int, c cell, role role) {
	s.put(column, c, look{role: role})
	if last := len(s.widths) - 1; column < last {
		s.check(s.file.MergeCell(s.name, s.at(column), s.at(last)))
	}
	var width float64
	for _, w := range s.widths[column:] {
		width += w
	}
	s.fit(wrappedLines(c.text, width))
}

// fit sets the row's height, which spreadsheets do not work out for merged cells.
func (s *sheet) fit(lines int) {
	s.check(s.file.SetRowHeight(s.name, s.row, float64(min(lines, maxLines)*lineHeight+2)))
}

func wrappedLines(s string, width float64) int {
	lines := 0
	for paragraph := range strings.SplitSeq(s, "\n") {
		lines += 1 + utf8.RuneCountInString(paragraph)/int(width)
	}
	return lines
}

func (s *sheet) title(words string) {
	s.row++
	s.span(0, text(words), roleTitle)
	s.fit(2)
}

func (s *sheet) heading(words string) {
	s.row += 2
	s.span(0, text(words), roleHeading)
}

func (s *sheet) note(words string) {
	s.row++
	s.span(0, text(words), rolePlain)
}

// fact writes a label and its value, or nothing without a value.
func (s *sheet) fact(name string, value cell) {
	if value.kind == emptyCell {
		return
	}
	s.row++
	s.put(0, text(name), look{role: roleLabel})
	s.span(1, value, rolePlain)
}

// cells writes one row of a table.
func (s *sheet) cells(role role, row ...cell) {
	s.row++
	lines := 1
	for i, c := range row {
		s.put(i, c, look{role: role, right: c.isNumber()})
		lines = max(lines, wrappedLines(c.text, s.widths[i]-1))
	}
	s.fit(lines)
}

// table writes a header, aligned like the values below it, and the rows.
func (s *sheet) table(t table) {
	s.row++
	lines := 1
	for i, name := range t.header {
		right := false
		for _, row := range t.rows {
			right = right || row[i].isNumber()
		}
		s.put(i, text(name), look{role: roleHeader, right: right})
		lines = max(lines, wrappedLines(name, s.widths[i]))
	}
	s.fit(lines)
	for _, row := range t.rows {
		s.cells(roleRow, row...)
	}
}

// addList makes a sheet of one table with nothing around it, ready to filter, sum or pivot.
func (b *book) addList(name string, t table) {
	s := b.addSheet(name, widthsOf(t)...)
	s.table(t)
	area := "A1:" + s.at(len(t.header)-1)
	b.check(b.file.AutoFilter(name, area, nil))
	b.fitToPage(name) // adding the filter resets it
	b.check(b.file.AddIgnoredErrors(name, area, excelize.IgnoredErrorsNumberStoredAsText))
	b.check(b.file.SetPanes(name, &excelize.Panes{Freeze: true, YSplit: 1, TopLeftCell: "A2", ActivePane: "bottomLeft"}))
	b.check(b.file.SetDefinedName(&excelize.DefinedName{Name: "_xlnm.Print_Titles", RefersTo: "'" + name + "'!$1:$1", Scope: name}))
}

// widthsOf makes room for every number, which would otherwise show as ###. Long text wraps.
func widthsOf(t table) []float64 {
	const longestText, padding, filterButton = 36, 2, 2
	widths := make([]float64, len(t.header))
	for i, name := range t.header {
		chars := len(name)/2 + filterButton // a heading takes two lines at most
		for word := range strings.FieldsSeq(name) {
			chars = max(chars, len(word)+filterButton)
		}
		for _, row := range t.rows {
			switch c := row[i]; c.kind {
			case textCell:
				chars = max(chars, min(utf8.RuneCountInString(c.text), longestText))
			case timeCell:
				chars = max(chars, len(numberFormat(c)))
			case numberCell, percentCell:
				chars = max(chars, len(c.number.StringFixed(c.places))+len(c.number.StringFixed(0))/3)
			}
		}
		widths[i] = float64(chars + padding)
	}
	return widths
}
