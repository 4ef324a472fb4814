package api

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/gputoll/gputoll/costsvc/internal/csvstream"
	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
	"github.com/gputoll/gputoll/costsvc/internal/spreadsheet"
	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/internal/transport/costapi"
)

// stallLimit is how long a client that reads nothing can keep a query open.
const stallLimit = time.Minute

var formatParameter = costapi.Parameter{Name: "format", Description: "the form of the answer", Choices: []string{"json", "csv"}}

func wantsCSV(r *http.Request) (bool, error) {
	format := strings.ToLower(r.URL.Query().Get("format"))
	if format != "" && !slices.Contains(formatParameter.Choices, format) {
		return false, badRequest("format: %q is not one of %v", format, formatParameter.Choices)
	}
	return format == "csv", nil
}

// streamCSV never ends an answer that failed as it would a whole one.
func (s *Server) streamCSV(w http.ResponseWriter, r *http.Request, name string, header []string, rows func(write func([]string) error) error) error {
	out := csvstream.New(w, "gputoll-"+name+".csv", stallLimit)
	err := out.Write(header)
	if err == nil {
		err = rows(out.Write)
	}
	if err == nil {
		err = out.Close()
	}
	if err != nil && out.Started() {
		s.Logger.Warn("A CSV answer broke off", "route", r.Pattern, "error", err)
		out.Abort()
	}
	return err
}

// measuredLast parts the columns that only measured pools fill from the rest. They follow all others, and only where there is such a pool.
func (s *Server) measuredLast(all []csvstream.Column) (usual, last []csvstream.Column) {
	measured := slices.ContainsFunc(s.Tariff.Pools, func(pool *pricing.Pool) bool {
		return slices.ContainsFunc(pool.Periods, func(period *pricing.Period) bool { return period.Measured != nil })
	})
	for _, column := range all {
		if column.Name != "gpu_seconds" && column.Name != "unpriced_cause" {
			usual = append(usual, column)
		} else if measured {
			last = append(last, column)
		}
	}
	return usual, last
}

// writeRequestsCSV has the labels last, so that a new one moves no column.
func (s *Server) writeRequestsCSV(w http.ResponseWriter, r *http.Request, currency string, each func(visit func(Request) error) error) error {
	columns, last := s.measuredLast(requestColumns)
	header := append(csvstream.Names(columns), "currency")
	for _, field := range requestLabels {
		header = append(header, field.Name)
	}
	return s.streamCSV(w, r, "requests", append(header, csvstream.Names(last)...), func(write func([]string) error) error {
		var cells []string
		return each(func(request Request) error {
			cells = append(csvstream.AppendCells(cells[:0], columns, &request), currency)
			for _, field := range requestLabels {
				cells = append(cells, spreadsheet.Name(request.Labels[field.Name]))
			}
			return write(csvstream.AppendCells(cells, last, &request))
		})
	})
}

// writeUsageCSV has the groups first, in the order in which they were asked for.
func (s *Server) writeUsageCSV(w http.ResponseWriter, r *http.Request, usage *Usage, query requestlog.UsageQuery) error {
	header, leftOut := texts(usage.GroupBy...), requestlog.GroupNames()
	if !query.Percentiles {
		leftOut = append(leftOut, csvstream.Names(csvstream.ColumnsOf[costapi.Percentiles]())...)
	}
	columns, last := s.measuredLast(usageColumns)
	for _, column := range columns {
		if column.Name == "external_cost" || column.Name == "total_cost" {
			if leftOut = append(leftOut, column.Name); chargesExternal(query.Timeline) {
				last = append(last, column)
			}
		}
	}
	columns = slices.DeleteFunc(columns, func(column csvstream.Column) bool {
		group, isAlias := strings.CutSuffix(column.Name, "_alias")
		return slices.Contains(leftOut, column.Name) || (isAlias && !slices.Contains(usage.GroupBy, ledger.Group(group)))
	})
	return s.streamCSV(w, r, "usage", slices.Concat(header, csvstream.Names(columns), []string{"currency"}, csvstream.Names(last)), func(write func([]string) error) error {
		for _, row := range usage.Rows {
			var cells []string
			for _, group := range usage.GroupBy {
				cells = append(cells, spreadsheet.Name(**row.Label(group)))
			}
			cells = append(csvstream.AppendCells(cells, columns, &row), usage.Currency)
			if err := write(csvstream.AppendCells(cells, last, &row)); err != nil {
				return err
			}
		}
		return nil
	})
}
