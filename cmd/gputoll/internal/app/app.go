// Package app runs gputoll's two long-lived commands.
package app

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"go.opentelemetry.io/collector/config/configopaque"

	"github.com/gputoll/gputoll/cmd/gputoll/internal/version"
	"github.com/gputoll/gputoll/costsvc"
	"github.com/gputoll/gputoll/costsvc/api"
	"github.com/gputoll/gputoll/internal/config"
	"github.com/gputoll/gputoll/internal/transport/auth"
)

// Options say what to run.
type Options struct {
	Config *config.Config
	// Collector runs the collector too, and not only the cost service.
	Collector bool
	Log       io.Writer
	// Reloads, if set, asks for the configuration to be read again with Load.
	Reloads <-chan os.Signal
	Load    func() (*config.Config, error)
}

// Run serves until the context ends, then shuts down in order: the collector first, so that it can hand over its usage.
func Run(ctx context.Context, options Options) (err error) {
	cfg := options.Config
	var level slog.Level
	if err := level.UnmarshalText([]byte(cfg.LogLevel)); err != nil {
		return err
	}
	logger := slog.New(slog.NewTextHandler(options.Log, &slog.HandlerOptions{Level: level}))
	if options.Collector {
		if err := cfg.CheckIngestAccess(); err != nil {
			return err
		}
	}
	readers, err := newReaders(ctx, cfg, logger)
	if err != nil {
		return err
	}
	registry := newRegistry()
	service, err := costsvc.Open(ctx, cfg, logger, registry)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, service.Close()) }()

	background, stopBackground := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	running.Go(func() { service.Run(background) })
	reloader := newReloader(options, service, readers, logger, registry)
	running.Go(func() { reloader.run(background) })
	defer running.Wait()
	defer stopBackground()

	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	run := func() error { <-ctx.Done(); return nil }
	ready := func() error { return nil }
	if options.Collector {
		// A listener of its own spares the collector the public one's certificate and tokens.
		token := configopaque.String(rand.Text())
		private, err := listen(ctx, "127.0.0.1:0", nil, service.Handler(api.Tokens{
			Ingest: []configopaque.String{token}, Read: []configopaque.String{configopaque.String(rand.Text())},
		}, ready), fail)
		if err != nil {
			return err
		}
		defer private.shutdown(ctx)
		collector := newEmbedded(cfg, costService{"http://" + private.address, token}, logger, registry)
		run, ready = func() error { return collector.run(ctx) }, collector.ready
	}
	tokens := api.Tokens{Ingest: cfg.Auth.Ingest}
	if cfg.Auth.HasReaders() {
		tokens.Others = auth.Chain{readers}
	}
	public, err := listen(ctx, cfg.Listen.HTTP, cfg.TLS.HTTP, service.Handler(tokens, ready), fail)
	if err != nil {
		return fmt.Errorf("listen.http: %w", err)
	}
	defer public.shutdown(ctx)

	announce(logger, options, public.address)
	if err := run(); err != nil {
		return err
	}
	if cause, failed := errors.AsType[serveError](context.Cause(ctx)); failed {
		return cause
	}
	return nil
}

func newRegistry() *prometheus.Registry {
	build := prometheus.NewGauge(prometheus.GaugeOpts{
		Name: "gputoll_build_info", Help: "Always 1, labelled with the version.", ConstLabels: prometheus.Labels{"version": version.String()},
	})
	build.Set(1)
	registry := prometheus.NewRegistry()
	registry.MustRegister(build, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return registry
}

func announce(logger *slog.Logger, options Options, address string) {
	cfg := options.Config
	details := []any{"version", version.String(), "http", address, "data_dir", cfg.DataDir}
	if options.Collector {
		details = append(details, "otlp_grpc", cfg.Listen.OTLPGRPC, "otlp_http", cfg.Listen.OTLPHTTP)
	}
	logger.Info("gputoll is starting", details...)
	for _, warning := range cfg.Warnings(options.Collector) {
		logger.Warn(warning)
	}
}
