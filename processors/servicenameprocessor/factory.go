//go:generate mdatagen metadata.yaml

// Package servicenameprocessor names the engines that report as unknown_service.
package servicenameprocessor

import (
	"context"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/processor"
	"go.opentelemetry.io/collector/processor/processorhelper"

	"github.com/gputoll/gputoll/internal/model/engine"
	"github.com/gputoll/gputoll/processors/servicenameprocessor/internal/metadata"
)

// NewFactory returns the factory of llm_service_name.
func NewFactory() processor.Factory {
	return processor.NewFactory(metadata.Type,
		func() component.Config { return &Config{Default: engine.Default().Dialect} },
		processor.WithTraces(createTraces, metadata.TracesStability))
}

func createTraces(ctx context.Context, set processor.Settings, cfg component.Config, next consumer.Traces) (processor.Traces, error) {
	n, err := newNamer(cfg.(*Config))
	if err != nil {
		return nil, err
	}
	return processorhelper.NewTraces(ctx, set, cfg, next, n.nameTraces,
		processorhelper.WithCapabilities(consumer.Capabilities{MutatesData: true}))
}
