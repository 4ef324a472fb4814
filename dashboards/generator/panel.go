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
	"github.com/grafana/grafana-foundation-sdk/go/timeseries"
)

type style int

const (
	lines style = iota
	stacked
	// number and bars show one instant.
	number
	bars
)

// unit is Grafana's id for one.
type unit string

const (
	count    unit = "short"
	seconds  unit = "s"
	size     unit = "bytes"
	ratio    unit = "percentunit"
	requests unit = "reqps"
	perSec   unit = "cps"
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
}

type query struct {
	legend, expr string
}

func one(legend, expr string) []query { return []query{{legend, expr}} }

func (p panel) builder(id, width uint32) cog.Builder[dashboard.Panel] {
	targets := make([]cog.Builder[variants.Dataquery], len(p.queries))
	for i, q := range p.queries {
		target := prometheus.NewDataqueryBuilder().RefId(string(rune('A' + i))).Expr(q.expr).LegendFormat(q.legend).Range()
		if p.style == number || p.style == bars {
			target.Instant()
		}
		targets[i] = target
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
	default:
		graph := timeseries.NewPanelBuilder().Id(id).Title(p.title).Description(p.description).Datasource(datasource).Targets(targets).
			Span(width).Height(8).Unit(string(p.unit)).NoValue(empty).Min(0).
			Legend(common.NewVizLegendOptionsBuilder().ShowLegend(true).DisplayMode(common.LegendDisplayModeList).Placement(common.LegendPlacementBottom)).
			Tooltip(common.NewVizTooltipOptionsBuilder().Mode(common.TooltipDisplayModeMulti).Sort(common.SortOrderDescending))
		if p.style == stacked {
			graph.FillOpacity(40).Stacking(common.NewStackingConfigBuilder().Mode(common.StackingModeNormal))
		}
		return graph
	}
}
