package why

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/internal/transport/costapi"
)

const (
	// leastCost is the share of the total below which a team's change is not reported.
	leastCost = 0.05
	// A measured price is fitted anew each day, so it has noise that a configured one lacks.
	leastPrice, leastMeasuredPrice = 0.02, 0.2
)

// bill is a window's selected requests, all of them, with their cost.
type bill struct {
	// cells are worth what they would have cost when the period before began.
	cells   []*cell
	aliases map[string]string
	total   decimal.Decimal
	pools   map[string]poolCost
	// unpriced tokens and uncharged dollars are in no total.
	unpriced  int64
	uncharged decimal.Decimal
	priced    bool
}

// poolCost is that at the prices which held, and at the old ones.
type poolCost struct {
	actual, atOldPrices float64
	measured            bool
}

func (e *explainer) readBill(ctx context.Context, w *window) error {
	query := requestlog.BreakdownQuery{Selection: e.Selection, Columns: []string{"team", "team_alias"}}
	query.Span = w.span()
	b := &w.bill
	b.aliases, b.pools = make(map[string]string), make(map[string]poolCost)
	chargeAt := func(sum *requestlog.Row, at time.Time) pricing.Charge {
		return query.Timeline.At(at.UnixNano()).Tariff.PriceUsage(sum.Subject(), sum.Counts.Billable(), at)
	}
	return e.log.Breakdown(ctx, query, func(part requestlog.Part) {
		sum, from := part.Row, part.From
		n, team := sum.Counts, sum.Caller.Team
		c := &cell{
			selected: true, team: team, model: sum.Model, calls: float64(n.Requests), requests: float64(n.Requests), hits: float64(n.CacheHits),
			input: float64(n.Tokens.Input), cached: float64(n.Tokens.Cached), output: float64(n.Tokens.Output),
		}
		charge := chargeAt(sum, from)
		b.unpriced, b.aliases[team] = b.unpriced+charge.UnpricedTokens, max(b.aliases[team], sum.Caller.TeamAlias)
		switch basis := part.Basis; charge.State {
		case pricing.Priced:
			old := chargeAt(sum, e.previous().From)
			if old.State != pricing.Priced {
				old = charge
			}
			c.worth = [3]float64{old.Input.InexactFloat64(), old.CachedInput.InexactFloat64(), old.Output.InexactFloat64()}
			pool := b.pools[charge.Pool]
			b.pools[charge.Pool] = poolCost{pool.actual + charge.Total().InexactFloat64(), pool.atOldPrices + worth(c), pool.measured || charge.Rates.Measured != nil && old.Rates.Measured != nil}
			b.total, b.priced = b.total.Add(charge.Total()), true
		case pricing.External:
			rate, known := basis.Tariff.USDRateAt(from)
			if !known || !basis.ChargesExternal {
				b.uncharged = b.uncharged.Add(n.GatewayCost.Dollars())
				break
			}
			// The gateway gives only the sum.
			cost, load := n.GatewayCost.Dollars().DivRound(rate, requestlog.CostDecimals), loadOf[0]*fresh(c)+loadOf[1]*c.cached+loadOf[2]*c.output
			unit := divide(cost.InexactFloat64(), load)
			c.worth = [3]float64{unit * loadOf[0] * fresh(c), unit * loadOf[1] * c.cached, 0}
			c.worth[2] = cost.InexactFloat64() - worth(c)
			b.total, b.priced = b.total.Add(cost), true
		}
		b.cells = append(b.cells, c)
	})
}

// billed has the bills' exact figures, and the samples in money.
func (e *explainer) billed() (v view) {
	for _, s := range e.sampled().selected() {
		v = append(v, side{s.window, s.bill.cells, s.sample, 1})
	}
	rates := make(map[string]float64)
	for _, model := range v.split(byModel) {
		var money, load float64
		for _, s := range model.view {
			money, load = money+s.sum(worth), load+loadOf[0]*s.sum(fresh)+loadOf[1]*s.sum(cached)+loadOf[2]*s.sum(output)
		}
		rates[model.name] = divide(money, load)
	}
	for _, s := range v {
		for i, c := range s.sample {
			s.sample[i] = new(*c)
			for kind := range c.worth {
				s.sample[i].worth[kind] *= rates[c.model]
			}
		}
	}
	return v
}

