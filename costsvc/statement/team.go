package statement

import (
	"fmt"
	"slices"

	"github.com/shopspring/decimal"

	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/pricing"
)

func keep[T any](items []T, wanted func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !wanted(item) })
}

// ForTeam returns the part of the statement that concerns one team, named by its id or its alias.
func (s *Statement) ForTeam(name string) (*Statement, error) {
	id, alias, err := s.findTeam(name)
	if err != nil {
		return nil, err
	}
	own := *s
	own.Basis, own.Blockers = nil, nil
	own.Lines = keep(s.Lines, func(line Line) bool { return line.Team == id })
	own.Unpriced = keep(s.Unpriced, func(entry Apart) bool { return entry.Team == id })
	own.External = keep(s.External, func(entry Apart) bool { return entry.Team == id })
	own.Pools = keep(s.Pools, func(pool Pool) bool {
		return slices.ContainsFunc(own.Lines, func(line Line) bool { return line.Pool == pool.Name })
	})
	own.addUp()
	if s.Closing != nil { // the blockers name other teams
		own.Closing = &Closing{By: s.Closing.By, At: s.Closing.At, Checksum: s.Closing.Checksum}
	}
	if s.Forecast != nil {
		own.Forecast = &Forecast{Teams: keep(s.Forecast.Teams, func(team TeamTotal) bool { return team.Team == id })}
		for _, team := range own.Forecast.Teams {
			own.Forecast.PoolCost += team.Usage + team.Idle + team.TrueUp
			own.Forecast.ExternalCost += team.External
		}
	}
	own.Team = own.reconcile(id, alias)
	return &own, nil
}

func (s *Statement) findTeam(name string) (id, alias string, err error) {
	aliases := make(map[string]string)
	for _, team := range s.Teams {
		aliases[team.Team] = team.TeamAlias
	}
	for _, entry := range slices.Concat(s.Unpriced, s.External) {
		aliases[entry.Team] = entry.TeamAlias
	}
	delete(aliases, "")
	if alias, isID := aliases[name]; isID {
		return name, alias, nil
	}
	var all, named []string
	for id, alias := range aliases {
		if all = append(all, id); alias == name {
			named = append(named, id)
		}
	}
	switch len(named) {
	case 1:
		return named[0], name, nil
	case 0:
		return "", "", ledger.QueryError(fmt.Sprintf("%s has nothing for the team %q; its teams are: %s", s.Month, name, few(all)))
	}
	return "", "", ledger.QueryError(fmt.Sprintf("several teams are called %q: use one of the ids %s", name, few(named)))
}

func (s *Statement) reconcile(id, alias string) *Reconciliation {
	r := &Reconciliation{Team: id, TeamAlias: alias, External: s.ExternalCost, Adjustments: s.Adjustments, Corrections: s.Corrections, Total: s.Total}
	var usage Money
	for _, team := range s.Teams {
		usage, r.Idle, r.TrueUp = usage+team.Usage, r.Idle+team.Idle, r.TrueUp+team.TrueUp
	}
	what := "tokens"
	for _, line := range s.Lines {
		if line.Kind == KindUsage {
			r.Provisional = r.Provisional.Add(line.atRates())
		}
		if line.Provisional != nil {
			what = "requests"
		}
	}
	r.Rounding = usage.Decimal().Sub(r.Provisional)

	r.Explanation = []string{
		fmt.Sprintf("At this month's rates your %s came to %s %s. Rounding to cents makes that %s.", what, s.Currency, r.Provisional, usage),
	}
	for _, part := range []struct {
		amount Money
		text   string
	}{
		{r.Idle, "%s is your share of the idle hours, in proportion to your usage."},
		{r.TrueUp, "%s is returned, because all teams' usage at the rates came to more than the pool cost."},
		{r.External, "%s is your spend at providers, at the gateway's cost and the recorded exchange rate."},
		{r.Adjustments, "%s was adjusted by hand, for the reasons on those lines."},
		{r.Corrections, "%s corrects closed months, for late usage or a corrected invoice."},
	} {
		if part.amount != 0 {
			r.Explanation = append(r.Explanation, fmt.Sprintf(part.text, part.amount))
		}
	}
	r.Explanation = append(r.Explanation,
		"Langfuse shows less, because it holds only a sample. Langfuse and LiteLLM are in US dollars, and keep the price that they had when a request ended.")
	return r
}

// atRates is the line's quantities times its rates, unrounded.
func (l *Line) atRates() decimal.Decimal {
	if l.Provisional != nil {
		return *l.Provisional
	}
	amount := pricing.Amount(l.UncachedInputTokens, l.Rates.Input).Add(pricing.Amount(l.CachedInputTokens, l.Rates.CachedInput))
	if l.Rates.Output != nil {
		amount = amount.Add(pricing.Amount(l.OutputTokens, *l.Rates.Output))
	}
	return amount
}
