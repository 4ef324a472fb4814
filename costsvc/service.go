// Package costsvc puts the cost service together from its parts.
package costsvc

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/gofrs/flock"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/gputoll/gputoll/costsvc/api"
	"github.com/gputoll/gputoll/costsvc/coverage"
	"github.com/gputoll/gputoll/costsvc/internal/measuring"
	"github.com/gputoll/gputoll/costsvc/internal/priceschedule"
	"github.com/gputoll/gputoll/costsvc/internal/tracelink"
	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/metrics"
	"github.com/gputoll/gputoll/costsvc/statement"
	"github.com/gputoll/gputoll/costsvc/store"
	"github.com/gputoll/gputoll/internal/config"
)

// Service is an open cost service. It does not listen: Handler has its routes.
type Service struct {
	logger *slog.Logger
	// leaderMetrics are served beside the registry's only while this replica leads.
	registry, leaderMetrics *prometheus.Registry
	tls                     *tls.Config
	lock                    *flock.Flock
	store                   store.Store
	ledger                  *ledger.Ledger
	// replicated is set when there can be other replicas.
	replicated       bool
	leading, running atomic.Bool
	// configured is the configuration as it was given. config has the tariff in force.
	configured atomic.Pointer[config.Config]
	// jobs run on every replica, and leaderJobs on one. A reload does not touch them.
	jobs, leaderJobs []func(context.Context)

	// These follow the configuration. Once Run has begun, only it uses them.
	config   *config.Config
	books    *statement.Books
	engines  *coverage.Monitor
	exporter *metrics.Exporter
	alerts   alerts
	links    *tracelink.Links

	schedule *priceschedule.Schedule
	fits     *measuring.Days
	// monitor is engines, for the jobs that outlast a reload.
	monitor atomic.Pointer[coverage.Monitor]

	reloads chan reload
	// api is replaced whole, so a request sees one configuration from its start to its end.
	api atomic.Pointer[api.Server]
}

// Open takes the data directory for this process and opens the store.
func Open(ctx context.Context, cfg *config.Config, logger *slog.Logger, registry *prometheus.Registry) (*Service, error) {
	s := &Service{
		config: cfg, logger: logger, registry: registry, leaderMetrics: prometheus.NewRegistry(),
		replicated: !cfg.Storage.IsEmbedded(), reloads: make(chan reload),
	}
	var err error
	if s.lock, err = store.Lock(cfg.DataDir); err != nil {
		return nil, err
	}
	if s.store, err = store.Open(ctx, cfg); err != nil {
		return nil, errors.Join(err, s.lock.Close())
	}
	if store.LeftBehind(ctx, cfg, s.store) {
		logger.Warn("The embedded store in data_dir was never migrated, so its usage is not on the servers: stop before any arrives, and run gputoll migrate")
	}
	s.ledger = ledger.New(s.store, logger, registry)
	s.books = statement.NewBooks(s.ledger, s.store, cfg.StatementSettings(), api.Exports)
	s.engines = coverage.NewMonitor(s.ledger, s.store, cfg.CoverageSettings(), logger, s.leaderMetrics)
	s.books.SetEngines(s.engines)
	for _, add := range []func(context.Context) error{s.loadTLS, s.addLeadership, s.addLedger, s.addMeasuring, s.addSpendLogs, s.addPriceSchedule, s.addMetrics, s.addAlerts} {
		if err := add(ctx); err != nil {
			return nil, errors.Join(err, s.Close())
		}
	}
	if err := s.configure(ctx, cfg); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Service) addLedger(context.Context) error {
	retention := s.config.RequestRetention
	s.jobs = append(s.jobs, func(ctx context.Context) { s.ledger.Run(ctx, retention) }, s.keepLearning)
	return nil
}

// start runs jobs until stop is called, which waits for them.
func start(ctx context.Context, jobs ...func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	for _, job := range jobs {
		running.Go(func() { job(ctx) })
	}
	return func() {
		cancel()
		running.Wait()
	}
}

// Close closes the ledger and frees the data directory.
func (s *Service) Close() error { return errors.Join(s.store.Close(), s.lock.Close()) }
