package anomaly

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/gputoll/gputoll/costsvc/alert"
	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
	"github.com/gputoll/gputoll/costsvc/ledger"
)

// maxKeysAtOnce bounds the filter of one query.
const maxKeysAtOnce = 200

var (
	// peakFactor lets a job run at another time of day.
	peakFactor = decimal.NewFromInt(2)
	// weekendFactor is for an installation that may have seen no working day yet.
	weekendFactor = decimal.NewFromInt(3)
	// Without alerts.min_spend, an excess must be this share of all teams' busy hour, and at least leastExcess.
	excessShare, leastExcess = decimal.New(5, -2), decimal.New(10, -2)
	// An alert lasts until the spend is below this share of its limit.
	recoveredShare = decimal.New(8, -1)
)

type spendCheck struct {
	Traffic
	factor    decimal.Decimal
	minExcess *decimal.Decimal

	// These hold until expires. usual has every team, and the keys that spent enough to be looked up.
	expires  time.Time
	everyone usual
	usual    map[payer]usual

	raised map[payer]bool
}

// Spend raises SpendSpike for the teams and keys that spent over factor times their usual rate in the last hour. Zero turns it off.
// Nil for the least excess scales it to the installation.
func (t Traffic) Spend(factor decimal.Decimal, minExcess *decimal.Decimal) alert.Check {
	c := &spendCheck{Traffic: t, factor: factor, minExcess: minExcess}
	return alert.Check{Name: "spend", Every: t.every(), Forget: func() { c.raised = nil }, Run: c.run}
}

// spending is by quarter of an hour, the oldest first.
type spending struct {
	quarters    [5]decimal.Decimal
	team, alias string
}

func (s *spending) total() decimal.Decimal { return decimal.Sum(decimal.Zero, s.quarters[:]...) }

func (c *spendCheck) run(ctx context.Context, now time.Time, found *alert.Findings) error {
	if c.factor.IsZero() {
		return nil
	}
	if err := c.refresh(ctx, now); err != nil || c.everyone.age < day {
		return err
	}
	from := now.Add(-time.Hour).Truncate(ledger.Quarter)
	spenders, err := c.lastHour(ctx, from, now)
	if err != nil {
		return err
	}
	floor := *cmp.Or(c.minExcess, new(decimal.Max(c.everyone.peak.Mul(excessShare), leastExcess)))
	maps.DeleteFunc(spenders, func(_ payer, s *spending) bool { return s.total().LessThan(floor.Mul(recoveredShare)) })
	if err := c.lookUpKeys(ctx, now, spenders); err != nil {
		return err
	}
	before := c.raised
	c.raised = make(map[payer]bool)
	for who, spent := range spenders {
		limit := decimal.Max(c.limit(who), c.usual[who].nearby.Add(floor))
		if before[who] {
			limit = limit.Mul(recoveredShare)
		}
		if spent.total().GreaterThan(limit) {
			c.raised[who] = true
			// One of five quarters must have a fifth.
			first := slices.IndexFunc(spent.quarters[:], func(q decimal.Decimal) bool { return q.Mul(decimal.NewFromInt(5)).GreaterThan(limit) })
			found.RaiseChange(alert.SpendSpike, alert.Labels{Team: who.team, Key: shortKey(who.key)}, from.Add(time.Duration(first)*ledger.Quarter), c.describe(who, spent),
				"If it is not intended, stop the job, or block or limit its key in LiteLLM. gputoll blocks no requests.")
		}
	}
	return nil
}

func shortKey(key string) string { return key[:min(len(key), requestlog.ShortKey)] }

func (c *spendCheck) refresh(ctx context.Context, now time.Time) error {
	if now.Before(c.expires) {
		return nil
	}
	teams, err := c.histories(ctx, now)
	if err != nil {
		return err
	}
	all := history{}
	c.usual, c.expires = make(map[payer]usual), now.Add(time.Hour)
	for who, hours := range teams {
		c.usual[who] = hours.usualAt(now)
		for hour, spent := range hours {
			all[hour] = all[hour].Add(spent)
		}
	}
	c.everyone = all.usualAt(now)
	for _, change := range c.Tariff.Changes() {
		if change.After(now) && change.Before(c.expires) {
			c.expires = change
		}
	}
	if c.everyone.age < day { // there is little to read, and an import may bring more
		c.expires = now
	}
	return nil
}

