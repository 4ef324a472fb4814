package explore

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/shopspring/decimal"

	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
	"github.com/gputoll/gputoll/internal/transport/costapi"
)

// SeriesQuery asks for a selection over time.
type SeriesQuery struct {
	requestlog.Selection
	// Step is one of StepNames, or "".
	Step string
	// Group is "" for one line. Of its values in the order of Rank, Limit get a line, from Offset on.
	Group, Rank   string
	Offset, Limit int
	Latency       bool
	// Estimate allows sums from a sample, where exact ones would take seconds.
	Estimate bool
}

// Ranks are the orders of groups. Each has the highest first, and a latency's is by p95.
var Ranks = []string{"cost", "requests", "failed_attempts", "tokens", "duration", "first_token", "queue"}

// Series returns all but the currency.
func Series(ctx context.Context, log *requestlog.Log, q SeriesQuery) (*costapi.Series, error) {
	kept, notes, err := retained(ctx, log, q.Selection)
	if err != nil {
		return nil, err
	}
	var groups []string
	if q.Group != "" {
		groups = []string{q.Group}
	}
	var least time.Duration
	if kept.Span != q.Span && q.Expires(groups...) && kept.Span.From < kept.Span.To {
		q.Selection, notes = kept, append(notes, "This grouping or filter needs single requests too, so the series begins there.")
	} else if kept.Span != q.Span {
		least = requestlog.Quarter
	}
	steps, err := stepsOf(q.Selection, q.Step, least)
	if err != nil {
		return nil, err
	}
	answer := &costapi.Series{
		Steps: steps.Steps, GroupBy: q.Group, Offset: q.Offset, Lines: []costapi.Line{}, LatencyFrom: time.Unix(0, kept.Span.From).In(q.Timeline.Zone), Notes: notes,
	}
	oneIn, err := q.estimateRate(ctx, log)
	if answer.SumsOneIn = oneIn; err != nil {
		return nil, err
	}
	size := int64(sampleSize)
	if oneIn > 1 {
		size /= 2 // the sums take their share of the time
		answer.Notes = append(answer.Notes, fmt.Sprintf("Costs and counts are estimates from 1 in %d requests, and small groups may be missing. The CSV is exact.", oneIn))
	}
	// The sample is read beside the sums, unless it decides their order.
	var seen latencies
	var sampleErr error
	var sampling sync.WaitGroup
	defer sampling.Wait()
	byLatency := slices.Contains(requestlog.Latencies, requestlog.Measure(q.Rank))
	if q.Latency || byLatency {
		sampling.Go(func() { seen, sampleErr = readLatencies(ctx, log, kept, q.Group, size) })
	}
	ranked, err := rank(ctx, log, q, oneIn, func() map[string]int64 {
		if !byLatency {
			return nil
		}
		sampling.Wait()
		return seen.p95ByLabel(requestlog.Measure(q.Rank))
	})
	if err != nil {
		return nil, err
	}
	answer.Groups = len(ranked)
	shown := ranked[min(q.Offset, len(ranked)):min(q.Offset+q.Limit, len(ranked))]
	values := make([]string, len(shown))
	for i, group := range shown {
		values[i] = group.Labels[0]
	}
	lines, all, err := readLines(ctx, log, q, oneIn, steps, values)
	if sampling.Wait(); err != nil || sampleErr != nil {
		return nil, cmp.Or(err, sampleErr)
	}
	if q.Latency || byLatency {
		answer.Sample, answer.Notes = &seen.sample, append(answer.Notes, sampleNotes("Latencies are", seen.sample)...)
	}
	seen.distribute(steps, values, lines, all)
	for i, group := range shown {
		line := lines[i].finish(steps)
		line.Value, line.Alias = values[i], cmp.Or(group.TeamAlias, group.KeyAlias)
		answer.Lines = append(answer.Lines, line)
	}
	if answer.All = all.finish(steps); len(shown) < len(ranked) {
		answer.Others = new(lines[len(shown)].finish(steps))
	}
	return answer, nil
}

