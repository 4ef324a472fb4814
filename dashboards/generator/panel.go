package main

import (
	"cmp"

	"github.com/grafana/grafana-foundation-sdk/go/bargauge"
	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/cog/variants"
	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/prometheus"
	"github.com/grafana/grafana-foundation-sdk/go/stat"
	"github.com/grafana/grafana-foundation-sdk/go/table"
	"github.com/grafana/grafana-foundation-sdk/go/timeseries"
)

type style int

const (
	lines style = iota
	stacked
	// number and bars show one instant.
	number
	bars
	// columns are stacked sums over each interval.
	columns
	// list is a table of an SQL query's rows.
	list
)

// unit is Grafana's id for one.
type unit string

const (
	count     unit = "short"
	seconds   unit = "s"
	size      unit = "bytes"
	ratio     unit = "percentunit"
	requests  unit = "reqps"
	perSec    unit = "cps"
	plainText unit = "string"
	// money has no symbol, since a unit cannot hold a variable. Titles name the currency.
	money unit = "locale"
)

type panel struct {
	title, description string
	style              style
	unit               unit
	queries            []query
	// empty is shown without data. The default is "Unknown", so that it is not taken for zero.
	empty string
	// interval is the shortest one that an SQL query may group by.
	interval string
}

// query is PromQL or SQL, as the dashboard's source has it. In SQL the legend is the name of all series.
type query struct {
	legend, expr string
}

func one(legend, expr string) []query { return []query{{legend, expr}} }

func (p panel) target(from source, refID string, q query) cog.Builder[variants.Dataquery] {
	instant := p.style == number || p.style == bars || p.style == list
	if from == clickHouseSource { // the SDK has no builder for this plugin
		format, queryType := 0, "timeseries"
		if instant {
			format, queryType = 1, "table"
		}
		return variants.NewUnknownDataqueryBuilderFromObject(variants.UnknownDataquery{
			"refId": refID, "datasource": from.ref(), "editorType": "sql", "rawSql": q.expr, "format": format, "queryType": queryType, "pluginVersion": "4.20.0",
		})
	}
	target := prometheus.NewDataqueryBuilder().RefId(refID).Expr(q.expr).LegendFormat(q.legend).Range()
	if instant {
		target.Instant()
	}
	return target
}

func (p panel) builder(from source, id, width uint32) cog.Builder[dashboard.Panel] {
	datasource := from.ref()
	targets := make([]cog.Builder[variants.Dataquery], len(p.queries))
	for i, q := range p.queries {
		targets[i] = p.target(from, string(rune('A'+i)), q)
	}
	empty := cmp.Or(p.empty, "Unknown")
	last := common.NewReduceDataOptionsBuilder().Calcs([]string{"lastNotNull"})
	// Grafana's default turns any value above 80 red.
	plain := dashboard.NewFieldColorBuilder().Mode(dashboard.FieldColorModeIdFixed).FixedColor("blue")
	switch p.style {
	case number:
		return stat.NewPanelBuilder().Id(id).Title(p.title).Description(p.description).Datasource(datasource).Targets(targets).
			Span(width).Height(4).Unit(string(p.unit)).NoValue(empty).ReduceOptions(last).ColorScheme(plain).GraphMode(common.BigValueGraphModeNone)
	case bars:
		return bargauge.NewPanelBuilder().Id(id).Title(p.title).Description(p.description).Datasource(datasource).Targets(targets).
			Span(width).Height(8).Unit(string(p.unit)).NoValue(empty).ReduceOptions(last).ColorScheme(plain).Min(0).
			Orientation(common.VizOrientationHorizontal).DisplayMode(common.BarGaugeDisplayModeBasic)
	case list:
		return table.NewPanelBuilder().Id(id).Title(p.title).Description(p.description).Datasource(datasource).Targets(targets).
			Span(width).Height(10).NoValue(empty).Unit(string(plainText)).Inspect(true).
			// A unit on the whole table would turn an id that looks like a number into one.
			OverrideByFieldType("number", []dashboard.DynamicConfigValue{{Id: "unit", Value: p.unit}}).
			OverrideByFieldType("time", []dashboard.DynamicConfigValue{{Id: "unit", Value: "dateTimeAsIso"}})
	default:
		graph := timeseries.NewPanelBuilder().Id(id).Title(p.title).Description(p.description).Datasource(datasource).Targets(targets).
			Span(width).Height(8).Unit(string(p.unit)).NoValue(empty).Min(0).
			Legend(common.NewVizLegendOptionsBuilder().ShowLegend(true).DisplayMode(common.LegendDisplayModeList).Placement(common.LegendPlacementBottom)).
			Tooltip(common.NewVizTooltipOptionsBuilder().Mode(common.TooltipDisplayModeMulti).Sort(common.SortOrderDescending))
		if p.style == stacked {
			graph.FillOpacity(40).Stacking(common.NewStackingConfigBuilder().Mode(common.StackingModeNormal))
		}
		if p.style == columns {
			graph.DrawStyle(common.GraphDrawStyleBars).FillOpacity(80).Stacking(common.NewStackingConfigBuilder().Mode(common.StackingModeNormal))
		}
		if from == clickHouseSource {
			// Wide intervals hold enough requests for a percentile.
			graph.Interval(cmp.Or(p.interval, "1m")).MaxDataPoints(120)
			if legend := p.queries[0].legend; legend != "" {
				graph.DisplayName(legend)
			}
		}
		return graph
	}
}
