package api

import (
	"cmp"
	"net/http"
	"reflect"
	"slices"
	"time"

	"github.com/gputoll/gputoll/costsvc/internal/explore"
	"github.com/gputoll/gputoll/costsvc/internal/openapi"
	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
	"github.com/gputoll/gputoll/internal/transport/costapi"
)

const defaultLines, mostLines = 10, 100

var (
	stepParameter    = costapi.Parameter{Name: "step", Description: "the length of a step (default: what fits a chart)", Choices: explore.StepNames}
	measureParameter = costapi.Parameter{Name: "measure", Description: "the latency (default: duration)", Choices: texts(requestlog.Latencies...)}
	groupParameter   = costapi.Parameter{Name: "group_by", Description: "what to draw a line for each of (default: one line)", Choices: requestlog.CategoryNames()}
	rankParameter    = costapi.Parameter{Name: "rank", Description: "what puts a group first (default: cost)", Choices: explore.Ranks}
)

var exploreOperations = []openapi.Operation{
	exploring(costapi.SeriesRoute, "getSeries", "Cost, GPU time, requests, failures and latency over time", reflect.TypeFor[costapi.Series](),
		stepParameter, groupParameter, rankParameter,
		costapi.Parameter{Name: "limit", Kind: costapi.Integer, Description: "groups with a line of their own (default: 10)"},
		costapi.Parameter{Name: "offset", Kind: costapi.Integer, Description: "groups to pass over first"},
		costapi.Parameter{Name: "percentiles", Kind: costapi.Boolean, Description: "false leaves the latencies out, which is quicker"}),
	exploring(costapi.HeatmapRoute, "getHeatmap", "Requests by time and latency", reflect.TypeFor[costapi.Heatmap](), stepParameter, measureParameter),
	exploring(costapi.ComparisonRoute, "getComparison", "How a region of the heat map differs from the rest", reflect.TypeFor[costapi.RegionComparison](),
		measureParameter,
		costapi.Parameter{Name: "region_from", Description: "the region's first date or time"},
		costapi.Parameter{Name: "region_to", Description: "the date or time at which the region stops"},
		costapi.Parameter{Name: "region_min", Description: "the region's least latency, such as 2s"},
		costapi.Parameter{Name: "region_max", Description: "the latency at which the region stops, not included"}),
	exploring(costapi.RunRoute, "getRun", "A trace or session: its total, timeline, costliest calls and waste", reflect.TypeFor[Run](),
		costapi.Parameter{Name: "id", Description: "a trace, LiteLLM trace, call or response id, or a session"}, sortParameter, limitParameter, afterParameter),
}

func exploring(route, id, summary string, answer reflect.Type, own ...costapi.Parameter) openapi.Operation {
	return openapi.Operation{
		Route: "GET " + route, ID: id, Token: string(scopeRead), Scoped: openapi.Filtered, Summary: summary, Answer: answer, Files: []string{"text/csv"},
		Parameters: slices.Concat(selectionParameters(), own, []costapi.Parameter{formatParameter}),
	}
}

// question is what the explorer's routes all read.
type question struct {
	requestlog.Selection
	currency string
	asCSV    bool
	log      *requestlog.Log
}

func (s *Server) question(r *http.Request) (q question, err error) {
	if q.asCSV, err = wantsCSV(r); err != nil {
		return q, err
	}
	if q.Selection, q.currency, err = s.selection(r); err != nil {
		return q, err
	}
	q.log, err = s.Ledger.Log(r.Context())
	return q, err
}

// periodQuestion ends now and begins a day before its end, unless the query says otherwise.
func (s *Server) periodQuestion(r *http.Request) (question, error) {
	q, err := s.question(r)
	query, now := r.URL.Query(), time.Now().UnixNano()
	if query.Get("to") == "" && (query.Get("month") == "" || q.Span.From < now) {
		q.Span.To = max(q.Span.From, min(q.Span.To, now))
	}
	if query.Get("from") == "" && query.Get("month") == "" {
		q.Span.From = max(0, q.Span.To-int64(24*time.Hour))
	}
	return q, err
}

