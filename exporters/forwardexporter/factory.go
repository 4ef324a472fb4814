//go:generate mdatagen metadata.yaml

// Package forwardexporter sends spans from an edge collector to its trace collector, over OTLP/HTTP.
// Unlike the stock exporter it never refuses a sender, outlasts any refusal, and says how far behind it is.
// It is frozen, and superseded by kafkaexporter.
package forwardexporter

import (
	"context"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/exporter"

	"github.com/gputoll/gputoll/exporters/forwardexporter/internal/metadata"
	"github.com/gputoll/gputoll/exporters/internal/edgequeue"
)

// NewFactory returns the factory of llm_forward.
func NewFactory() exporter.Factory {
	return exporter.NewFactory(metadata.Type, newDefaultConfig, exporter.WithTraces(createTraces, metadata.TracesStability))
}

func createTraces(ctx context.Context, set exporter.Settings, cfg component.Config) (exporter.Traces, error) {
	config := cfg.(*Config)
	telemetry, err := metadata.NewTelemetryBuilder(set.TelemetrySettings)
	if err != nil {
		return nil, err
	}
	s := &sender{config: config, settings: set.TelemetrySettings, name: edgequeue.EdgeName(), telemetry: telemetry}
	return edgequeue.New(ctx, set, config.queueSettings(), edgequeue.Sender{Start: s.start, Shutdown: s.shutdown, Send: s.send, Dropped: s.dropped})
}
