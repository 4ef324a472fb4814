package export

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gputoll/gputoll/costsvc/statement"
)

// entry is what one row of the journal is about. Lines with the same entry are netted.
type entry struct {
	// clearing is set on the side of those who are owed: the pools and the providers.
	clearing            bool
	account, costCentre string
	team, organization  string
	pool, provider      string
	// kind is KindUsage for all of a pool's cost, KindExternal or KindAdjustment.
	kind               statement.Kind
	adjustment, reason string
	corrects           statement.Month
}

// posting has a positive amount for a debit.
type posting struct {
	entry
	alias  string
	amount statement.Money
}

// entries returns the two sides on which a line is booked.
func (l line) entries(accounts statement.Accounts) (charged, owed entry) {
	both := entry{kind: statement.KindUsage, corrects: l.CorrectsMonth, adjustment: l.Adjustment, reason: l.Reason}
	if kind := l.subject(); kind == statement.KindExternal || kind == statement.KindAdjustment {
		both.kind = kind
	}
	charged, owed = both, both
	charged.account, charged.costCentre, charged.team, charged.organization = accounts.Usage, l.CostCentre, l.Team, l.Organization
	owed.clearing, owed.account, owed.costCentre = true, accounts.PoolClearing, accounts.ClearingCostCentre
	if l.Team == "" && l.CostCentre == "" {
		charged.account, charged.costCentre = accounts.Platform, accounts.PlatformCostCentre
	}
	switch both.kind {
	case statement.KindExternal:
		charged.account, owed.account, owed.provider = accounts.External, accounts.ProviderClearing, l.Provider
	case statement.KindAdjustment: // its lines cancel on the clearing account, except in a team's journal
	default:
		owed.account, owed.pool = cmp.Or(accounts.Pools[l.Pool], accounts.PoolClearing), l.Pool
	}
	return charged, owed
}

// postings sum to 0, because each line is booked once on either side.
func postings(s *statement.Statement) []posting {
	var all []posting
	accounts, index := s.Accounts.WithDefaults(), make(map[entry]int)
	book := func(e entry, alias string, amount statement.Money) {
		i, known := index[e]
		if !known {
			i, index[e], all = len(all), len(all), append(all, posting{entry: e, alias: alias})
		}
		all[i].amount += amount
	}
	lines := linesOf(s)
	for _, l := range lines {
		charged, _ := l.entries(accounts)
		book(charged, l.TeamAlias, l.Amount)
	}
	slices.SortStableFunc(all, func(a, b posting) int {
		return cmp.Or(strings.Compare(a.costCentre, b.costCentre), strings.Compare(a.team, b.team))
	})
	for _, l := range lines {
		_, owed := l.entries(accounts)
		book(owed, "", -l.Amount)
	}
	return slices.DeleteFunc(all, func(p posting) bool { return p.amount == 0 })
}

func (p posting) description(month statement.Month) cell {
	what, who := "GPU cost", cmp.Or(p.alias, p.team, p.pool, p.provider, "platform")
	switch p.kind {
	case statement.KindAdjustment:
		what, who = "Adjustment", p.reason
	case statement.KindExternal:
		what = "Provider cost"
	}
	if p.corrects != 0 {
		return text(fmt.Sprintf("%s, correction of %s: %s", what, p.corrects, who))
	}
	return text(fmt.Sprintf("%s %s: %s", what, month, who))
}

// journalTable is one balanced entry for an ERP, dated the month's last day.
func journalTable(s *statement.Statement) table {
	same := func(value cell) func(posting) cell { return func(posting) cell { return value } }
	return tabulate([]column[posting]{
		{"date", same(text((s.Month + 1).In(time.UTC).From.AddDate(0, 0, -1).Format(time.DateOnly)))},
		{"reference", same(reference(s))},
		{"account", func(p posting) cell { return text(p.account) }},
		{"cost_centre", func(p posting) cell { return text(p.costCentre) }},
		{"debit", func(p posting) cell { return money(max(0, p.amount)) }},
		{"credit", func(p posting) cell { return money(max(0, -p.amount)) }},
		{"currency", same(text(s.Currency))},
		{"description", func(p posting) cell { return p.description(s.Month) }},
		{"side", func(p posting) cell {
			if p.clearing {
				return text("clearing")
			}
			return text("charge")
		}},
		{"kind", func(p posting) cell { return text(p.kind) }},
		{"organization", func(p posting) cell { return text(p.organization) }},
		{"team", func(p posting) cell { return text(p.team) }},
		{"pool", func(p posting) cell { return text(p.pool) }},
		{"provider", func(p posting) cell { return text(p.provider) }},
		{"adjustment", func(p posting) cell { return text(p.adjustment) }},
		{"corrects_month", func(p posting) cell { return monthCell(p.corrects) }},
		{"month", same(monthCell(s.Month))},
		{"status", same(text(s.Status))},
		{"revision", same(revision(s))},
		{"exchange_rates", same(exchangeRates(s))},
	}, postings(s))
}
