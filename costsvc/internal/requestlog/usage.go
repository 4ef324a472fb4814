package requestlog

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/internal/model/gputime"
)

// MaxRows is the most rows that usage may have.
const MaxRows = 100_000

// ErrTooManyRows is returned past MaxRows.
var ErrTooManyRows = QueryError(fmt.Sprintf("the answer has more than %d rows: ask for a shorter time or fewer groups", MaxRows))

// errNewSubject is a row whose price was not planned for, because it was settled a moment ago.
var errNewSubject = errors.New("requests of new models kept arriving while usage was added up: ask again")

// UsageQuery adds up a selection. A request with several tags counts under each.
type UsageQuery struct {
	Selection
	Groups      []string
	Percentiles bool
	// OneIn, if above 1, makes the sums estimates from a sample. It comes from EstimateRate.
	OneIn int64
}

// Usage is that of one combination of groups.
type Usage struct {
	// Labels has a value for each group.
	Labels              []string
	TeamAlias, KeyAlias string
	Counts
	UnpricedTokens    int64
	Cost, ExternalUSD decimal.Decimal
	// External is the part of ExternalUSD that is charged, in the tariff's currency. Unconverted is set where it lacks some for want of a rate.
	External    decimal.Decimal
	Unconverted bool
	// GPUSeconds is that of the measured pools, and nil without any. Cause is set when some tokens have no price only for now.
	GPUSeconds *decimal.Decimal
	Cause      gputime.Method
	// Percentiles are p50, p95 and p99 of each of the Latencies, or none where no request reported it.
	Percentiles [3][]time.Duration

	order []groupValue
}

type groupValue struct {
	text string
	time int64
}

// Usage returns rows in the order of their groups.
func (l *Log) Usage(ctx context.Context, query UsageQuery) (rows []*Usage, err error) {
	const attempts, pause = 5, 200 * time.Millisecond
	for attempt := range attempts {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(time.Duration(attempt) * pause):
		}
		if rows, err = l.usage(ctx, query); !errors.Is(err, errNewSubject) {
			break
		}
	}
	return rows, err
}

// grouping collects the rows of one usage query.
type grouping struct {
	*plan
	log  *Log
	rows map[string]*Usage
	// current is where the groups of a result are scanned to.
	current []groupValue
	// aliases has an entry for each group, which stays empty unless that has names.
	aliases []Aliases
	// conditions hold besides the plan's.
	conditions []string
	oneIn      int64
}

func (l *Log) usage(ctx context.Context, query UsageQuery) ([]*Usage, error) {
	need := needs{groups: query.Groups, prices: true}
	if query.Percentiles {
		need.grain = ByRequest
	}
	p, err := l.plan(ctx, query.Selection, need)
	if err != nil {
		return nil, err
	}
	g := &grouping{plan: p, log: l, rows: make(map[string]*Usage), current: make([]groupValue, len(p.groups)), aliases: make([]Aliases, len(p.groups)), oneIn: query.OneIn}
	for _, in := range p.periods {
		if err := g.addPeriod(ctx, in); err != nil {
			return nil, err
		}
	}
	if err := g.addAliases(ctx); err != nil {
		return nil, err
	}
	if query.Percentiles && len(g.rows) > 0 {
		if err := g.addPercentiles(ctx); err != nil {
			return nil, err
		}
	}
	return slices.SortedFunc(maps.Values(g.rows), func(a, b *Usage) int {
		return slices.CompareFunc(a.order, b.order, func(a, b groupValue) int { return cmp.Or(cmp.Compare(a.time, b.time), strings.Compare(a.text, b.text)) })
	}), nil
}

