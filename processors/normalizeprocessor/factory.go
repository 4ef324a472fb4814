//go:generate mdatagen metadata.yaml

// Package normalizeprocessor reads LiteLLM's and vLLM's span dialects into one set of attributes.
package normalizeprocessor

import (
	"context"
	"errors"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/processor"
	"go.opentelemetry.io/collector/processor/processorhelper"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/gputoll/gputoll/internal/model/sighting"
	"github.com/gputoll/gputoll/processors/normalizeprocessor/internal/metadata"
)

// Config holds the limits on input. Dialects are recognised, not configured.
type Config struct {
	// MaxAttributeBytes is the length of one string or byte value, at any depth.
	MaxAttributeBytes int `mapstructure:"max_attribute_bytes"`
	// MaxDepth is how many lists and maps may lie inside one another in an attribute.
	MaxDepth int `mapstructure:"max_depth"`
}

// deepest keeps a span readable from a queue: the protobuf decoder stops at 100 messages, and a map takes three.
const deepest = 24

// Validate implements confmap.Validator.
func (c *Config) Validate() error {
	if c.MaxAttributeBytes < sighting.MaxText || c.MaxDepth < 1 || c.MaxDepth > deepest {
		return errors.New("max_attribute_bytes must be at least 1024, and max_depth from 1 to 24")
	}
	return nil
}

// NewFactory returns the factory of llm_normalize.
func NewFactory() processor.Factory {
	return processor.NewFactory(metadata.Type,
		func() component.Config { return &Config{MaxAttributeBytes: 16 << 20, MaxDepth: 16} },
		processor.WithTraces(createTraces, metadata.TracesStability))
}

func createTraces(ctx context.Context, set processor.Settings, cfg component.Config, next consumer.Traces) (processor.Traces, error) {
	telemetry, err := metadata.NewTelemetryBuilder(set.TelemetrySettings)
	if err != nil {
		return nil, err
	}
	config := *cfg.(*Config)
	process := func(ctx context.Context, td ptrace.Traces) (ptrace.Traces, error) {
		for reason, count := range enforceLimits(td, config) {
			if count > 0 {
				telemetry.LlmNormalizeRepairs.Add(ctx, count, metric.WithAttributes(attribute.String("reason", reasonNames[reason])))
			}
		}
		return normalizeTraces(ctx, td)
	}
	return processorhelper.NewTraces(ctx, set, cfg, next, process,
		processorhelper.WithCapabilities(consumer.Capabilities{MutatesData: true}))
}
