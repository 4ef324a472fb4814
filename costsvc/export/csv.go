package export

import (
	"bytes"
	"encoding/csv"
	"strings"
	"time"

	"github.com/gputoll/gputoll/costsvc/internal/spreadsheet"
)

// dialect is one way to spell CSV.
type dialect struct {
	separator     rune
	decimalMark   string
	crlf          bool
	byteOrderMark string
}

var (
	standard = dialect{separator: ',', decimalMark: "."}
	// Without the byte-order mark, Excel reads UTF-8 as the local code page.
	european = dialect{separator: ';', decimalMark: ",", crlf: true, byteOrderMark: "\ufeff"}
)

func (d dialect) write(t table, clean func(string) string) ([]byte, error) {
	records := [][]string{t.header}
	for _, row := range t.rows {
		record := make([]string, len(row))
		for i, c := range row {
			c.text = clean(c.text)
			record[i] = d.field(c)
		}
		records = append(records, record)
	}
	out := bytes.NewBufferString(d.byteOrderMark)
	w := csv.NewWriter(out)
	w.Comma, w.UseCRLF = d.separator, d.crlf
	if err := w.WriteAll(records); err != nil {
		return nil, err
	}
	return out.Bytes(), nil
}

func (d dialect) field(c cell) string {
	switch c.kind {
	case textCell:
		return spreadsheet.Defuse(c.text)
	case jsonCell:
		return spreadsheet.DefuseJSON(c.text)
	case timeCell:
		return c.time.Format(time.RFC3339)
	case numberCell, percentCell:
		return strings.Replace(c.digits(), ".", d.decimalMark, 1)
	default:
		return ""
	}
}
