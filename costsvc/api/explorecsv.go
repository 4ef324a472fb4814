package api

import (
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/gputoll/gputoll/costsvc/internal/csvstream"
	"github.com/gputoll/gputoll/costsvc/internal/spreadsheet"
	"github.com/gputoll/gputoll/internal/transport/costapi"
)

func stepCells(steps costapi.Steps, i int) []string {
	end := steps.To
	if i+1 < len(steps.Times) {
		end = steps.Times[i+1]
	}
	return []string{steps.Times[i].Format(time.RFC3339), end.Format(time.RFC3339)}
}

func number(value float64) string { return strconv.FormatFloat(value, 'f', -1, 64) }

// writeSeriesCSV has no rows for all groups together, so that a column's sum is the total.
func (s *Server) writeSeriesCSV(w http.ResponseWriter, r *http.Request, series *costapi.Series) error {
	columns, header, lines, oneIn := csvstream.ColumnsOf[costapi.Point](), []string{"from", "to"}, []costapi.Line{series.All}, ""
	if series.GroupBy != "" {
		header, lines = append(header, series.GroupBy, "alias", "others"), series.Lines
	}
	if series.Others != nil {
		lines = append(lines, *series.Others)
	}
	if series.Sample != nil {
		oneIn = strconv.FormatInt(series.Sample.OneIn, 10)
	}
	return s.streamCSV(w, r, "series", slices.Concat(header, csvstream.Names(columns), []string{"currency", "latency_one_in"}), func(write func([]string) error) error {
		for step := range series.Times {
			for i, line := range lines {
				cells := stepCells(series.Steps, step)
				if series.GroupBy != "" {
					cells = append(cells, spreadsheet.Name(line.Value), spreadsheet.Name(line.Alias), strconv.FormatBool(i == len(series.Lines)))
				}
				if err := write(append(csvstream.AppendCells(cells, columns, &line.Points[step]), series.Currency, oneIn)); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// writeHeatmapCSV leaves out the empty cells.
func (s *Server) writeHeatmapCSV(w http.ResponseWriter, r *http.Request, heatmap *costapi.Heatmap) error {
	header := []string{"from", "to", "measure", "min_seconds", "max_seconds", "requests", "one_in"}
	return s.streamCSV(w, r, "heatmap", header, func(write func([]string) error) error {
		for step, counts := range heatmap.Counts {
			for i, count := range counts {
				if count == 0 {
					continue
				}
				if err := write(append(stepCells(heatmap.Steps, step), heatmap.Measure, number(heatmap.Bounds[i]), number(heatmap.Bounds[i+1]),
					strconv.FormatInt(count, 10), strconv.FormatInt(heatmap.Sample.OneIn, 10))); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

func (s *Server) writeComparisonCSV(w http.ResponseWriter, r *http.Request, comparison *costapi.RegionComparison) error {
	header := []string{"dimension", "stands_out", "value", "alias", "selected_share", "rest_share", "selected_one_in", "rest_one_in"}
	return s.streamCSV(w, r, "comparison", header, func(write func([]string) error) error {
		for _, d := range comparison.Dimensions {
			for _, v := range d.Values {
				if err := write([]string{
					d.Name, strconv.FormatBool(d.StandsOut), spreadsheet.Name(v.Value), spreadsheet.Name(v.Alias), number(v.Selected), number(v.Rest),
					strconv.FormatInt(comparison.Selected.OneIn, 10), strconv.FormatInt(comparison.Rest.OneIn, 10),
				}); err != nil {
					return err
				}
			}
		}
		return nil
	})
}
