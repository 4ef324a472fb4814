package ledger

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/shopspring/decimal"

	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
	"github.com/gputoll/gputoll/costsvc/pricing"
)

// Group is something that usage can be grouped by.
type Group string

// The groups that RowKey has a field for.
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

// Groups lists those that Usage takes. The API takes more.
var Groups = []Group{GroupTeam, GroupKey, GroupUser, GroupModel, GroupPool, GroupSession, GroupTag, GroupDay}

// MaxRows is the most rows that one usage query may have.
const MaxRows = requestlog.MaxRows

// QueryError is a question that the ledger cannot answer as it was put.
type QueryError = requestlog.QueryError

// ErrTooManyRows is returned past MaxRows.
var ErrTooManyRows = requestlog.ErrTooManyRows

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

// Usage groups and prices the requests that ended in a range. A request with
// several tags counts under each, so only rows by tag can add up to more than the total.
func (l *Ledger) Usage(ctx context.Context, tariff *pricing.Tariff, within Range, groups []Group) ([]*Row, error) {
	log, err := l.Log(ctx)
	if err != nil {
		return nil, err
	}
	query := requestlog.UsageQuery{Selection: requestlog.Selection{Span: within.span(), Timeline: requestlog.Uniform(tariff)}}
	for _, group := range groups {
		if !slices.Contains(Groups, group) {
			return nil, QueryError(fmt.Sprintf("cannot group by %q: choose from %v", group, Groups))
		}
		query.Groups = append(query.Groups, string(group))
	}
	usage, err := log.Usage(ctx, query)
	var rows []*Row
	for _, u := range usage {
		row := &Row{TeamAlias: u.TeamAlias, KeyAlias: u.KeyAlias, Counts: u.Counts, UnpricedTokens: u.UnpricedTokens, Cost: u.Cost, ExternalUSD: u.ExternalUSD}
		for i, group := range groups {
			*row.Field(group) = u.Labels[i]
		}
		rows = append(rows, row)
	}
	return rows, err
}
