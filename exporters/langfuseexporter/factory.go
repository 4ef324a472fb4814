//go:generate mdatagen metadata.yaml

// Package langfuseexporter sends spans to Langfuse v4, mapped so that each request's usage and cost count once.
package langfuseexporter

import (
	"context"

	lru "github.com/hashicorp/golang-lru/v2"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/exporter"

	"github.com/gputoll/gputoll/exporters/langfuseexporter/internal/metadata"
	"github.com/gputoll/gputoll/internal/disk/diskspace"
)

// NewFactory returns the factory of langfuse.
func NewFactory() exporter.Factory {
	return exporter.NewFactory(metadata.Type,
		func() component.Config { return NewDefaultConfig() },
		exporter.WithTraces(createTraces, metadata.TracesStability))
}

func createTraces(ctx context.Context, set exporter.Settings, cfg component.Config) (exporter.Traces, error) {
	telemetry, err := metadata.NewTelemetryBuilder(set.TelemetrySettings)
	if err != nil {
		return nil, err
	}
	config := cfg.(*Config)
	sent, err := lru.New[audience, sentLabels](rememberedTraces)
	if err != nil {
		return nil, err
	}
	r := &router{config: config, sent: sent, byTeam: make(map[string]*destination)}
	shared := &disk{free: diskspace.Of(config.Directory), minFree: config.MinFreeBytes}
	for _, project := range config.allProjects() {
		d, err := newDestination(ctx, set, config, project, newCounters(telemetry, project.Name), shared)
		if err != nil {
			return nil, err
		}
		r.destinations = append(r.destinations, d)
		for _, team := range project.Teams {
			r.byTeam[team] = d
		}
	}
	return r, nil
}
