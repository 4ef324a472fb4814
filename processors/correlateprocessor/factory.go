//go:generate mdatagen metadata.yaml

// Package correlateprocessor holds spans until their call has finished, puts
// engine spans under their gateway call, and releases each call whole.
package correlateprocessor

import (
	"context"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/processor"

	"github.com/gputoll/gputoll/processors/correlateprocessor/internal/metadata"
)

// NewFactory returns the factory of llm_correlate.
func NewFactory() processor.Factory {
	return processor.NewFactory(metadata.Type,
		func() component.Config { return NewDefaultConfig() },
		processor.WithTraces(createTraces, metadata.TracesStability))
}

func createTraces(_ context.Context, set processor.Settings, cfg component.Config, next consumer.Traces) (processor.Traces, error) {
	telemetry, err := metadata.NewTelemetryBuilder(set.TelemetrySettings)
	if err != nil {
		return nil, err
	}
	c := &correlator{config: cfg.(*Config), next: next, logger: set.Logger, telemetry: telemetry}
	return &partitioned{correlator: c, settings: set.TelemetrySettings}, nil
}
