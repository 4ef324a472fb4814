package api

import (
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/internal/model/sighting"
	"github.com/gputoll/gputoll/internal/transport/costapi"
)

// allTime holds every request.
var allTime = ledger.Range{From: time.Unix(0, 0).UTC(), To: time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC)}

var (
	fromParameter = costapi.Parameter{Name: "from", Description: "the first date or RFC 3339 time"}
	toParameter   = costapi.Parameter{Name: "to", Description: "the date or time at which to stop, not included"}
)

func required(p costapi.Parameter) costapi.Parameter {
	p.Required = true
	return p
}

// unread returns the names in a query that are not among the parameters or cannot be decoded,
// and those that take one value and were given different ones, of which the first counts.
func unread(r *http.Request, parameters []costapi.Parameter) (unknown, repeated []string) {
	query := r.URL.Query() // drops in silence what it cannot decode
	for pair := range strings.SplitSeq(r.URL.RawQuery, "&") {
		name, _, _ := strings.Cut(pair, "=")
		if decoded, err := url.QueryUnescape(name); err == nil {
			name = decoded
		}
		own, err := url.ParseQuery(pair)
		switch i := slices.IndexFunc(parameters, func(p costapi.Parameter) bool { return p.Name == name }); {
		case pair == "":
		case i < 0 || err != nil || !query.Has(name):
			unknown = append(unknown, name)
		case parameters[i].Kind != costapi.List && own.Get(name) != query.Get(name):
			repeated = append(repeated, name)
		}
	}
	return unknown, repeated
}

// ignore names all that is unread in the answer's header, and returns the names.
func ignore(w http.ResponseWriter, r *http.Request, parameters []costapi.Parameter) []string {
	names := slices.Compact(slices.Sorted(slices.Values(slices.Concat(unread(r, parameters)))))
	escaped := make([]string, len(names))
	for i, name := range names {
		escaped[i] = url.QueryEscape(name)
	}
	if len(names) > 0 {
		w.Header().Set(costapi.IgnoredHeader, sighting.Clip(strings.Join(escaped, ", "))) // proxies refuse long headers
	}
	return names
}

// timeParam reads RFC 3339, or a date in the configured zone.
func (s *Server) timeParam(r *http.Request, name string, fallback time.Time) (time.Time, error) {
	text := r.URL.Query().Get(name)
	if text == "" {
		return fallback, nil
	}
	// An offset's plus sign arrives as a space unless the client escaped it.
	if at, err := time.Parse(time.RFC3339, strings.Replace(text, " ", "+", 1)); err == nil {
		return at, nil
	}
	var date pricing.Date
	if err := date.UnmarshalText([]byte(text)); err != nil {
		return time.Time{}, badRequest("%s: %v", name, err)
	}
	return date.In(s.Tariff.Zone.Location), nil
}

func (s *Server) rangeParams(r *http.Request, fallback ledger.Range) (within ledger.Range, err error) {
	if within.From, err = s.timeParam(r, "from", fallback.From); err != nil {
		return within, err
	}
	if within.To, err = s.timeParam(r, "to", fallback.To); err != nil {
		return within, err
	}
	if within.To.Before(within.From) {
		return within, badRequest("to must not be before from")
	}
	return within.Intersect(allTime), nil
}

func (s *Server) requiredRange(r *http.Request) (ledger.Range, error) {
	if query := r.URL.Query(); query.Get("from") == "" || query.Get("to") == "" {
		return ledger.Range{}, badRequest("from and to are required")
	}
	return s.rangeParams(r, ledger.Range{})
}

// boolParam takes a name without a value for true.
func boolParam(r *http.Request, name string) (bool, error) {
	query := r.URL.Query()
	if query.Get(name) == "" {
		return query.Has(name), nil
	}
	value, err := strconv.ParseBool(query.Get(name))
	if err != nil {
		return false, badRequest("%s must be true or false", name)
	}
	return value, nil
}

func intParam(r *http.Request, name string, fallback, most int) (int, error) {
	text := r.URL.Query().Get(name)
	if text == "" {
		return fallback, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 || n > most {
		return 0, badRequest("%s must be a whole number from 1 to %d", name, most)
	}
	return n, nil
}
