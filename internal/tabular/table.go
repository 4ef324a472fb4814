// Package tabular reads the tables that people hand over: CSV as spreadsheets and exporters save it, gzipped or not, and .xlsx.
// A CSV file is streamed, and read again for each pass over its rows.
package tabular

import (
	"bytes"
	"errors"
	"io"
	"iter"
	"slices"
)

// File is the content of a file.
type File interface {
	io.ReaderAt
	Size() int64
}

// ErrNoHeader says that no row near the top is the header.
var ErrNoHeader = errors.New("no row has the headings")

// Table is a header and the rows below it.
type Table struct {
	Header Row
	// DefaultEncoding is set when the file is not Unicode and no encoding was named, so that only its ASCII is certain.
	DefaultEncoding bool
	// Separator is 0 for a workbook.
	Separator rune

	all iter.Seq2[Row, error]
}

// Open finds the table under the first row that isHeader accepts.
func Open(file File, fallback Encoding, isHeader func(Row) bool) (*Table, error) {
	magic := make([]byte, 4)
	if _, err := file.ReadAt(magic, 0); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	switch string(magic) {
	case "PK\x03\x04":
		return openWorkbook(file, isHeader)
	case "\xd0\xcf\x11\xe0":
		return nil, errors.New("this is a workbook of the old kind (.xls), or has a password: save it as .xlsx or CSV, without one")
	case "PAR1":
		return nil, errors.New("this is a Parquet file: export it as CSV")
	}
	return openCSV(source{file, IsGzip(magic)}, fallback, isHeader)
}

// IsGzip reports whether a file that starts with these bytes is compressed.
func IsGzip(start []byte) bool { return bytes.HasPrefix(start, []byte("\x1f\x8b")) }

// Rows returns the rows below the header that are neither blank nor the header again. It ends after an error.
func (t *Table) Rows() iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		header := t.Header.Texts()
		for r, err := range t.all {
			if err == nil && (r.Number <= t.Header.Number || (r.Cell(0).Text == header[0] && slices.Equal(r.Texts(), header))) {
				continue
			}
			if err == nil && r.unclosed != nil {
				err = r.unclosed.Errorf("a quotation mark opens here and is not closed: close it, or remove it")
			}
			if !yield(r, err) || err != nil {
				return
			}
		}
	}
}

// Cells returns the cells of some columns, row by row, as far as the rows can be read.
func (t *Table) Cells(columns ...int) iter.Seq[Cell] {
	return func(yield func(Cell) bool) {
		for r, err := range t.Rows() {
			for _, column := range columns {
				if err != nil || !yield(r.Cell(column)) {
					return
				}
			}
		}
	}
}
