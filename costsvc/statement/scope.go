package statement

import (
	"slices"
	"strings"

	"github.com/gputoll/gputoll/internal/transport/auth"
)

// generalNotes are the beginnings of the method's notes that say nothing of anyone's usage. A closed month has its notes only as text.
var generalNotes = []string{
	"The month has ", "A pool costs ", "Usage is tokens ", "What usage leaves ", "Where usage exceeds ", "Amounts are rounded ", "The real price is ",
	"In a measured pool, ", "The forecast assumes ", "A correction is ", "A monthly commitment ", "Providers are charged ",
}

// Within returns what may be shown to someone who sees only a scope. It is like one team's statement, and empty if the scope has nothing.
// It has no pools: their bills, utilization and recovery, less the scope's own lines, are the other teams'.
func (s *Statement) Within(scope auth.Scope) *Statement {
	whollyIn := s.TeamsWithin(scope)
	hasApart := func(entry Apart) bool { return scope.Has(entry.Team, entry.Organization) || whollyIn(entry.Team) }
	// Each field is named, so that a new one stays out until someone has thought about it.
	own := &Statement{
		Month: s.Month, Status: s.Status, Currency: s.Currency, Timezone: s.Timezone, Issuer: s.Issuer, From: s.From, To: s.To, Through: s.Through,
		Revision: s.Revision, ExchangeRates: s.ExchangeRates, Pools: []Pool{},
		Lines:    keep(s.Lines, func(line Line) bool { return scope.Has(line.Team, line.Organization) }),
		Unpriced: keep(s.Unpriced, hasApart), External: keep(s.External, hasApart),
	}
	own.addUp()
	own.Accounts = s.Accounts.usedBy(own.Lines)
	own.withholdSharedReasons()
	shown := slices.Clone(generalNotes)
	for _, pool := range s.Pools {
		if slices.ContainsFunc(own.Lines, func(line Line) bool { return line.Pool == pool.Name }) {
			shown = append(shown, "Pool "+pool.Name+" from ")
		}
	}
	own.Method = keep(s.Method, func(note string) bool {
		return slices.ContainsFunc(shown, func(beginning string) bool { return strings.HasPrefix(note, beginning) })
	})
	if s.Closing != nil {
		own.Closing = &Closing{By: s.Closing.By, At: s.Closing.At, Checksum: s.Closing.Checksum}
	}
	if s.Forecast != nil {
		ahead := Statement{Teams: keep(s.Forecast.Teams, func(team TeamTotal) bool { return scope.Has(team.Team, team.Organization) })}
		sum := ahead.Sum()
		own.Forecast = &Forecast{Teams: ahead.Teams, PoolCost: sum.Usage + sum.Idle + sum.TrueUp, ExternalCost: sum.External}
	}
	own.Team = own.reconcile(own.nameOf(scope))
	return own
}

// withholdSharedReasons replaces the reason of an adjustment whose other side is hidden, since it is likely to name that side.
func (s *Statement) withholdSharedReasons() {
	balance := make(map[string]Money)
	for _, line := range s.Lines {
		balance[line.Adjustment] += line.Amount
	}
	for i, line := range s.Lines {
		if line.Adjustment != "" && balance[line.Adjustment] != 0 {
			s.Lines[i].Reason = "Ask " + s.Issuer + " about adjustment " + line.Adjustment
		}
	}
}

// TeamsWithin returns a test for the teams of which the scope covers the whole month. A team can have moved between organizations.
func (s *Statement) TeamsWithin(scope auth.Scope) func(team string) bool {
	covered := make(map[string]bool)
	for _, total := range s.Teams {
		soFar, seen := covered[total.Team]
		covered[total.Team] = total.Team != "" && (soFar || !seen) && scope.Has(total.Team, total.Organization)
	}
	return func(team string) bool { return scope.Has(team, "") || covered[team] }
}

// nameOf returns what stands for a team's id and alias in the statement of a scope.
func (s *Statement) nameOf(scope auth.Scope) (id, alias string) {
	if len(scope.Teams) == 1 && len(scope.Organizations) == 0 {
		_, alias, _ = s.findTeam(scope.Teams[0]) // without usage it has no alias
		return scope.Teams[0], alias
	}
	names := slices.Clone(scope.Teams)
	for _, organization := range scope.Organizations {
		names = append(names, "organization:"+organization)
	}
	return strings.Join(names, "+"), ""
}