func (e *explainer) cost(ctx context.Context) (costapi.Comparison, error) {
	v, result := e.billed(), costapi.Comparison{Measure: costapi.Cost}
	then, now := &v.before().bill, &v.now().bill
	if then.unpriced+now.unpriced > 0 {
		e.note("Cost leaves out %s tokens that have no price (%s before).", whole(float64(now.unpriced)), whole(float64(then.unpriced)))
	}
	if !then.uncharged.IsZero() || !now.uncharged.IsZero() {
		e.note("Cost leaves out USD %s at providers (USD %s before), which is not charged or has no exchange rate.", amount(now.uncharged.InexactFloat64()), amount(then.uncharged.InexactFloat64()))
	}
	isKnown := func(b *bill) bool { return b.priced || (b.unpriced == 0 && b.uncharged.IsZero()) }
	if !isKnown(then) || !isKnown(now) {
		return tooLittle(result, "Cost cannot be compared, because no request of one period has a price."), nil
	}
	if !e.first.Before(e.From.Add(-requestlog.Quarter)) && len(then.cells) == 0 {
		return tooLittle(result, "Cost cannot be compared, because the ledger has nothing from the period before."), nil
	}
	result.Before, result.Now = &then.total, &now.total
	var parts [factors]float64
	for _, team := range v.split(byTeam) {
		for f, part := range decompose(team.view) {
			parts[f] += part
		}
	}
	parts[price] += now.total.Sub(then.total).InexactFloat64() - v.change(worth)
	result.Parts = partsOf(result, parts[:], func(f int) string { return string(causes[f]) })
	scale := max(then.total.InexactFloat64(), now.total.InexactFloat64()/10)
	e.priceChanges(then, now, scale)
	summary := "Cost " + went(then.total.InexactFloat64(), now.total.InexactFloat64(), e.money)
	if max(v.before().sum(requests), v.now().sum(requests)) < 2*fewest && !e.found(costapi.Cost) {
		return tooLittle(result, summary+", on too few requests to say why."), nil
	}
	var named []string // a team whose cost rose is not also told of the factor that fell
	for _, direction := range []int{1, -1} {
		all := slices.DeleteFunc(shifts(v, direction), func(s *shift) bool {
			return s.amount == 0 || slices.Contains(named, s.teams[0]) || math.Abs(s.amount) < leastCost*max(v.before().sum(worth), v.now().sum(worth))
		})
		for _, s := range largest(all, func(s *shift) float64 { return math.Abs(s.amount) }) {
			named = append(named, s.teams...)
			f := e.newFinding(costapi.Cost, s.amount, scale, e.Filters)
			what, err := e.describe(ctx, s, e.Selection, f)
			if err != nil {
				return result, err
			}
			if models := s.split(byModel); len(s.teams) > 1 && len(models) == 1 {
				what, f.Filters["model"] = what+" on "+modelName(models[0].name), []string{models[0].name}
			}
			e.add(f, "%s, which %s", what, e.costEffect(s.amount))
		}
	}
	return e.conclude(result, summary, v, totalWorth), nil
}

func (e *explainer) priceChanges(then, now *bill, scale float64) {
	for _, name := range slices.Sorted(maps.Keys(now.pools)) {
		is, was := now.pools[name], then.pools[name]
		// The price may have changed within the period before.
		growth := divide(is.actual, is.atOldPrices)
		if was.atOldPrices > 0 {
			growth = divide(growth, was.actual/was.atOldPrices)
		}
		least, change := leastPrice, is.actual-is.atOldPrices-(was.actual-was.atOldPrices)
		if is.measured {
			least = leastMeasuredPrice
		}
		if math.Abs(growth-1) < least || math.Abs(change) < leastPrice/2*scale || change == 0 || (growth > 1) != (change > 0) && is.atOldPrices > 0 {
			continue
		}
		f := e.newFinding(costapi.Cost, change, scale, e.Filters)
		f.Cause, f.Filters["pool"] = costapi.Price, []string{name}
		e.add(f, "the prices of pool %s changed, so that requests which would have cost %s cost %s, which %s", quoted(name), e.money(is.atOldPrices), e.money(is.actual), e.costEffect(change))
	}
}

func (e *explainer) costEffect(change float64) string {
	if change < 0 {
		return "saved " + e.money(-change)
	}
	return fmt.Sprintf("added %s to the cost", e.money(change))
}
