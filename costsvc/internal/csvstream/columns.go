package csvstream

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/gputoll/gputoll/costsvc/internal/spreadsheet"
)

// Column is a field of a struct under its name in JSON, so that both formats have the same.
type Column struct {
	Name  string
	index []int
}

// ColumnsOf returns those of a struct, in order.
func ColumnsOf[T any]() (columns []Column) {
	for _, field := range reflect.VisibleFields(reflect.TypeFor[T]()) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
			columns = append(columns, Column{name, field.Index})
		}
	}
	return columns
}

// Names returns the headings.
func Names(columns []Column) []string {
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = column.Name
	}
	return names
}

// AppendCells appends a struct's values. What is unknown is empty, and a list is JSON.
func AppendCells[T any](cells []string, columns []Column, row *T) []string {
	for _, column := range columns {
		cells = append(cells, cell(reflect.Indirect(reflect.ValueOf(row).Elem().FieldByIndex(column.index))))
	}
	return cells
}

func cell(field reflect.Value) string {
	if !field.IsValid() {
		return ""
	}
	switch value := field.Interface().(type) {
	case int64, bool, decimal.Decimal:
		return fmt.Sprint(value)
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64)
	case time.Time:
		return value.Format(time.RFC3339Nano)
	case []string:
		if len(value) == 0 {
			return ""
		}
		list, _ := json.Marshal(value) // texts always marshal
		return spreadsheet.DefuseJSON(string(list))
	default:
		return spreadsheet.Name(fmt.Sprint(value))
	}
}
