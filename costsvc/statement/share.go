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

// lines returns lines that sum to the cost.
func (b poolBill) lines() []Line {
	lines := slices.Clone(b.usage)
	platform := func(kind Kind, amount *big.Rat) {
		lines = append(lines, exactLine{Line{Kind: kind, Pool: b.pool, From: b.within.From, To: b.within.To}, amount})
	}
	rest := minus(b.cost.Rat(), sum(b.usage))
	if rest.Sign() < 0 {
		return round(b.cost, append(lines, b.inProportion(KindTrueUp, rest, b.usage)...))
	}
	unmetered := b.unmetered
	if unmetered.Cmp(rest) > 0 {
		unmetered = rest
	}
	platform(KindUnmetered, unmetered)
	teams := slices.DeleteFunc(slices.Clone(b.usage), func(line exactLine) bool { return line.Team == "" })
	if b.idle == IdleSpread && sum(teams).Sign() > 0 {
		lines = append(lines, b.inProportion(KindIdle, minus(rest, unmetered), teams)...)
	} else {
		platform(KindIdle, minus(rest, unmetered))
	}
	return round(b.cost, lines)
}

// inProportion shares an amount among the teams and cost centres of the usage, by their charges.
func (b poolBill) inProportion(kind Kind, amount *big.Rat, usage []exactLine) []exactLine {
	var shares []exactLine
	whole, index := sum(usage), make(map[payer]int)
	for _, line := range usage {
		i, known := index[line.payer()]
		if !known {
			i, index[line.payer()] = len(shares), len(shares)
			shares = append(shares, exactLine{Line{
				Kind: kind, Pool: b.pool, Team: line.Team, TeamAlias: line.TeamAlias, CostCentre: line.CostCentre, From: b.within.From, To: b.within.To,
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
			if line.Amount = amount; amount != 0 || line.Rates != nil || line.PerGPUHour != nil {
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
	)
}

// rateKey tells apart lines of one model whose public names have different throughputs.
func (l *Line) rateKey() string {
	switch {
	case l.Rates == nil:
		return ""
	case l.Rates.Output == nil:
		return l.Rates.Input.String()
	}
	return l.Rates.Input.String() + "/" + l.Rates.Output.String()
}
