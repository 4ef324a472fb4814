package costcentre

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"time"
	"unicode"

	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/internal/tabular"
)

const maxFileBytes = 4 << 20

// fileFormat holds what a file cannot say about itself.
type fileFormat struct {
	order    tabular.Order
	encoding tabular.Encoding
	zone     *time.Location
}

func readFile(path string, format fileFormat) ([]sourced, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the cost centres: %w", err)
	}
	defer file.Close()
	mappings, err := readMappings(file, format)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	for i := range mappings {
		mappings[i].source = path + ", " + mappings[i].source
	}
	return mappings, nil
}

func readMappings(file io.Reader, format fileFormat) ([]sourced, error) {
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	switch {
	case err != nil:
		return nil, err
	case len(data) > maxFileBytes:
		return nil, errors.New("the file is larger than the limit of 4 MiB")
	case tabular.IsGzip(data): // the limit would not bound the mappings, which every statement holds
		return nil, errors.New("the file is compressed: unpack it")
	}
	s, err := findSheet(bytes.NewReader(data), format.encoding)
	if err != nil {
		return nil, err
	}
	dates := tabular.NewDateReader(format.order, "cost_centres.date_order", s.Cells(s.from, s.until))
	var mappings []sourced
	for r, err := range s.Rows() {
		if err != nil {
			return nil, err
		}
		if r.IsRemark(s.team, s.centre) {
			continue
		}
		m, err := s.mapping(r, dates, format.zone)
		if err != nil {
			return nil, err
		}
		read := sourced{Mapping: m, source: "cell " + r.Cell(s.centre).Name()}
		for _, name := range []string{m.Team, m.CostCentre} {
			if s.DefaultEncoding && strings.ContainsFunc(name, func(r rune) bool { return r > unicode.MaxASCII }) {
				read.uncertain = append(read.uncertain, name)
			}
		}
		mappings = append(mappings, read)
	}
	return mappings, nil
}

// damaged matches a failed formula, and a long code that a spreadsheet rounded to 4.71E+11.
var damaged = regexp.MustCompile(`^#(N/[AVD]|[A-Z/0¡¿]+[!?]|#+)$|^\d([.,]\d+)?E\+\d+$`)

func (s *sheet) mapping(r tabular.Row, dates *tabular.DateReader, zone *time.Location) (Mapping, error) {
	team, centre := r.Cell(s.team), r.Cell(s.centre)
	for _, c := range []tabular.Cell{team, centre} {
		switch what := s.Header.Cell(c.Column).Text; {
		case c.Text == "":
			return Mapping{}, c.Errorf("%q is empty: fill it in, or remove the row", what)
		case strings.Contains(c.Text, "\n"):
			return Mapping{}, c.Errorf("%q runs over several lines: remove the line break", what)
		case damaged.MatchString(c.Text):
			return Mapping{}, c.Errorf("%q is what a spreadsheet left of the value: format the column %q as text and enter it again", c.Text, what)
		}
	}
	from, err := dates.Read(r.Cell(s.from))
	if err != nil {
		return Mapping{}, err
	}
	last := r.Cell(s.until)
	until, err := dates.Read(last)
	if err != nil {
		return Mapping{}, err
	}
	if !until.End.IsZero() && !until.End.After(from.Start) {
		return Mapping{}, last.Errorf("the last day, %q, is before the first, %q: correct one of them", last.Text, r.Cell(s.from).Text)
	}
	// Accounting systems write "always" as 1900-01-01 to 9999-12-31.
	if from.Start.Year() == 1900 {
		from = tabular.Days{}
	}
	if until.Start.Year() > 2200 {
		until = tabular.Days{}
	}
	return Mapping{team.Text, centre.Text, midnight(from.Start, zone), midnight(until.End, zone)}, nil
}

func midnight(day time.Time, zone *time.Location) time.Time {
	if day.IsZero() {
		return day
	}
	return pricing.Midnight(day.Year(), day.Month(), day.Day(), zone)
}
