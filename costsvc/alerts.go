package costsvc

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"

	"github.com/gputoll/gputoll/costsvc/alert"
	"github.com/gputoll/gputoll/costsvc/internal/anomaly"
	"github.com/gputoll/gputoll/costsvc/internal/diskwatch"
	"github.com/gputoll/gputoll/costsvc/internal/notify"
	"github.com/gputoll/gputoll/costsvc/scrape"
)

// alerts are the parts of alerting that remember something, and so outlive a reload.
type alerts struct {
	engine   *alert.Engine
	sharer   *alert.Sharer
	pusher   *alert.Pusher
	langfuse *alert.LangfuseQueue
	// counting are the checks that follow counters over alerts.window. One of them reads collectors.
	counting   []alert.Check
	collectors alert.Source
	disk       alert.Check
}

func (s *Service) addAlerts(ctx context.Context) error {
	a, window := &s.alerts, s.config.Alerts.Window
	a.engine, a.langfuse = alert.NewEngine(alert.Settings{}, s.logger), &alert.LangfuseQueue{}
	a.pusher = alert.NewPusher(a.engine, nil, s.httpClient(), s.registry)
	host, _ := os.Hostname() // the name only tells replicas apart
	a.sharer = alert.NewSharer(a.engine, s.store, host+" "+s.config.Listen.HTTP)
	a.counting = []alert.Check{
		local(alert.Collectors("pipeline", alert.Gathered(s.registry), window)),
		alert.Collectors("collectors", func(ctx context.Context) []scrape.Result { return a.collectors(ctx) }, window),
	}
	var err error
	// Both stores measure their disks. The released interface cannot gain the methods.
	a.disk, err = diskwatch.NewCheck(s.store.(diskwatch.Store), s.config.RequestRetention, s.logger, s.leaderMetrics)
	return errors.Join(err, s.registry.Register(a.engine), s.registry.Register(a.langfuse), s.listenStatsD(ctx, a.langfuse))
}

func local(check alert.Check) alert.Check {
	check.Local = true
	return check
}

func (s *Service) configureAlerts(gateways, collectors alert.Source) {
	a, settings := &s.alerts, s.config.Alerts
	a.collectors = collectors
	traffic := anomaly.Traffic{Ledger: s.ledger, Tariff: s.config.Tariff, Interval: settings.Interval, Window: settings.Window}
	a.engine.Reconfigure(alert.Settings{Interval: settings.Interval, For: settings.For, ExternalURL: s.config.ExternalURL()}, append([]alert.Check{
		alert.Traffic(s.ledger, s.config.Tariff, settings.Window, settings.MinMatched),
		alert.Flagged(s.ledger, s.config.Tariff, settings.Window),
		alert.Completeness{
			Monitor: s.engines, Readings: s.store, Usage: s.ledger, Tariff: s.config.Tariff,
			Window: settings.Window, MinCoverage: s.config.Statements.MinCoverage, MaxCoverage: settings.MaxCoverage,
		}.Check(),
		alert.Replicas(s.engines.Snapshot, settings.EngineWaiting),
		alert.Gateways(gateways, settings.GatewayWaiting),
		local(a.langfuse.Check(settings.LangfuseWaiting)),
		alert.Reachable(s.store.Ping),
		a.disk,
		alert.Budgets(s.books, s.ledger, s.budgets()),
		traffic.Spend(settings.SpendFactor, settings.MinSpend),
		traffic.Slow(s.config.SamplingPolicy(), settings.MaxSlow),
		traffic.Silent(s.engines.Snapshot),
	}, a.counting...)...)
	a.engine.SetLabels(settings.Labels)
	a.pusher.SetReceivers(slices.Concat(
		notify.Receivers(notify.Alertmanager, settings.Alertmanagers...),
		notify.Receivers(notify.Slack, settings.Slack.URLs()...),
		notify.Receivers(notify.Webhook, settings.Webhooks.URLs()...),
	), a.sharer)
}

func (s *Service) scraped(addresses []string, token string) (alert.Source, error) {
	targets := make([]scrape.Target, len(addresses))
	for i, address := range addresses {
		var err error
		if targets[i], err = scrape.ParseTarget(address); err != nil {
			return nil, err
		}
	}
	return alert.Scraped(scrape.NewClient(scrape.Options{Token: token, TLS: s.tls}), targets), nil
}

func (s *Service) listenStatsD(ctx context.Context, langfuse *alert.LangfuseQueue) error {
	address := s.config.Alerts.StatsD
	if address == "" {
		return nil
	}
	conn, err := new(net.ListenConfig).ListenPacket(ctx, "udp", address)
	if err != nil {
		return fmt.Errorf("alerts.statsd: %w", err)
	}
	if s.config.Alerts.StatsDIsPublic() {
		s.logger.Warn("alerts.statsd is not on loopback and has no authentication: whoever reaches it can raise or clear Langfuse's backlog alert", "address", address)
	}
	s.jobs = append(s.jobs, func(ctx context.Context) { langfuse.Serve(ctx, conn) })
	return nil
}
