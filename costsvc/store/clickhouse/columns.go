package clickhouse

import (
	"fmt"
	"slices"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
)

// block collects rows column by column, which the driver takes several times as fast as row by row.
type block []column

type column interface {
	// add appends the value that the column's place holds now.
	add()
	// take returns the values as a slice, and empties the column.
	take() any
	grow(n int)
}

type typedColumn[T any] struct {
	read   func() T
	values []T
}

func (c *typedColumn[T]) add() { c.values = append(c.values, c.read()) }

func (c *typedColumn[T]) take() any {
	values := c.values
	c.values = nil
	return values
}

func (c *typedColumn[T]) grow(n int) { c.values = slices.Grow(c.values, n) }

func columnOf[T any](place *T) column { return &typedColumn[T]{read: func() T { return *place }} }

// newBlock has a column for each place, of the types that requestlog.Field.Pointer returns.
func newBlock(places []any) (b block) {
	for _, place := range places {
		switch p := place.(type) {
		case *string:
			b = append(b, columnOf(p))
		case *int64:
			b = append(b, columnOf(p))
		case *uint64:
			b = append(b, columnOf(p))
		case *bool:
			b = append(b, columnOf(p))
		case *[]string:
			b = append(b, columnOf(p))
		case []byte:
			b = append(b, &typedColumn[string]{read: func() string { return string(p) }})
		default:
			panic(fmt.Sprintf("no column takes a %T", place))
		}
	}
	return b
}

func (b block) add() {
	for _, c := range b {
		c.add()
	}
}

func (b block) grow(n int) {
	for _, c := range b {
		c.grow(n)
	}
}

// arrays returns the rows so far as the values of a nested table.
func (b block) arrays() []any {
	arrays := make([]any, len(b))
	for i, c := range b {
		arrays[i] = c.take()
	}
	return arrays
}

// appendTo moves the rows so far to a batch.
func (b block) appendTo(batch driver.Batch) error {
	for i, values := range b.arrays() {
		if err := batch.Column(i).Append(values); err != nil {
			return err
		}
	}
	return nil
}