// query groups the sources by the groups and by more, and scans more and the aggregates into the destinations.
func (g *grouping) query(ctx context.Context, periods []period, sources, more, aggregates []string, destinations []any, visit func() error) error {
	var keys, names []string
	var own []any
	var joins string
	for i, d := range g.groups {
		value := across(periods, func(in period) string { return d.value(g.plan, in) })
		if d.step > 0 {
			keys, own = append(keys, fmt.Sprintf(g.sql.Int, value)), append(own, &g.current[i].time)
		} else {
			keys, own = append(keys, value), append(own, &g.current[i].text)
		}
		if d.join != nil {
			joins += d.join(g.sql)
		}
	}
	keys = append(keys, more...)
	for i := range keys {
		names = append(names, "group_"+strconv.Itoa(i))
		keys[i] += " AS " + names[i]
	}
	tail := joins + " WHERE " + allOf(slices.Concat(g.filterConditions(periods), g.thresholdConditions(periods), g.conditions))
	if len(names) > 0 {
		tail += " GROUP BY " + strings.Join(names, ", ")
	}
	return g.log.Query(ctx, union(sources, "SELECT "+strings.Join(append(keys, aggregates...), ", "), tail), append(own, destinations...), visit)
}

func (g *grouping) key() string {
	var key []byte
	for _, value := range g.current {
		key = strconv.AppendQuote(strconv.AppendInt(key, value.time, 10), value.text)
	}
	return string(key)
}

func (g *grouping) row() (*Usage, error) {
	key := g.key()
	if row := g.rows[key]; row != nil {
		return row, nil
	}
	if len(g.rows) == MaxRows {
		return nil, ErrTooManyRows
	}
	row := &Usage{order: slices.Clone(g.current), Labels: make([]string, len(g.groups))}
	for i, d := range g.groups {
		if row.Labels[i] = g.current[i].text; d.label != nil {
			row.Labels[i] = d.label(g.current[i].time, g.Timeline.Zone)
		}
	}
	g.rows[key] = row
	return row, nil
}

// sums are the aggregates of Sums, scaled up from a sample.
func (g *grouping) sums() string {
	return List(`sum(r."%") * `+strconv.FormatInt(max(1, g.oneIn), 10), Sums)
}

// sources have the rows of a period between them.
func (g *grouping) sources(in period) []string {
	if g.oneIn > 1 {
		return []string{g.layout.RequestsIn(in.Span, g.windows(g.oneIn))}
	}
	if g.buckets != nil || len(g.Thresholds) > 0 {
		return []string{g.requests(in.Span)}
	}
	layout := g.layout
	if g.grain == ByOutcome {
		layout.Totals = layout.Summaries
	} else if !g.callers && !layout.SummariesLag {
		anonymous := slices.DeleteFunc(slices.Clone(layout.Summaries), func(table Table) bool { return !table.Anonymous })
		layout.Totals = append(anonymous, layout.Totals...)
	}
	return layout.cover(in.Span, func(table Table) bool { return g.usable(table, in) })
}

// usable reports whether a table has the fields that the query reads, and no row that spans two of its groups.
func (g *grouping) usable(table Table, in period) bool {
	return table.Grain >= g.grain && (!table.Anonymous || !g.callers) && !slices.ContainsFunc(g.groups, func(d *dimension) bool {
		return d.step > 0 && (d.step%table.Width != 0 || g.Timeline.offset(in)%int64(table.Width) != 0)
	})
}

