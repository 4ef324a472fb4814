package tabular

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestNumbersShareOneDecimalMark(t *testing.T) {
	for texts, want := range map[string]string{
		"7450|0.125|.5|1.5E-3|-2e2":             "7450|0.125|0.5|0.0015|-200",
		"1,234|1.234|12.50":                     "1234|1.234|12.5",
		"1,234|1.234|12,50":                     "1.234|1234|12.5",
		"1.234.567|1 234,5|1’234,5|1\u202f234":  "1234567|1234.5|1234.5|1234",
		"$1,234.50|USD 12|12 €|12,34,567.00":    "1234.5$|12USD|12€|1234567",
		"(12.50)|12.50-|−12.50|-$3|$-3|($3)|+3": "-12.5|-12.5|-12.5|-3$|-3$|-3$|3",
		"1,234|7":     `cell A1: "1,234" can be 1234 or 1.234: set --decimal to point or comma`,
		"12.50|13,40": `cell A2: "13,40" does not have the decimal point, which "12.50" in cell A1 sets: write every number in one way`,
	} {
		assert.Equal(t, want, readNumbers(strings.Split(texts, "|")...), texts)
	}
	for _, text := range []string{"", ".", "NaN", "1e999", "1,2,3", "1.2.3", "--1", "(1", "12 34", "$1€", "0x10", "#REF!", "1O0", strings.Repeat("9", 19)} {
		assert.Contains(t, readNumbers(text), "is not a number", text)
	}
}

func readNumbers(texts ...string) string {
	cells := make([]Cell, len(texts))
	for i, text := range texts {
		cells[i] = Cell{Row: i + 1, Text: text}
	}
	reader := NewNumberReader("", "", "--decimal", slices.Values(cells))
	var values []string
	for _, c := range cells {
		n, err := reader.Read(c)
		if err != nil {
			return err.Error()
		}
		values = append(values, n.Value.String()+n.Unit)
	}
	return strings.Join(values, "|")
}
