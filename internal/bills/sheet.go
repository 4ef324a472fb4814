package bills

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/shopspring/decimal"
	"golang.org/x/text/currency"

	"github.com/gputoll/gputoll/internal/tabular"
)

// sheet reads the cells of one file.
type sheet struct {
	*tabular.Table
	columns
	options *Options
	poolTag string

	dates      *tabular.DateReader
	amounts    *tabular.NumberReader
	months     memo[string]
	parsedTags memo[tags]
}

func openSheet(file tabular.File, options *Options, f format) (*sheet, error) {
	table, err := tabular.Open(file, f.encoding, isHeader)
	if errors.Is(err, tabular.ErrNoHeader) {
		return nil, errors.New(`no row has the headings of a bill: a FOCUS export has "BilledCost", and a simple table "Month", "Pool" and "Amount"`)
	} else if err != nil {
		return nil, err
	}
	s := &sheet{Table: table, columns: findColumns(table.Header), options: options, poolTag: tagKey(cmp.Or(options.PoolTag, "pool"))}
	var prescribed tabular.DecimalMark
	if s.focus && s.Separator == ',' { // another separator means that a spreadsheet has saved it
		prescribed = tabular.Point
	}
	s.dates = tabular.NewDateReader(f.order, "--date-order or bills.date_order", s.Cells(s.month, s.chargeEnd))
	s.amounts = tabular.NewNumberReader(f.mark, prescribed, "--decimal or bills.decimal", s.Cells(s.numbers()...))
	return s, s.check(s.Header, options)
}

var (
	wholeNumber = regexp.MustCompile(`^\D*\d[\d.]*$`)
	restOfOne   = regexp.MustCompile(`^\d+(\.\d+)?\D*$`)
)

// checkWidth refuses a row whose cells do not stand under their headings.
func (s *sheet) checkWidth(r tabular.Row) error {
	const advice = "put quotation marks around a value that has the separator in it"
	for i := s.width; i < r.Len(); i++ {
		if c := r.Cell(i); c.Text != "" {
			return c.Errorf("%.60q stands under no heading: %s, or give the column a heading", c.Text, advice)
		}
	}
	amount, next := r.Cell(s.amount), r.Cell(s.amount+1)
	switch {
	case s.Separator == ',' && r.Len() > s.Header.Len() && wholeNumber.MatchString(amount.Text) && restOfOne.MatchString(next.Text):
		return amount.Errorf("%s,%s may be one amount, because the row has more cells than headings: %s", amount.Text, next.Text, advice)
	case s.focus && s.Separator != 0 && r.Len() < s.width:
		return fmt.Errorf("row %d has %d cells for %d headings: the file may be cut short", r.Number, r.Len(), s.width)
	}
	return nil
}

// isRemark reports whether a row is a total, a comment or a footer.
func (s *sheet) isRemark(r tabular.Row) bool {
	switch {
	case s.month < 0:
		pool, _, _ := s.poolOf(r)
		return (pool == "" || s.options.Pool != "") && s.options.poolNamed(text(r, s.pool)) == "" && s.key() >= 0 && r.IsRemark(s.key(), -1)
	case s.focus:
		return r.IsRemark(s.month, s.currency) && !s.hasDate(r)
	}
	return r.IsRemark(s.month, s.key()) && !s.hasDate(r)
}

func (s *sheet) hasDate(r tabular.Row) bool {
	_, isInstant := instant(r.Cell(s.month).Text)
	return isInstant || tabular.IsDate(r.Cell(s.month).Text)
}

var instantLayouts = []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", "2006-01-02T15:04:05Z07"}

// instant reads FOCUS's times, and those that databases write in their place.
func instant(text string) (time.Time, bool) {
	text = strings.Replace(strings.TrimSuffix(text, " UTC"), " ", "T", 1)
	for _, layout := range instantLayouts {
		if at, err := time.Parse(layout, text); err == nil {
			return at, true
		}
	}
	return time.Time{}, false
}

