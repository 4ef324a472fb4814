package app

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/otelcol"
	"go.opentelemetry.io/collector/service"
	"go.opentelemetry.io/collector/service/telemetry"

	"github.com/gputoll/gputoll/cmd/gputoll/internal/otlpdestination"
	"github.com/gputoll/gputoll/cmd/gputoll/internal/version"
	"github.com/gputoll/gputoll/internal/config"
	"github.com/gputoll/gputoll/internal/disk/diskspace"
	"github.com/gputoll/gputoll/internal/transport/stopping"
)

// embedded runs the Collector's service without otelcol.Collector, which cannot be kept from restarting its pipelines on SIGHUP.
type embedded struct {
	provider  fixedProvider
	telemetry telemetry.Factory
	disk      otlpdestination.Disk
	cutoff    *stopping.Cutoff
	running   atomic.Bool
}

func newEmbedded(cfg *config.Config, costs costService, logger *slog.Logger, registry prometheus.Registerer) *embedded {
	return &embedded{
		provider: fixedProvider{pipelineConfig(cfg, costs)}, telemetry: newTelemetry(logger, registry),
		disk: otlpdestination.Disk{Free: diskspace.Of(cfg.DataDir), MinFree: int64(cfg.Queues.MinFreeBytes)}, cutoff: stopping.NewCutoff(),
	}
}

// run returns when the context ends or a component fails for good.
func (e *embedded) run(ctx context.Context) error {
	fatal := make(chan error, 1)
	pipelines, err := e.build(ctx, fatal)
	if err != nil {
		return fmt.Errorf("the collector: %w", err)
	}
	if err = pipelines.Start(ctx); err == nil {
		e.running.Store(true)
		select {
		case <-ctx.Done():
		case err = <-fatal:
		}
		e.running.Store(false)
	}
	e.cutoff.Begin()
	return errors.Join(err, pipelines.Shutdown(context.WithoutCancel(ctx)))
}

func (e *embedded) build(ctx context.Context, fatal chan error) (*service.Service, error) {
	factories, err := components(otlpdestination.Factories(e.disk, e.cutoff))
	if err != nil {
		return nil, err
	}
	factories.Telemetry = e.telemetry
	provider, err := otelcol.NewConfigProvider(otelcol.ConfigProviderSettings{ResolverSettings: confmap.ResolverSettings{
		URIs: []string{e.provider.Scheme() + ":"},
		ProviderFactories: []confmap.ProviderFactory{
			confmap.NewProviderFactory(func(confmap.ProviderSettings) confmap.Provider { return e.provider }),
		},
	}})
	if err != nil {
		return nil, err
	}
	cfg, err := provider.Get(ctx, factories)
	if err != nil {
		return nil, err
	}
	if err := confmap.Validate(cfg); err != nil {
		return nil, err
	}
	return service.New(ctx, service.Settings{
		BuildInfo:        component.BuildInfo{Command: "gputoll", Description: "gputoll", Version: version.String()},
		ReceiversConfigs: cfg.Receivers, ReceiversFactories: factories.Receivers,
		ProcessorsConfigs: cfg.Processors, ProcessorsFactories: factories.Processors,
		ExportersConfigs: cfg.Exporters, ExportersFactories: factories.Exporters,
		ConnectorsConfigs: cfg.Connectors, ConnectorsFactories: factories.Connectors,
		ExtensionsConfigs: cfg.Extensions, ExtensionsFactories: factories.Extensions,
		TelemetryFactory: factories.Telemetry, AsyncErrorChannel: fatal,
	}, cfg.Service)
}

func (e *embedded) ready() error {
	if !e.running.Load() {
		return errors.New("the collector is not running")
	}
	return nil
}
