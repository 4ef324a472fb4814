package explore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/gputoll/gputoll/costsvc/internal/pastedid"
	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/internal/model/match"
	"github.com/gputoll/gputoll/internal/transport/costapi"
)

const (
	// MaxCalls is the most that a run may have.
	MaxCalls = 200_000
	// maxBars and costliestCalls keep the answer small however long the run is.
	maxBars, costliestCalls = 200, 10

	failed, retried = "failed", "retried"
)

var wasteKinds = []string{string(match.TimedOut), string(match.Abandoned), string(match.FailedAttempt), failed, retried}

// FindRun narrows a selection to the time whose calls are kept, and unless pasted is "", to the id or else the session that it names.
func FindRun(ctx context.Context, log *requestlog.Log, selection requestlog.Selection, pasted string) (requestlog.Selection, error) {
	selection, _, err := retained(ctx, log, selection)
	if err != nil || pasted == "" {
		return selection, err
	}
	errFound := errors.New("found")
	for _, id := range pastedid.Candidates(pasted) {
		byID, bySession := selection, selection
		byID.ID, bySession.Filters = id, append([]requestlog.Filter{{Name: "session", Values: []string{id}}}, selection.Filters...)
		for _, run := range []requestlog.Selection{byID, bySession} {
			err := log.Requests(ctx, requestlog.RequestsQuery{Selection: run, Limit: 1}, func(*match.Request, requestlog.Position) error { return errFound })
			if errors.Is(err, errFound) {
				return run, nil
			} else if err != nil {
				return run, err
			}
		}
	}
	selection.Span.To = selection.Span.From
	return selection, nil
}

// call is what a run keeps of each request.
type call struct {
	start, end, input, output int64
	id, model                 string
	// cost is nil where it is unknown.
	cost   *decimal.Decimal
	wasted bool
}

func (c call) knownCost() decimal.Decimal { return *cmp.Or(c.cost, &decimal.Zero) }

// Run sums up a selection, but for the currency. It also returns the costliest calls, from the top.
func Run(ctx context.Context, log *requestlog.Log, selection requestlog.Selection) (summary costapi.RunSummary, costliest []*match.Request, err error) {
	var calls []call
	var total tally
	var costs []decimal.Decimal
	waste := make([]costapi.RunWaste, len(wasteKinds))
	err = log.Requests(ctx, requestlog.RequestsQuery{Selection: selection}, func(r *match.Request, _ requestlog.Position) error {
		if len(calls) == MaxCalls {
			return requestlog.QueryError(fmt.Sprintf("the run has more than %d calls: narrow it with from and to", MaxCalls))
		}
		basis := selection.Timeline.At(r.End)
		var own tally
		for part, counts := range requestlog.Parts(r) {
			row := &requestlog.Row{Request: *part, Counts: counts, GatewayPriced: pricing.SubjectOf(part).GatewayPriced}
			own.add(new(tallyOf(requestlog.Part{Row: row, From: time.Unix(0, r.End), Basis: basis})))
		}
		total.add(&own)
		c := call{start: r.Start, end: r.End, input: r.Tokens.Input, output: r.Tokens.Output, id: cmp.Or(r.CallID, r.ResponseID, r.Trace.String()), model: r.Model}
		state, cost := requestlog.CostOf(r, basis.Tariff.PriceRequest(r))
		if c.cost = cost; state == pricing.External && basis.ChargesExternal {
			c.cost = own.figures().TotalCost
		}
		c.wasted = addWaste(waste, r, c.cost)
		calls = append(calls, c)
		at, _ := slices.BinarySearchFunc(costs, c.knownCost(), func(have, cost decimal.Decimal) int { return cmp.Or(cost.Cmp(have), -1) })
		if at < costliestCalls && c.knownCost().IsPositive() {
			keep := min(len(costs)+1, costliestCalls)
			costs, costliest = slices.Insert(costs, at, c.knownCost())[:keep], slices.Insert(costliest, at, r)[:keep]
		}
		return nil
	})
	if err != nil {
		return summary, nil, err
	}
	summary = costapi.RunSummary{
		Calls: int64(len(calls)), Total: total.figures(), Timeline: barsOf(calls, selection.Timeline.Zone),
		Waste: slices.DeleteFunc(waste, func(w costapi.RunWaste) bool { return w.Calls == 0 }),
	}
	if len(calls) > 0 {
		start, busy := busyTime(calls)
		summary.Start, summary.End = new(time.Unix(0, start).In(selection.Timeline.Zone)), &summary.Timeline[len(summary.Timeline)-1].End
		summary.DurationSeconds, summary.BusySeconds = summary.End.Sub(*summary.Start).Seconds(), busy.Seconds()
	}
	return summary, costliest, nil
}

// addWaste counts a retried call for the time that it lost. Its cost is that of the attempt that succeeded.
func addWaste(all []costapi.RunWaste, r *match.Request, cost *decimal.Decimal) (wasted bool) {
	kind, seconds := string(r.Waste), r.Duration().Seconds()
	switch {
	case kind != "":
	case r.Status == match.StatusFailed:
		kind = failed
	case r.Retried:
		kind, seconds, cost = retried, *cmp.Or(PhasesOf(r).FailedAttempts, new(0.0)), &decimal.Zero
	}
	i := slices.Index(wasteKinds, kind)
	if i < 0 {
		return false
	}
	w := &all[i]
	if w.Kind, w.Calls, w.Seconds = kind, w.Calls+1, w.Seconds+seconds; cost == nil {
		w.UnknownCalls++
	} else {
		w.Cost = w.Cost.Add(*cost)
	}
	return true
}

// busyTime takes calls in the order of their ends.
func busyTime(calls []call) (start int64, busy time.Duration) {
	start = calls[len(calls)-1].end
	for _, c := range slices.Backward(calls) {
		busy, start = busy+time.Duration(max(0, min(start, c.end)-c.start)), min(start, c.start)
	}
	return start, busy
}

func barsOf(calls []call, zone *time.Location) []costapi.RunBar {
	bars := []costapi.RunBar{}
	for some := range slices.Chunk(calls, max(1, (len(calls)+maxBars-1)/maxBars)) {
		start, _ := busyTime(some)
		dearest := slices.MaxFunc(some, func(a, b call) int { return a.knownCost().Cmp(b.knownCost()) })
		bar := costapi.RunBar{
			Start: time.Unix(0, start).In(zone), End: time.Unix(0, some[len(some)-1].end).In(zone), Calls: int64(len(some)), ID: dearest.id, Model: dearest.model,
		}
		for _, c := range some {
			bar.Cost, bar.InputTokens, bar.OutputTokens = bar.Cost.Add(c.knownCost()), bar.InputTokens+c.input, bar.OutputTokens+c.output
			if c.cost == nil {
				bar.UnknownCalls++
			}
			if c.wasted {
				bar.WastedCalls++
			}
		}
		bars = append(bars, bar)
	}
	return bars
}
