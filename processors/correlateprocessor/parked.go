package correlateprocessor

import (
	"context"
	"slices"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.uber.org/zap"

	"github.com/gputoll/gputoll/internal/disk/seglog"
)

// The first spans of a call wait for as long as it runs. Their trace is parked meanwhile: written
// to the log as a batch of its own, and indexed again from there when something happens to it.

// maxParkedBytes keeps parking from copying prompts.
const maxParkedBytes = 16 << 10

// parkedTrace has no pointers, so it costs the garbage collector nothing.
type parkedTrace struct {
	at            seglog.Position
	length, spans uint32
	// disk and index still count against the limits, so that waking never exceeds them.
	disk, index uint32
	// arrived is when its first span did, in Unix nanoseconds.
	arrived int64
}

func (p parkedTrace) since() time.Time { return time.Unix(0, p.arrived) }

// canPark reports whether only another span or max_call_duration can make the trace due.
func (c *correlator) canPark(trace *heldTrace, now time.Time) bool {
	if trace.early || trace.size.disk > maxParkedBytes || trace.revisit.Sub(now) < 2*c.config.Grace {
		return false
	}
	first, last := arrivalsOf(trace)
	return last.Sub(first) <= c.config.Grace && !trace.revisit.Before(first.Add(c.config.MaxCallDuration)) &&
		!slices.ContainsFunc(trace.spans, (*heldSpan).isSighted)
}

// park takes the time up to which waiting counts, and the present.
func (c *correlator) park(caughtUp, now time.Time) error {
	// Making room wakes them all.
	if c.held.size.exceeds(c.limit().share(1, 2)) || c.unwritable {
		return nil
	}
	var traces []*heldTrace
	for _, trace := range c.held.traces {
		if c.canPark(trace, caughtUp) {
			traces = append(traces, trace)
		}
	}
	for some := range slices.Chunk(traces, 1024) {
		var record []byte // batches in a row are a batch too
		lengths := make([]uint32, len(some))
		for i, trace := range some {
			batch, err := readBatch(c.journal.held, slices.Clone(trace.spans))
			if err != nil {
				return err
			}
			record, lengths[i] = append(record, batch...), uint32(len(batch))
		}
		at, err := c.journal.hold(record, now)
		if err != nil {
			return err
		}
		for i, trace := range some {
			c.held.park(trace, at, lengths[i])
			at.Offset += lengths[i]
		}
	}
	return nil
}

func (h *held) park(trace *heldTrace, at seglog.Position, length uint32) {
	first, _ := arrivalsOf(trace)
	h.parked[trace.id] = parkedTrace{at, length, uint32(len(trace.spans)), uint32(trace.size.disk), uint32(trace.size.index), first.UnixNano()}
	for _, span := range trace.spans {
		h.live[span.at.Segment] -= int64(span.length)
	}
	h.live[at.Segment] += trace.size.disk
	delete(h.traces, trace.id)
}

// wake indexes the trace again if it is parked.
func (c *correlator) wake(ctx context.Context, id pcommon.TraceID) {
	h := c.held
	parked, is := h.parked[id]
	if !is {
		return
	}
	delete(h.parked, id)
	h.spans -= int64(parked.spans)
	h.size = load{h.size.disk - int64(parked.disk), h.size.index - int64(parked.index)}
	h.live[parked.at.Segment] -= int64(parked.disk)

	batch := make([]byte, parked.length)
	var arrivals []arrival
	err := c.journal.held.ReadAt(batch, parked.at)
	if err == nil {
		arrivals, err = describeEncoded(batch, parked.since())
	}
	if err != nil {
		c.logger.Error("Spans were lost", zap.Uint32("spans", parked.spans), zap.Error(err))
		c.count(ctx, outcomeShed, int(parked.spans))
	}
	for _, a := range arrivals {
		h.add(a, parked.at, parked.since().Add(c.config.MaxCallDuration))
	}
}

func (c *correlator) wakeIf(ctx context.Context, chosen func(parkedTrace) bool) {
	for id, parked := range c.held.parked {
		if chosen(parked) {
			c.wake(ctx, id)
		}
	}
}

func (c *correlator) wakeAll(ctx context.Context) {
	c.wakeIf(ctx, func(parkedTrace) bool { return true })
}
