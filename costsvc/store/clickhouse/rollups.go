package clickhouse

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
	"github.com/gputoll/gputoll/costsvc/ledger"
)

// A rollup is a cache of the sums of past hours. Each hour has a stamp of the versions that its quarters had when it was added up.
// A query reads a rollup up to the first hour whose stamp is out of date, and finer rows from there. So a late rollup costs only time.

const (
	hour            = int64(time.Hour)
	quartersPerHour = int64(time.Hour / ledger.Quarter)
)

type rollup struct {
	// kind is stored.
	kind      int
	grain     requestlog.Grain
	anonymous bool
}

var (
	hoursByTeam, hoursByKey = rollup{0, requestlog.ByTeam, false}, rollup{1, requestlog.ByKey, false}
	hoursByOutcome          = rollup{2, requestlog.ByOutcome, false}
	anonymousHours          = rollup{3, requestlog.ByOutcome, true}

	// rollups are in the order in which they are made. Where the last is up to date, all are.
	rollups = []rollup{hoursByTeam, hoursByKey, hoursByOutcome, anonymousHours}
)

func (r rollup) keys() []*requestlog.Field {
	return requestlog.Where(func(f *requestlog.Field) bool {
		return !f.Summed && f.Grain <= r.grain && (!r.anonymous || f.IsAnonymous())
	})
}

func (r rollup) fields() []*requestlog.Field { return slices.Concat(r.keys(), requestlog.Sums) }

// finer selects what the rollup adds up, in whole hours and from a time on that is given as SQL.
func (r rollup) finer(span requestlog.Span, from string, guard guard) string {
	if r.grain == requestlog.ByOutcome {
		return requestsOfMarkers(allRequests, span, "ended_ns >= "+from) + " AND ended_ns >= " + from + " AND " + guard.requests()
	}
	return quarterTotals(ledger.Grain(r.grain), fmt.Sprintf("%s AND quarter >= intDiv(%s, %d) AND %s", quartersIn(span), from, ledger.Quarter, guard.quarters()))
}

func quartersIn(span requestlog.Span) string {
	return fmt.Sprintf("quarter >= %d AND quarter < %d", span.From/int64(ledger.Quarter), span.To/int64(ledger.Quarter))
}

func (r rollup) hoursIn(span requestlog.Span) string {
	return fmt.Sprintf("kind = %d AND hour >= %d AND hour < %d", r.kind, span.From/hour, span.To/hour)
}

// quarterStamps selects a stamp for each quarter. That of an hour is their XOR.
func quarterStamps(span requestlog.Span) string {
	return fmt.Sprintf("SELECT intDiv(quarter, %d) AS hour, cityHash64(quarter, pass) AS stamp FROM gputoll_totals FINAL WHERE grain = 0 AND %s", quartersPerHour, quartersIn(span))
}

func (r rollup) staleHours(span requestlog.Span) string {
	return fmt.Sprintf("SELECT hour FROM (%s UNION ALL SELECT hour, stamp FROM gputoll_rollups FINAL WHERE %s) GROUP BY hour HAVING groupBitXor(stamp) != 0",
		quarterStamps(span), r.hoursIn(span))
}

func (r rollup) within(span requestlog.Span, guard guard) string {
	// For a short span, planning the rest would take longer than it saves.
	if hours := (span.To - span.From) / hour; hours <= 1 || (hours <= 48 && r.grain < requestlog.ByOutcome) {
		return r.finer(span, "0", guard)
	}
	// The server works a scalar out once for a statement. The finer rows come first, so that it has done so before it opens the rollup.
	stale := fmt.Sprintf("assumeNotNull((SELECT ifNull(minOrNull(hour), %d) * %d FROM (%s)))", span.To/hour, hour, r.staleHours(span))
	return fmt.Sprintf("SELECT ended_ns, %s FROM (%s) UNION ALL %s", requestlog.List(`"%"`, r.fields()), r.finer(span, stale, guard),
		unnested("gputoll_rollups", fmt.Sprintf("hour * %d", hour), r.fields(), fmt.Sprintf("%s AND hour < intDiv(%s, %d)", r.hoursIn(span), stale, hour)))
}

func (r rollup) table(since int64, guard guard) requestlog.Table {
	return requestlog.Table{Grain: r.grain, Width: time.Hour, Since: since, Anonymous: r.anonymous, Select: func(span requestlog.Span) string { return r.within(span, guard) }}
}

// rollupSchedule spares most passes the search for stale hours.
type rollupSchedule struct {
	sync.Mutex
	// horizon is the time before which all hours were up to date at the last search.
	horizon int64
	next    time.Time
}

