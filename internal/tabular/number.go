package tabular

import (
	"fmt"
	"iter"
	"regexp"
	"strings"

	"github.com/shopspring/decimal"
)

// DecimalMark is what stands before a number's decimals.
type DecimalMark string

// The marks. The zero value leaves it to the file.
const (
	Point DecimalMark = "point"
	Comma DecimalMark = "comma"
)

// ParseDecimalMark reads point or comma. An empty text leaves the mark to the file.
func ParseDecimalMark(text string) (DecimalMark, error) {
	mark := DecimalMark(strings.ToLower(strings.TrimSpace(text)))
	if mark != "" && mark != Point && mark != Comma {
		return "", fmt.Errorf("%q is neither point (1,234.50) nor comma (1.234,50)", text)
	}
	return mark, nil
}

// Number is a cell's value, and the currency's code or sign that stood beside it.
type Number struct {
	Value decimal.Decimal
	Unit  string
}

// NumberReader reads all numbers of a file with one decimal mark.
type NumberReader struct {
	mark, usual DecimalMark
	// setting is the key or flag that gives the mark, and because says what settled it.
	setting, because string
	// unread are the file's numbers, until one needs a mark.
	unread iter.Seq[Cell]
}

// NewNumberReader takes the configured mark, or else that of the first of the numbers which allows only one,
// or else the one that the file's format prescribes, if any.
func NewNumberReader(configured, prescribed DecimalMark, setting string, numbers iter.Seq[Cell]) *NumberReader {
	return &NumberReader{mark: configured, usual: prescribed, setting: setting, because: setting, unread: numbers}
}

const (
	currencyUnit = `[A-Za-z]{3}|[A-Z]{0,2}\p{Sc}`
	// Digits and exponents are bounded, because sums are exact.
	exponent = `(?:[eE][-+]?\d{1,2})?`
)

var (
	dressed   = regexp.MustCompile(`^(\(|[-+])? ?(` + currencyUnit + `)? ?(\(|-)?([\d.,' ]*\d` + exponent + `) ?(\))? ?(` + currencyUnit + `)?(\)|-)?$`)
	withPoint = regexp.MustCompile(`^(?:\d{0,18}|[1-9]\d{0,2}(?:[,' ]\d{3}){1,5}|[1-9]\d?(?:,\d\d){1,5},\d{3})(?:\.\d{1,40})?` + exponent + `$`)
	withComma = regexp.MustCompile(`^(?:\d{0,18}|[1-9]\d{0,2}(?:[.' ]\d{3}){1,5})(?:,\d{1,40})?` + exponent + `$`)

	typographic = strings.NewReplacer("\u2212", "-", "\u2013", "-", "\u202f", " ", "\u2009", " ", "\u2019", "'")
	fromPoint   = strings.NewReplacer(",", "", "'", "", " ", "")
	fromComma   = strings.NewReplacer(".", "", "'", "", " ", "", ",", ".")
)

// spelling is a number's text, taken apart.
type spelling struct {
	digits, unit string
	negative     bool
	// point and comma say with which marks the digits are a number.
	point, comma bool
}

func spell(text string) spelling {
	s := spelling{digits: text}
	if text == "" || strings.Trim(text, "0123456789.") != "" { // most of a cloud's numbers are spared the pattern
		found := dressed.FindStringSubmatch(typographic.Replace(text))
		if found == nil || (found[2] != "" && found[6] != "") {
			return spelling{}
		}
		switch signs := found[1] + found[3] + found[5] + found[7]; signs {
		case "", "+", "-", "()":
			s = spelling{digits: strings.TrimSpace(found[4]), unit: found[2] + found[6], negative: signs == "-" || signs == "()"}
		default:
			return spelling{}
		}
	}
	s.point, s.comma = withPoint.MatchString(s.digits), withComma.MatchString(s.digits)
	return s
}

// Read refuses an empty cell.
func (n *NumberReader) Read(c Cell) (Number, error) {
	s := spell(c.Text)
	if c.Number != "" {
		value, err := decimal.NewFromString(c.Number)
		return Number{value, s.unit}, err
	}
	n.learn(c, s)
	point := s.point
	switch {
	case !s.point && !s.comma:
		return Number{}, c.Errorf("%.60q is not a number such as 7450.00", c.Text)
	case s.point != s.comma && s.point != (n.mark == Point):
		return Number{}, c.Errorf("%q does not have the decimal %s, which %s sets: write every number in one way", c.Text, n.mark, n.because)
	case s.point && s.comma && strings.ContainsAny(s.digits, ".,"):
		if n.settle(); n.mark == "" {
			return Number{}, c.Errorf("%q can be %s or %s: set %s to point or comma", c.Text, fromPoint.Replace(s.digits), fromComma.Replace(s.digits), n.setting)
		}
		point = n.mark == Point
	}
	plain := fromComma
	if point {
		plain = fromPoint
	}
	value, err := decimal.NewFromString(plain.Replace(s.digits))
	if s.negative {
		value = value.Neg()
	}
	return Number{value, s.unit}, err
}

func (n *NumberReader) learn(c Cell, s spelling) {
	if n.mark == "" && c.Number == "" && s.point != s.comma {
		if n.mark, n.because = Comma, fmt.Sprintf("%q in cell %s", c.Text, c.Name()); s.point {
			n.mark = Point
		}
	}
}

func (n *NumberReader) settle() {
	if n.mark != "" {
		return
	}
	for c := range n.unread {
		if n.learn(c, spell(c.Text)); n.mark != "" {
			return
		}
	}
	n.mark = n.usual
}
