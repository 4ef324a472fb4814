package requestlog

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/gputoll/gputoll/internal/transport/auth"
)

// Aliases finds the name that each team, or each key, had last. Totals have no order, so those
// with several names cost a further query. The zero value is ready to use.
type Aliases struct {
	names   map[string]string
	renamed map[string]bool
	// scope keeps out the name that a key was given after it went to another team.
	scope *auth.Scope
}

// Note records that an id went by a name.
func (a *Aliases) Note(id, alias string) {
	if id == "" || alias == "" {
		return
	}
	if a.names == nil {
		a.names, a.renamed = make(map[string]string), make(map[string]bool)
	}
	if known := a.names[id]; known != "" && known != alias {
		a.renamed[id] = true
	}
	a.names[id] = max(a.names[id], alias)
}

// Latest returns the last name in a span of each id that was noted. The field is "team" or "key".
func (a *Aliases) Latest(ctx context.Context, log *Log, field string, span Span) (map[string]string, error) {
	if len(a.renamed) == 0 {
		return a.names, nil
	}
	layout, err := log.Layout(ctx)
	if err != nil {
		return nil, err
	}
	var widest int64
	sources := layout.cover(span, func(table Table) bool {
		widest = max(widest, int64(table.Width))
		return table.Grain >= Named(field).Grain
	})
	ties, err := a.readLatest(ctx, log, Named(field), sources, slices.Collect(maps.Keys(a.renamed)))
	if err != nil {
		return nil, err
	}
	// Two names in the same row of totals are told apart by the requests, while those are kept.
	for at, ids := range ties {
		if within := span.intersect(Span{at, at + widest}); at >= layout.Requests.Since && !within.isEmpty() {
			if _, err := a.readLatest(ctx, log, Named(field), []string{layout.Requests.Select(within)}, ids); err != nil {
				return nil, err
			}
		}
	}
	return a.names, nil
}

// readLatest sets the names of some ids. It returns those whose last time has several, by that time.
func (a *Aliases) readLatest(ctx context.Context, log *Log, field *Field, sources, ids []string) (ties map[int64][]string, err error) {
	if len(sources) == 0 {
		return nil, nil
	}
	type last struct {
		at    int64
		names []string
	}
	lasts := make(map[string]*last, len(ids))
	for _, id := range ids {
		lasts[id] = &last{}
	}
	var id, alias string
	var at int64
	keys := column(field.Column) + ", " + column(field.alias)
	query := union(sources, "SELECT "+keys+", "+fmt.Sprintf(log.sql.Int, "max(r.ended_ns)"), "WHERE "+allOf(log.sql.scopeConditions(a.scope))+" GROUP BY "+keys)
	err = log.Query(ctx, query, []any{&id, &alias, &at}, func() error {
		switch l := lasts[id]; {
		case l == nil || alias == "" || at < l.at:
		case at > l.at:
			l.at, l.names = at, []string{alias}
		default:
			l.names = append(l.names, alias)
		}
		return nil
	})
	ties = make(map[int64][]string)
	for id, l := range lasts {
		if len(l.names) > 0 {
			a.names[id] = slices.Max(l.names)
		}
		if len(l.names) > 1 {
			ties[l.at] = append(ties[l.at], id)
		}
	}
	return ties, err
}
