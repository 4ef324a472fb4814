package main

import (
	"cmp"

	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
)

const gridWidth = 24

// source is a kind of data source, and the variable that chooses one.
type source struct{ plugin, variable, title string }

var (
	prometheusSource = source{"prometheus", "datasource", "Prometheus"}
	clickHouseSource = source{"grafana-clickhouse-datasource", "clickhouse", "ClickHouse"}
)

func (s source) ref() common.DataSourceRef {
	return common.DataSourceRef{Type: new(s.plugin), Uid: new("${" + s.variable + "}")}
}

type board struct {
	uid, title, description string
	// from is the start of the default time range.
	from string
	// refresh is a minute unless it is set.
	refresh string
	// source is Prometheus unless it is set.
	source    source
	variables []variable
	rows      []row
}

// row has a heading, and lines whose panels share the width equally.
type row struct {
	title string
	lines [][]panel
}

// variable offers the values that a label has in a series, or those of an SQL query. With neither it is a text box.
type variable struct {
	name, title, series, label string
	sql                        string
	// all is what "All" stands for. Empty means the values that were found.
	all string
	// single has one value, at first the query's first. hidden makes it one that nobody chooses.
	single, hidden bool
}

var (
	// A collector in a process of its own is a job of its own.
	jobVariable = variable{name: "job", title: "gputoll job", series: `{__name__=~"gputoll_build_info|otelcol_llm_correlate_held_spans|otelcol_llm_forward_dropped_spans|otelcol_llm_kafka_dropped_spans|otelcol_llm_kafka_group_member"}`, label: "job"}
	// A router may export some of the engines' metrics under the same names.
	engineVariable = variable{name: "engine_job", title: "Engine job", series: "{" + engineNames(inputTokens) + "}", label: "job"}
	modelVariable  = variable{name: "model", title: "Model", series: `gputoll_requests_total{job=~"$job"}`, label: "model", all: ".*"}
)

// builder uses the classic schema, since Grafana before version 12 reads no other.
func (b board) builder() *dashboard.DashboardBuilder { //nolint:staticcheck // as above
	tags, from := []string{"gputoll"}, cmp.Or(b.source, prometheusSource)
	builder := dashboard.NewDashboardBuilder(b.title). //nolint:staticcheck // as above
								Uid(b.uid).Description(b.description).Tags(tags).
								Time(b.from, "now").Refresh(cmp.Or(b.refresh, "1m")).Tooltip(dashboard.DashboardCursorSyncCrosshair).
								Link(dashboard.NewDashboardLinkBuilder("gputoll").Type(dashboard.DashboardLinkTypeDashboards).Tags(tags).KeepTime(true).IncludeVars(true)).
								WithVariable(dashboard.NewDatasourceVariableBuilder(from.variable).Label(from.title).Type(from.plugin))
	for _, v := range b.variables {
		builder.WithVariable(v.builder(from))
	}
	var id uint32
	for _, r := range b.rows {
		id++
		builder.WithRow(dashboard.NewRowBuilder(r.title).Id(id))
		for _, line := range r.lines {
			for _, p := range line {
				id++
				builder.WithPanel(p.builder(from, id, gridWidth/uint32(len(line)))) //nolint:gosec // a handful
			}
		}
	}
	return builder
}

func (v variable) builder(from source) cog.Builder[dashboard.VariableModel] {
	if v.sql == "" && v.series == "" {
		return dashboard.NewTextBoxVariableBuilder(v.name).Label(v.title).DefaultValue(dashboard.StringOrMap{String: new("")})
	}
	query := cmp.Or(v.sql, "label_values("+v.series+", "+v.label+")")
	builder := dashboard.NewQueryVariableBuilder(v.name).Label(v.title).Datasource(from.ref()).
		Query(dashboard.StringOrMap{String: &query}).Definition(query).
		Refresh(dashboard.VariableRefreshOnTimeRangeChanged).Sort(dashboard.VariableSortAlphabeticalAsc)
	if v.hidden {
		return builder.Hide(dashboard.VariableHideHideVariable)
	}
	if v.single {
		return builder.Sort(dashboard.VariableSortDisabled)
	}
	if v.all != "" {
		builder.AllValue(v.all)
	}
	return builder.Multi(true).IncludeAll(true).Current(dashboard.VariableOption{
		Text: dashboard.StringOrArrayOfString{String: new("All")}, Value: dashboard.StringOrArrayOfString{String: new("$__all")},
	})
}
