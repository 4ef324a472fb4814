//go:generate mdatagen metadata.yaml

// Package forwardexporter sends spans from an edge collector to its trace collector, over OTLP/HTTP.
// Unlike the stock exporter it never refuses a sender, outlasts any refusal, and says how far behind it is.
package forwardexporter

import (
	"context"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/exporter"
	"go.opentelemetry.io/collector/exporter/exporterhelper"
	"go.opentelemetry.io/collector/exporter/exporterhelper/xexporterhelper"

	"github.com/gputoll/gputoll/exporters/forwardexporter/internal/metadata"
	"github.com/gputoll/gputoll/internal/disk/diskspace"
	"github.com/gputoll/gputoll/internal/transport/stopping"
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
	set.Logger = stopping.Logger(set.Logger, config.Queue.Get(), config.Retry)
	s := &sender{cutoff: stopping.NewCutoff(), config: config, settings: set.TelemetrySettings, name: edgeName(), drops: drops{telemetry}}
	queue, err := xexporterhelper.NewTracesRequest(ctx, set, newBatch, stopping.Marked(s.send),
		exporterhelper.WithStart(s.start),
		exporterhelper.WithShutdown(s.shutdown),
		exporterhelper.WithCapabilities(consumer.Capabilities{}),
		exporterhelper.WithTimeout(exporterhelper.TimeoutConfig{}), // the HTTP client has its own
		exporterhelper.WithRetry(config.Retry),
		xexporterhelper.WithQueueBatch(config.Queue, xexporterhelper.QueueBatchSettings{Encoding: queueEncoding{}}),
	)
	if err != nil {
		return nil, err
	}
	return &forwarder{queue: queue, sender: s, free: diskspace.Of(config.Directory), minFree: config.MinFreeBytes}, nil
}