func choiceParam(r *http.Request, parameter costapi.Parameter, fallback string) (string, error) {
	value := r.URL.Query().Get(parameter.Name)
	if value != "" && !slices.Contains(parameter.Choices, value) {
		return "", badRequest("%s: %q is not one of %v", parameter.Name, value, parameter.Choices)
	}
	return cmp.Or(value, fallback), nil
}

func seriesParams(r *http.Request) (query explore.SeriesQuery, err error) {
	var errs [6]error
	query.Step, errs[0] = choiceParam(r, stepParameter, "")
	query.Group, errs[1] = choiceParam(r, groupParameter, "")
	query.Rank, errs[2] = choiceParam(r, rankParameter, explore.Ranks[0])
	query.Limit, errs[3] = intParam(r, "limit", defaultLines, mostLines)
	if r.URL.Query().Get("offset") != "0" {
		query.Offset, errs[4] = intParam(r, "offset", 0, requestlog.MaxRows)
	}
	if query.Latency = true; r.URL.Query().Has("percentiles") {
		query.Latency, errs[5] = boolParam(r, "percentiles")
	}
	return query, cmp.Or(errs[:]...)
}

func (s *Server) getSeries(w http.ResponseWriter, r *http.Request) error {
	query, queryErr := seriesParams(r)
	q, err := s.periodQuestion(r)
	if err := cmp.Or(queryErr, err); err != nil {
		return err
	}
	query.Selection, query.Estimate = q.Selection, !q.asCSV
	answer, err := explore.Series(r.Context(), q.log, query)
	if err != nil {
		return err
	}
	if answer.Currency = q.currency; q.asCSV {
		return s.writeSeriesCSV(w, r, answer)
	}
	return writeJSON(w, http.StatusOK, answer)
}

func (s *Server) getHeatmap(w http.ResponseWriter, r *http.Request) error {
	step, stepErr := choiceParam(r, stepParameter, "")
	measure, measureErr := choiceParam(r, measureParameter, string(requestlog.Duration))
	q, err := s.periodQuestion(r)
	if err := cmp.Or(stepErr, measureErr, err); err != nil {
		return err
	}
	answer, err := explore.Heatmap(r.Context(), q.log, q.Selection, requestlog.Measure(measure), step)
	if err != nil {
		return err
	}
	if q.asCSV {
		return s.writeHeatmapCSV(w, r, answer)
	}
	return writeJSON(w, http.StatusOK, answer)
}

func (s *Server) regionParams(r *http.Request) (region explore.Region, err error) {
	measure, measureErr := choiceParam(r, measureParameter, string(requestlog.Duration))
	from, fromErr := s.timeParam(r, "region_from", allTime.From)
	to, toErr := s.timeParam(r, "region_to", allTime.To)
	if err := cmp.Or(measureErr, fromErr, toErr); err != nil {
		return region, err
	}
	if to.Before(from) {
		return region, badRequest("region_to must not be before region_from")
	}
	if region.Measure = requestlog.Measure(measure); !allTime.Clip(from, to).IsEmpty() {
		region.Span = requestlog.SpanOf(allTime.Clip(from, to).From, allTime.Clip(from, to).To)
	}
	for i, name := range []string{"region_min", "region_max"} {
		if text := r.URL.Query().Get(name); text != "" {
			threshold := requestlog.Threshold{Measure: region.Measure, AtMost: i == 1}
			if threshold.Value, err = thresholdValue(name, text, threshold); err != nil {
				return region, err
			}
			if threshold.AtMost { // as in a heat map's bucket, the upper bound is not included
				threshold.Value--
			}
			region.Thresholds = append(region.Thresholds, threshold)
		}
	}
	if len(region.Thresholds) == 0 && from.Equal(allTime.From) && to.Equal(allTime.To) {
		return region, badRequest("name the region with any of region_from, region_to, region_min and region_max")
	}
	return region, nil
}

func (s *Server) getComparison(w http.ResponseWriter, r *http.Request) error {
	region, regionErr := s.regionParams(r)
	q, err := s.periodQuestion(r)
	if err := cmp.Or(regionErr, err); err != nil {
		return err
	}
	answer, err := explore.Compare(r.Context(), q.log, q.Selection, region)
	if err != nil {
		return err
	}
	if q.asCSV {
		return s.writeComparisonCSV(w, r, answer)
	}
	return writeJSON(w, http.StatusOK, answer)
}
