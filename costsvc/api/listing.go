package api

import (
	"context"
	"math"
	"net/http"
	"slices"
	"strings"

	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
	"github.com/gputoll/gputoll/internal/model/match"
	"github.com/gputoll/gputoll/internal/transport/costapi"
)

const (
	defaultPage = 100
	largestPage = 10_000
)

var (
	idParameter   = costapi.Parameter{Name: "id", Description: "a trace, LiteLLM trace, call or response id, or a header line or link that holds one. Only format applies beside it"}
	sortParameter = costapi.Parameter{Name: "sort", Description: "the measure to sort by, with - for descending (default: oldest first)", Choices: sortChoices()}

	limitParameter = costapi.Parameter{Name: "limit", Kind: costapi.Integer, Description: "requests on a page (default: 100, or all in CSV)"}
	afterParameter = costapi.Parameter{Name: "after", Description: "the next of the page before"}

	listParameters = append(selectionParameters(), sortParameter, limitParameter, afterParameter, formatParameter)
)

func sortChoices() (choices []string) {
	for _, measure := range texts(requestlog.Measures...) {
		choices = append(choices, measure, "-"+measure)
	}
	return choices
}

func (s *Server) getRequests(w http.ResponseWriter, r *http.Request) error {
	asCSV, err := wantsCSV(r)
	if err != nil {
		return err
	}
	if r.URL.Query().Get("id") != "" {
		return s.findRequests(w, r, asCSV)
	}
	return s.listRequests(w, r, asCSV)
}

func (s *Server) findRequests(w http.ResponseWriter, r *http.Request, asCSV bool) error {
	found, err := s.findVisible(r.Context(), r.URL.Query().Get("id"))
	if err != nil {
		return err
	}
	prices, currency, err := s.billedPrices(r.Context(), found)
	if err != nil {
		return err
	}
	answer := Requests{Currency: currency, Requests: []Request{}, IgnoredParameters: ignore(w, r, []costapi.Parameter{idParameter, formatParameter})}
	for _, request := range found {
		answer.Requests = append(answer.Requests, s.requestView(request, prices))
	}
	if !asCSV {
		return writeJSON(w, http.StatusOK, answer)
	}
	return s.writeRequestsCSV(w, r, answer.Currency, func(visit func(Request) error) error {
		for _, request := range answer.Requests {
			if err := visit(request); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *Server) listRequests(w http.ResponseWriter, r *http.Request, asCSV bool) error {
	if unknown, _ := unread(r, listParameters); len(unknown) > 0 {
		var known []string
		for _, parameter := range listParameters {
			known = append(known, parameter.Name)
		}
		return badRequest("%q is not a filter, or has no value: use id, or any of %v", unknown[0], known)
	}
	if values := r.URL.Query(); values.Has("month") && values.Get("month") == "" { // a script's unset variable must not list every month
		return badRequest("month is empty: name one such as 2026-10")
	}
	query, err := pageParams(r, asCSV)
	if err != nil {
		return err
	}
	answer := Requests{IgnoredParameters: ignore(w, r, listParameters)}
	q, err := s.question(r)
	if err != nil {
		return err
	}
	query.Selection, answer.Currency = q.Selection, q.currency
	if asCSV {
		return s.writeListCSV(r.Context(), w, r, q.log, query, answer.Currency)
	}
	if answer.Requests, answer.Next, err = s.readPage(r, q.log, query); err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, answer)
}

func (s *Server) writeListCSV(ctx context.Context, w http.ResponseWriter, r *http.Request, log *requestlog.Log, query requestlog.RequestsQuery, currency string) error {
	return s.writeRequestsCSV(w, r, currency, func(visit func(Request) error) error {
		return log.Requests(ctx, query, func(request *match.Request, _ requestlog.Position) error {
			return visit(s.requestView(request, query.Timeline))
		})
	})
}

func (s *Server) readPage(r *http.Request, log *requestlog.Log, query requestlog.RequestsQuery) (page []Request, next string, err error) {
	var last requestlog.Position
	page, pageSize := []Request{}, query.Limit
	query.Limit++ // one more shows that there is a next page
	err = log.Requests(r.Context(), query, func(request *match.Request, position requestlog.Position) error {
		if len(page) == pageSize {
			next = last.Token() + tokenSuffix(r)
		} else {
			page, last = append(page, s.requestView(request, query.Timeline)), position
		}
		return nil
	})
	return page, next, err
}

// tokenSuffix ties a token to its sort. Under another it would skip requests in silence.
func tokenSuffix(r *http.Request) string {
	if sort := r.URL.Query().Get("sort"); sort != "" {
		return "." + sort
	}
	return ""
}

func pageParams(r *http.Request, asCSV bool) (query requestlog.RequestsQuery, err error) {
	sort, after := r.URL.Query().Get("sort"), r.URL.Query().Get("after")
	if sort != "" && !slices.Contains(sortParameter.Choices, sort) {
		return query, badRequest("sort: %q is not one of %v", sort, sortParameter.Choices)
	}
	measure, descending := strings.CutPrefix(sort, "-")
	query.Sort, query.Descending = requestlog.Measure(measure), descending

	token, tokenSort, _ := strings.Cut(after, ".")
	if after != "" && tokenSort != sort {
		return query, badRequest("after must be the value of next from the page before, under the same sort")
	}
	if query.After, err = requestlog.ParseToken(token); err != nil {
		return query, err
	}
	if asCSV {
		query.Limit, err = intParam(r, "limit", 0, math.MaxInt32)
	} else {
		query.Limit, err = intParam(r, "limit", defaultPage, largestPage)
	}
	return query, err
}