// addPeriod has the database add up the requests of each price, and prices the sums.
func (g *grouping) addPeriod(ctx context.Context, in period) error {
	sources := g.sources(in)
	if len(sources) == 0 {
		return nil
	}
	var charges []pricing.Charge
	price := g.byPrice(in, func(charge pricing.Charge) string {
		i := slices.IndexFunc(charges, func(c pricing.Charge) bool {
			return c.Cause == charge.Cause && c.State == charge.State && sameRates(c.Rates, charge.Rates)
		})
		if i < 0 {
			i, charges = len(charges), append(charges, charge)
		}
		return strconv.Itoa(i)
	}, "-1")

	var sum Row
	var index int64
	aggregates, destinations := []string{g.sums()}, append([]any{&index}, Pointers(Sums, &sum)...)
	// A team or key was renamed if its first and last names in the alphabet differ.
	names := make([][2]string, len(g.groups))
	for i, d := range g.groups {
		if field := Named(d.name); field != nil && field.alias != "" {
			aggregates = append(aggregates, fmt.Sprintf("coalesce(min(nullif(%s, '')), '')", column(field.alias)), "max("+column(field.alias)+")")
			destinations = append(destinations, &names[i][0], &names[i][1])
		}
	}
	return g.query(ctx, []period{in}, sources, []string{fmt.Sprintf(g.sql.Int, price)}, aggregates, destinations, func() error {
		if index < 0 {
			return errNewSubject
		}
		for i, pair := range names {
			g.aliases[i].Note(g.current[i].text, pair[0])
			g.aliases[i].Note(g.current[i].text, pair[1])
		}
		row, err := g.row()
		if err == nil {
			row.AddPart(Part{Row: &sum, From: in.start(), Basis: in.basis}, charges[index])
		}
		return err
	})
}

// addAliases gives all rows of a team or key the name that it had last.
func (g *grouping) addAliases(ctx context.Context) error {
	for i, d := range g.groups {
		g.aliases[i].scope = g.Scope
		latest, err := g.aliases[i].Latest(ctx, g.log, d.name, g.Span)
		if err != nil {
			return err
		}
		for _, row := range g.rows {
			switch d.name {
			case "team":
				row.TeamAlias = latest[row.Labels[i]]
			case "key":
				row.KeyAlias = latest[row.Labels[i]]
			}
		}
	}
	return nil
}

func sameRates(a, b *pricing.Rates) bool {
	return a == b || (a != nil && b != nil && a.Measured != nil && b.Measured != nil &&
		a.Measured.PerUnit == b.Measured.PerUnit && a.Measured.GPUHour.Equal(b.Measured.GPUHour))
}

// AddPart counts a sum at the state, pool and rates of a charge.
func (u *Usage) AddPart(sum Part, price pricing.Charge) {
	u.Add(sum.Counts, 1)
	switch price.State {
	case pricing.Priced:
		charge := price.Rates.ChargeUsage(price.Pool, sum.Counts.Billable())
		u.GPUSeconds = gputime.AddSeconds(u.GPUSeconds, charge.GPUSeconds)
		u.Cost, u.UnpricedTokens = u.Cost.Add(charge.Total()), u.UnpricedTokens+charge.UnpricedTokens
	case pricing.External:
		u.addExternal(sum.Counts.GatewayCost.Dollars(), sum)
	default:
		u.UnpricedTokens, u.Cause = u.UnpricedTokens+sum.Counts.Tokens.Total(), cmp.Or(u.Cause, price.Cause)
	}
}

func (u *Usage) addExternal(dollars decimal.Decimal, of Part) {
	if u.ExternalUSD = u.ExternalUSD.Add(dollars); !of.Basis.ChargesExternal {
		return
	}
	if rate, known := of.Basis.Tariff.USDRateAt(of.From); known {
		u.External = u.External.Add(dollars.DivRound(rate, CostDecimals))
	} else {
		u.Unconverted = true
	}
}

// addPercentiles asks about all periods at once, because percentiles do not add up.
func (g *grouping) addPercentiles(ctx context.Context) error {
	var aggregates []string
	var destinations []any
	lists := make([]string, len(Latencies))
	for i, m := range Latencies {
		aggregates, destinations = append(aggregates, fmt.Sprintf(g.sql.Percentiles, "CASE WHEN "+isRequest+" THEN "+g.measureAcross(g.periods, m)+" END")), append(destinations, &lists[i])
	}
	return g.query(ctx, g.periods, []string{g.requests(g.Span)}, nil, aggregates, destinations, func() (err error) {
		if row := g.rows[g.key()]; row != nil { // otherwise its requests were settled after the sums were read
			for i, list := range lists {
				err = errors.Join(err, json.Unmarshal([]byte(list), &row.Percentiles[i]))
			}
		}
		return err
	})
}
