package requestlog

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Dialect is where the stores' SQL differs. The texts are formats for fmt, of the expressions that their comments name.
type Dialect struct {
	// Text and Bytes return literals. They spell every byte in hexadecimal, so no value can be read as SQL.
	Text, Bytes func(string) string
	// Int makes a number a 64-bit integer. Tuples makes a list of tuples fit for IN.
	Int, Tuples string
	// Has tests a list for a text, which is not yet a literal, and IsEmpty for none.
	Has     func(list, text string) string
	IsEmpty string
	// Unnest joins each item of a list, or an empty text if there is none, as Item.
	Unnest, Item string
	// JSON is a whole list as the text of a JSON array.
	JSON string
	// Percentiles gives the nearest ranks of p50, p95 and p99 of the values that are not NULL, as a JSON array.
	Percentiles string
	// ScanRows is how many requests the store reads in about half a second.
	ScanRows int64
	// GroupRows is how many it adds up twice in about a second.
	GroupRows int64
	// StoredOneIn, unless 0, is the rate of a sample that the store keeps apart. A denser one costs as much as reading all requests.
	StoredOneIn int64

	// Hex, Time, List and Money show an id, Unix nanoseconds, a list and an integer with its number of decimals in a view.
	Hex, Time, List, Money string
	// Ended is Time of a request's r.ended_ns, in the form by which the store finds a range soonest.
	Ended string
	// JoinPrices joins the price that holds at r.ended_ns, given Prices, a name for it and the condition that their subjects are equal.
	JoinPrices string
	// Prices, Requests and Totals are the queries behind the views. Totals are by key and quarter of an hour.
	Prices, Requests, Totals string
}

// List writes a pattern once for each field, with its column in place of %.
func List(pattern string, fields []*Field) string { return join(pattern, fields, ", ") }

func join(pattern string, fields []*Field, separator string) string {
	parts := make([]string, len(fields))
	for i, field := range fields {
		parts[i] = strings.ReplaceAll(pattern, "%", field.Column)
	}
	return strings.Join(parts, separator)
}

// union asks the same of each source. Being one statement, it sees one moment.
func union(sources []string, head, tail string) string {
	queries := make([]string, len(sources))
	for i, source := range sources {
		queries[i] = head + " FROM (" + source + ") AS r " + tail
	}
	return strings.Join(queries, " UNION ALL ")
}

func column(name string) string { return `r."` + name + `"` }

// expression is the field's value as people see it.
func (f *Field) expression() string {
	if f.fallback != "" {
		return fmt.Sprintf("CASE WHEN %s = '' THEN %s ELSE %[1]s END", column(f.Column), column(f.fallback))
	}
	return column(f.Column)
}

// matches is the condition of a filter on a text field.
func (d *Dialect) matches(f *Field, value string) string {
	conditions := []string{f.expression() + " = " + d.Text(value)}
	if f.alias != "" && value != "" {
		conditions = append(conditions, column(f.alias)+" = "+d.Text(value))
	}
	if f.prefix > 0 && len(value) >= f.prefix {
		conditions = append(conditions, fmt.Sprintf("%s BETWEEN %s AND %s", f.expression(), d.Text(value), d.Text(value+"\xff")))
	}
	return anyOf(conditions)
}

// isIn tries no alias, and never holds for an empty text.
func (d *Dialect) isIn(expression string, values []string) string {
	literals := []string{d.Text("")}
	for _, value := range values {
		literals = append(literals, d.Text(value))
	}
	return fmt.Sprintf("(%s <> %s AND %[1]s IN (%[3]s))", expression, literals[0], strings.Join(literals, ", "))
}

func anyOf(conditions []string) string { return "(" + strings.Join(conditions, " OR ") + ")" }

func allOf(conditions []string) string {
	return "(" + strings.Join(append(conditions, "1 = 1"), " AND ") + ")"
}

// literal takes a text or flag field.
func (d *Dialect) literal(field *Field, r *Row) string {
	if field.flag != nil {
		return strconv.FormatBool(*field.flag(r))
	}
	return d.Text(*field.text(r))
}

// factor returns the fields in which some rows differ, and the conditions that hold the others to their one value.
// ClickHouse tests a single column by its dictionary, several times as fast as it hashes a tuple.
func (d *Dialect) factor(fields []*Field, rows []*Row) (varying []*Field, constant []string) {
	for _, field := range fields {
		if len(rows) == 0 || slices.ContainsFunc(rows[1:], func(r *Row) bool { return d.literal(field, r) != d.literal(field, rows[0]) }) {
			varying = append(varying, field)
		} else {
			constant = append(constant, column(field.Column)+" = "+d.literal(field, rows[0]))
		}
	}
	return varying, constant
}

// isAmong holds where the fields are those of one of the rows.
func (d *Dialect) isAmong(fields []*Field, rows []*Row) string {
	tuples := make([]string, len(rows))
	for i, row := range rows {
		values := make([]string, len(fields))
		for j, field := range fields {
			values[j] = d.literal(field, row)
		}
		tuples[i] = "(" + strings.Join(values, ", ") + ")"
	}
	return fmt.Sprintf("(%s) IN (%s)", List(`r."%"`, fields), fmt.Sprintf(d.Tuples, strings.Join(tuples, ", ")))
}

// lookup turns a rule that is written in Go into SQL, by listing its result for each of the known rows.
func (d *Dialect) lookup(fields []*Field, known []*Row, result func(*Row) string, otherwise string) string {
	var results []string
	rows := make(map[string][]*Row)
	for _, row := range known {
		if value := result(row); value != otherwise {
			if rows[value] == nil {
				results = append(results, value)
			}
			rows[value] = append(rows[value], row)
		}
	}
	if len(results) == 0 {
		return otherwise
	}
	var sql strings.Builder
	sql.WriteString("CASE")
	for _, value := range results {
		varying, conditions := d.factor(fields, rows[value])
		if len(varying) > 0 {
			conditions = append(conditions, d.isAmong(varying, rows[value]))
		}
		fmt.Fprintf(&sql, " WHEN %s THEN %s", strings.Join(conditions, " AND "), value)
	}
	return sql.String() + " ELSE " + otherwise + " END"
}
