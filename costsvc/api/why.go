package api

import (
	"maps"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/gputoll/gputoll/costsvc/internal/spreadsheet"
	"github.com/gputoll/gputoll/costsvc/internal/why"
	"github.com/gputoll/gputoll/internal/transport/costapi"
)

var (
	whyFilters = slices.DeleteFunc(selectionParameters(), func(p costapi.Parameter) bool {
		return p.Name == "month" || p.Name == fromParameter.Name || p.Name == toParameter.Name
	})
	whyParameters = slices.Concat([]costapi.Parameter{
		{Name: "since", Description: "when the period begins: 14:00, 2h, 3d, a date or an RFC 3339 time (default: 1h)"},
		{Name: "until", Description: "when it ends, in the same forms (default: now)"},
	}, whyFilters, []costapi.Parameter{formatParameter})
)

func (s *Server) getWhy(w http.ResponseWriter, r *http.Request) error {
	var err error
	query, question := r.URL.Query(), why.Question{Filters: url.Values{}}
	if question.Period, err = why.ParsePeriod(query.Get("since"), query.Get("until"), time.Now().In(s.Tariff.Zone.Location).Truncate(time.Second)); err != nil {
		return badRequest("%v", err)
	}
	for _, p := range whyFilters {
		if query.Has(p.Name) {
			question.Filters[p.Name] = query[p.Name]
		}
	}
	filtered := r.Clone(r.Context())
	narrowed := maps.Clone(question.Filters)
	narrowed.Set(formatParameter.Name, query.Get(formatParameter.Name))
	filtered.URL.RawQuery = narrowed.Encode()
	q, err := s.question(filtered)
	if err != nil {
		return err
	}
	question.Selection, question.Currency = q.Selection, q.currency
	answer, err := why.Explain(r.Context(), q.log, question)
	if err != nil {
		return err
	}
	if answer.IgnoredParameters = ignore(w, r, whyParameters); q.asCSV {
		return s.writeWhyCSV(w, r, answer)
	}
	return writeJSON(w, http.StatusOK, answer)
}

// writeWhyCSV has a row for each finding, and then one for each measure without any.
func (s *Server) writeWhyCSV(w http.ResponseWriter, r *http.Request, answer *costapi.Why) error {
	units := map[costapi.Measure]string{costapi.Latency: "seconds", costapi.Failures: "share", costapi.Cost: answer.Currency}
	var rows [][]string
	for _, f := range answer.Findings {
		rows = append(rows, []string{
			string(f.Measure), string(costapi.StandsOut), string(f.Cause), f.Phase, f.Change.String(), units[f.Measure], spreadsheet.Name(f.Sentence), f.Filters.Encode(),
		})
	}
	for _, m := range answer.Measures {
		if m.Verdict != costapi.StandsOut {
			rows = append(rows, []string{string(m.Measure), string(m.Verdict), "", "", "", units[m.Measure], spreadsheet.Name(m.Summary), ""})
		}
	}
	return s.streamCSV(w, r, "why", []string{"measure", "verdict", "cause", "phase", "change", "unit", "sentence", "filters"}, func(write func([]string) error) error {
		for _, row := range rows {
			if err := write(row); err != nil {
				return err
			}
		}
		return nil
	})
}
