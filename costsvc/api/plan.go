package api

import (
	"cmp"
	"net/http"
	"time"

	"github.com/shopspring/decimal"

	"github.com/gputoll/gputoll/costsvc/internal/plan"
	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/internal/transport/costapi"
)

const planDays, mostPlanDays = 28, 366

var planParameters = []costapi.Parameter{
	{Name: "days", Kind: costapi.Integer, Description: "how far to look back (default: 28)"},
	fromParameter,
	toParameter,
	{Name: "pool", Description: "only this pool"},
	{Name: "headroom", Description: "the share of the GPUs to keep free in the busiest hour (default: 0.2)"},
	{Name: "api_input", Description: "an API's price per million input tokens, in the configured currency, for the break-even"},
	{Name: "api_cached_input", Description: "its price per million cached input tokens (default: that of input)"},
	{Name: "api_output", Description: "its price per million output tokens"},
}

func (s *Server) getPlan(w http.ResponseWriter, r *http.Request) (err error) {
	q := plan.Question{Tariff: s.Tariff, Pool: r.URL.Query().Get("pool")}
	if q.Pool != "" && s.Tariff.Pool(q.Pool) == nil {
		return badRequest("pool: there is none named %q; gputoll rates lists them", q.Pool)
	}
	if q.Within, err = s.planRange(r); err != nil {
		return err
	}
	headroom, err := numberParam(r, "headroom")
	if q.Headroom = *cmp.Or(headroom, new(decimal.New(2, -1))); err != nil || q.Headroom.GreaterThan(decimal.New(99, -2)) {
		return badRequest("headroom must be from 0 to 0.99: write 20%% as 0.2")
	}
	if q.API, err = apiPrice(r); err != nil {
		return err
	}
	if s.engines != nil {
		if q.Replicas, err = s.engines.ReplicaCounts(r.Context(), q.Within); err != nil {
			return err
		}
	}
	answer, err := plan.Make(r.Context(), s.Ledger, q)
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, answer)
}

// planRange has whole hours that have ended, since a part of one would pass for a quiet hour.
func (s *Server) planRange(r *http.Request) (within ledger.Range, err error) {
	if query := r.URL.Query(); query.Get("days") != "" && query.Get("from") != "" {
		return within, badRequest("give either days or from, not both")
	}
	days, err := intParam(r, "days", planDays, mostPlanDays)
	if err != nil {
		return within, err
	}
	now, zone := time.Now(), s.Tariff.Zone.Location
	to, err := s.timeParam(r, "to", now)
	if err != nil {
		return within, err
	}
	if to.After(now) {
		to = now
	}
	if within, err = s.rangeParams(r, ledger.Range{From: to.In(zone).AddDate(0, 0, -days), To: allTime.To}); err != nil {
		return within, err
	}
	if within = within.Clip(time.Time{}, now); !within.IsEmpty() {
		within = ledger.Range{From: plan.StartOfHour(within.From, zone), To: plan.StartOfHour(within.To, zone)}
	}
	switch {
	case within.IsEmpty():
		return within, badRequest("from and to must include an hour that has ended")
	case within.From.AddDate(0, 0, mostPlanDays+1).Before(within.To):
		return within, badRequest("from and to may be at most %d days apart", mostPlanDays)
	}
	return within, nil
}

// apiPrice is nil when none is given.
func apiPrice(r *http.Request) (*pricing.Rates, error) {
	input, inputErr := numberParam(r, "api_input")
	cached, cachedErr := numberParam(r, "api_cached_input")
	output, outputErr := numberParam(r, "api_output")
	if err := cmp.Or(inputErr, cachedErr, outputErr); err != nil || cmp.Or(input, cached, output) == nil {
		return nil, err
	}
	if input == nil || output == nil {
		return nil, badRequest("a break-even needs both api_input and api_output; for embeddings, api_output is 0")
	}
	return &pricing.Rates{Input: *input, CachedInput: *cmp.Or(cached, input), Output: output}, nil
}

// numberParam is nil when the parameter is not given.
func numberParam(r *http.Request, name string) (*decimal.Decimal, error) {
	text := r.URL.Query().Get(name)
	if text == "" {
		return nil, nil
	}
	if !plainNumber.MatchString(text) {
		return nil, badRequest("%s must be a number such as 0.15, and not negative", name)
	}
	number, err := decimal.NewFromString(text)
	return &number, err
}
