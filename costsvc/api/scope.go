package api

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/gputoll/gputoll/costsvc/alert"
	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/statement"
	"github.com/gputoll/gputoll/internal/model/match"
	"github.com/gputoll/gputoll/internal/transport/auth"
)

// This file is the only place that narrows data to a caller's scope. A route whose rule is openapi.Filtered reads through it.

func scopeOf(ctx context.Context) auth.Scope { return auth.CallerOf(ctx).Scope }

// errOutOfScope is the same whether or not the team exists.
var errOutOfScope = &Error{Status: http.StatusForbidden, Message: "that team is not one of yours in this month"}

// visibleRequests is the selection that every other starts from.
func visibleRequests(ctx context.Context) requestlog.Selection {
	return requestlog.Selection{Scope: new(scopeOf(ctx))}
}

// findVisible looks an id up. One trace can hold the calls of several teams.
func (s *Server) findVisible(ctx context.Context, id string) ([]*match.Request, error) {
	found, err := s.Ledger.Find(ctx, id)
	scope := scopeOf(ctx)
	return slices.DeleteFunc(found, func(r *match.Request) bool { return !scope.Has(r.Caller.Team, r.Caller.Organization) }), err
}

// visiblePart narrows a statement to the scope, and then to a team unless that is "".
// Only where it returns the statement itself may a closed month's stored file be served.
func visiblePart(ctx context.Context, whole *statement.Statement, team string) (*statement.Statement, error) {
	scope := scopeOf(ctx)
	switch {
	case scope.All && team == "":
		return whole, nil
	case scope.All:
		return whole.ForTeam(team)
	case slices.Contains(scope.Teams, team):
		return whole.Within(auth.Scope{Teams: []string{team}}), nil
	case team == "":
		return whole.Within(scope), nil
	}
	own, err := whole.Within(scope).ForTeam(team)
	if _, unknown := errors.AsType[ledger.QueryError](err); unknown {
		return nil, errOutOfScope
	}
	return own, err
}

// visibleRates leaves a scoped caller the price list, without the fits, which count all teams' requests.
func visibleRates(ctx context.Context, all *Rates) *Rates {
	if scopeOf(ctx).All {
		return all
	}
	own := *all
	own.Rates = slices.Clone(all.Rates)
	for i, pool := range own.Rates {
		if len(pool.Fits) > 0 {
			own.Rates[i].Fits, own.Rates[i].Arithmetic = nil, []string{}
		}
	}
	return &own
}

// visibleAlerts leaves a scoped caller the budgets and spend of their teams. Other alerts quote any team's models, traces and figures.
func (s *Server) visibleAlerts(ctx context.Context, all []alert.Alert) ([]alert.Alert, error) {
	scope := scopeOf(ctx)
	if scope.All {
		return all, nil
	}
	own := slices.DeleteFunc(slices.Clone(all), func(a alert.Alert) bool { return a.Name != alert.TeamBudget && a.Name != alert.SpendSpike })
	isOwn := func(team string) bool { return scope.Has(team, "") }
	if len(own) > 0 && len(scope.Organizations) > 0 {
		month, err := s.Books.Statement(ctx, statement.MonthOf(time.Now().In(s.Tariff.Zone.Location)))
		if err != nil {
			return nil, err
		}
		isOwn = month.TeamsWithin(scope)
	}
	return slices.DeleteFunc(own, func(a alert.Alert) bool { return !isOwn(a.Labels.Team) }), nil
}
