//go:generate mdatagen metadata.yaml

// Package usageexporter sends what spans say about usage, and never their content, to the cost service.
package usageexporter

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"slices"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/exporter"
	"go.opentelemetry.io/collector/exporter/exporterhelper"
	"go.opentelemetry.io/collector/exporter/exporterhelper/xexporterhelper"

	"github.com/gputoll/gputoll/exporters/usageexporter/internal/metadata"
	"github.com/gputoll/gputoll/internal/model/sighting"
	"github.com/gputoll/gputoll/internal/transport/costclient"
)

// NewFactory returns the factory of llm_usage.
func NewFactory() exporter.Factory {
	return exporter.NewFactory(metadata.Type, newDefaultConfig, exporter.WithTraces(createTraces, metadata.TracesStability))
}

func createTraces(ctx context.Context, set exporter.Settings, cfg component.Config) (exporter.Traces, error) {
	config := cfg.(*Config)
	var s sender
	traces, err := xexporterhelper.NewTracesRequest(ctx, set, newBatch, s.send,
		exporterhelper.WithStart(func(ctx context.Context, host component.Host) (err error) {
			s.client, err = costclient.New(ctx, config.CostService, host, set.TelemetrySettings)
			return err
		}),
		exporterhelper.WithShutdown(func(context.Context) error { s.client.Close(); return nil }),
		exporterhelper.WithCapabilities(consumer.Capabilities{}),
		exporterhelper.WithTimeout(exporterhelper.TimeoutConfig{}), // the HTTP client has its own
		exporterhelper.WithRetry(config.Retry),
		xexporterhelper.WithQueueBatch(config.Queue, xexporterhelper.QueueBatchSettings{Encoding: queueEncoding{}}),
	)
	if err != nil {
		return nil, err
	}
	return &unsticking{Traces: traces}, nil
}

type sender struct {
	client *costclient.Client
}

// send retries every refusal. A wrong token, address or release can be put right, and usage must outlast that.
func (s *sender) send(ctx context.Context, request xexporterhelper.Request) error {
	b := request.(*batch)
	if b.count == 0 {
		return nil
	}
	err := s.client.Post(ctx, sighting.Route, sighting.ContentType, bytes.NewReader(b.data))
	refusal, refused := errors.AsType[*costclient.StatusError](err)
	if !refused || (refusal.Status != http.StatusRequestEntityTooLarge && refusal.Status != http.StatusBadRequest) {
		return err
	}
	sightings, decodeErr := sighting.DecodeBatch(b.data)
	if decodeErr != nil {
		return consumererror.NewPermanent(decodeErr) // damaged in the queue
	}
	if refusal.Status == http.StatusBadRequest || len(sightings) == 1 {
		return err
	}
	for half := range slices.Chunk(sightings, (len(sightings)+1)/2) {
		if err := s.send(ctx, batchOf(half)); err != nil {
			return err // the ledger ignores what is sent twice
		}
	}
	return nil
}
