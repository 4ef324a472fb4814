// Package edgequeue is the disk queue between an edge collector and whatever takes its spans.
// It never refuses a sender, outlasts any refusal, keeps the order, and says when each span was received.
package edgequeue

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/config/configoptional"
	"go.opentelemetry.io/collector/config/configretry"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/exporter"
	"go.opentelemetry.io/collector/exporter/exporterhelper"
	"go.opentelemetry.io/collector/exporter/exporterhelper/xexporterhelper"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/gputoll/gputoll/internal/disk/diskspace"
	"github.com/gputoll/gputoll/internal/transport/stopping"
)

const (
	// maxItemBytes bounds a queue item of several spans, so that a request fits the timeout and the usual body limits.
	maxItemBytes = 2 << 20
	heartbeat    = time.Second
)

// Reason says why spans were dropped.
type Reason string

// The queue's own reasons.
const (
	ReasonQueueFull Reason = "queue_full"
	ReasonDiskLow   Reason = "disk_low"
	ReasonNotQueued Reason = "not_queued"
)

// Settings are the keys that the exporters share.
type Settings struct {
	Queue        configoptional.Optional[exporterhelper.QueueBatchConfig]
	Retry        configretry.BackOffConfig
	MinFreeBytes int64
	Directory    string
}

// Validate refuses settings that would lose spans, reorder them or stop the metering.
func (s Settings) Validate() error {
	switch queue := s.Queue.Get(); {
	case queue == nil || queue.StorageID == nil:
		return errors.New("sending_queue.storage must be set")
	case queue.BlockOnOverflow:
		return errors.New("sending_queue.block_on_overflow would let a full trace queue stop the metering")
	case queue.NumConsumers != 1:
		return errors.New("sending_queue.num_consumers must be 1, because the trace collector relies on the order")
	case !s.Retry.Enabled || s.Retry.MaxElapsedTime != 0:
		return errors.New("retry_on_failure must be enabled, without a max_elapsed_time: sending_queue.queue_size is the limit")
	case s.MinFreeBytes < 0:
		return errors.New("min_free_bytes must not be negative")
	case s.MinFreeBytes > 0 && s.Directory == "":
		return errors.New("min_free_bytes needs the directory of the queue's storage")
	}
	return nil
}

// Sender empties the queue.
type Sender struct {
	Start    component.StartFunc
	Shutdown component.ShutdownFunc
	// Send gets the same batch again after an error.
	Send    func(context.Context, *Batch) error
	Dropped func(ctx context.Context, why Reason, spans int)
}

// EdgeName is new for each run, because two edges under one name would hide the slower one.
func EdgeName() string {
	host, _ := os.Hostname() // it only helps a reader of the log
	return host + "/" + rand.Text()[:8]
}

// forwarder fills the queue.
type forwarder struct {
	Settings
	Sender
	queue  exporter.Traces
	free   diskspace.Gauge
	cutoff *stopping.Cutoff
	// failing is set while a batch is being retried.
	failing atomic.Bool

	stop    context.CancelFunc
	beating sync.WaitGroup
}

// New returns an exporter that queues spans for the sender.
func New(ctx context.Context, set exporter.Settings, settings Settings, sender Sender) (_ exporter.Traces, err error) {
	f := &forwarder{Settings: settings, Sender: sender, free: diskspace.Of(settings.Directory), cutoff: stopping.NewCutoff()}
	set.Logger = stopping.Logger(set.Logger, settings.Queue.Get(), settings.Retry)
	f.queue, err = xexporterhelper.NewTracesRequest(ctx, set, newBatch, stopping.Marked(f.send),
		exporterhelper.WithStart(sender.Start),
		exporterhelper.WithShutdown(sender.Shutdown),
		exporterhelper.WithCapabilities(consumer.Capabilities{}),
		exporterhelper.WithTimeout(exporterhelper.TimeoutConfig{}), // the sender has its own
		exporterhelper.WithRetry(settings.Retry),
		xexporterhelper.WithQueueBatch(settings.Queue, xexporterhelper.QueueBatchSettings{Encoding: queueEncoding{}}),
	)
	return f, err
}

func (f *forwarder) send(ctx context.Context, request xexporterhelper.Request) error {
	ctx, release := f.cutoff.Bind(ctx)
	defer release()
	err := f.Send(ctx, request.(*Batch))
	f.failing.Store(err != nil)
	return err
}

// Capabilities is not the queue's, whose batcher claims to change spans that it only sees encoded.
func (*forwarder) Capabilities() consumer.Capabilities { return consumer.Capabilities{} }

func (f *forwarder) Start(ctx context.Context, host component.Host) error {
	if err := f.queue.Start(ctx, host); err != nil {
		return err
	}
	// Each series starts at zero, so that a rate sees the first loss.
	for _, why := range []Reason{ReasonQueueFull, ReasonDiskLow, ReasonNotQueued} {
		f.Dropped(ctx, why, 0)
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
	f.cutoff.Begin()
	return f.queue.Shutdown(ctx)
}

// beat sends heartbeats through the queue, so that each proves that all before it has been delivered.
// They also wake the queue after a full disk, when exporterhelper would count its failed writes against it for ever.
func (f *forwarder) beat(ctx context.Context) {
	ticker := time.NewTicker(heartbeat)
	defer ticker.Stop()
	for {
		// During an outage they would only pile up.
		if !f.failing.Load() {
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
	if f.MinFreeBytes > 0 && f.free() < f.MinFreeBytes {
		f.Dropped(ctx, ReasonDiskLow, td.SpanCount())
	} else {
		f.enqueue(ctx, td)
	}
	return nil
}

func (f *forwarder) enqueue(ctx context.Context, td ptrace.Traces) {
	spans := td.SpanCount()
	if spans > 1 && proto.TracesSize(td) > maxItemBytes {
		for _, half := range Halves(td) {
			f.enqueue(ctx, half)
		}
		return
	}
	if err := f.queue.ConsumeTraces(ctx, td); errors.Is(err, exporterhelper.ErrQueueIsFull) {
		f.Dropped(ctx, ReasonQueueFull, spans)
	} else if err != nil {
		f.Dropped(ctx, ReasonNotQueued, spans)
	}
}
