package app

import (
	"context"
	"log/slog"
	"maps"
	"reflect"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/gputoll/gputoll/costsvc"
	"github.com/gputoll/gputoll/internal/config"
)

type reloader struct {
	options               Options
	service               *costsvc.Service
	readers               *readers
	logger                *slog.Logger
	successful, succeeded prometheus.Gauge
}

func newReloader(options Options, service *costsvc.Service, readers *readers, logger *slog.Logger, registry prometheus.Registerer) *reloader {
	r := &reloader{
		options: options, service: service, readers: readers, logger: logger,
		successful: promauto.With(registry).NewGauge(prometheus.GaugeOpts{
			Name: "gputoll_config_reload_successful", Help: "Whether the last reading of the configuration succeeded.",
		}),
		succeeded: promauto.With(registry).NewGauge(prometheus.GaugeOpts{
			Name: "gputoll_config_reload_success_timestamp_seconds", Help: "When the configuration in force was read.",
		}),
	}
	r.successful.Set(1)
	r.succeeded.SetToCurrentTime()
	return r
}

func (r *reloader) run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-r.options.Reloads:
		}
		if err := r.reload(ctx); err != nil {
			r.successful.Set(0)
			r.logger.Error("Could not reload the configuration; the old settings stay in force", "error", err)
			continue
		}
		r.successful.Set(1)
		r.succeeded.SetToCurrentTime()
		r.logger.Info("The configuration is reloaded")
	}
}

func (r *reloader) reload(ctx context.Context) error {
	loaded, err := r.options.Load()
	if err != nil {
		return err
	}
	next := withReloadable(*r.options.Config, loaded)
	if err := r.service.Reload(ctx, next); err != nil {
		return err
	}
	r.readers.configure(next.Auth)
	maps.DeleteFunc(loaded.Teams, inheritsAll)
	if keys := differences("", reflect.ValueOf(*next), reflect.ValueOf(*loaded)); len(keys) > 0 {
		r.logger.Warn("Some changes take effect only after a restart", "keys", strings.Join(keys, ", "))
	}
	return nil
}

func inheritsAll(_ string, team config.Team) bool { return team == config.Team{} }

// withReloadable returns the configuration of the start, with those of the loaded settings that can change since.
func withReloadable(next config.Config, loaded *config.Config) *config.Config {
	next.Pricing, next.Tariff, next.Idle, next.Statements = loaded.Pricing, loaded.Tariff, loaded.Idle, loaded.Statements
	next.CostCentres, next.CostCentreTable, next.ScrapeInterval = loaded.CostCentres, loaded.CostCentreTable, loaded.ScrapeInterval
	next.CostCentreWarnings, next.Bills = loaded.CostCentreWarnings, loaded.Bills
	next.LiteLLM.URL, next.LiteLLM.Key, next.LiteLLM.Metrics = loaded.LiteLLM.URL, loaded.LiteLLM.Key, loaded.LiteLLM.Metrics
	next.LiteLLM.Prices = loaded.LiteLLM.Prices
	next.Langfuse = withLinks(next.Langfuse, loaded.Langfuse)
	// Only a restart opens the API to anyone, or shuts an open one.
	if access := loaded.Auth; next.Auth.HasReaders() {
		access.Ingest, access.Disabled = next.Auth.Ingest, next.Auth.Disabled
		next.Auth = access
	}

	alerts := loaded.Alerts
	alerts.Window, alerts.StatsD = next.Alerts.Window, next.Alerts.StatsD
	next.Alerts = alerts

	teams := make(map[string]config.Team)
	for _, named := range []map[string]config.Team{next.Teams, loaded.Teams} {
		for id := range named {
			team := next.Teams[id]
			team.Budget = loaded.Teams[id].Budget
			if own := loaded.Teams[id].Langfuse; own != nil && team.Langfuse != nil {
				team.Langfuse = new(withLinks(*team.Langfuse, *own))
			}
			teams[id] = team
		}
	}
	maps.DeleteFunc(teams, inheritsAll)
	next.Teams = teams
	return &next
}

// withLinks takes the settings of links, unless they describe another project than the one that still gets the traces.
func withLinks(running, loaded config.Langfuse) config.Langfuse {
	if running.Host == loaded.Host && running.PublicKey == loaded.PublicKey {
		running.PublicURL, running.ProjectID = loaded.PublicURL, loaded.ProjectID
	}
	return running
}

// differences names the keys whose values differ. It never gives a value, which may be a secret.
func differences(key string, a, b reflect.Value) (keys []string) {
	if reflect.DeepEqual(a.Interface(), b.Interface()) || (a.Kind() == reflect.Map && a.Len()+b.Len() == 0) {
		return nil
	}
	if a.Kind() == reflect.Struct {
		for field := range a.Type().Fields() {
			if name, _, _ := strings.Cut(field.Tag.Get("yaml"), ","); name != "" {
				keys = append(keys, differences(strings.TrimPrefix(key+"."+name, "."), a.FieldByIndex(field.Index), b.FieldByIndex(field.Index))...)
			}
		}
		if len(keys) > 0 || key == "" {
			return keys
		}
	}
	return []string{key}
}