// lastHour reads only whole quarters, which the totals have. The oldest counts by the share of it that lies within the hour.
func (c *spendCheck) lastHour(ctx context.Context, from, now time.Time) (map[payer]*spending, error) {
	query := ledger.Query{Range: ledger.Range{From: from, To: now.Truncate(ledger.Quarter).Add(ledger.Quarter)}, Grain: ledger.ByKey}
	for cut := from.Add(ledger.Quarter); cut.Before(query.Range.To); cut = cut.Add(ledger.Quarter) {
		query.Cuts = append(query.Cuts, cut)
	}
	oldest := decimal.NewFromFloat(query.Range.To.Sub(now).Seconds() / ledger.Quarter.Seconds())
	spenders := make(map[payer]*spending)
	err := c.Ledger.Slices(ctx, c.Tariff, query, func(s ledger.Slice) {
		quarter, cost := s.Range.From.Sub(from)/ledger.Quarter, c.cost(s.Subject, &s.Counts, now)
		if quarter == 0 {
			cost = cost.Mul(oldest)
		}
		add := func(who payer) {
			spent := entry(spenders, who)
			spent.quarters[quarter], spent.team = spent.quarters[quarter].Add(cost), cmp.Or(s.TeamAlias, spent.team)
			spent.alias = cmp.Or(s.KeyAlias, spent.alias)
		}
		if s.Team != "" {
			add(payer{team: s.Team})
		}
		if s.Key != "" {
			add(payer{s.Team, s.Key})
		}
	})
	return spenders, err
}

// lookUpKeys reads the histories of a few keys, where those of all would be the dearest part of the check.
func (c *spendCheck) lookUpKeys(ctx context.Context, now time.Time, spenders map[payer]*spending) error {
	unknown := slices.DeleteFunc(slices.Collect(maps.Keys(spenders)), func(who payer) bool {
		_, known := c.usual[who]
		return known || who.key == ""
	})
	for some := range slices.Chunk(unknown, maxKeysAtOnce) {
		var keys []string
		for _, who := range some {
			keys = append(keys, who.key)
		}
		histories, err := c.histories(ctx, now, keys...)
		if err != nil {
			return err
		}
		for _, who := range some {
			c.usual[who] = histories[who].usualAt(now)
		}
	}
	return nil
}

// limit holds a new key to its team's limit, since it may replace another, and a new team to what all teams spend.
func (c *spendCheck) limit(who payer) decimal.Decimal {
	u := c.usual[who]
	own := decimal.Max(u.nearby.Mul(c.factor), u.peak.Mul(decimal.Min(peakFactor, c.factor)))
	switch {
	case u.age >= established:
		return own
	case who.key != "":
		return decimal.Max(own, c.limit(payer{team: who.team}))
	case c.everyone.age >= established:
		return decimal.Max(own, c.everyone.peak.Mul(peakFactor))
	default:
		return c.everyone.peak.Mul(c.factor).Mul(weekendFactor)
	}
}

// describe quotes only the team's own figures, because its readers see it.
func (c *spendCheck) describe(who payer, spent *spending) string {
	subject := "Team " + cmp.Or(spent.team, who.team)
	if who.key != "" {
		if subject = "Key " + cmp.Or(spent.alias, shortKey(who.key)); who.team != "" {
			subject += " of team " + cmp.Or(spent.team, who.team)
		}
	}
	summary := fmt.Sprintf("%s spent %s %s in the last hour.", subject, c.Tariff.Currency, spent.total().StringFixed(2))
	if u := c.usual[who]; u.age >= established {
		return fmt.Sprintf("%s A busy hour at this time of day usually costs %s %s.", summary, c.Tariff.Currency, u.nearby.StringFixed(2))
	}
	return summary + " It has under three days of history, and that is far more than is usual here."
}
