//go:generate mdatagen metadata.yaml

// Package usageexporter sends what spans say about usage, and never their content, to the cost service.
package usageexporter

import (
	"context"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/exporter"
	"go.opentelemetry.io/collector/exporter/exporterhelper"
	"go.opentelemetry.io/collector/exporter/exporterhelper/xexporterhelper"

	"github.com/gputoll/gputoll/exporters/usageexporter/internal/metadata"
	"github.com/gputoll/gputoll/internal/transport/costclient"
	"github.com/gputoll/gputoll/internal/transport/stopping"
)

// NewFactory returns the factory of llm_usage.
func NewFactory() exporter.Factory {
	return exporter.NewFactory(metadata.Type, newDefaultConfig, exporter.WithTraces(createTraces, metadata.TracesStability))
}

func createTraces(ctx context.Context, set exporter.Settings, cfg component.Config) (exporter.Traces, error) {
	config := cfg.(*Config)
	set.Logger = stopping.Logger(set.Logger, config.Queue.Get(), config.Retry)
	s := &sender{log: set.Logger}
	stopHeartbeat := func() {}
	traces, err := xexporterhelper.NewTracesRequest(ctx, set, newBatch, stopping.Marked(s.send),
		exporterhelper.WithStart(func(ctx context.Context, host component.Host) (err error) {
			if s.client, err = costclient.New(ctx, config.CostService, host, set.TelemetrySettings); err == nil {
				stopHeartbeat = s.startHeartbeat(ctx)
			}
			return err
		}),
		exporterhelper.WithShutdown(func(context.Context) error { stopHeartbeat(); s.client.Close(); return nil }),
		exporterhelper.WithTimeout(exporterhelper.TimeoutConfig{}), // the HTTP client has its own
		exporterhelper.WithRetry(config.Retry),
		xexporterhelper.WithQueueBatch(config.Queue, xexporterhelper.QueueBatchSettings{Encoding: queueEncoding{}}),
	)
	if err != nil {
		return nil, err
	}
	return &unsticking{Traces: traces}, nil
}
