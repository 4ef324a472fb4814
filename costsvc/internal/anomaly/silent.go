package anomaly

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/gputoll/gputoll/costsvc/alert"
	"github.com/gputoll/gputoll/costsvc/coverage"
	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
	"github.com/gputoll/gputoll/costsvc/internal/words"
	"github.com/gputoll/gputoll/internal/model/engine"
)

const (
	// minUntraced is the fewest successful calls without an engine's span that are an alert.
	minUntraced = 5
	// A check that begins looks back firstLook for the replicas' names, and it remembers one for nameKept.
	firstLook, nameKept = time.Hour, day
)

var silentFix = "Compare its arguments and OTEL_ variables with those of a replica that traces, and check that it reaches the collector. " + engine.TracingAdvice()

// route is an address that the gateway calls for a pool: one replica, or a balancer before several.
type route struct{ pool, endpoint string }

// poolSpans is what the window shows of a pool.
type poolSpans struct {
	// senders are the replicas that sent a span, and traced the endpoints behind which one did.
	senders, traced map[string]bool
	// orphans are the spans without a call.
	calls, orphans int64
	routes         map[string]*routeCalls
}

type routeCalls struct{ all, untraced int64 }

type silentCheck struct {
	Traffic
	snapshot func() []coverage.PoolState
	recent   window

	// lastSpans has the replicas that were heard behind each route.
	lastSpans map[route]map[string]time.Time
	scrapes   map[string]*scrapes
	raised    map[alert.Labels]bool
}

// Silent raises ReplicaSilent. Calls without an engine's span show that a replica serves, and so do its counters in the snapshots.
func (t Traffic) Silent(snapshot func() []coverage.PoolState) alert.Check {
	c := &silentCheck{Traffic: t, snapshot: snapshot}
	return alert.Check{
		Name: "spans", Every: t.every(), Run: c.run, Forget: func() { c.lastSpans = nil },
		Warmup: map[alert.Name]time.Duration{alert.ReplicaSilent: t.Window + 2*t.every()},
	}
}

func (c *silentCheck) run(ctx context.Context, now time.Time, found *alert.Findings) error {
	ripe := now.Add(-lateness)
	query := requestlog.ReplicaQuery{Span: requestlog.SpanOf(ripe.Add(-c.Window), ripe), Cut: ripe.Add(-c.Window).UnixNano()}
	if c.lastSpans == nil {
		query.Span.From -= int64(firstLook)
	}
	rows, err := c.recent.read(ctx, c.Ledger, query)
	if err != nil {
		return err
	}
	if c.lastSpans == nil {
		c.lastSpans, c.scrapes, c.raised = make(map[route]map[string]time.Time), make(map[string]*scrapes), nil
	}
	pools, raised := c.note(rows, now), make(map[alert.Labels]bool)
	raise := func(labels alert.Labels, summary string) {
		raised[labels] = true
		found.Raise(alert.ReplicaSilent, labels, alert.Warning, summary, silentFix)
	}
	for pool, spans := range pools {
		before := len(raised)
		for endpoint := range spans.routes {
			c.checkRoute(route{pool, endpoint}, spans, now, raise)
		}
		if err := c.checkCounters(ctx, pool, spans, len(raised)-before, now, raise); err != nil {
			return err
		}
		if spans.calls < minUntraced { // an idle night is no recovery
			found.Unknown(alert.ReplicaSilent, alert.Labels{Pool: pool})
			for labels := range c.raised {
				if labels.Pool == pool {
					raised[labels] = true
				}
			}
		}
	}
	c.raised = raised
	return nil
}

