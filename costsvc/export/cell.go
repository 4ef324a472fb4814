package export

import (
	"time"

	"github.com/shopspring/decimal"

	"github.com/gputoll/gputoll/costsvc/statement"
)

type cellKind int

const (
	emptyCell cellKind = iota
	textCell
	jsonCell
	timeCell
	numberCell
	percentCell
)

// cell is a typed value, so that each file format can tell users' text from
// numbers. The zero cell is unknown or does not apply.
type cell struct {
	kind   cellKind
	text   string
	time   time.Time
	number decimal.Decimal
	// places is the least number of decimals to show. Writing never rounds.
	places int32
}

const (
	moneyPlaces = 2
	ratePlaces  = 6
)

func text[S ~string](s S) cell {
	if s == "" {
		return cell{}
	}
	// Going through runes replaces invalid UTF-8 just as storing the statement as JSON does.
	return cell{kind: textCell, text: string([]rune(string(s)))}
}

func instant(at time.Time) cell { return cell{kind: timeCell, time: at} }

func monthCell(month statement.Month) cell {
	if month == 0 {
		return cell{}
	}
	return text(month.String())
}

func number(d decimal.Decimal, places int32) cell {
	return cell{kind: numberCell, number: d, places: places}
}

func optional(d *decimal.Decimal, places int32) cell {
	if d == nil {
		return cell{}
	}
	return number(*d, places)
}

func count(n int64) cell { return number(decimal.NewFromInt(n), 0) }

func money(m statement.Money) cell { return number(m.Decimal(), moneyPlaces) }

func percent(share *decimal.Decimal) cell {
	if share == nil {
		return cell{}
	}
	return cell{kind: percentCell, number: *share}
}

// digits spells a number exactly, and the same however many trailing zeros it was built with.
func (c cell) digits() string {
	if c.number.Equal(c.number.Truncate(c.places)) {
		return c.number.StringFixed(c.places)
	}
	return c.number.String()
}

// table has the same columns whatever its rows hold.
type table struct {
	header []string
	rows   [][]cell
}

// column keeps a heading beside the way to its value, so that the two cannot drift apart.
type column[T any] struct {
	name  string
	value func(T) cell
}

func tabulate[T any](columns []column[T], items []T) table {
	var t table
	for _, c := range columns {
		t.header = append(t.header, c.name)
	}
	for _, item := range items {
		row := make([]cell, len(columns))
		for i, c := range columns {
			row[i] = c.value(item)
		}
		t.rows = append(t.rows, row)
	}
	return t
}
