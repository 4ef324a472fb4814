package api

import (
	"context"
	"math"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
	"github.com/gputoll/gputoll/costsvc/internal/timeline"
	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/costsvc/statement"
	"github.com/gputoll/gputoll/internal/model/match"
	"github.com/gputoll/gputoll/internal/model/sighting"
	"github.com/gputoll/gputoll/internal/transport/costapi"
)

// FilterNames lists the parameters that narrow usage and lists of requests.
func FilterNames() []string { return slices.Sorted(slices.Values(requestlog.FilterNames())) }

// filterChoices are for the filters that have few values, so that a misspelt one is refused. Any filter may be empty.
var filterChoices = map[string][]string{
	"status":  texts(match.StatusOK, match.StatusFailed, match.StatusCacheHit),
	"pricing": texts(pricing.Priced, pricing.Unpriced, pricing.External),
	"cause":   texts(statement.CauseNoTeam, statement.CauseNoGateway, statement.CauseShortfall),
}

// maxFilterValues keeps a query within what both databases parse.
const maxFilterValues = 200

// bounds are the beginnings of the thresholds' names.
var bounds = []struct {
	prefix, words string
	atMost        bool
}{{"min_", "at least", false}, {"max_", "at most", true}}

// selectionParameters are those that usage and requests share.
func selectionParameters() []costapi.Parameter {
	all := []costapi.Parameter{{Name: "month", Description: "a month such as 2026-10, priced as its statement is"}, fromParameter, toParameter}
	for _, name := range FilterNames() {
		all = append(all, costapi.Parameter{
			Name: name, Kind: costapi.List, Choices: filterChoices[name],
			Description: "only requests with this " + strings.ReplaceAll(name, "_", " ") + "; repeat for any of several, leave empty for none",
		})
	}
	for _, measure := range requestlog.Measures {
		for _, bound := range bounds {
			_, example := unitOf(measure)
			all = append(all, costapi.Parameter{
				Name: bound.prefix + string(measure), Description: "only requests with " + bound.words + " this for " + string(measure) + ": " + example,
			})
		}
	}
	return all
}

// selection reads selectionParameters. It also returns the currency of the prices that go with them.
func (s *Server) selection(r *http.Request) (selection requestlog.Selection, currency string, err error) {
	query, selection := r.URL.Query(), visibleRequests(r.Context())
	for _, name := range FilterNames() {
		values, choices := query[name], filterChoices[name]
		if len(values) > maxFilterValues {
			return selection, "", badRequest("%s may have at most %d values", name, maxFilterValues)
		}
		for _, value := range values {
			if choices != nil && value != "" && !slices.Contains(choices, value) {
				return selection, "", badRequest("%s: %q is not one of %v", name, value, choices)
			}
		}
		if len(values) > 0 {
			selection.Filters = append(selection.Filters, requestlog.Filter{Name: name, Values: sighting.Spellings(values...)})
		}
	}
	for _, measure := range requestlog.Measures {
		for _, bound := range bounds {
			if name := bound.prefix + string(measure); query.Get(name) != "" {
				threshold := requestlog.Threshold{Measure: measure, AtMost: bound.atMost}
				if threshold.Value, err = thresholdValue(name, query.Get(name), threshold); err != nil {
					return selection, "", err
				}
				selection.Thresholds = append(selection.Thresholds, threshold)
			}
		}
	}
	var within ledger.Range
	if within, selection.Timeline, err = s.frame(r.Context(), query.Get("month")); err != nil {
		return selection, "", err
	}
	asked, err := s.rangeParams(r, within)
	if err != nil {
		return selection, "", err
	}
	// An empty range can lie where Unix nanoseconds overflow.
	if asked = asked.Intersect(within); asked.IsEmpty() {
		asked = ledger.Range{From: allTime.To, To: allTime.To}
	}
	selection.Span = requestlog.SpanOf(asked.From, asked.To)
	return selection, selection.Timeline.At(0).Tariff.Currency, nil
}

// frame returns a month's time and its own prices, or without one all time and each month's prices.
func (s *Server) frame(ctx context.Context, monthName string) (within ledger.Range, prices requestlog.Timeline, err error) {
	if monthName == "" {
		log, err := s.Ledger.Log(ctx)
		if err == nil {
			prices, err = timeline.InOneCurrency(ctx, s.Books, log)
		}
		return allTime, prices, err
	}
	month, err := monthParam(monthName)
	if err != nil {
		return within, prices, err
	}
	within, basis, err := s.Books.Frame(ctx, month)
	if err != nil {
		return within, prices, err
	}
	return within, timeline.Uniform(basis), nil
}

// unitOf says how many decimals of a bare number the log keeps.
func unitOf(measure requestlog.Measure) (decimals int32, example string) {
	switch {
	case slices.Contains(requestlog.Latencies, measure):
		return 9, "a time such as 2s or 500ms, or a number of seconds"
	case measure == requestlog.Cost:
		return requestlog.CostDecimals, "an amount such as 0.05"
	default:
		return 0, "a number such as 8000"
	}
}

// plainNumber is short enough that no arithmetic on it takes long.
var plainNumber = regexp.MustCompile(`^(\d{1,40}(\.\d{0,40})?|\.\d{1,40})([eE][+-]?\d{1,2})?$`)

func thresholdValue(name, text string, threshold requestlog.Threshold) (int64, error) {
	decimals, example := unitOf(threshold.Measure)
	if d, err := time.ParseDuration(text); err == nil && d >= 0 && slices.Contains(requestlog.Latencies, threshold.Measure) {
		return int64(d), nil
	}
	if !plainNumber.MatchString(text) {
		return 0, badRequest("%s must be %s, and not negative", name, example)
	}
	value, err := decimal.NewFromString(text)
	if err != nil {
		return 0, badRequest("%s: %v", name, err)
	}
	// Measures are whole and below the largest integer, so neither the rounding nor the limit changes who passes.
	if value = decimal.Min(value.Shift(decimals), decimal.NewFromInt(math.MaxInt64)); threshold.AtMost {
		return value.Floor().IntPart(), nil
	}
	return value.Ceil().IntPart(), nil
}

func texts[T ~string](values ...T) []string {
	all := make([]string, len(values))
	for i, value := range values {
		all[i] = string(value)
	}
	return all
}