// note remembers who sent spans, and returns the window of every pool that exists.
func (c *silentCheck) note(rows []requestlog.ReplicaCounts, now time.Time) map[string]*poolSpans {
	pools := make(map[string]*poolSpans)
	for _, pool := range c.Tariff.Pools {
		if pool.PeriodAt(now) != nil {
			pools[pool.Name] = &poolSpans{senders: map[string]bool{}, traced: map[string]bool{}, routes: map[string]*routeCalls{}}
		}
	}
	for _, row := range rows {
		at := route{c.poolOf(row.Subject, now), row.Endpoint}
		spans := pools[at.pool]
		if spans == nil {
			continue
		}
		if row.Served && row.Gateway && row.Last.After(c.lastSpans[at][row.Replica]) {
			if c.lastSpans[at] == nil {
				c.lastSpans[at] = make(map[string]time.Time)
			}
			c.lastSpans[at][row.Replica] = row.Last
		}
		if !row.Recent {
			continue
		}
		if spans.calls += row.Succeeded; row.Served {
			spans.senders[row.Replica], spans.traced[row.Endpoint] = true, true
		}
		if !row.Gateway {
			spans.orphans += row.Succeeded
			continue
		}
		calls := entry(spans.routes, row.Endpoint)
		if calls.all += row.Succeeded; !row.Served {
			calls.untraced += row.Succeeded
		}
	}
	maps.DeleteFunc(c.lastSpans, func(_ route, names map[string]time.Time) bool {
		maps.DeleteFunc(names, func(_ string, last time.Time) bool { return now.Sub(last) > nameKept })
		return len(names) == 0
	})
	return pools
}

// checkRoute names the replicas that have gone quiet while the calls which they would serve go on.
func (c *silentCheck) checkRoute(at route, spans *poolSpans, now time.Time, raise func(alert.Labels, string)) {
	calls, names := spans.routes[at.endpoint], c.lastSpans[at]
	quiet := slices.DeleteFunc(slices.Sorted(maps.Keys(names)), func(name string) bool { return spans.senders[name] })
	enough := func(labels alert.Labels) bool {
		return calls.untraced >= minUntraced || (calls.untraced > 0 && c.raised[labels])
	}
	evidence := fmt.Sprintf("%d of %d successful calls to %s have no engine span in the last %s.", calls.untraced, calls.all, cmp.Or(at.endpoint, "the pool"), words.Brief(c.Window))
	raiseByName := func() {
		for _, name := range quiet {
			if labels := (alert.Labels{Pool: at.pool, Replica: name}); enough(labels) {
				raise(labels, fmt.Sprintf("Replica %s of pool %s, or what replaced it, serves and has sent no span for %s. %s", name, at.pool, words.Brief(now.Sub(names[name])), evidence))
			}
		}
	}
	if !spans.traced[at.endpoint] {
		labels := alert.Labels{Pool: at.pool, Target: at.endpoint}
		// Engines that have never traced are a choice, and spans that miss their calls have their own alert.
		neverHeard := at.endpoint != "" && (len(spans.senders) > 0 || c.raised[labels]) && 2*spans.orphans < calls.untraced
		if len(quiet) == 1 {
			raiseByName()
		} else if (len(quiet) > 1 || neverHeard) && enough(labels) {
			raise(labels, fmt.Sprintf("What serves at %s in pool %s sends no spans. %s", cmp.Or(at.endpoint, "an unknown address"), at.pool, evidence))
		}
		return
	}
	// Behind a balancer, the untraced calls say how many replicas are silent. Any more were scaled away.
	silent := int(math.Round(float64(calls.untraced) / float64(max(calls.all-calls.untraced, 1)) * float64(max(len(names)-len(quiet), 1))))
	known := slices.ContainsFunc(quiet, func(name string) bool { return c.raised[alert.Labels{Pool: at.pool, Replica: name}] })
	switch {
	case calls.untraced > 0 && (len(quiet) <= silent || (known && len(quiet) == 1)):
		raiseByName()
	case silent == 0 && calls.all >= minUntraced*int64(len(names)):
		maps.DeleteFunc(names, func(name string, _ time.Time) bool { return !spans.senders[name] })
	}
}
