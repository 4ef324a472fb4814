package correlateprocessor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.uber.org/zap"

	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/processors/internal/screen"
)

// batchBytes is the size at which a release is cut between traces. It bounds what a crash can repeat.
const batchBytes = 1 << 20

// sweep releases what is due. The state is locked only while it is read or
// changed, so senders do not wait for spans to be read back or for the next stage.
func (c *correlator) sweep(ctx context.Context) error {
	c.sweeping.Lock()
	defer c.sweeping.Unlock()
	now := time.Now()
	// Waiting counts only up to the time before which no span is still in an edge's queue.
	caughtUp := now
	if c.edges != nil {
		caughtUp = c.edges.CaughtUpTo(ctx, now)
	} else if c.logTime != nil {
		caughtUp = c.logTime.swept
	}

	c.mu.Lock()
	if c.held.size.exceeds(c.limit()) {
		c.wakeAll(ctx)
		c.telemetry.LlmCorrelateEarlyTraces.Add(ctx, int64(c.held.makeRoom(c.limit())))
	}
	c.wakeIf(ctx, func(p parkedTrace) bool { return caughtUp.Sub(p.since()) >= c.config.MaxCallDuration })
	releases, err := c.plan(caughtUp)
	c.mu.Unlock()

	for len(releases) > 0 && err == nil {
		count, size := 0, 0
		for ; count < len(releases) && size < batchBytes; count++ {
			size += releases[count].bytes()
		}
		if err = c.release(ctx, releases[:count], now); err == nil {
			clear(releases[:count])
			releases = releases[count:]
		}
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	c.stalled = err != nil
	for _, release := range releases {
		for _, out := range release.spans {
			out.span.stage, out.span.trace.revisit = stageWaiting, caughtUp
		}
	}
	c.seen.age(now, c.config.MaxCallDuration, c.config.seenBytes())
	c.telemetry.LlmCorrelateForgottenCalls.Add(ctx, c.memory.forget(now.Add(-c.config.MaxCallDuration), c.config.rememberedBytes()))
	defer c.recordHeld(ctx)
	if tidyErr := errors.Join(c.tidy(ctx, now), c.park(caughtUp, now)); tidyErr != nil {
		c.logger.Warn("Could not tidy the log", zap.Error(tidyErr))
	}
	return err
}

// release hands spans to the next stage, and lets go of them only once it has accepted them.
func (c *correlator) release(ctx context.Context, releases []*traceRelease, now time.Time) error {
	var all, exported []*heldSpan
	var calls []*dueCall
	type placed struct {
		out       *spanRelease
		continued bool
	}
	places := make(map[*heldSpan]placed)
	rules := make(map[string]int64)
	var merged int
	var droppedCalls, droppedSpans int64
	outline := ptrace.NewSpan()
	for _, release := range releases {
		release.shareCallers()
		var dropped int64
		if c.sampler != nil {
			dropped = release.droppedCalls(c.sampler, outline)
			droppedCalls += dropped
		}
		for i := range release.spans {
			out := &release.spans[i]
			switch all = append(all, out.span); {
			case out.duplicate:
				merged++
			case dropped > 0:
				droppedSpans++
			default:
				exported, places[out.span] = append(exported, out.span), placed{out, release.continued}
			}
			if out.span.role() == attr.RoleEngine {
				rules[string(out.due.request.Rule)]++
			}
		}
		calls = append(calls, release.calls...)
	}

	outcome := outcomeReleased
	td, err := c.load(exported)
	if err == nil && len(exported) > 0 {
		i := 0
		for resource, span := range attr.Spans(td) {
			places[exported[i]].out.readEnvironment(resource, span)
			i++
		}
		i = 0
		for _, span := range attr.Spans(td) {
			place := places[exported[i]]
			place.out.rewrite(span, place.continued)
			i++
		}
		if c.config.SamplerFollows {
			ctx = screen.Seek(ctx, &c.sampler)
		}
		err = c.next.ConsumeTraces(ctx, td)
	}
	if consumererror.IsPermanent(err) {
		c.logger.Error("Spans were lost", zap.Int("spans", len(exported)), zap.Error(err))
		outcome = outcomeShed
	} else if err != nil {
		return err
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	records, err := c.journal.release(all, calls, now)
	if err != nil {
		c.logger.Warn("Could not record a release: a crash now would repeat its spans", zap.Error(err))
	}
	c.held.remove(all)
	for _, span := range all {
		if c.seen.add(span.key); span.kind == kindRoot && span.parent.IsEmpty() {
			c.seen.add(endedKey(span.trace.id))
		}
	}
	for i, call := range calls {
		if err == nil {
			c.memory.add(rememberedCall{records[i], now.Sub(c.memory.epoch), call.unfinished}, call.keys)
		} else {
			c.memory.addUnwritten(call.releasedCall, call.keys, now)
		}
	}
	c.count(ctx, outcome, len(exported))
	c.count(ctx, outcomeMerged, merged)
	if droppedSpans > 0 {
		c.count(ctx, outcomeReleased, int(droppedSpans))
		c.sampler.CountDropped(ctx, droppedCalls, droppedSpans)
	}
	for rule, n := range rules {
		c.telemetry.LlmCorrelateEngineSpans.Add(ctx, n, metric.WithAttributes(attribute.String("rule", rule)))
	}
	return nil
}

// load reads spans back from the log. What cannot be read now will not become readable.
func (c *correlator) load(spans []*heldSpan) (ptrace.Traces, error) {
	batch, err := readBatch(c.journal.held, spans)
	if err != nil {
		return ptrace.Traces{}, consumererror.NewPermanent(err)
	}
	td, err := new(ptrace.ProtoUnmarshaler).UnmarshalTraces(batch)
	if err == nil && td.SpanCount() != len(spans) {
		err = fmt.Errorf("the log has %d spans where %d were written", td.SpanCount(), len(spans))
	}
	if err != nil {
		return ptrace.Traces{}, consumererror.NewPermanent(err)
	}
	return td, nil
}
