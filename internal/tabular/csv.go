package tabular

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"net/http"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/encoding"
)

const (
	// maxTextBytes bounds the time that a file takes, unpacked.
	maxTextBytes = 4 << 30
	maxRowBytes  = 4 << 20
	// maxTitleBytes is how far down the header is looked for.
	maxTitleBytes = 1 << 20
)

var (
	errLargeFile  = errors.New("the file is larger than the limit of 4 GiB, unpacked: export fewer rows, or export it in parts")
	errLongRow    = errors.New("is longer than the limit of 4 MiB: look for a quotation mark that is not closed")
	separatorLine = regexp.MustCompile(`(?i)^"?sep=(.)`)
)

// csvFile is a source whose encoding is known.
type csvFile struct {
	source
	from encoding.Encoding
	// hasSeparatorLine is set when the first line is sep=, which a spreadsheet does not number.
	hasSeparatorLine bool
}

// openCSV looks for the header row, which also tells the separator.
func openCSV(s source, fallback Encoding, isHeader func(Row) bool) (*Table, error) {
	if s.file.Size() > maxTextBytes {
		return nil, errLargeFile
	}
	from, isDefault, err := s.encoding(fallback)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, errLargeFile
	} else if err != nil {
		return nil, fmt.Errorf("the file is damaged or cut short: %w", err)
	}
	f, separators := csvFile{source: s, from: from}, ";,\t|"
	first, err := f.lines()
	if err != nil {
		return nil, err
	}
	if first.next() == nil {
		if found := separatorLine.FindSubmatch(first.rest); found != nil {
			f.hasSeparatorLine, separators = true, string(found[1])
		}
	}
	for _, separator := range separators {
		for r, err := range f.rows(separator, maxTitleBytes) {
			if err != nil && !errors.Is(err, errLongRow) {
				return nil, err
			}
			if err == nil && isHeader(r) {
				return &Table{Header: r, DefaultEncoding: isDefault, Separator: separator, all: f.rows(separator, math.MaxInt64)}, nil
			}
		}
	}
	return nil, ErrNoHeader
}

// rows returns the rows that are not blank and begin within a number of bytes.
func (f csvFile) rows(separator rune, within int64) iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		text, err := f.lines()
		if err != nil {
			yield(Row{}, err)
			return
		}
		reader := csv.NewReader(text)
		reader.Comma, reader.FieldsPerRecord, reader.LazyQuotes = separator, -1, true
		reader.TrimLeadingSpace = !unicode.IsSpace(separator)
		for wrapped := 0; reader.InputOffset() < within; {
			text.beginRow()
			cells, err := reader.Read()
			if err != nil {
				if !errors.Is(err, io.EOF) {
					yield(Row{}, err)
				}
				return
			}
			line, _ := reader.FieldPos(0)
			r := Row{Number: line - wrapped, cells: cells}
			for i, cell := range cells {
				breaks := strings.Count(cell, "\n")
				// A quote that is never closed takes the following rows into its cell.
				if wrapped += breaks; breaks > 0 && text.quotes%2 == 1 {
					r.unclosed = new(r.Cell(i))
				}
			}
			if r.first() != "" && !yield(r, nil) {
				return
			}
		}
	}
}

// lines reads text with \n at the end of each line. It gives at most one line at a time, so that
// encoding/csv never reads ahead, and the counts are those of the row that it returns.
type lines struct {
	scanner *bufio.Scanner
	number  int
	rest    []byte

	rowLine, rowBytes, quotes int
}

func (f csvFile) lines() (*lines, error) {
	text, err := f.text(f.from)
	if err != nil {
		return nil, err
	}
	l := &lines{scanner: bufio.NewScanner(text)}
	l.scanner.Buffer(make([]byte, 64<<10), maxRowBytes)
	l.scanner.Split(scanLine)
	if f.hasSeparatorLine {
		l.scanner.Scan()
		l.number++
	}
	return l, nil
}

func (l *lines) beginRow() { l.rowLine, l.rowBytes, l.quotes = l.number+1, 0, 0 }

func (l *lines) Read(into []byte) (int, error) {
	for len(l.rest) == 0 {
		if err := l.next(); err != nil {
			return 0, err
		}
	}
	n := copy(into, l.rest)
	l.rest = l.rest[n:]
	return n, nil
}

// invisible has the end-of-file mark of old exporters, and the byte-order mark of a file that was joined to another.
var invisible = [][]byte{[]byte("\x1a"), []byte("\ufeff"), []byte("\u200b")}

func (l *lines) next() error {
	more := l.scanner.Scan()
	line := l.scanner.Bytes()
	l.number, l.rowBytes, l.quotes = l.number+1, l.rowBytes+len(line), l.quotes+bytes.Count(line, []byte(`"`))
	switch err := l.scanner.Err(); {
	case errors.Is(err, bufio.ErrTooLong), l.rowBytes > maxRowBytes:
		return fmt.Errorf("the row in line %d %w", l.rowLine, errLongRow)
	case err != nil:
		return fmt.Errorf("the file is damaged or cut short near line %d: %w", l.number, err)
	case !more:
		return io.EOF
	case bytes.IndexByte(line, 0) >= 0:
		return fmt.Errorf("line %d has a NUL character, which text does not: save the sheet again as CSV UTF-8, or name its encoding, such as utf-16le", l.number)
	case !utf8.Valid(line):
		return fmt.Errorf("line %d is not UTF-8, which the file's byte-order mark or the encoding says it is: save the sheet again as CSV UTF-8", l.number)
	}
	for _, mark := range invisible {
		if bytes.Contains(line, mark) {
			line = bytes.ReplaceAll(line, mark, nil)
		}
	}
	if l.rest = line; len(line) == 1 && l.rowBytes == 1 { // blank lines are no part of the next row
		l.beginRow()
	}
	return nil
}

// scanLine splits at \n, \r, \r\n or \r\r\n, and writes \n in its place.
func scanLine(data []byte, atEOF bool) (advance int, line []byte, err error) {
	end := bytes.IndexAny(data, "\r\n")
	switch {
	case !atEOF && (end < 0 || end+3 > len(data)), len(data) == 0:
		return 0, nil, nil
	case end < 0:
		return len(data), data, nil
	case bytes.HasPrefix(data[end:], []byte("\r\r\n")):
		advance = 2
	case bytes.HasPrefix(data[end:], []byte("\r\n")):
		advance = 1
	}
	data[end] = '\n'
	return end + 1 + advance, data[:end+1], nil
}
