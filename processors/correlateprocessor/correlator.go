package correlateprocessor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.uber.org/zap"

	"github.com/gputoll/gputoll/extensions/edgesextension"
	"github.com/gputoll/gputoll/internal/disk/diskspace"
	"github.com/gputoll/gputoll/processors/correlateprocessor/internal/metadata"
	"github.com/gputoll/gputoll/processors/internal/screen"
)

// sweepsPerGrace sets how late after its grace a call can be released.
const sweepsPerGrace = 5

type outcome string

const (
	outcomeReleased outcome = "released"
	outcomeRepeated outcome = "repeated"
	outcomeMerged   outcome = "merged"
	outcomeShed     outcome = "shed"
)

type correlator struct {
	config    *Config
	next      consumer.Traces
	logger    *zap.Logger
	telemetry *metadata.TelemetryBuilder
	// edges is nil unless spans come through edge collectors.
	edges *edgesextension.Edges
	// logTime is nil unless this is the correlator of a partition, which sweeps only when told to.
	logTime *logTime

	tempDir string
	free    diskspace.Gauge
	stop    context.CancelFunc
	running sync.WaitGroup

	// sweeping lets one sweep run at a time. It is taken before mu.
	sweeping sync.Mutex
	// sampler is guarded by sweeping. It is nil until one has answered a release.
	sampler screen.Sampler

	mu      sync.Mutex
	journal *journal
	held    *held
	memory  *memory
	seen    seenSet
	// stalled is set while the next stage refuses spans.
	stalled bool
	// unwritable is set while the disk is too full or the log fails, so that this is logged once.
	unwritable bool
}

func (*correlator) Capabilities() consumer.Capabilities { return consumer.Capabilities{} }

func (c *correlator) limit() load { return load{c.config.MaxBytes, c.config.indexBytes()} }

func (c *correlator) Start(ctx context.Context, host component.Host) (err error) {
	if id := c.config.Edges; id != nil {
		if c.edges, _ = host.GetExtensions()[*id].(*edgesextension.Edges); c.edges == nil {
			return fmt.Errorf("edges: %s is not an llm_edges extension of this service", id)
		}
	}
	dir := c.config.Directory
	if dir == "" {
		if c.tempDir, err = os.MkdirTemp("", "llm_correlate"); err != nil {
			return err
		}
		dir = c.tempDir
	}
	c.free = diskspace.Of(dir)
	if err := c.recover(dir, time.Now()); err != nil {
		return fmt.Errorf("open the log: %w", err)
	}
	if damaged := c.journal.held.Damaged; damaged > 0 {
		c.logger.Warn("Skipped damaged records in the log", zap.Int("stretches", damaged), zap.String("directory", dir))
	}
	c.telemetry.LlmCorrelateDamagedRecords.Add(ctx, int64(c.journal.held.Damaged))
	c.telemetry.LlmCorrelateReceivedSpans.Add(ctx, c.held.spans)
	c.count(ctx, outcomeShed, 0)
	c.recordHeld(ctx)

	ctx, c.stop = context.WithCancel(context.WithoutCancel(ctx))
	if c.logTime == nil {
		c.running.Go(func() { c.run(ctx) })
	}
	return nil
}

func (c *correlator) run(ctx context.Context) {
	ticker := time.NewTicker(c.config.Grace / sweepsPerGrace)
	defer ticker.Stop()
	var failing bool
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		err := c.sweep(context.WithoutCancel(ctx))
		if err != nil && !failing {
			c.logger.Warn("The next stage refuses spans: they wait in the log, up to max_bytes", zap.Error(err))
		}
		failing = err != nil
	}
}

// Shutdown leaves unfinished calls in the log, so that a restart does not cut them in two.
func (c *correlator) Shutdown(ctx context.Context) (err error) {
	if c.stop == nil {
		return nil
	}
	c.stop()
	c.stop = nil
	c.running.Wait()
	if c.tempDir != "" {
		c.wakeAll(ctx)
		for _, trace := range c.held.traces {
			trace.early = true
		}
		err = errors.Join(c.sweep(ctx), os.RemoveAll(c.tempDir))
	}
	c.telemetry.Shutdown()
	return errors.Join(err, c.journal.held.Close(), c.journal.released.Close())
}

// ConsumeTraces never refuses: only the usage branch may push back on a sender.
func (c *correlator) ConsumeTraces(ctx context.Context, td ptrace.Traces) error {
	if td.SpanCount() == 0 {
		return nil
	}
	batch, err := new(ptrace.ProtoMarshaler).MarshalTraces(td)
	if err != nil {
		return err
	}
	now := time.Now()
	arrived := now
	if c.edges != nil {
		arrived = edgesextension.Received(ctx, now)
	} else if c.logTime != nil {
		arrived = c.logTime.arrived
	}
	if full := c.hold(ctx, describe(td, batch, arrived), batch, now); full {
		// A failure leaves the stalled flag set, and the next tick reports it.
		_ = c.sweep(context.WithoutCancel(ctx))
	}
	return nil
}

// hold logs and indexes a batch, and reports whether room must be made.
func (c *correlator) hold(ctx context.Context, arrivals []arrival, batch []byte, now time.Time) (full bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.telemetry.LlmCorrelateReceivedSpans.Add(ctx, int64(len(arrivals)))
	for _, a := range arrivals {
		c.wake(ctx, a.trace)
	}
	if !slices.ContainsFunc(arrivals, func(a arrival) bool { return !c.held.has(a) && !c.seen.has(a.span.key) }) {
		c.count(ctx, outcomeRepeated, len(arrivals))
		return false
	}
	if c.stalled && c.held.size.exceeds(c.limit()) {
		c.count(ctx, outcomeShed, len(arrivals))
		return false
	}
	if c.config.MinFreeBytes > 0 && c.free() < c.config.MinFreeBytes {
		c.shedUnwritten(ctx, len(arrivals), errDiskLow)
		return false
	}
	at, err := c.journal.hold(batch, now)
	if err != nil {
		c.shedUnwritten(ctx, len(arrivals), err)
		return false
	}
	if c.unwritable {
		c.unwritable = false
		c.logger.Info("The log takes spans again")
	}
	before := c.held.spans
	// In a pass of their own, these lookups wait for memory side by side.
	for _, a := range slices.DeleteFunc(arrivals, func(a arrival) bool { return c.seen.has(a.span.key) }) {
		if !c.held.has(a) {
			c.held.add(a, at, a.span.arrived.Add(c.config.Grace))
		}
	}
	c.count(ctx, outcomeRepeated, len(arrivals)-int(c.held.spans-before))
	c.recordHeld(ctx)
	return c.held.size.exceeds(c.limit())
}

var errDiskLow = errors.New("less than min_free_bytes is free, and that is left to metering")

func (c *correlator) shedUnwritten(ctx context.Context, spans int, why error) {
	if !c.unwritable {
		c.unwritable = true
		c.logger.Error("Cannot write to the log: spans are shed", zap.Error(why))
	}
	c.count(ctx, outcomeShed, spans)
}

func (c *correlator) count(ctx context.Context, what outcome, spans int) {
	c.telemetry.LlmCorrelateSpans.Add(ctx, int64(spans), metric.WithAttributes(attribute.String("outcome", string(what))))
}

func (c *correlator) recordHeld(ctx context.Context) {
	c.telemetry.LlmCorrelateHeldSpans.Record(ctx, c.held.spans)
	c.telemetry.LlmCorrelateHeldSize.Record(ctx, c.held.size.disk)
}
