package cli

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/shopspring/decimal"
	"github.com/spf13/cobra"

	"github.com/gputoll/gputoll/internal/transport/costapi"
)

const planTime = "Mon 2006-01-02 15:04"

func (g *globals) planCommand() *cobra.Command {
	plan := route{http.MethodGet, costapi.PlanRoute}
	cmd := &cobra.Command{
		Use: "plan", Short: "Show each pool's load, the GPUs that it needs, and what teams lose to failed calls", Args: cobra.NoArgs,
		Example: "  gputoll plan --days 56 --headroom 0.3\n" +
			"  gputoll plan --pool h100 --api-input 0.15 --api-cached-input 0.075 --api-output 0.60",
		RunE: func(cmd *cobra.Command, _ []string) error {
			return ask(g, cmd, plan, nil, func(out io.Writer, answer *costapi.Plan) error {
				return writePlan(out, answer, plan.query(cmd).Get("api_input") != "")
			})
		},
	}
	plan.addFlags(cmd)
	return cmd
}

func writePlan(out io.Writer, plan *costapi.Plan, withAPI bool) error {
	r := &report{out: out}
	r.line("%s to %s, %s. Load is in GPUs' worth, and money in %s.", plan.From.Format(planTime), plan.To.Format(planTime), plan.Timezone, plan.Currency)
	if len(plan.Pools) == 0 {
		r.line("No pool existed for a whole hour of this time.")
	}
	for _, pool := range plan.Pools {
		r.line("")
		r.line("Pool %s", pool.Pool)
		if pool.Peak != nil {
			writeWeek(r, pool)
			r.line("  Load: %s on average, and %s in the busiest hour, %s.", figure(*pool.MeanLoad), figure(pool.Peak.Load), pool.Peak.At.Format(planTime))
			r.line("  Growth: %s.", growthText(pool.Growth))
		}
		if pool.Size != nil {
			writeSize(r, pool.Size, plan.Headroom)
		}
		if withAPI {
			writeBreakEven(r, pool.BreakEven)
		}
		if cache := pool.Cache; cache.CachedTokens > 0 {
			r.line("  Prefix cache: %s cached tokens saved %s.", count(cache.CachedTokens), savedText(cache))
		}
		for _, note := range pool.Notes {
			r.line("  %s", note)
		}
	}
	writeLosses(r, plan)
	return r.err
}

// figure keeps a small load or amount from showing as none.
func figure(value decimal.Decimal) string {
	if rounded := value.Round(2); !rounded.IsZero() || value.IsZero() {
		return rounded.String()
	}
	return value.String()
}

func cents(amount decimal.Decimal) string {
	if amount.IsPositive() && amount.Round(2).IsZero() {
		return "<0.01"
	}
	return amount.StringFixed(2)
}

func writeWeek(r *report, pool costapi.PoolPlan) {
	bars := []rune("▁▂▃▄▅▆▇█")
	r.line("       0     3     6     9     12    15    18    21      highest")
	for day, loads := range pool.Week {
		var row strings.Builder
		highest, text := decimal.Zero, ""
		for _, load := range loads {
			cell := "? "
			if load != nil {
				highest = decimal.Max(highest, *load)
				cell, text = "· ", figure(highest)
			}
			if load != nil && load.IsPositive() && pool.Peak.Load.IsPositive() {
				height := load.Mul(decimal.NewFromInt(int64(len(bars)))).Div(pool.Peak.Load).Ceil().IntPart()
				cell = strings.Repeat(string(bars[min(max(1, int(height)), len(bars))-1]), 2)
			}
			row.WriteString(cell)
		}
		r.line("%s", strings.TrimRight(fmt.Sprintf("  %.3s  %s  %s", time.Weekday((day+1)%7), row.String(), text), " "))
	}
	r.line("       █ %s   · none   ? unknown", figure(pool.Peak.Load))
}

