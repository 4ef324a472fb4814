package requestlog

import (
	"context"
	"fmt"
	"strconv"
	"strings"
)

// Timed says which of a request's phases are known.
type Timed int64

// The degrees.
const (
	OnlyDuration Timed = iota
	// OnlyFirstToken may have the queue too.
	OnlyFirstToken
	AllPhases
)

// ProfileQuery adds up a sample of about Size calls, in equal slices of the selection's span.
type ProfileQuery struct {
	Selection
	Slices, Size int64
}

// Profile adds up the calls that are alike in one slice.
type Profile struct {
	Slice int64
	// OneIn is how many calls each of these stands for.
	OneIn int64
	// Selected is 1 for the calls that pass the filters and thresholds.
	Selected                                  int64
	Team, TeamAlias, Model, Replica, Endpoint string
	Status, ErrorType                         string
	Timed                                     Timed

	Calls, Failed         int64
	Input, Cached, Output int64
	// These are microseconds.
	Duration, Queue, FirstToken, Prefill, Decode int64
}

// Profiles also visits what the filters leave out, because it shares the engines. The scope holds. The profile is used again.
func (l *Log) Profiles(ctx context.Context, query ProfileQuery, visit func(*Profile)) error {
	p, err := l.plan(ctx, query.Selection, needs{grain: ByRequest})
	if err != nil || p.Span.isEmpty() {
		return err
	}
	var row Profile
	selected := allOf(p.requestConditions())
	p.Filters, p.Thresholds, p.buckets = nil, nil, nil // so that none narrows what is read
	tail := "WHERE " + allOf(append(l.sql.scopeConditions(p.Scope), isRequest))
	if row.OneIn, err = l.sampleRate(ctx, p, tail, query.Size); err != nil {
		return err
	}
	var s selectList
	var destinations []any
	var keys []string
	add := func(into any, sql string) {
		if _, isNumber := into.(*int64); isNumber {
			sql = fmt.Sprintf(l.sql.Int, sql)
		}
		s.add("c"+strconv.Itoa(len(s)), "%s", sql)
		destinations = append(destinations, into)
	}
	key := func(into any, sql string) {
		keys = append(keys, "c"+strconv.Itoa(len(s)))
		add(into, sql)
	}
	key(&row.Slice, fmt.Sprintf("(r.ended_ns - %d) / %d", query.Span.From, (query.Span.To-query.Span.From)/query.Slices+1))
	key(&row.Selected, "CASE WHEN "+selected+" THEN 1 ELSE 0 END")
	key(&row.Team, column("team"))
	key(&row.Model, column("model"))
	key(&row.Replica, Named("replica").expression())
	key(&row.Endpoint, column("endpoint"))
	key(&row.Status, column("status"))
	key(&row.ErrorType, column("error_type"))
	key((*int64)(&row.Timed), fmt.Sprintf("CASE WHEN r.prefill_ns > 0 OR r.decode_ns > 0 THEN %d WHEN r.first_token_ns > 0 THEN %d ELSE %d END", AllPhases, OnlyFirstToken, OnlyDuration))
	add(&row.TeamAlias, "max(r.team_alias)")
	add(&row.Calls, "count(*)")
	add(&row.Failed, "sum(r.failed)")
	add(&row.Input, "sum(r.input_tokens + r.other_input_tokens)")
	add(&row.Cached, "sum(r.cached_tokens + r.other_cached_tokens)")
	add(&row.Output, "sum(r.output_tokens + r.other_output_tokens)")
	add(&row.Duration, "sum((r.ended_ns - r.started_ns) / 1000)")
	add(&row.Queue, "sum(r.queue_ns / 1000)")
	add(&row.FirstToken, "sum(r.first_token_ns / 1000)")
	add(&row.Prefill, "sum(r.prefill_ns / 1000)")
	add(&row.Decode, "sum(r.decode_ns / 1000)")

	sql := union([]string{p.sampled(row.OneIn)}, "SELECT "+strings.Join(s, ", "), tail+" GROUP BY "+strings.Join(keys, ", "))
	return l.Query(ctx, sql, destinations, func() error { visit(&row); return nil })
}

// Consumer is one key or session.
type Consumer struct {
	ID, Alias        string
	Requests, Tokens int64
}

// TopConsumers returns the values of a text field that used the most tokens, as estimated from one in so many requests.
func (l *Log) TopConsumers(ctx context.Context, selection Selection, oneIn int64, field *Field, limit int) (top []Consumer, err error) {
	p, err := l.plan(ctx, selection, needs{grain: ByRequest})
	if err != nil || p.Span.isEmpty() {
		return nil, err
	}
	alias := l.sql.Text("")
	if field.alias != "" {
		alias = "max(" + column(field.alias) + ")"
	}
	head := fmt.Sprintf("SELECT %s AS consumer, %s, %s, sum(r.input_tokens + r.output_tokens + r.other_input_tokens + r.other_output_tokens) AS used",
		column(field.Column), alias, fmt.Sprintf(l.sql.Int, "count(*)"))
	tail := fmt.Sprintf("WHERE %s GROUP BY consumer ORDER BY used DESC, consumer LIMIT %d", allOf(append(p.requestConditions(), isRequest, column(field.Column)+" <> ''")), limit)
	var row Consumer
	err = l.Query(ctx, union([]string{p.sampled(oneIn)}, head, tail), []any{&row.ID, &row.Alias, &row.Requests, &row.Tokens}, func() error {
		top = append(top, Consumer{row.ID, row.Alias, oneIn * row.Requests, oneIn * row.Tokens})
		return nil
	})
	return top, err
}
