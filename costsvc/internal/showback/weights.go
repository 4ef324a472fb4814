package showback

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"

	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
	"github.com/gputoll/gputoll/costsvc/internal/timeline"
	"github.com/gputoll/gputoll/costsvc/statement"
)

// The names of the groupings.
const (
	ByEndUser = "end_user"
	ByTag     = "tag"
)

// Grouping says what a request's labels are. One with several counts for an equal part under each.
type Grouping struct {
	Name string
	// TagPrefix leaves out the tags that do not begin with it.
	TagPrefix string
}

func (g Grouping) group() string {
	if g.Name == ByTag {
		return requestlog.TagList
	}
	return g.Name
}

func (g Grouping) labels(value string) (labels []string, err error) {
	if g.Name != ByTag {
		return []string{value}, nil
	}
	if err := json.Unmarshal([]byte(value), &labels); err != nil {
		return nil, fmt.Errorf("reading a request's tags: %w", err)
	}
	labels = slices.DeleteFunc(labels, func(tag string) bool { return tag == "" || !strings.HasPrefix(tag, g.TagPrefix) })
	if len(labels) == 0 {
		return []string{""}, nil
	}
	slices.Sort(labels)
	return slices.Compact(labels), nil
}

// Source is where the requests behind a statement are.
type Source struct {
	Books *statement.Books
	Log   *requestlog.Log
}

// weights are amounts by label.
type weights map[string]*big.Rat

func (w weights) add(label string, amount *big.Rat) {
	if w[label] == nil {
		w[label] = new(big.Rat)
	}
	w[label].Add(w[label], amount)
}

type weightKey struct {
	team, organization string
	origin
}

// weigher reads what each label's requests cost at their month's rates.
type weigher struct {
	source Source
	by     Grouping
	// teams is nil for all.
	teams         []string
	organizations map[string]string
	weights       map[weightKey]weights
}

// soleOrganizations has the teams whose lines all name the same organization, or none.
func soleOrganizations(s *statement.Statement) map[string]string {
	sole := make(map[string]string)
	for _, total := range s.Teams {
		sole[total.Team] = total.Organization
	}
	for _, total := range s.Teams {
		if sole[total.Team] != total.Organization {
			delete(sole, total.Team)
		}
	}
	return sole
}

func prunedError(month statement.Month) error {
	return requestlog.QueryError(fmt.Sprintf("a showback needs single requests, and some of %s are past request_retention", month))
}

// read adds a month's weights, and reports whether all of its requests are still kept.
func (w *weigher) read(ctx context.Context, month statement.Month) (kept bool, err error) {
	within, basis, err := w.source.Books.Frame(ctx, month)
	if err != nil {
		return false, err
	}
	layout, err := w.source.Log.Layout(ctx)
	if err != nil || within.From.UnixNano() < layout.Requests.Since {
		return false, err
	}
	query := requestlog.UsageQuery{Groups: []string{"team", "organization", "pool", w.by.group()}}
	query.Span, query.Timeline = requestlog.SpanOf(within.From, within.To), timeline.Uniform(basis)
	if w.teams != nil {
		query.Filters = []requestlog.Filter{{Name: "team", Values: w.teams}}
	}
	rows, err := w.source.Log.Usage(ctx, query)
	if errors.Is(err, requestlog.ErrTooManyRows) {
		err = requestlog.QueryError(fmt.Sprintf("%s has more than %d combinations of team, pool and %s: ask for one team at a time", month, requestlog.MaxRows, w.by.Name))
	}
	if err != nil {
		return false, err
	}
	for _, row := range rows {
		if err := w.add(month, row); err != nil {
			return false, err
		}
	}
	return true, nil
}

func (w *weigher) add(month statement.Month, row *requestlog.Usage) error {
	cost := row.Cost.Add(row.External).Rat()
	labels, err := w.by.labels(row.Labels[3])
	if err != nil || cost.Sign() == 0 {
		return err
	}
	key := weightKey{row.Labels[0], row.Labels[1], origin{month, row.Labels[2]}}
	// As in the statement: not every key of a team names its organization.
	if sole, has := w.organizations[key.team]; has && (key.organization == "" || sole == "") {
		key.organization = sole
	}
	if w.weights[key] == nil {
		w.weights[key] = weights{}
	}
	cost.Quo(cost, big.NewRat(int64(len(labels)), 1))
	for _, label := range labels {
		w.weights[key].add(label, cost)
	}
	return nil
}
