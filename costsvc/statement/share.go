package statement

import (
	"cmp"
	"math/big"
	"slices"
	"strings"

	"github.com/gputoll/gputoll/costsvc/ledger"
)

// exactLine is a line before rounding.
type exactLine struct {
	Line
	exact *big.Rat
}

func sum(lines []exactLine) *big.Rat {
	total := new(big.Rat)
	for _, line := range lines {
		total.Add(total, line.exact)
	}
	return total
}

// portion returns amount × part / whole, and 0 when whole is 0.
func portion(amount, part, whole *big.Rat) *big.Rat {
	if whole.Sign() == 0 {
		return new(big.Rat)
	}
	scaled := new(big.Rat).Mul(amount, part)
	return scaled.Quo(scaled, whole)
}

func minus(a, b *big.Rat) *big.Rat { return new(big.Rat).Sub(a, b) }

// poolBill is what one pool cost and what was charged against it.
type poolBill struct {
	pool   string
	within ledger.Range
	cost   Money
	// unmetered is the part of cost that fell in hours that gputoll did not observe.
	unmetered *big.Rat
	usage     []exactLine
	idle      IdlePolicy
}

func (b poolBill) platform(kind Kind, amount *big.Rat) exactLine {
	return exactLine{Line{Kind: kind, Pool: b.pool, From: b.within.From, To: b.within.To}, amount}
}

// teamUsage is the usage that idle cost can be spread over.
func (b poolBill) teamUsage() []exactLine {
	return keep(b.usage, func(line exactLine) bool { return line.Team != "" })
}

// groupBill is the bills of a price group. Any other pool is a group of one.
type groupBill []poolBill

func (g groupBill) cost() (cost Money) {
	for _, b := range g {
		cost += b.cost
	}
	return cost
}

func (g groupBill) total(of func(poolBill) *big.Rat) *big.Rat {
	total := new(big.Rat)
	for _, b := range g {
		total.Add(total, of(b))
	}
	return total
}

// lines sets the group's usage against the group's cost. Transfers then make each pool's lines sum to its own.
func (g groupBill) lines() []Line {
	lines := round(g.cost(), g.exactLines())
	for _, b := range g {
		transfer := b.platform(KindTransfer, nil).Line
		transfer.Amount = b.cost
		for _, line := range lines {
			if line.Pool == b.pool {
				transfer.Amount -= line.Amount
			}
		}
		if transfer.Amount != 0 {
			lines = append(lines, transfer)
		}
	}
	return lines
}

func (g groupBill) exactLines() (lines []exactLine) {
	used := g.total(func(b poolBill) *big.Rat { return sum(b.usage) })
	usedByTeams := g.total(func(b poolBill) *big.Rat { return sum(b.teamUsage()) })
	unobserved := g.total(func(b poolBill) *big.Rat { return b.unmetered })
	rest := minus(g.cost().Rat(), used)
	unmetered := slices.MinFunc([]*big.Rat{unobserved, rest}, (*big.Rat).Cmp)
	idle := minus(rest, unmetered)
	for _, b := range g {
		lines = append(lines, b.usage...)
		if rest.Sign() < 0 {
			lines = append(lines, b.inProportion(KindTrueUp, portion(rest, sum(b.usage), used), b.usage)...)
			continue
		}
		lines = append(lines, b.platform(KindUnmetered, portion(unmetered, b.unmetered, unobserved)))
		if teams := b.teamUsage(); b.idle == IdleSpread && usedByTeams.Sign() > 0 {
			lines = append(lines, b.inProportion(KindIdle, portion(idle, sum(teams), usedByTeams), teams)...)
		} else {
			lines = append(lines, b.platform(KindIdle, portion(idle, minus(b.cost.Rat(), b.unmetered), minus(g.cost().Rat(), unobserved))))
		}
	}
	return lines
}

// inProportion shares an amount among the teams and cost centres of the usage, by their charges.
func (b poolBill) inProportion(kind Kind, amount *big.Rat, usage []exactLine) []exactLine {
	var shares []exactLine
	whole, index := sum(usage), make(map[account]int)
	for _, line := range usage {
		i, known := index[line.account()]
		if !known {
			i, index[line.account()] = len(shares), len(shares)
			shares = append(shares, exactLine{Line{
				Kind: kind, Pool: b.pool, Team: line.Team, TeamAlias: line.TeamAlias, CostCentre: line.CostCentre, Organization: line.Organization,
				From: b.within.From, To: b.within.To,
			}, new(big.Rat)})
		}
		shares[i].exact.Add(shares[i].exact, portion(amount, line.exact, whole))
	}
	return shares
}

type payer struct {
	team, costCentre string
}

func (l *Line) payer() payer { return payer{l.Team, l.CostCentre} }

// round rounds each team's total first and then its lines, so that equal teams
// differ by at most a cent however many lines they have. Ties go to the first team by id.
func round(total Money, lines []exactLine) []Line {
	slices.SortFunc(lines, func(a, b exactLine) int {
		return cmp.Or(teamOrder(a.Team, b.Team), compareLines(a.Line, b.Line))
	})
	var teams [][]exactLine
	var totals []*big.Rat
	for len(lines) > 0 {
		n := 1
		for n < len(lines) && lines[n].Team == lines[0].Team {
			n++
		}
		teams, totals, lines = append(teams, lines[:n]), append(totals, sum(lines[:n])), lines[n:]
	}
	var rounded []Line
	for i, teamTotal := range Allocate(total, totals) {
		exact := make([]*big.Rat, len(teams[i]))
		for j, line := range teams[i] {
			exact[j] = line.exact
		}
		for j, amount := range Allocate(teamTotal, exact) {
			line := teams[i][j].Line
			if line.Amount = amount; amount != 0 || line.Rates != nil || line.PerGPUHour != nil || line.Kind == KindExternal {
				rounded = append(rounded, line)
			}
		}
	}
	slices.SortFunc(rounded, compareLines)
	return rounded
}

// teamOrder puts lines without a team last.
func teamOrder(a, b string) int {
	if a == "" || b == "" {
		return strings.Compare(b, a)
	}
	return strings.Compare(a, b)
}

var kindOrder = []Kind{KindUsage, KindUnattributed, KindTrueUp, KindIdle, KindUnmetered, KindTransfer, KindExternal, KindAdjustment, KindCorrection}

func compareLines(a, b Line) int {
	return cmp.Or(
		cmp.Compare(a.CorrectsMonth, b.CorrectsMonth), strings.Compare(a.Pool, b.Pool),
		slices.Index(kindOrder, a.Kind)-slices.Index(kindOrder, b.Kind), slices.Index(kindOrder, a.CorrectsKind)-slices.Index(kindOrder, b.CorrectsKind),
		teamOrder(a.Team, b.Team), strings.Compare(a.CostCentre, b.CostCentre), strings.Compare(string(a.Cause), string(b.Cause)),
		strings.Compare(a.Model, b.Model), a.From.Compare(b.From), a.To.Compare(b.To), strings.Compare(a.rateKey(), b.rateKey()),
		strings.Compare(a.Organization, b.Organization),
	)
}

// rateKey tells apart lines of one model whose public names have different throughputs, or that several providers serve.
func (l *Line) rateKey() string {
	switch {
	case l.Rates == nil:
		return l.Provider
	case l.Rates.Output == nil:
		return l.Rates.Input.String()
	}
	return l.Rates.Input.String() + "/" + l.Rates.Output.String()
}
