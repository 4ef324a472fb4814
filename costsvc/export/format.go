// Package export writes a statement as a file.
//
// Rendering reads nothing but the statement: no clock, no configuration and no
// time zone database. That is why a closed month always gives the same bytes.
package export

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/gputoll/gputoll/costsvc/internal/spreadsheet"
	"github.com/gputoll/gputoll/costsvc/statement"
)

// Format is a kind of file.
type Format string

// The formats.
const (
	JSON        Format = "json"
	CSV         Format = "csv"
	CSVEuropean Format = "csv-eu"
	XLSX        Format = "xlsx"
	FOCUS       Format = "focus"
	Journal     Format = "journal"
)

// Formats lists every format.
var Formats = []Format{JSON, CSV, CSVEuropean, XLSX, FOCUS, Journal}

// ParseFormat reads a format's name, in any case.
func ParseFormat(name string) (Format, error) {
	format := Format(strings.ToLower(name))
	if !slices.Contains(Formats, format) {
		return "", unknownFormat(name)
	}
	return format, nil
}

func unknownFormat(name string) error {
	names := make([]string, len(Formats))
	for i, format := range Formats {
		names[i] = string(format)
	}
	return fmt.Errorf("unknown format %q: use one of %s", name, strings.Join(names, ", "))
}

// ContentType is the value of the HTTP header.
func (f Format) ContentType() string {
	switch f {
	case JSON:
		return "application/json"
	case XLSX:
		return "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
	default:
		return "text/csv; charset=utf-8"
	}
}

// Extension ends a file's name. No two formats share one, so a month's exports fit in one folder.
func (f Format) Extension() string {
	switch f {
	case CSVEuropean:
		return ".eu.csv"
	case FOCUS:
		return ".focus.csv"
	case Journal:
		return ".journal.csv"
	default:
		return "." + string(f)
	}
}

// Render returns the file's content.
func Render(s *statement.Statement, format Format) ([]byte, error) {
	switch format {
	case JSON:
		data, err := json.MarshalIndent(s, "", "  ")
		if err != nil {
			return nil, err
		}
		return append(data, '\n'), nil
	case CSV:
		return standard.write(linesTable(s), cleanerOf(s))
	case CSVEuropean:
		return european.write(linesTable(s), cleanerOf(s))
	case XLSX:
		return workbook(s)
	case FOCUS:
		return standard.write(focusTable(s), cleanerOf(s))
	case Journal:
		return standard.write(journalTable(s), spreadsheet.StripControls)
	default:
		return nil, unknownFormat(string(format))
	}
}
