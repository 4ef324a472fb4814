//go:generate mdatagen metadata.yaml

// Package costprocessor prices the one span of each request that owns its usage, and takes usage off the others.
package costprocessor

import (
	"context"
	"errors"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/processor"
	"go.opentelemetry.io/collector/processor/processorhelper"

	"github.com/gputoll/gputoll/internal/transport/costclient"
	"github.com/gputoll/gputoll/processors/costprocessor/internal/metadata"
)

// Config is the configuration of llm_cost.
type Config struct {
	CostService costclient.Config `mapstructure:",squash"`
	// RefreshInterval is how often the rates are fetched.
	RefreshInterval time.Duration `mapstructure:"refresh_interval"`
	// Directory keeps the last known rates across restarts. When empty, they are in memory only.
	Directory string `mapstructure:"directory"`
}

// Validate implements confmap.Validator.
func (c *Config) Validate() error {
	if c.RefreshInterval <= 0 {
		return errors.New("refresh_interval must be positive")
	}
	return nil
}

// NewFactory returns the factory of llm_cost.
func NewFactory() processor.Factory {
	return processor.NewFactory(metadata.Type, func() component.Config {
		config := &Config{CostService: costclient.NewDefaultConfig(), RefreshInterval: 30 * time.Second}
		config.CostService.HTTP.Timeout = 5 * time.Second
		return config
	}, processor.WithTraces(createTraces, metadata.TracesStability))
}

func createTraces(ctx context.Context, set processor.Settings, cfg component.Config, next consumer.Traces) (processor.Traces, error) {
	telemetry, err := metadata.NewTelemetryBuilder(set.TelemetrySettings)
	if err != nil {
		return nil, err
	}
	rates := &rateSource{config: cfg.(*Config), settings: set.TelemetrySettings, telemetry: telemetry}
	return processorhelper.NewTraces(ctx, set, cfg, next, (&pricer{rates, telemetry}).priceTraces,
		processorhelper.WithStart(rates.start), processorhelper.WithShutdown(rates.shutdown),
		processorhelper.WithCapabilities(consumer.Capabilities{})) // see attr.Writable
}
