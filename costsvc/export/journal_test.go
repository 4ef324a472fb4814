package export_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/export"
	"github.com/gputoll/gputoll/costsvc/statement"
)

func TestJournalRows(t *testing.T) {
	s := bookedMonth(t)
	s.Accounts = statement.Accounts{Usage: "6100", PoolClearing: "2100", Pools: map[string]string{"l4": "0210"}, PlatformCostCentre: "1000"}
	_, records := parse(t, render(t, s, export.Journal), ',')
	var rows []string
	for _, r := range records {
		rows = append(rows, strings.Join([]string{r["account"], r["cost_centre"], r["debit"], r["credit"], r["description"]}, "|"))
	}
	assert.Equal(t, []string{
		"6100|007|3083.55|0.00|GPU cost 2026-10: Búsqueda",
		"platform|1000|3334.05|0.00|GPU cost 2026-10: platform",
		"platform|1000|118.50|0.00|GPU cost, correction of 2026-09: platform",
		"6100|4200|1634.40|0.00|GPU cost 2026-10: support",
		"6100|4200|2.00|0.00|GPU cost, correction of 2026-09: support",
		"external|4200|100.00|0.00|Provider cost 2026-10: support",
		"external|4200|0.00|3.40|Provider cost, correction of 2026-09: support",
		"6100|4200|0.00|25.00|Adjustment 2026-10: A pilot",
		"6100|9000|25.00|0.00|Adjustment 2026-10: A pilot",
		"2100||0.00|7102.00|GPU cost 2026-10: h100",
		"0210||0.00|950.00|GPU cost 2026-10: l4",
		"2100||0.00|120.50|GPU cost, correction of 2026-09: h100",
		"provider_clearing||0.00|100.00|Provider cost 2026-10: openai",
		"provider_clearing||3.40|0.00|Provider cost, correction of 2026-09: openai",
	}, rows)
	assert.Equal(t, "2026-10-31 gputoll-2026-10-r2", records[0]["date"]+" "+records[0]["reference"])
}

func TestAnyJournalBalancesAndChargesTheTotal(t *testing.T) {
	random := rand.New(rand.NewPCG(13, 6))
	for range 200 {
		s := bookedMonth(t)
		s.Lines = slices.DeleteFunc(s.Lines, func(statement.Line) bool { return random.IntN(3) == 0 })
		var total statement.Money
		for i := range s.Lines {
			s.Lines[i].Amount = statement.Money(random.IntN(2000) - 500)
			total += s.Lines[i].Amount
		}
		_, records := parse(t, render(t, s, export.Journal), ',')
		require.Equal(t, sum(records, "debit"), sum(records, "credit"))
		for _, r := range records {
			require.Equal(t, 1, dec(r["debit"]).Sign()+dec(r["credit"]).Sign(), "one side, and not negative")
		}
		charges := slices.DeleteFunc(records, func(r record) bool { return r["side"] != "charge" })
		require.Equal(t, total.String(), dec(sum(charges, "debit")).Sub(dec(sum(charges, "credit"))).StringFixed(2))
	}
}
