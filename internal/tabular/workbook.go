package tabular

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/xuri/excelize/v2"
)

// maxWorkbookBytes bounds the unpacked workbook, which is held in memory.
const maxWorkbookBytes = 64 << 20

// openWorkbook takes the visible sheet that has the header.
func openWorkbook(file File, isHeader func(Row) bool) (*Table, error) {
	const unreadable = "the file is zipped, but is no .xlsx workbook of up to 64 MiB unpacked: unpack it, or save the sheet as CSV"
	if file.Size() > maxWorkbookBytes {
		return nil, fmt.Errorf("%s (it has %d bytes)", unreadable, file.Size())
	}
	book, err := excelize.OpenReader(io.NewSectionReader(file, 0, file.Size()), excelize.Options{UnzipSizeLimit: maxWorkbookBytes, UnzipXMLSizeLimit: maxWorkbookBytes})
	if err != nil {
		return nil, fmt.Errorf("%s (%w)", unreadable, err)
	}
	defer book.Close()
	properties, err := book.GetWorkbookProps()
	if err != nil || len(book.GetSheetList()) == 0 {
		return nil, fmt.Errorf("%s (it has no sheets)", unreadable)
	}
	w := workbook{File: book, from1904: properties.Date1904 != nil && *properties.Date1904, formats: make(map[int]format)}
	var table *Table
	var taken string
	for _, name := range book.GetSheetList() {
		if visible, _ := book.GetSheetVisible(name); !visible {
			continue
		}
		rows, err := w.rows(name)
		if err != nil {
			return nil, fmt.Errorf("sheet %q: %w", name, err)
		}
		header := slices.IndexFunc(rows, isHeader)
		if header < 0 {
			continue
		}
		if table != nil {
			return nil, fmt.Errorf("the sheets %q and %q both have the headings: hide or remove the one that does not count", taken, name)
		}
		taken, table = name, &Table{Header: rows[header], all: func(yield func(Row, error) bool) {
			for _, r := range rows {
				if !yield(r, nil) {
					return
				}
			}
		}}
	}
	if table == nil {
		return nil, ErrNoHeader
	}
	return table, nil
}

type workbook struct {
	*excelize.File
	from1904 bool
	// formats are by style.
	formats map[int]format
}

// rows returns the rows that are not blank, as they are shown, but with dates year first and unformatted numbers in full.
func (w workbook) rows(sheet string) (rows []Row, err error) {
	shown, err := w.texts(sheet, excelize.Options{})
	if err != nil {
		return nil, err
	}
	stored, err := w.texts(sheet, excelize.Options{RawCellValue: true})
	if err != nil {
		return nil, err
	}
	for i, values := range stored {
		r := Row{Number: i + 1, cells: slices.Clone(values), numbers: make([]string, len(values))}
		if i < len(shown) {
			copy(r.cells, shown[i])
		}
		for column, text := range values {
			if value, err := strconv.ParseFloat(text, 64); err == nil {
				if err := w.readNumber(sheet, r, column, value); err != nil {
					return nil, err
				}
			}
		}
		if r.first() != "" {
			rows = append(rows, r)
		}
	}
	return rows, nil
}

// maxCells counts the empty cells left of a value too, which cost memory and take no room in the file.
const maxCells = 2_000_000

func (w workbook) texts(sheet string, options excelize.Options) (texts [][]string, err error) {
	rows, err := w.Rows(sheet)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for cells := 0; rows.Next(); {
		row, err := rows.Columns(options)
		if err != nil {
			return nil, err
		}
		if cells += max(len(row), 1); cells > maxCells {
			return nil, errors.New("it spans more than the limit of 2 million cells: save it as CSV")
		}
		texts = append(texts, row)
	}
	return texts, rows.Error()
}

func (w workbook) readNumber(sheet string, r Row, column int, value float64) error {
	name := r.Cell(column).Name()
	kind, err := w.GetCellType(sheet, name)
	if err != nil || (kind != excelize.CellTypeUnset && kind != excelize.CellTypeNumber) {
		return err
	}
	f, err := w.format(sheet, name)
	if err != nil {
		return err
	}
	if at, err := excelize.ExcelDateToTime(value, w.from1904); err == nil && (f == dayFormat || f == monthFormat) {
		switch {
		case value < 61 && !w.from1904: // the days before a 29 February 1900 that never was stand for "always"
			r.cells[column] = "1900-01-01"
		case f == monthFormat:
			r.cells[column] = at.Format("2006-01")
		default:
			r.cells[column] = strings.TrimSuffix(at.Round(time.Second).Format(time.DateTime), " 00:00:00")
		}
		return nil
	}
	// A spreadsheet means 15 digits, and stores 0.1+0.2 with 17.
	value, _ = strconv.ParseFloat(strconv.FormatFloat(value, 'e', 14, 64), 64)
	if r.numbers[column] = strconv.FormatFloat(value, 'f', -1, 64); f == generalFormat {
		r.cells[column] = r.numbers[column]
	}
	return nil
}

// format is the kind of a cell's number format.
type format int

const (
	generalFormat format = iota
	numberFormat
	dayFormat
	monthFormat
)

// literals matches the parts of a format code that are not placeholders.
var literals = regexp.MustCompile(`"[^"]*"|\[[^]]*\]|[\\_*].`)

func (w workbook) format(sheet, cell string) (format, error) {
	id, err := w.GetCellStyle(sheet, cell)
	if f, known := w.formats[id]; known || err != nil {
		return f, err
	}
	style, err := w.GetStyle(id)
	if err != nil { // a workbook without styles
		style = &excelize.Style{}
	}
	var code string
	if style.CustomNumFmt != nil {
		code = strings.ToLower(literals.ReplaceAllString(*style.CustomNumFmt, ""))
	}
	f := numberFormat
	switch n := style.NumFmt; { // the built-in formats of ECMA-376
	case strings.Contains(code, "d"), n >= 14 && n <= 16, n == 22, n >= 27 && n <= 31, n == 36, n >= 50 && n <= 58:
		f = dayFormat
	case strings.Contains(code, "y"), n == 17:
		f = monthFormat
	case code == "general", code == "" && n == 0:
		f = generalFormat
	}
	w.formats[id] = f
	return f, nil
}