const monthLayout = "2006-01"

func (s *sheet) monthOf(r tabular.Row) (string, error) {
	if s.month < 0 {
		return s.options.Month, nil
	}
	c := r.Cell(s.month)
	if month, ok := s.months.get(c.Text); ok {
		return month, nil
	}
	at, ok := instant(c.Text)
	if !ok {
		days, err := s.dates.Read(c)
		if err != nil {
			return "", err
		}
		at = days.Start
	} else if tabular.Heading(s.Header.Cell(s.month).Text) == "billingperiodstart" {
		at = at.Add(14 * time.Hour) // east of Greenwich, a month begins on the day before in UTC
	}
	if at.Year() < 2000 || at.Year() >= 2200 {
		return "", c.Errorf("%q is not a month such as 2026-10", c.Text)
	}
	s.months.put(c.Text, at.Format(monthLayout))
	return at.Format(monthLayout), nil
}

var maxNumber = decimal.New(1, 12)

func (s *sheet) number(c tabular.Cell) (tabular.Number, error) {
	if c.Text == "" {
		return tabular.Number{}, c.Errorf("%q is empty: fill it in, or remove the row", s.Header.Cell(c.Column).Text)
	}
	n, err := s.amounts.Read(c)
	if err == nil && n.Value.NumDigits()+int(n.Value.Exponent()) > 12 && n.Value.Abs().GreaterThanOrEqual(maxNumber) {
		err = c.Errorf("%.60q has more than 12 digits before its decimals", c.Text)
	}
	return n, err
}

// signs are the currencies that a sign can stand for.
var signs = map[string][]string{
	"€": {"EUR"}, "£": {"GBP"}, "₹": {"INR"}, "₩": {"KRW"}, "US$": {"USD"}, "R$": {"BRL"}, "¥": {"JPY", "CNY"},
	"$": {"USD", "CAD", "AUD", "NZD", "SGD", "HKD", "MXN", "TWD"},
}

// currencyOf is empty where nothing names one. beside is what stood next to the amount.
func (s *sheet) currencyOf(r tabular.Row, beside string) (string, error) {
	var possible []string
	var first tabular.Cell
	for _, said := range []struct {
		unit string
		cell tabular.Cell
	}{{text(r, s.currency), r.Cell(s.currency)}, {beside, r.Cell(s.amount)}, {s.amountUnit, s.Header.Cell(s.amount)}} {
		if said.unit == "" {
			continue
		}
		meant := signs[said.unit]
		if code, err := currency.ParseISO(said.unit); err == nil {
			meant = []string{code.String()}
		}
		if meant == nil {
			return "", said.cell.Errorf("%.60q is not a currency such as USD", said.unit)
		}
		if possible == nil {
			possible, first = meant, said.cell
		} else if possible = slices.DeleteFunc(slices.Clone(possible), func(code string) bool { return !slices.Contains(meant, code) }); len(possible) == 0 {
			return "", said.cell.Errorf("%q is not in the currency of %q in %s: correct one of them", said.cell.Text, first.Text, first.Name())
		}
	}
	given := s.options.Currency
	switch {
	case possible == nil && given == "" && s.currency >= 0:
		return "", r.Cell(s.currency).Errorf("the currency is empty: fill it in, or use --currency")
	case possible == nil, slices.Contains(possible, given):
		return given, nil
	case len(possible) > 1:
		return "", first.Errorf("%q can be in %s or %s: use --currency, or add a column headed \"Currency\"", first.Text, possible[0], possible[1])
	}
	return possible[0], nil
}

// isCommitted reports whether a row buys or uses a commitment, so that what it bills is not what it costs.
func (s *sheet) isCommitted(r tabular.Row, category string, billed decimal.Decimal) bool {
	return text(r, s.effective) != "" && (billed.IsZero() || category == purchase ||
		text(r, s.commitment)+text(r, s.commitmentStatus) != "" || strings.EqualFold(text(r, s.pricing), "committed"))
}
