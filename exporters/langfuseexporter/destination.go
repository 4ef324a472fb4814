package langfuseexporter

import (
	"context"
	"path"
	"sync"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/exporter"
	"go.opentelemetry.io/collector/exporter/exporterhelper"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.uber.org/zap"

	"github.com/gputoll/gputoll/internal/disk/deadletter"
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
	stop       sync.Once
}

func newDestination(ctx context.Context, set exporter.Settings, config *Config, project Project, count counters, disk *disk) (*destination, error) {
	// The id names the queue in storage.
	if project.Name != mainProject {
		set.ID = component.NewIDWithName(set.ID.Type(), path.Join(set.ID.Name(), "project:"+project.Name))
	}
	set.Logger = set.Logger.With(zap.String("project", project.Name))
	d := &destination{client: newClient(config, project, count), count: count}
	size := &queueSize{MeterProvider: set.MeterProvider}
	set.MeterProvider = size
	d.gate = &gate{disk: disk, queue: config.Queue.Get(), size: size, count: count, logger: set.Logger}
	if queue := config.Queue.Get(); queue != nil {
		if batch := queue.Batch.Get(); batch != nil && batch.Sizer == exporterhelper.RequestSizerTypeBytes {
			d.batchLimit = int(batch.MaxSize)
		}
	}
	var err error
	d.queue, err = exporterhelper.NewTraces(ctx, set, config, d.push,
		exporterhelper.WithStart(func(ctx context.Context, host component.Host) error {
			count.open(ctx)
			return d.client.start(ctx, host.GetExtensions(), set.TelemetrySettings)
		}),
		exporterhelper.WithShutdown(d.client.shutdown),
		// One push can take many requests, so the timeout is the client's.
		exporterhelper.WithTimeout(exporterhelper.TimeoutConfig{}),
		exporterhelper.WithRetry(config.Retry),
		exporterhelper.WithQueue(config.Queue))
	return d, err
}

// shutdown is safe to call twice, which exporterhelper's is not.
func (d *destination) shutdown(ctx context.Context) (err error) {
	d.stop.Do(func() { err = d.queue.Shutdown(ctx) })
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

// push sends one batch. Its error carries only the spans that are still to be sent.
func (d *destination) push(ctx context.Context, td ptrace.Traces) error {
	answer := d.client.post(ctx, td)
	if answer.status == statusBadRequest {
		// Langfuse accepts an empty batch. A host that does not would refuse every span, one by one.
		if probe := d.client.post(ctx, ptrace.NewTraces()); probe.status != statusOK {
			return probe.err
		}
	}
	spans := flatten(td)
	settled, err := d.settle(ctx, spans, answer)
	if err != nil && settled > 0 {
		return consumererror.NewTraces(err, assemble(spans[settled:]))
	}
	return err
}

// settle acts on the answer to spans, and returns how many of them, from the first on, were delivered or given up.
func (d *destination) settle(ctx context.Context, spans []placed, answer answer) (int, error) {
	switch {
	case answer.status == statusOK:
		d.count.delivered(ctx, len(spans))
		return len(spans), nil
	case answer.status != statusBadRequest && answer.status != statusTooLarge:
		return 0, answer.err
	case len(spans) == 0:
		return 0, nil
	case len(spans) == 1:
		if err := d.salvage(ctx, spans[0], answer); err != nil {
			return 0, err
		}
		return len(spans), nil
	}
	settled := 0
	for _, half := range [][]placed{spans[:len(spans)/2], spans[len(spans)/2:]} {
		n, err := d.settle(ctx, half, d.client.post(ctx, assemble(half)))
		if settled += n; err != nil {
			return settled, err
		}
	}
	return settled, nil
}

// salvage halves a lone span until it fits, since the answer does not say what the limit is.
// A dead letter is the span as it came, so that a replay under a higher limit loses nothing.
func (d *destination) salvage(ctx context.Context, p placed, answer answer) error {
	lone := assemble([]placed{p})
	for answer.status == statusTooLarge && shorten(lone, proto.TracesSize(lone)/2) {
		answer = d.client.post(ctx, lone)
	}
	switch answer.status {
	case statusOK:
		d.count.delivered(ctx, 1)
		d.count.shortened(ctx, 1)
	case statusTooLarge:
		return d.giveUp(ctx, p, reasonTooLarge, answer.said)
	case statusBadRequest:
		return d.giveUp(ctx, p, reasonBadRequest, answer.said)
	default:
		return answer.err
	}
	return nil
}
