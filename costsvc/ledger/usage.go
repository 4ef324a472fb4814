package ledger

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/internal/model/match"
)

// Group is something that usage can be grouped by.
type Group string

// The groups.
const (
	GroupTeam    Group = "team"
	GroupKey     Group = "key"
	GroupUser    Group = "user"
	GroupModel   Group = "model"
	GroupPool    Group = "pool"
	GroupSession Group = "session"
	GroupTag     Group = "tag"
	GroupDay     Group = "day"
)

// Groups lists them all.
var Groups = []Group{GroupTeam, GroupKey, GroupUser, GroupModel, GroupPool, GroupSession, GroupTag, GroupDay}

// MaxRows is the most rows that one usage query may have.
const MaxRows = 100_000

// QueryError is a question that the ledger cannot answer as it was put.
type QueryError string

func (e QueryError) Error() string { return string(e) }

// ErrTooManyRows is returned past MaxRows.
var ErrTooManyRows = QueryError(fmt.Sprintf("the answer has more than %d rows: ask for a shorter time or fewer groups", MaxRows))

// ParseGroups reads a comma-separated list.
func ParseGroups(list string) ([]Group, error) {
	var groups []Group
	for name := range strings.SplitSeq(list, ",") {
		group := Group(strings.TrimSpace(name))
		if !slices.Contains(Groups, group) {
			return nil, fmt.Errorf("cannot group by %q: choose from %v", name, Groups)
		}
		if !slices.Contains(groups, group) {
			groups = append(groups, group)
		}
	}
	return groups, nil
}

// RowKey holds a row's value for each group. Groups that were not asked for stay empty.
type RowKey struct {
	Team, Key, User, Model, Pool, Session, Tag, Day string
}

// Field returns the key's value for a group.
func (k *RowKey) Field(group Group) *string {
	return [...]*string{&k.Team, &k.Key, &k.User, &k.Model, &k.Pool, &k.Session, &k.Tag, &k.Day}[slices.Index(Groups, group)]
}

// Row is the usage of one combination of groups.
type Row struct {
	RowKey
	TeamAlias, KeyAlias string
	Counts
	UnpricedTokens int64
	// Cost is that of the priced tokens, in the tariff's currency.
	Cost        decimal.Decimal
	ExternalUSD decimal.Decimal
}

// Slice is usage with one price: the same dimensions, and no change of figures in between.
type Slice struct {
	Dimensions
	Counts
	Range  Range
	Charge pricing.Charge
	// Session and Tags are set only when the query reads single requests.
	Session string
	Tags    []string
}

// Query selects usage.
type Query struct {
	Range Range
	Grain Grain
	// Daily cuts the slices at midnight, and Detailed makes a slice of each request.
	Daily, Detailed bool
	// Cuts are further times that no slice may span.
	Cuts []time.Time
}

// Slices prices the usage in a range and visits it in the order of time.
func (l *Ledger) Slices(ctx context.Context, tariff *pricing.Tariff, query Query, visit func(Slice)) error {
	if err := l.Settle(ctx); err != nil {
		return err
	}
	extent, err := l.store.Extent(ctx)
	if err != nil {
		return err
	}
	if query.Detailed {
		if err := l.requireDetail(ctx, query.Range); err != nil {
			return err
		}
	}
	for _, part := range query.Range.Intersect(extent).Split(tariff, query.Daily, query.Cuts...) {
		emit := func(slice Slice) {
			slice.Range, slice.Charge = part, tariff.Price(slice.Subject, slice.Tokens, part.From)
			visit(slice)
		}
		if query.Detailed {
			err = eachRequest(ctx, l.store.Requests, part, func(r *match.Request) bool {
				emit(Slice{Dimensions: DimensionsOf(r, query.Grain), Counts: CountsOf(r), Session: r.Caller.Session, Tags: r.Caller.Tags})
				return true
			})
		} else {
			var totals Totals
			totals, err = l.store.Totals(ctx, part, query.Grain)
			for dimensions, counts := range totals {
				emit(Slice{Dimensions: dimensions, Counts: *counts})
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Usage groups and prices the requests that ended in a range. A request with
// several tags counts under each, so only rows by tag can add up to more than the total.
func (l *Ledger) Usage(ctx context.Context, tariff *pricing.Tariff, within Range, groups []Group) ([]*Row, error) {
	has := func(group Group) bool { return slices.Contains(groups, group) }
	query := Query{Range: within, Daily: has(GroupDay), Detailed: has(GroupSession) || has(GroupTag)}
	if has(GroupKey) || has(GroupUser) {
		query.Grain = ByKey
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	rows := make(map[RowKey]*Row)
	err := l.Slices(ctx, tariff, query, func(slice Slice) {
		all := RowKey{Team: slice.Team, Key: slice.Key, User: slice.KeyOwner, Model: slice.Model, Pool: slice.Charge.Pool, Session: slice.Session}
		if query.Daily {
			all.Day = slice.Range.From.In(tariff.Zone.Location).Format(time.DateOnly)
		}
		if !has(GroupTag) || len(slice.Tags) == 0 {
			slice.Tags = []string{""}
		}
		for _, all.Tag = range slice.Tags {
			var key RowKey
			for _, group := range groups {
				*key.Field(group) = *all.Field(group)
			}
			if rows[key] == nil {
				rows[key] = &Row{RowKey: key}
			}
			rows[key].add(slice)
		}
		if len(rows) > MaxRows {
			cancel(ErrTooManyRows)
		}
	})
	if err = cmp.Or(context.Cause(ctx), err); err != nil {
		return nil, err
	}
	return slices.SortedFunc(maps.Values(rows), func(a, b *Row) (order int) {
		for _, group := range groups {
			order = cmp.Or(order, strings.Compare(*a.Field(group), *b.Field(group)))
		}
		return order
	}), nil
}

func (r *Row) add(slice Slice) {
	r.Add(slice.Counts, 1)
	r.UnpricedTokens += slice.Charge.UnpricedTokens
	r.Cost = r.Cost.Add(slice.Charge.Total())
	if slice.Charge.State == pricing.External {
		r.ExternalUSD = r.ExternalUSD.Add(slice.GatewayCost.Dollars())
	}
	// Totals have no order, so a renamed team gets the same one of its names every time.
	if r.Team != "" {
		r.TeamAlias = max(r.TeamAlias, slice.TeamAlias)
	}
	if r.Key != "" {
		r.KeyAlias = max(r.KeyAlias, slice.KeyAlias)
	}
}
