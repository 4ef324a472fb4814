//go:generate mdatagen metadata.yaml

// Package checkpointprocessor ends a pipeline that begins with the llm_kafka receiver, and hands its spans back to that
// receiver for delivery. A replay thus reaches the sampler, which must remember what was kept, and no exporter.
package checkpointprocessor

import (
	"context"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/processor"

	"github.com/gputoll/gputoll/internal/model/partition"
	"github.com/gputoll/gputoll/processors/checkpointprocessor/internal/metadata"
)

// Config is the configuration of llm_checkpoint, which has no keys.
type Config struct{}

// NewFactory returns the factory of llm_checkpoint.
func NewFactory() processor.Factory {
	return processor.NewFactory(metadata.Type, func() component.Config { return &Config{} }, processor.WithTraces(createTraces, metadata.TracesStability))
}

func createTraces(_ context.Context, _ processor.Settings, _ component.Config, next consumer.Traces) (processor.Traces, error) {
	return &checkpoint{next: next}, nil
}

type checkpoint struct {
	next    consumer.Traces
	started bool
}

func (*checkpoint) Capabilities() consumer.Capabilities { return consumer.Capabilities{} }

func (c *checkpoint) Start(context.Context, component.Host) error {
	c.started = true
	partition.Checkpoints.Add(1)
	return nil
}

func (c *checkpoint) Shutdown(context.Context) error {
	if c.started {
		c.started = false
		partition.Checkpoints.Add(-1)
	}
	return nil
}

func (c *checkpoint) ConsumeTraces(ctx context.Context, td ptrace.Traces) error {
	if deliver := partition.DeliverOf(ctx); deliver != nil {
		return deliver(td, c.next)
	}
	return c.next.ConsumeTraces(ctx, td)
}
