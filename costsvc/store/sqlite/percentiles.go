package sqlite

import (
	"database/sql/driver"
	"errors"
	"fmt"
	"slices"

	"modernc.org/sqlite"
)

const percentilesFunction = "gputoll_percentiles"

func init() {
	sqlite.MustRegisterFunction(percentilesFunction, &sqlite.FunctionImpl{
		NArgs: 1, Deterministic: true,
		MakeAggregate: func(sqlite.FunctionContext) (sqlite.AggregateFunction, error) { return new(percentiles), nil },
	})
}

// percentiles is the aggregate of Dialect.Percentiles.
type percentiles []int64

func (p *percentiles) Step(_ *sqlite.FunctionContext, args []driver.Value) error {
	if value, known := args[0].(int64); known {
		*p = append(*p, value)
	}
	return nil
}

func (p *percentiles) WindowValue(*sqlite.FunctionContext) (driver.Value, error) {
	if len(*p) == 0 {
		return "[]", nil
	}
	slices.Sort(*p)
	rank := func(percent int) int64 { return (*p)[(len(*p)*percent+99)/100-1] }
	return fmt.Sprintf("[%d,%d,%d]", rank(50), rank(95), rank(99)), nil
}

func (*percentiles) WindowInverse(*sqlite.FunctionContext, []driver.Value) error {
	return errors.New(percentilesFunction + " is no window function")
}

func (*percentiles) Final(*sqlite.FunctionContext) {}
