package statement

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// addUp sets the totals from the lines.
func (s *Statement) addUp() {
	labelOrganizations(s.Lines)
	s.Teams = teamTotals(s.Lines)
	all := s.Sum()
	s.Total, s.Corrections, s.ExternalCost, s.Adjustments = all.Total, all.Corrections, all.External, all.Adjustments
	s.PoolCost = all.Usage + all.Idle + all.TrueUp
	s.Organizations, s.CostCentres = s.ByOrganization(), s.ByCostCentre()
}

// soleOrganizations says which organization stands in where a team's usage or line names none.
type soleOrganizations map[string]string

func (o soleOrganizations) note(team, organization string) {
	if team == "" || organization == "" {
		return
	}
	if known, seen := o[team]; seen && known != organization {
		organization = ""
	}
	o[team] = organization
}

func soleOrganizationsOf(lines ...[]Line) soleOrganizations {
	sole := soleOrganizations{}
	for _, line := range slices.Concat(lines...) {
		sole.note(line.Team, line.Organization)
	}
	return sole
}

func (o soleOrganizations) accountOf(line Line) account {
	return account{line.payer(), cmp.Or(line.Organization, o[line.Team])}
}

// labelOrganizations puts a team's corrections and adjustments under its organization, if it has only one.
func labelOrganizations(lines []Line) {
	sole := soleOrganizationsOf(lines)
	for i, line := range lines {
		lines[i].Organization = sole.accountOf(line).organization
	}
}

// account is what one TeamTotal is of.
type account struct {
	payer
	organization string
}

func (l *Line) account() account { return account{l.payer(), l.Organization} }

// teamTotals adds lines up by team, cost centre and organization.
func teamTotals(lines []Line) []TeamTotal {
	lines = slices.Clone(lines)
	labelOrganizations(lines)
	totals, index := []TeamTotal{}, make(map[account]int)
	for _, line := range lines {
		i, known := index[line.account()]
		if !known {
			i, index[line.account()] = len(totals), len(totals)
			totals = append(totals, TeamTotal{Team: line.Team, CostCentre: line.CostCentre, Organization: line.Organization})
		}
		total := &totals[i]
		switch line.Kind {
		case KindUsage, KindUnattributed:
			total.Usage += line.Amount
		case KindIdle, KindUnmetered, KindTransfer:
			total.Idle += line.Amount
		case KindTrueUp:
			total.TrueUp += line.Amount
		case KindExternal:
			total.External += line.Amount
		case KindAdjustment:
			total.Adjustments += line.Amount
		case KindCorrection:
			total.Corrections += line.Amount
		}
		total.Total, total.TeamAlias = total.Total+line.Amount, cmp.Or(total.TeamAlias, line.TeamAlias)
	}
	slices.SortFunc(totals, func(a, b TeamTotal) int {
		return cmp.Or(teamOrder(a.Team, b.Team), strings.Compare(a.CostCentre, b.CostCentre), teamOrder(a.Organization, b.Organization))
	})
	return totals
}

func (t *Subtotal) add(team TeamTotal) {
	t.Usage, t.Idle, t.TrueUp, t.External = t.Usage+team.Usage, t.Idle+team.Idle, t.TrueUp+team.TrueUp, t.External+team.External
	t.Adjustments, t.Corrections, t.Total = t.Adjustments+team.Adjustments, t.Corrections+team.Corrections, t.Total+team.Total
}

// Sum adds up all teams.
func (s *Statement) Sum() (all Subtotal) {
	for _, team := range s.Teams {
		all.add(team)
	}
	return all
}

// ByOrganization works out Organizations, which a month closed by an earlier release lacks.
func (s *Statement) ByOrganization() []Subtotal {
	return subtotals(s.Teams, func(team TeamTotal) Subtotal { return Subtotal{Organization: team.Organization} })
}

// ByCostCentre works out CostCentres, which a month closed by an earlier release lacks.
func (s *Statement) ByCostCentre() []Subtotal {
	return subtotals(s.Teams, func(team TeamTotal) Subtotal { return Subtotal{CostCentre: team.CostCentre} })
}

// subtotals returns nil where no team has a name to be added up under.
func subtotals(teams []TeamTotal, keyOf func(TeamTotal) Subtotal) []Subtotal {
	sums := make(map[Subtotal]Subtotal)
	for _, team := range teams {
		key := keyOf(team)
		sum := cmp.Or(sums[key], key)
		sum.add(team)
		sums[key] = sum
	}
	if _, unnamed := sums[Subtotal{}]; unnamed && len(sums) == 1 {
		return nil
	}
	return slices.SortedFunc(maps.Values(sums), func(a, b Subtotal) int {
		return cmp.Or(teamOrder(a.Organization, b.Organization), teamOrder(a.CostCentre, b.CostCentre))
	})
}
