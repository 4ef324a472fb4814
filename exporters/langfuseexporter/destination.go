package langfuseexporter

import (
	"context"
	"math"
	"path"
	"sync"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/config/configoptional"
	"go.opentelemetry.io/collector/config/configretry"
	"go.opentelemetry.io/collector/exporter"
	"go.opentelemetry.io/collector/exporter/exporterhelper"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.uber.org/zap"

	"github.com/gputoll/gputoll/internal/disk/deadletter"
	"github.com/gputoll/gputoll/internal/transport/stopping"
)

// maxItemBytes bounds one queue item. The batcher adds less than 1 MiB, and Langfuse Cloud takes 5 MB.
const maxItemBytes = 2 << 20

// destination is one Langfuse project with its own queue and retries.
type destination struct {
	queue  exporter.Traces
	client *client
	count  counters
	gate   *gate
	// letters is shared by all projects, and nil without a directory.
	letters *deadletter.Store
	// batchLimit is the batcher's max_size in bytes, or zero.
	batchLimit int
	backOff    configretry.BackOffConfig
	suspects   suspects

	stop     sync.Once
	stopping chan struct{}
	cutoff   *stopping.Cutoff
}

func newDestination(ctx context.Context, set exporter.Settings, config *Config, project Project, count counters, disk *disk) (*destination, error) {
	// The id names the queue in storage.
	if project.Name != mainProject {
		set.ID = component.NewIDWithName(set.ID.Type(), path.Join(set.ID.Name(), "project:"+project.Name))
	}
	set.Logger = stopping.Logger(set.Logger, config.Queue.Get(), config.Retry).With(zap.String("project", project.Name))
	d := &destination{client: newClient(config, project, count), count: count, backOff: config.Retry, stopping: make(chan struct{}), cutoff: stopping.NewCutoff()}
	size := &queueSize{MeterProvider: set.MeterProvider}
	set.MeterProvider = size
	d.gate = &gate{disk: disk, queue: config.Queue.Get(), size: size, count: count, logger: set.Logger}
	withSpare := config.Queue
	if queue := config.Queue.Get(); queue != nil {
		if queue.Sizer == exporterhelper.RequestSizerTypeBytes && !queue.BlockOnOverflow {
			// The gate keeps new spans to queue_size. The rest is for putBack, which needs room even in a full queue.
			larger := *queue
			size.spare = min(int64(queue.NumConsumers)*2*maxItemBytes, math.MaxInt64-queue.QueueSize)
			larger.QueueSize += size.spare
			withSpare = configoptional.Some(larger)
		}
		if batch := queue.Batch.Get(); batch != nil && batch.Sizer == exporterhelper.RequestSizerTypeBytes {
			d.batchLimit = int(batch.MaxSize)
		}
	}
	var err error
	d.queue, err = exporterhelper.NewTraces(ctx, set, config, stopping.Marked(d.push),
		exporterhelper.WithStart(func(ctx context.Context, host component.Host) error {
			if err := size.check(ctx, withSpare.Get()); err != nil {
				return err
			}
			count.open(ctx)
			return d.client.start(ctx, host.GetExtensions(), set.TelemetrySettings)
		}),
		exporterhelper.WithShutdown(d.client.shutdown),
		// One push can take many requests, so the timeout is the client's.
		exporterhelper.WithTimeout(exporterhelper.TimeoutConfig{}),
		exporterhelper.WithRetry(config.Retry),
		exporterhelper.WithQueue(withSpare))
	return d, err
}

// shutdown is safe to call twice, which exporterhelper's is not.
func (d *destination) shutdown(ctx context.Context) (err error) {
	d.stop.Do(func() {
		close(d.stopping)
		// Only a queue on disk keeps what is cut off, and only through the retry sender.
		if queue := d.gate.queue; queue != nil && queue.StorageID != nil && d.backOff.Enabled {
			d.cutoff.Begin()
		}
		err = d.queue.Shutdown(ctx)
	})
	return err
}

// items cuts spans into queue items that the batcher will not drop.
func (d *destination) items(ctx context.Context, spans []placed) []ptrace.Traces {
	if d.batchLimit == 0 {
		return split(spans, maxItemBytes)
	}
	// The batcher reserves a few bytes for length prefixes.
	limit := d.batchLimit - 32
	var items []ptrace.Traces
	for _, item := range split(spans, min(limit, maxItemBytes)) {
		if proto.TracesSize(item) > limit {
			if shorten(item, limit); proto.TracesSize(item) > limit {
				if lone := flatten(item); d.giveUp(ctx, lone[0], reasonTooLarge, "larger than the batcher's max_size") != nil {
					d.count.refusedAll(ctx, reasonNotQueued, lone)
				}
				continue
			}
			d.count.shortened(ctx, 1)
		}
		items = append(items, item)
	}
	return items
}
