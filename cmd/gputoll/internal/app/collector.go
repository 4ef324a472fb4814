package app

import (
	"context"
	"errors"
	"log/slog"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/connector/forwardconnector"
	"go.opentelemetry.io/collector/exporter"
	"go.opentelemetry.io/collector/otelcol"
	"go.opentelemetry.io/collector/receiver/otlpreceiver"

	"github.com/gputoll/gputoll/exporters/langfuseexporter"
	"github.com/gputoll/gputoll/exporters/usageexporter"
	"github.com/gputoll/gputoll/extensions/ingestextension"
	"github.com/gputoll/gputoll/extensions/storageextension"
	"github.com/gputoll/gputoll/internal/config"
	"github.com/gputoll/gputoll/processors/correlateprocessor"
	"github.com/gputoll/gputoll/processors/costprocessor"
	"github.com/gputoll/gputoll/processors/normalizeprocessor"
	"github.com/gputoll/gputoll/processors/redactprocessor"
	"github.com/gputoll/gputoll/processors/samplingprocessor"
	"github.com/gputoll/gputoll/processors/servicenameprocessor"
)

// components are those of the built-in pipeline. otelcol-gputoll has these and more.
func components(destinations []exporter.Factory) (f otelcol.Factories, err error) {
	var errs [5]error
	f.Receivers, errs[0] = otelcol.MakeFactoryMap(otlpreceiver.NewFactory())
	f.Processors, errs[1] = otelcol.MakeFactoryMap(
		normalizeprocessor.NewFactory(), servicenameprocessor.NewFactory(), redactprocessor.NewFactory(),
		correlateprocessor.NewFactory(), samplingprocessor.NewFactory(), costprocessor.NewFactory())
	f.Exporters, errs[2] = otelcol.MakeFactoryMap(append(destinations, langfuseexporter.NewFactory(), usageexporter.NewFactory())...)
	f.Extensions, errs[3] = otelcol.MakeFactoryMap(storageextension.NewFactory(), ingestextension.NewFactory())
	f.Connectors, errs[4] = otelcol.MakeFactoryMap(forwardconnector.NewFactory())
	return f, errors.Join(errs[:]...)
}

// CheckPipeline builds the collector's pipeline without starting it.
func CheckPipeline(ctx context.Context, cfg *config.Config) error {
	collector := newEmbedded(cfg, costService{endpoint: "http://" + cfg.Listen.HTTP}, slog.New(slog.DiscardHandler), prometheus.NewRegistry())
	_, err := collector.build(ctx, make(chan error, 1))
	return errors.Join(cfg.CheckIngestAccess(), err)
}

// fixedProvider hands the Collector a configuration that was built in memory.
type fixedProvider struct {
	config section
}

func (p fixedProvider) Retrieve(context.Context, string, confmap.WatcherFunc) (*confmap.Retrieved, error) {
	return confmap.NewRetrieved(p.config)
}

func (fixedProvider) Scheme() string { return "gputoll" }

func (fixedProvider) Shutdown(context.Context) error { return nil }
