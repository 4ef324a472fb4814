package app

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/otlptranslator"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/service/telemetry"
	otelprometheus "go.opentelemetry.io/otel/exporters/prometheus"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// newTelemetry sends the Collector's logs and metrics where the cost service's go, so that there is one log and one /metrics.
func newTelemetry(logger *slog.Logger, registry prometheus.Registerer) telemetry.Factory {
	return telemetry.NewFactory(func() component.Config { return &struct{}{} },
		telemetry.WithCreateLogger(func(context.Context, telemetry.LoggerSettings, component.Config) (*zap.Logger, component.ShutdownFunc, error) {
			const firstPerTick, thenEvery = 5, 1000
			return zap.New(zapcore.NewSamplerWithOptions(&slogCore{logger}, time.Minute, firstPerTick, thenEvery)), nil, nil
		}),
		telemetry.WithCreateMeterProvider(func(context.Context, telemetry.MeterSettings, component.Config) (telemetry.MeterProvider, error) {
			// The names are those that otelcol-gputoll exposes by default.
			reader, err := otelprometheus.New(otelprometheus.WithRegisterer(registry), otelprometheus.WithoutScopeInfo(),
				otelprometheus.WithoutTargetInfo(), otelprometheus.WithTranslationStrategy(otlptranslator.UnderscoreEscapingWithoutSuffixes))
			return sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader), sdkmetric.WithView(onlyCollectorMetrics)), err
		}))
}

// onlyCollectorMetrics drops the HTTP and gRPC libraries' histograms.
func onlyCollectorMetrics(instrument sdkmetric.Instrument) (sdkmetric.Stream, bool) {
	return sdkmetric.Stream{Name: instrument.Name, Aggregation: sdkmetric.AggregationDrop{}}, !strings.HasPrefix(instrument.Name, "otelcol")
}

// slogCore writes zap's entries to slog.
type slogCore struct {
	logger *slog.Logger
}

// levelOf demotes the Collector's start-up chatter, but not the reason for a retry.
func levelOf(entry zapcore.Entry) slog.Level {
	switch {
	case entry.Level >= zapcore.ErrorLevel:
		return slog.LevelError
	case entry.Level == zapcore.WarnLevel, strings.HasPrefix(entry.Message, "Exporting failed"):
		return slog.LevelWarn
	default:
		return slog.LevelDebug
	}
}

func (c *slogCore) Enabled(level zapcore.Level) bool {
	return level >= zapcore.InfoLevel || c.logger.Enabled(context.Background(), slog.LevelDebug)
}

func (c *slogCore) With(fields []zapcore.Field) zapcore.Core {
	return &slogCore{c.logger.With(arguments(fields)...)}
}

func (c *slogCore) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if c.logger.Enabled(context.Background(), levelOf(entry)) {
		return checked.AddCore(entry, c)
	}
	return checked
}

func (c *slogCore) Write(entry zapcore.Entry, fields []zapcore.Field) error {
	c.logger.Log(context.Background(), levelOf(entry), entry.Message, arguments(fields)...)
	return nil
}

func (*slogCore) Sync() error { return nil }

func arguments(fields []zapcore.Field) []any {
	encoder := zapcore.NewMapObjectEncoder()
	for _, field := range fields {
		field.AddTo(encoder)
	}
	var pairs []any
	for _, key := range slices.Sorted(maps.Keys(encoder.Fields)) {
		pairs = append(pairs, key, encoder.Fields[key])
	}
	return pairs
}
