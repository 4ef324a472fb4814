// Package priceschedule keeps the prices of a LiteLLM proxy at gputoll's.
package priceschedule

import (
	"context"
	"log/slog"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/costsvc/statement"
	"github.com/gputoll/gputoll/internal/config"
	"github.com/gputoll/gputoll/internal/litellm"
)

// soon is the longest wait after a round that could not begin, and for a model's first price.
const soon = time.Minute

// Settings are what a round works from.
type Settings struct {
	// File is the same pointer until the configuration is read again. Tariff also changes with the fits.
	File    *config.Config
	Tariff  *pricing.Tariff
	Suggest func(context.Context, time.Duration) ([]statement.Suggestion, error)
}

// Schedule outlives reloads, so that new fits neither cut a round short nor start one.
type Schedule struct {
	client   *http.Client
	logger   *slog.Logger
	settings atomic.Pointer[Settings]
	reloaded chan struct{}
	// reported are the warnings of the last round, which the next does not repeat.
	reported []string

	writes, failures prometheus.Counter
	wrong            prometheus.Gauge
}

// New returns a schedule. Follow must be called before Run.
func New(client *http.Client, logger *slog.Logger, registry prometheus.Registerer) *Schedule {
	metrics := promauto.With(registry)
	return &Schedule{
		client: client, logger: logger, reloaded: make(chan struct{}, 1),
		writes: metrics.NewCounter(prometheus.CounterOpts{
			Name: "gputoll_litellm_price_writes_total", Help: "Deployments whose prices were written to LiteLLM and read back.",
		}),
		failures: metrics.NewCounter(prometheus.CounterOpts{
			Name: "gputoll_litellm_price_failures_total", Help: "Writes of prices to LiteLLM that failed, and rounds that could not begin.",
		}),
		wrong: metrics.NewGauge(prometheus.GaugeOpts{
			Name: "gputoll_litellm_mispriced_deployments", Help: "Deployments that had other prices than gputoll's, or no pool, after the last round.",
		}),
	}
}

// Follow sets what the next round works from. A new file starts one.
func (s *Schedule) Follow(settings Settings) {
	if before := s.settings.Swap(&settings); before != nil && before.File != settings.File {
		select {
		case s.reloaded <- struct{}{}:
		default:
		}
	}
}

// Run begins with a round, and returns when the context ends.
func (s *Schedule) Run(ctx context.Context) {
	for ctx.Err() == nil {
		settings := s.settings.Load()
		if interval := settings.File.LiteLLM.Prices.Interval; interval > 0 {
			s.wait(ctx, interval, s.round(ctx, settings))
			continue
		}
		s.wrong.Set(0)
		select {
		case <-ctx.Done():
		case <-s.reloaded:
		}
	}
}

// wait does not hurry a failed write, because each try can make the proxy reload all its models.
func (s *Schedule) wait(ctx context.Context, interval time.Duration, last *litellm.PriceList) {
	for left := interval; left > 0; left -= soon {
		select {
		case <-ctx.Done():
			return
		case <-s.reloaded:
			return
		case <-time.After(min(left, soon)):
		}
		if last == nil || last.MeasuredSince(s.settings.Load().Tariff) {
			return
		}
	}
}

// round returns nil if it could not begin.
func (s *Schedule) round(ctx context.Context, settings *Settings) *litellm.PriceList {
	list, err := s.apply(ctx, settings)
	if ctx.Err() != nil {
		return nil
	}
	if err != nil {
		s.failures.Inc()
		s.logger.Error("Could not give LiteLLM its prices; it keeps the earlier ones until the next try", "error", err)
		return nil
	}
	var wrong float64
	var warnings []string
	for _, m := range list.Models {
		logger := s.logger.With("model_name", m.Name, "model", m.Model, "pool", m.Pool)
		if m.NeedsAttention() {
			wrong++
		}
		switch {
		case m.Outcome == litellm.Written:
			s.writes.Inc()
			logger.Info("Wrote a deployment's prices to LiteLLM")
		case m.Outcome == litellm.Failed:
			s.failures.Inc()
			logger.Error("Could not write a deployment's prices to LiteLLM", "error", m.Error)
		case m.NeedsAttention(), m.State == pricing.Unpriced && !m.Measuring():
			warning := m.Name + " " + m.Model + " " + m.Explain()
			if warnings = append(warnings, warning); !slices.Contains(s.reported, warning) {
				logger.Warn("A deployment does not get its prices from the schedule; gputoll litellm prices --apply says more", "cause", m.Explain())
			}
		}
	}
	s.wrong.Set(wrong)
	s.reported = warnings
	return list
}

func (s *Schedule) apply(ctx context.Context, settings *Settings) (_ *litellm.PriceList, err error) {
	proxy := settings.File.LiteLLM
	terms := litellm.Terms{Tariff: settings.Tariff, Tolerance: proxy.Prices.Tolerance}
	if proxy.Prices.SpreadIdle {
		if terms.Idle, err = settings.Suggest(ctx, litellm.IdleDays*24*time.Hour); err != nil {
			return nil, err
		}
	}
	return (&litellm.Client{URL: proxy.URL, Key: string(proxy.Key), HTTP: s.client}).Apply(ctx, terms)
}
