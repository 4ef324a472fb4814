//go:generate mdatagen metadata.yaml

// Package kafkareceiver shares the domains' topics among trace collectors. It commits only what is safe from
// the loss of this collector and its disk, so that any other can take a domain over by replaying its topic.
package kafkareceiver

import (
	"context"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/receiver"
	"go.opentelemetry.io/collector/receiver/receiverhelper"

	"github.com/gputoll/gputoll/receivers/kafkareceiver/internal/metadata"
)

// NewFactory returns the factory of the llm_kafka receiver.
func NewFactory() receiver.Factory {
	return receiver.NewFactory(metadata.Type, newDefaultConfig, receiver.WithTraces(createTraces, metadata.TracesStability))
}

func createTraces(_ context.Context, set receiver.Settings, cfg component.Config, next consumer.Traces) (receiver.Traces, error) {
	telemetry, err := metadata.NewTelemetryBuilder(set.TelemetrySettings)
	if err != nil {
		return nil, err
	}
	report, err := receiverhelper.NewObsReport(receiverhelper.ObsReportSettings{ReceiverID: set.ID, Transport: "kafka", ReceiverCreateSettings: set})
	if err != nil {
		return nil, err
	}
	return &member{config: cfg.(*Config), next: next, logger: set.Logger, telemetry: telemetry, report: report, owners: make(map[string]*owner)}, nil
}
