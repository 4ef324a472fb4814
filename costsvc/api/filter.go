package api

import (
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/costsvc/statement"
	"github.com/gputoll/gputoll/internal/model/match"
)

// candidate is a request with the basis on which it is priced.
type candidate struct {
	*match.Request
	basis *statement.Basis
}

func (c candidate) charge() pricing.Charge {
	return c.basis.Tariff.Price(pricing.SubjectOf(c.Request), c.Tokens, time.Unix(0, c.End))
}

func (c candidate) attribution() statement.Attribution {
	return c.basis.Attribute(ledger.DimensionsOf(c.Request, ledger.ByTeam), time.Unix(0, c.End))
}

// filters are the parameters that narrow a list of requests. An empty value asks for requests without one.
var filters = map[string]func(c candidate, value string) bool{
	"team":        func(c candidate, v string) bool { return c.Caller.Team == v || (v != "" && c.Caller.TeamAlias == v) },
	"key":         func(c candidate, v string) bool { return c.Caller.Key == v || (v != "" && c.Caller.KeyAlias == v) },
	"user":        func(c candidate, v string) bool { return c.Caller.KeyOwner == v },
	"session":     func(c candidate, v string) bool { return c.Caller.Session == v },
	"tag":         func(c candidate, v string) bool { return slices.Contains(c.Caller.Tags, v) },
	"model":       func(c candidate, v string) bool { return c.Model == v },
	"engine":      func(c candidate, v string) bool { return c.Service == v },
	"status":      func(c candidate, v string) bool { return string(c.Status) == v },
	"pool":        func(c candidate, v string) bool { return c.charge().Pool == v },
	"cost_centre": func(c candidate, v string) bool { return c.attribution().CostCentre == v },
	"cause":       func(c candidate, v string) bool { return string(c.attribution().Cause) == v },
	"pricing": func(c candidate, v string) bool {
		charge := c.charge()
		return string(charge.State) == v || (v == string(pricing.Unpriced) && charge.UnpricedTokens > 0)
	},
}

// FilterNames lists the parameters that narrow a list of requests.
func FilterNames() []string { return slices.Sorted(maps.Keys(filters)) }

func (s *Server) listRequests(w http.ResponseWriter, r *http.Request) error {
	query := r.URL.Query()
	var tests []func(candidate) bool
	for name := range query {
		if filter := filters[name]; filter != nil {
			tests = append(tests, func(c candidate) bool { return filter(c, query.Get(name)) })
		} else if !slices.Contains([]string{"month", "from", "to", "limit", "after"}, name) {
			return badRequest("%q is not a filter, or has no value: use id, or month, from, to, limit, after and any of %v", name, FilterNames())
		}
	}
	// A month brings its own rates and cost centres, which are frozen once it is closed.
	within, basis := allTime, s.Books.Basis()
	if query.Has("month") {
		month, err := monthParam(query.Get("month"))
		if err != nil {
			return err
		}
		if within, basis, err = s.Books.Frame(r.Context(), month); err != nil {
			return err
		}
	}
	asked, err := s.rangeParams(r, within)
	if err != nil {
		return err
	}
	limit, err := intParam(r, "limit", 100, 10_000)
	if err != nil {
		return err
	}
	requests, next, err := s.Ledger.List(r.Context(), ledger.Page{
		Range: asked.Intersect(within), After: query.Get("after"), Limit: limit,
		Keep: func(request *match.Request) bool {
			return !slices.ContainsFunc(tests, func(passes func(candidate) bool) bool { return !passes(candidate{request, basis}) })
		},
	})
	if err != nil {
		return err
	}
	answer := s.requestsView(requests, basis.Tariff)
	answer.Next = next
	return writeJSON(w, http.StatusOK, answer)
}