func (q SeriesQuery) estimateRate(ctx context.Context, log *requestlog.Log) (int64, error) {
	switch {
	case !q.Estimate:
		return 1, nil
	case q.Group == "":
		return log.EstimateRate(ctx, q.Selection)
	default:
		return log.EstimateRate(ctx, q.Selection, q.Group)
	}
}

// rank leaves ties in the order of their values, so that pages neither overlap nor skip.
func rank(ctx context.Context, log *requestlog.Log, q SeriesQuery, oneIn int64, p95 func() map[string]int64) ([]*requestlog.Usage, error) {
	if q.Group == "" {
		return nil, nil
	}
	groups, err := log.Usage(ctx, requestlog.UsageQuery{Selection: q.Selection, Groups: []string{q.Group}, OneIn: oneIn})
	weights, slowest := make(map[*requestlog.Usage]decimal.Decimal, len(groups)), p95()
	for _, g := range groups {
		switch q.Rank {
		case "cost":
			weights[g] = g.Cost.Add(g.External)
		case "requests":
			weights[g] = decimal.NewFromInt(g.Requests)
		case "failed_attempts":
			weights[g] = decimal.NewFromInt(g.Failed)
		case "tokens":
			weights[g] = decimal.NewFromInt(g.Tokens.Total())
		default:
			weights[g] = decimal.NewFromInt(slowest[g.Labels[0]])
		}
	}
	slices.SortStableFunc(groups, func(a, b *requestlog.Usage) int {
		return cmp.Or(weights[b].Cmp(weights[a]), cmp.Compare(b.Requests, a.Requests))
	})
	return groups, err
}

// line has a cell for each step.
type line []cell

type cell struct {
	tally
	times distributions
}

// readLines returns a line for each value and one for all other values, and that of all requests.
func readLines(ctx context.Context, log *requestlog.Log, q SeriesQuery, oneIn int64, steps steps, values []string) (lines []line, all line, err error) {
	all = make(line, len(steps.Times))
	for range len(values) + 1 {
		lines = append(lines, make(line, len(steps.Times)))
	}
	if len(steps.Times) == 0 {
		return lines, all, nil
	}
	// A request counts under each of its tags. And where the groups are estimates, their whole need not be one.
	apart := q.Group == "tag" || (q.Group != "" && oneIn > 1)
	query := requestlog.BreakdownQuery{Selection: q.Selection, Step: steps.length, Group: q.Group, Values: values, OneIn: oneIn}
	err = log.Breakdown(ctx, query, func(part requestlog.Part) {
		step, sum := steps.index(part.From.UnixNano()), tallyOf(part)
		if lines[part.Value][step].add(&sum); !apart {
			all[step].add(&sum)
		}
	})
	if err != nil || !apart {
		return lines, all, err
	}
	q.Group = ""
	if oneIn, err = q.estimateRate(ctx, log); err == nil {
		_, all, err = readLines(ctx, log, q, oneIn, steps, nil)
	}
	return lines, all, err
}

func (l line) finish(steps steps) costapi.Line {
	var total cell
	done := costapi.Line{Points: make([]costapi.Point, len(l))}
	for i := range l {
		done.Points[i] = l[i].point(steps.end(i).Sub(steps.Times[i]))
		total.add(&l[i].tally)
		total.times.merge(l[i].times)
	}
	done.Total = total.point(steps.To.Sub(steps.From))
	for i, point := range done.Points {
		// In a sliver at either end of the period, one long request would pass for a peak.
		sliver := len(l) > 2 && steps.end(i).Sub(steps.Times[i]) < steps.length/2
		if point.Load != nil && point.Load.IsPositive() && !sliver && (done.Peak == nil || point.Load.GreaterThan(done.Peak.Load)) {
			done.Peak = &costapi.Peak{Load: *point.Load, At: steps.Times[i]}
		}
	}
	return done
}

func (c *cell) point(length time.Duration) costapi.Point {
	point := costapi.Point{Figures: c.figures(), Percentiles: c.times.percentiles()}
	if point.GPUSeconds != nil && length > 0 {
		point.Load = new(c.gpuSeconds.DivRound(decimal.New(int64(length), -9), decimals))
	}
	return point
}
