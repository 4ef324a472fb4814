package forwardexporter

import (
	"context"
	"errors"
	"sync"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/exporter"
	"go.opentelemetry.io/collector/exporter/exporterhelper"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/gputoll/gputoll/extensions/edgesextension"
	"github.com/gputoll/gputoll/internal/disk/diskspace"
)

// maxItemBytes bounds a queue item of several spans, so that a request fits the timeout and the usual body limits.
const maxItemBytes = 2 << 20

// forwarder fills the queue.
type forwarder struct {
	queue   exporter.Traces
	sender  *sender
	free    diskspace.Gauge
	minFree int64

	stop    context.CancelFunc
	beating sync.WaitGroup
}

// Capabilities is not the queue's, whose batcher claims to change spans that it only sees encoded.
func (*forwarder) Capabilities() consumer.Capabilities { return consumer.Capabilities{} }

func (f *forwarder) Start(ctx context.Context, host component.Host) error {
	if err := f.queue.Start(ctx, host); err != nil {
		return err
	}
	ctx, f.stop = context.WithCancel(context.WithoutCancel(ctx))
	f.beating.Go(func() { f.beat(ctx) })
	return nil
}

func (f *forwarder) Shutdown(ctx context.Context) error {
	if f.stop != nil {
		f.stop()
		f.beating.Wait()
	}
	f.sender.cutoff.Begin()
	return f.queue.Shutdown(ctx)
}

// beat sends heartbeats through the queue, so that each proves that all before it has been delivered.
// They also wake the queue after a full disk, when exporterhelper would count its failed writes against it for ever.
func (f *forwarder) beat(ctx context.Context) {
	ticker := time.NewTicker(edgesextension.Heartbeat)
	defer ticker.Stop()
	for {
		// During an outage they would only pile up.
		if !f.sender.failing.Load() {
			_ = f.queue.ConsumeTraces(ctx, ptrace.NewTraces()) // another follows
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

// ConsumeTraces never refuses: only the usage branch may push back on a sender.
func (f *forwarder) ConsumeTraces(ctx context.Context, td ptrace.Traces) error {
	if f.minFree > 0 && f.free() < f.minFree {
		f.sender.drops.count(ctx, reasonDiskLow, td.SpanCount())
	} else {
		f.enqueue(ctx, td)
	}
	return nil
}

func (f *forwarder) enqueue(ctx context.Context, td ptrace.Traces) {
	spans := td.SpanCount()
	if spans > 1 && proto.TracesSize(td) > maxItemBytes {
		for _, half := range halves(td) {
			f.enqueue(ctx, half)
		}
		return
	}
	if err := f.queue.ConsumeTraces(ctx, td); errors.Is(err, exporterhelper.ErrQueueIsFull) {
		f.sender.drops.count(ctx, reasonQueueFull, spans)
	} else if err != nil {
		f.sender.drops.count(ctx, reasonNotQueued, spans)
	}
}
