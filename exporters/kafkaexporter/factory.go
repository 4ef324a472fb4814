//go:generate mdatagen metadata.yaml

// Package kafkaexporter writes an edge collector's spans to Kafka, in one topic for each domain.
package kafkaexporter

import (
	"context"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/exporter"

	"github.com/gputoll/gputoll/exporters/internal/edgequeue"
	"github.com/gputoll/gputoll/exporters/kafkaexporter/internal/metadata"
)

// NewFactory returns the factory of the llm_kafka exporter.
func NewFactory() exporter.Factory {
	return exporter.NewFactory(metadata.Type, newDefaultConfig, exporter.WithTraces(createTraces, metadata.TracesStability))
}

func createTraces(ctx context.Context, set exporter.Settings, cfg component.Config) (exporter.Traces, error) {
	telemetry, err := metadata.NewTelemetryBuilder(set.TelemetrySettings)
	if err != nil {
		return nil, err
	}
	p := &producer{config: cfg.(*Config), logger: set.Logger, telemetry: telemetry, edge: edgequeue.EdgeName()}
	for _, domain := range p.config.Domains {
		p.topics = append(p.topics, &topic{producer: p, name: p.config.Client.TopicPrefix + domain, limit: p.config.MaxMessageBytes})
	}
	return edgequeue.New(ctx, set, p.config.queueSettings(), edgequeue.Sender{Start: p.start, Shutdown: p.shutdown, Send: p.send, Dropped: p.dropped})
}
