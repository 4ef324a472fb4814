package alert

import (
	"context"
	"fmt"
	"time"

	"github.com/shopspring/decimal"

	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/statement"
)

const (
	budgetInterval = time.Minute
	// forecastAfter is how much of a month must have been metered for its forecast to count. One busy morning is no trend.
	forecastAfter = 72 * time.Hour
)

// Budgets checks each team's month against its budget.
func Budgets(books *statement.Books, usage *ledger.Ledger, budgets map[string]decimal.Decimal) Check {
	return Check{Name: "budgets", Every: budgetInterval, Run: func(ctx context.Context, now time.Time, found *Findings) error {
		if len(budgets) == 0 {
			return nil
		}
		return checkBudgets(ctx, books, usage, budgets, now, found)
	}}
}

func checkBudgets(ctx context.Context, books *statement.Books, usage *ledger.Ledger, budgets map[string]decimal.Decimal, now time.Time, found *Findings) error {
	month, err := books.Statement(ctx, statement.MonthOf(now.In(books.Basis().Tariff.Zone.Location)))
	if err != nil {
		return err
	}
	elapsed := ledger.Range{From: month.From, To: month.Through}
	gaps, err := usage.Unobserved(ctx, elapsed)
	if err != nil {
		return err
	}
	metered := elapsed.Duration()
	for _, gap := range gaps {
		metered -= gap.Duration()
	}
	for team, budget := range budgets {
		fix := "Talk to the team, or raise teams." + team + ".budget. gputoll blocks no requests."
		money := func(amount decimal.Decimal) string { return month.Currency + " " + amount.StringFixed(2) }
		if spent := teamTotal(month.Teams, team); spent.GreaterThan(budget) {
			found.Raise(TeamBudget, Labels{Cause: "spent", Team: team}, Warning,
				fmt.Sprintf("Team %s has spent %s in %s, past its budget of %s.", team, money(spent), month.Month, money(budget)), fix)
		} else if month.Forecast != nil && metered >= forecastAfter {
			if forecast := teamTotal(month.Forecast.Teams, team); forecast.GreaterThan(budget) {
				found.Raise(TeamBudget, Labels{Cause: "forecast", Team: team}, Warning,
					fmt.Sprintf("Team %s has spent %s in %s and is heading for %s, past its budget of %s.", team, money(spent), month.Month, money(forecast), money(budget)), fix)
			}
		}
	}
	return nil
}

// teamTotal adds up a team's cost centres. Corrections are left out, as they belong to other months' budgets.
func teamTotal(totals []statement.TeamTotal, team string) decimal.Decimal {
	var sum statement.Money
	for _, total := range totals {
		if total.Team == team {
			sum += total.Total - total.Corrections
		}
	}
	return sum.Decimal()
}
