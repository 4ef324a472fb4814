package costsvc

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"

	"github.com/gputoll/gputoll/costsvc/lease"
	"github.com/gputoll/gputoll/costsvc/ledger"
)

// campaignEvery is how often a follower asks for the lead.
const campaignEvery = time.Second

// term is this replica's time as leader. The lease is kept until stopped is closed.
type term struct {
	ended   <-chan struct{}
	stopped chan<- struct{}
}

// Run does the background work until the context ends. Of several replicas, all settle, and only the leader scrapes and alerts.
func (s *Service) Run(ctx context.Context) {
	s.running.Store(true)
	defer s.running.Store(false)
	terms := make(chan term)
	defer start(ctx, append(s.jobs, func(ctx context.Context) { s.campaign(ctx, terms) })...)()
	var current term
	for ctx.Err() == nil {
		stop := s.startConfigured(ctx, current.ended != nil)
		select {
		case <-ctx.Done():
			stop()
		case request := <-s.reloads:
			stop()
			request.done <- s.configure(ctx, cmp.Or(request.config, s.configured.Load()))
		case current = <-terms:
			stop()
			s.engines.Forget()
			s.exporter.Forget()
			s.leading.Store(true)
		case <-current.ended:
			s.leading.Store(false)
			stop()
			close(current.stopped)
			current = term{}
		}
	}
	if current.stopped != nil {
		close(current.stopped)
	}
}

// startConfigured starts the jobs that follow the configuration.
func (s *Service) startConfigured(ctx context.Context, leader bool) (stop func()) {
	jobs := []func(context.Context){s.alerts.pusher.Run, func(ctx context.Context) { s.alerts.sharer.Run(ctx, leader) }}
	jobs = append(jobs, func(ctx context.Context) { s.links.Run(ctx, s.logger) })
	if leader {
		jobs = append(jobs, s.engines.Run, s.exporter.Run, s.publishPrices)
	}
	// With the default intervals this is a little more than the ledger's own, so these jobs never have to wait.
	lag := min(s.config.Alerts.Interval, s.config.ScrapeInterval, 15*time.Second) * 4 / 5
	return start(ledger.Lagging(ctx, lag), jobs...)
}

func (s *Service) campaign(ctx context.Context, terms chan<- term) {
	lead := func(held context.Context) error {
		stopped := make(chan struct{})
		select {
		case terms <- term{held.Done(), stopped}:
		case <-held.Done():
			return nil
		}
		if s.replicated {
			s.logger.Info("This replica leads: it scrapes and alerts")
		}
		defer start(held, s.leaderJobs...)()
		<-stopped
		return nil
	}
	for reported := false; ctx.Err() == nil; {
		err := lease.Try(ctx, s.store, lease.Leader, lead)
		failed := err != nil && !errors.Is(err, lease.ErrTaken) && ctx.Err() == nil
		if failed && (!reported || errors.Is(err, lease.ErrLost)) {
			s.logger.Error("This replica cannot lead; it will try again", "error", err)
		}
		reported = failed
		select {
		case <-ctx.Done():
		case <-time.After(campaignEvery):
		}
	}
}

func (s *Service) addLeadership(context.Context) error {
	s.leading.Store(!s.replicated) // so that a lone process has all its metrics from the start
	return s.registry.Register(prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "gputoll_leader", Help: "1 on the replica that scrapes and alerts.",
	}, func() float64 {
		if s.leading.Load() {
			return 1
		}
		return 0
	}))
}

// gather leaves out on a follower what describes the whole ledger, so that sums over replicas are right.
func (s *Service) gather() ([]*dto.MetricFamily, error) {
	if s.leading.Load() {
		return prometheus.Gatherers{s.registry, s.leaderMetrics}.Gather()
	}
	return s.registry.Gather()
}
