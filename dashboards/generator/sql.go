package main

import (
	"fmt"
	"strings"
)

// noName is the choice and the label of an empty name.
const noName = "'(none)'"

// textOf is a variable's value as an SQL string. The plugin escapes nothing, and of Grafana's formats
// only percentencode leaves no quote, backslash or macro in a value.
func textOf(variable string) string { return "decodeURLComponent('${" + variable + ":percentencode}')" }

// whenSet is a condition that the plugin drops while a variable is empty or All.
func whenSet(variable, condition string) string {
	return "$__conditionalAll(" + condition + ", $" + variable + ")"
}

// dimension is a column that can be chosen and grouped by. Its variable has the column's name.
type dimension struct {
	column, title string
	// label is what people read for a value, if not the value.
	label string
}

var (
	byOrganization = dimension{column: "organization", title: "Organisation"}
	byTeam         = dimension{"team", "Team", "if(team_alias IN ('', team), team, concat(team_alias, ' (', team, ')'))"}
	byKey          = dimension{"key", "Key", "if(key_alias = '', left(key, 12), concat(key_alias, ' (', left(key, 12), ')'))"}
	byModel        = dimension{column: "model", title: "Model"}
	byPool         = dimension{column: "pool", title: "Pool"}
	byReplicaName  = dimension{column: "replica", title: "Replica"}
	byOutcome      = dimension{column: "outcome", title: "Outcome"}
)

func orNone(text string) string { return fmt.Sprintf("if(%s = '', %s, %[1]s)", text, noName) }

// name is the label of a group of rows with one value: the latest, since a team can be renamed.
func (d dimension) name(v view) string {
	if d.label == "" {
		return orNone(d.column)
	}
	return fmt.Sprintf("if(%s = '', %s, argMax(%s, %s))", d.column, noName, d.label, v.time)
}

// variable offers the values of the time range. They are percent-encoded, because Grafana joins those chosen as {a,b}.
func (d dimension) variable(v view) variable {
	return variable{name: d.column, title: d.title, sql: fmt.Sprintf(
		"SELECT %s AS choice, %s AS shown FROM %s WHERE %s GROUP BY %s ORDER BY sum(requests) DESC LIMIT 1000",
		orNone("replaceAll(encodeURLComponent("+d.column+"), '%2F', '/')"), d.name(v), v.name, v.touchesRange, d.column)}
}

func (d dimension) chosen() string {
	return whenSet(d.column, fmt.Sprintf("has(arrayMap(v -> if(v = %s, '', decodeURLComponent(v)), extractAll(%s, '[^{},]+')), %s)", noName, textOf(d.column), d.column))
}

// view is one of those in docs/sql.md.
type view struct {
	name, time string
	// inRange has the rows that count for the time range, and touchesRange all that overlap it.
	inRange, touchesRange string
}

var (
	requestsView = view{"gputoll_request_log", "ended", "$__timeFilter_ms(ended)", "$__timeFilter_ms(ended)"}
	// totalsView leaves out the quarter that begins at the range's end.
	totalsView = view{"gputoll_usage_totals", "quarter", "quarter >= $__fromTime AND quarter < $__toTime", "quarter > $__fromTime - 900 AND quarter < $__toTime"}
)

// A closed month keeps its currency, so a sum takes only the chosen one.
var (
	currencyVariable = variable{name: "currency", title: "Currency", single: true, sql: "SELECT currency FROM gputoll_prices WHERE currency != '' GROUP BY currency ORDER BY max(valid_from) DESC"}
	costInCurrency   = "if(currency = " + textOf("currency") + ", cost, NULL)"
	costSum          = "toFloat64(sum(" + costInCurrency + "))"
)

// selection is the rows of a view that a dashboard's variables leave.
type selection struct {
	view
	conditions []string
}

func (v view) chosenBy(dimensions ...dimension) selection {
	s := selection{v, []string{v.inRange}}
	for _, d := range dimensions {
		s = s.where(d.chosen())
	}
	return s
}

func (s selection) where(condition string) selection {
	s.conditions = append(s.conditions[:len(s.conditions):len(s.conditions)], condition)
	return s
}

// sql puts each clause on a line, for those who read it in Grafana's editor.
func (s selection) sql(rest string, columns ...string) string {
	return strings.TrimSpace("SELECT " + strings.Join(columns, ",\n  ") + "\nFROM " + s.name + "\nWHERE " + strings.Join(s.conditions, "\n  AND ") + "\n" + rest)
}

// as gives a title, whose capital keeps it from hiding a column.
func as(title, expr string) string { return expr + ` AS "` + title + `"` }

func (s selection) total(expr string) []query { return one("", s.sql("", as("Value", expr))) }

func (s selection) interval() string { return "$__timeInterval(" + s.time + ") AS time" }

// overTime has a series for each column.
func (s selection) overTime(columns ...string) []query {
	return one("", s.sql("GROUP BY time ORDER BY time", append([]string{s.interval()}, columns...)...))
}

// overTimeBy has a series for each value of a dimension, under one name through the whole range.
func (s selection) overTimeBy(d dimension, expr string) []query {
	groups := s.sql("GROUP BY time, "+d.column, s.interval(), d.column, as("Name", d.name(s.view)), as("Value", expr))
	return one("${__field.labels.series}", "SELECT time, argMax(Name, time) OVER (PARTITION BY "+d.column+") AS series, Value FROM (\n"+groups+"\n) ORDER BY time, series")
}

// ranking has a row for each value of a dimension, by the first column and with the largest first.
func (s selection) ranking(d dimension, limit int, columns ...string) []query {
	return one("", s.sql(fmt.Sprintf("GROUP BY %s ORDER BY 2 DESC NULLS LAST, 1 LIMIT %d", d.column, limit), append([]string{as(d.title, d.name(s.view))}, columns...)...))
}

func variablesOf(v view, dimensions ...dimension) (variables []variable) {
	for _, d := range dimensions {
		variables = append(variables, d.variable(v))
	}
	return variables
}