func growthText(g *costapi.Growth) string {
	if g == nil {
		return "unknown, until the last week can be compared with an earlier one"
	}
	text := fmt.Sprintf("%s a week, over %d days", percent(&g.PerWeek), 7*g.Weeks)
	if g.WeeksLeft != nil && *g.WeeksLeft < 52 { // a few weeks say nothing of next year
		text += ". At that rate today's GPUs lose their headroom within " + english.Plural(*g.WeeksLeft+1, "week", "")
	}
	return text
}

func writeSize(r *report, s *costapi.Size, headroom decimal.Decimal) {
	r.line("  GPUs needed for %s%% headroom: %s, in %s of %s. Scaled hour by hour, %s on average.",
		headroom.Shift(2), figure(s.Needed), english.Plural(int(s.Replicas), "replica", ""), figure(s.GPUsPerReplica), figure(s.MeanNeeded))
	if s.Spare != nil {
		has := "It has " + figure(*s.GPUs)
		if s.Autoscaled {
			has = "It ran " + figure(*s.GPUs) + " on average"
		}
		switch s.Spare.Sign() {
		case 1:
			r.line("  %s: %s could be given back, which saves %s a month.", has, figure(*s.Spare), cents(*s.SparePerMonth))
		case -1:
			r.line("  %s: add %s, which costs %s a month.", has, figure(s.Spare.Neg()), cents(s.SparePerMonth.Neg()))
		default:
			r.line("  %s: none can be given back.", has)
		}
	}
	if s.Provisional {
		r.line("  This is provisional: the true peak may lie in an hour whose load is unknown.")
	}
}

func writeBreakEven(r *report, b *costapi.BreakEven) {
	if b == nil {
		r.line("  Against the API: unknown, as no hour has both a known cost and known usage.")
		return
	}
	r.line("  Against the API: in %d hours the pool cost %s, and its tokens would have cost %s there.", b.Hours, cents(b.PoolCost), cents(b.APICost))
	if b.Volume == nil {
		return
	}
	text := fmt.Sprintf("  The pool is cheaper above %s times this traffic: %s tokens a month", figure(*b.Volume), humanize.BigComma(b.TokensPerMonth.BigInt()))
	if b.Load != nil {
		text += fmt.Sprintf(", a mean load of %s (%s of its GPUs)", figure(*b.Load), percent(b.Utilization))
	}
	r.line("%s.", text)
	if b.Utilization != nil && b.Utilization.GreaterThan(decimal.NewFromInt(1)) {
		r.line("  That is more than it can serve, so the API is cheaper at any load.")
	}
}

func savedText(cache costapi.CacheSaving) string {
	switch {
	case cache.Saved == nil:
		return "an unknown amount"
	case cache.UnknownTokens > 0:
		return "at least " + cents(*cache.Saved)
	}
	return cents(*cache.Saved)
}

func writeLosses(r *report, plan *costapi.Plan) {
	t := table{textColumns: 1}
	t.add("TEAM", "COST", "LOST", "TIMEOUTS", "FAILED ATTEMPTS", "ABANDONED", "OTHER FAILURES", "CACHE SAVED")
	for _, team := range plan.Teams {
		lost, cells := cents(team.Lost), []string{}
		for _, loss := range []costapi.Loss{team.Timeouts, team.FailedAttempts, team.Abandoned} {
			cost := cents(loss.Cost)
			if loss.UnknownCalls > 0 {
				cost, lost = cost+"+", cents(team.Lost)+"+"
			}
			cells = append(cells, fmt.Sprintf("%s (%s)", cost, count(loss.Calls)))
		}
		t.add(named(team.Team, team.TeamAlias, "(unattributed)"), cents(team.Cost), lost, cells[0], cells[1], cells[2], count(team.OtherFailures), savedText(team.Cache))
	}
	r.table("Money lost to answers that reached nobody, with the number of calls", t)
	if len(plan.Teams) > 0 {
		r.line("A + marks calls of unknown cost. No span shows work for the other failures, and vLLM writes none for a request that it aborts.")
	}
	if plan.LossesFrom.After(plan.From) {
		r.line("Losses count from %s: earlier requests are past request_retention.", plan.LossesFrom.Format(planTime))
	}
}
