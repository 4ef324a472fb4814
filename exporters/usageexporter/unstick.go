package usageexporter

import (
	"context"
	"errors"
	"sync/atomic"

	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/exporter"
	"go.opentelemetry.io/collector/exporter/exporterhelper"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

// unsticking gets the queue going again after a full disk. exporterhelper counts items that it failed to write
// against the queue's size until a reader has passed them, and wakes readers only for an item that it did write.
// So after enough failures an empty queue stays full for ever, unless it is offered an item of no size.
type unsticking struct {
	exporter.Traces
	writeFailed atomic.Bool
}

// Capabilities overrules exporterhelper, which says that batching changes the spans, so that the Collector would copy them all. Only their sightings are batched.
func (*unsticking) Capabilities() consumer.Capabilities { return consumer.Capabilities{} }

// wakeUp marks the context of that item.
type wakeUp struct{}

func (u *unsticking) ConsumeTraces(ctx context.Context, td ptrace.Traces) error {
	err := u.Traces.ConsumeTraces(ctx, td)
	switch {
	case err == nil:
	case !errors.Is(err, exporterhelper.ErrQueueIsFull):
		u.writeFailed.Store(true)
	case u.writeFailed.Swap(false):
		if u.Traces.ConsumeTraces(context.WithValue(ctx, wakeUp{}, true), ptrace.NewTraces()) != nil {
			u.writeFailed.Store(true)
		}
	}
	return err
}
