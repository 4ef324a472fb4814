package costsvc

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/gputoll/gputoll/costsvc/api"
	"github.com/gputoll/gputoll/costsvc/internal/priceschedule"
	"github.com/gputoll/gputoll/costsvc/internal/tracelink"
	"github.com/gputoll/gputoll/costsvc/web"
	"github.com/gputoll/gputoll/internal/config"
)

type reload struct {
	// config is nil to keep the present one.
	config *config.Config
	done   chan<- error
}

// Reload has Run switch to another configuration. After an error the old one is still in force.
func (s *Service) Reload(ctx context.Context, cfg *config.Config) error {
	done := make(chan error)
	select {
	case s.reloads <- reload{cfg, done}:
		return <-done
	case <-ctx.Done():
		return ctx.Err()
	}
}

// configure runs while the jobs that follow the configuration are stopped. All that can fail comes first.
func (s *Service) configure(ctx context.Context, given *config.Config) (err error) {
	cfg := new(*given)
	if cfg.Tariff, err = s.learn(ctx, given.Tariff); err != nil {
		s.logger.Warn("Could not complete the tariff from the ledger; it will try again", "error", err)
	}
	gateways, err := s.scraped(cfg.LiteLLM.Metrics, string(cfg.LiteLLM.Key))
	if err != nil {
		return fmt.Errorf("litellm.metrics: %w", err)
	}
	collectors, err := s.scraped(cfg.Alerts.Collectors, "")
	if err != nil {
		return fmt.Errorf("alerts.collectors: %w", err)
	}
	page, err := web.NewInZone(cfg.Statements.Issuer, given.Tariff.Zone.Location)
	if err != nil {
		return fmt.Errorf("the built-in page: %w", err)
	}

	s.configured.Store(given)
	s.config, s.books, s.engines = cfg, s.books.With(cfg.StatementSettings()), s.engines.Successor(s.coverageSettings(cfg))
	s.books.SetEngines(s.engines)
	s.monitor.Store(s.engines)
	s.configurePrices()
	s.schedule.Follow(priceschedule.Settings{File: given, Tariff: cfg.Tariff, Suggest: s.books.Suggest})
	s.exporter.Reconfigure(s.metricsSettings())
	s.configureAlerts(gateways, collectors)
	s.links = tracelink.New(cfg, s.links)

	server := &api.Server{
		Ledger: s.ledger, Books: s.books, Tariff: cfg.Tariff, Logger: s.logger, Metrics: prometheus.GathererFunc(s.gather),
		TraceURL: s.links.URL, TraceURLMissing: s.links.Missing, Keeps: cfg.SamplingPolicy().Keeps, Pusher: s.alerts.pusher,
	}
	server.AddCoverage(s.engines)
	server.AddAlerts(s.alerts.engine)
	server.AddPage(page)
	s.api.Store(server)
	return nil
}

// Handler returns the routes behind the tokens, always of the configuration in force. /readyz asks ready and the store.
func (s *Service) Handler(tokens api.Tokens, ready func() error) http.Handler {
	type routes struct {
		http.Handler
		of *api.Server
	}
	var latest atomic.Pointer[routes]
	var handler http.Handler
	handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		current, server := latest.Load(), s.api.Load()
		if current == nil || current.of != server {
			own := *server
			own.Ready = func(ctx context.Context) error { return errors.Join(s.store.Ping(ctx), ready()) }
			own.Successor = func(ctx context.Context) (http.Handler, error) {
				if err := s.refreshTariff(ctx); err != nil || s.api.Load() == server {
					return nil, err
				}
				return handler, nil
			}
			current = &routes{own.Handler(tokens), server}
			latest.Store(current)
		}
		current.ServeHTTP(w, r)
	})
	return handler
}