// rollUpIfDue does so when an hour has ended, and for late requests in at most a twentieth of the time.
// It is part of a pass, like all else that copies what Erase removes, but does not fail one.
func (d *Database) rollUpIfDue(ctx context.Context, latest ledger.Bucket) {
	if !d.schedule.TryLock() {
		return
	}
	defer d.schedule.Unlock()
	began := time.Now()
	horizon := (min(latest.Start(), began.UnixNano()) - int64(ledger.Quarter)) / hour * hour
	if horizon <= d.schedule.horizon && began.Before(d.schedule.next) {
		return
	}
	done, err := d.rollUp(ctx, horizon)
	if err != nil && ctx.Err() == nil {
		slog.WarnContext(ctx, "Past hours were not added up, so questions about long periods take longer", "error", err)
	}
	d.schedule.horizon, d.schedule.next = max(d.schedule.horizon, horizon), time.Now().Add(max(time.Minute, 20*time.Since(began)))
	if err == nil && !done {
		d.schedule.next = time.Now().Add(time.Since(began))
	}
}

// stampedHour is an hour with the stamp that it had before its rows were read.
type stampedHour struct {
	hour  int64
	stamp uint64
}

// rollUp brings the oldest stale hours before a time up to date, and stops after a few seconds.
func (d *Database) rollUp(ctx context.Context, before int64) (done bool, err error) {
	const requestsAtOnce, hoursAtOnce, patience = 1_000_000, 1000, 5 * time.Second
	began := time.Now()
	state, err := d.order.State(ctx)
	if err != nil {
		return false, err
	}
	span := requestlog.Span{From: (state.Pruned.Start() + hour - 1) / hour * hour, To: before}
	var batches [][]stampedHour
	var stale stampedHour
	var requests, held int64
	query := fmt.Sprintf(`SELECT intDiv(quarter, %d) AS stale, groupBitXor(cityHash64(quarter, pass)), sum(arraySum(totals.requests)) FROM gputoll_totals FINAL
		WHERE grain = 0 AND %s AND stale IN (%s) GROUP BY stale ORDER BY stale`, quartersPerHour, quartersIn(span), rollups[len(rollups)-1].staleHours(span))
	err = d.eachRow(ctx, query, nil, []any{&stale.hour, &stale.stamp, &requests}, func() error {
		// A batch reads all requests from its first hour to its last, and writes to few partitions.
		if held += requests; batches == nil || held > requestsAtOnce || stale.hour-batches[len(batches)-1][0].hour >= hoursAtOnce {
			batches, held = append(batches, nil), requests
		}
		batches[len(batches)-1] = append(batches[len(batches)-1], stale)
		return nil
	})
	for ; err == nil && len(batches) > 0 && time.Since(began) < patience; batches = batches[1:] {
		err = d.replaceHours(ctx, batches[0], state.Witnesses)
	}
	return len(batches) == 0, err
}

// replaceHours takes them in order. The rows never leave the server.
func (d *Database) replaceHours(ctx context.Context, hours []stampedHour, guard guard) error {
	version, err := d.order.Next(ctx)
	if err != nil {
		return err
	}
	var numbers []int64
	var stamps []string
	var all uint64
	for _, h := range hours {
		numbers, stamps, all = append(numbers, h.hour), append(stamps, fmt.Sprintf("(%d, toUInt64(%d))", h.hour, h.stamp)), all^h.stamp
	}
	span := requestlog.Span{From: numbers[0] * hour, To: (numbers[len(numbers)-1] + 1) * hour}
	// A server that has other versions of the quarters than were stamped writes nothing.
	unchanged := fmt.Sprintf("(SELECT groupBitXor(stamp) FROM (%s) WHERE hour IN %s) = %d", quarterStamps(span), list(numbers), all)
	for _, r := range rollups {
		source := r.finer(span, "0", guard)
		switch r {
		case anonymousHours:
			source = hoursByOutcome.within(span, guard)
		case hoursByOutcome:
			source = requestsOfMarkers(allRequests, span, fmt.Sprintf("intDiv(ended_ns, %d) IN %s", hour, list(numbers))) + " AND " + guard.requests()
		}
		sums := fmt.Sprintf("SELECT intDiv(ended_ns, %d) AS hour, %s, %s FROM (%s) AS r WHERE hour IN %s GROUP BY hour, %[2]s",
			hour, requestlog.List(`"%"`, r.keys()), requestlog.List(`sum(r."%") AS "%"`, requestlog.Sums), source, list(numbers))
		// The join gives an hour that has lost all its requests an empty row.
		statement := fmt.Sprintf(`INSERT INTO gputoll_rollups (kind, hour, pass, stamp, %s) SELECT %d, stamped.hour, %d, stamped.stamp, %s
			FROM (SELECT hour, %s FROM (%s) GROUP BY hour) AS sums
			RIGHT JOIN (SELECT toInt64(pair.1) AS hour, pair.2 AS stamp FROM (SELECT arrayJoin([%s]) AS pair)) AS stamped ON sums.hour = stamped.hour WHERE %s`,
			requestlog.List("`totals.%`", r.fields()), r.kind, version, requestlog.List("all_%", r.fields()),
			requestlog.List(`groupArray("%") AS all_%`, r.fields()), sums, strings.Join(stamps, ", "), unchanged)
		if err := withCancelGrace(ctx, func(ctx context.Context) error { return d.conn.Exec(ctx, statement) }); err != nil {
			return err
		}
	}
	return nil
}
