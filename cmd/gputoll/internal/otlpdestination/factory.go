// Package otlpdestination runs the Collector's OTLP exporters for the list otlp. On their own they refuse
// spans when their queue is full, drop them on a wrong token, and hold up a stop for as long as a host hangs.
package otlpdestination

import (
	"context"
	"errors"
	"sync/atomic"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/config/configopaque"
	"go.opentelemetry.io/collector/config/configoptional"
	"go.opentelemetry.io/collector/config/configretry"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/exporter"
	"go.opentelemetry.io/collector/exporter/exporterhelper"
	"go.opentelemetry.io/collector/exporter/otlpexporter"
	"go.opentelemetry.io/collector/exporter/otlphttpexporter"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/metric/noop"
	"go.uber.org/zap"

	"github.com/gputoll/gputoll/internal/disk/diskspace"
	"github.com/gputoll/gputoll/internal/transport/stopping"
)

// Disk is the space that trace data leaves to metering.
type Disk struct {
	Free    diskspace.Gauge
	MinFree int64
}

// Factories returns the stock factories, with their names and settings. All share the cutoff,
// because the Collector stops its exporters one after another.
func Factories(disk Disk, cutoff *stopping.Cutoff) []exporter.Factory {
	var factories []exporter.Factory
	for _, stock := range []exporter.Factory{otlpexporter.NewFactory(), otlphttpexporter.NewFactory()} {
		create := func(ctx context.Context, set exporter.Settings, cfg component.Config) (exporter.Traces, error) {
			d := &destination{disk: disk, cutoff: cutoff}
			return d, d.build(ctx, stock, set, cfg)
		}
		factories = append(factories, exporter.NewFactory(stock.Type(), stock.CreateDefaultConfig, exporter.WithTraces(create, stock.TracesStability())))
	}
	return factories
}

type reason string

const (
	reasonQueueFull      reason = "queue_full"
	reasonDiskLow        reason = "disk_low"
	reasonNotQueued      reason = "not_queued"
	reasonRejected       reason = "rejected"
	reasonPartialSuccess reason = "partial_success"
)

// destination is a queue in front of a stock exporter.
type destination struct {
	exporter.Traces
	stock   exporter.Traces
	disk    Disk
	cutoff  *stopping.Cutoff
	headers configopaque.MapList
	logger  *zap.Logger

	name        attribute.KeyValue
	dropped     metric.Int64Counter
	writeFailed atomic.Bool
}

func (d *destination) build(ctx context.Context, stock exporter.Factory, set exporter.Settings, cfg component.Config) (err error) {
	// The queue and the retries move out of the stock exporter, so that push sees each answer.
	var queue configoptional.Optional[exporterhelper.QueueBatchConfig]
	var retry configretry.BackOffConfig
	switch c := cfg.(type) {
	case *otlpexporter.Config:
		bare := *c
		bare.QueueConfig, bare.RetryConfig = queue, retry
		cfg, queue, retry, d.headers = &bare, c.QueueConfig, c.RetryConfig, c.ClientConfig.Headers
	case *otlphttpexporter.Config:
		bare := *c
		bare.QueueConfig, bare.RetryConfig = queue, retry
		cfg, queue, retry, d.headers = &bare, c.QueueConfig, c.RetryConfig, c.ClientConfig.Headers
	}
	set.Logger = stopping.Logger(set.Logger, queue.Get(), retry)
	d.logger, d.name = set.Logger, attribute.String("destination", set.ID.Name())
	d.dropped, err = set.MeterProvider.Meter("gputoll").Int64Counter("otelcol_otlp_dropped_spans",
		metric.WithDescription("Spans that will not reach a destination of the list otlp. Their usage is not affected."))
	if err != nil {
		return err
	}
	for _, why := range []reason{reasonQueueFull, reasonDiskLow, reasonNotQueued, reasonRejected, reasonPartialSuccess} {
		d.drop(ctx, why, 0) // so that a rate sees the first loss
	}
	quiet := set
	quiet.MeterProvider, quiet.Logger = noop.NewMeterProvider(), zap.New(partialSuccesses{d})
	if d.stock, err = stock.CreateTraces(ctx, quiet, cfg); err != nil {
		return err
	}
	d.Traces, err = exporterhelper.NewTraces(ctx, set, cfg, stopping.Marked(d.push),
		exporterhelper.WithStart(d.stock.Start), exporterhelper.WithShutdown(d.stock.Shutdown),
		exporterhelper.WithTimeout(exporterhelper.TimeoutConfig{}), // the stock exporter has its own
		exporterhelper.WithRetry(retry), exporterhelper.WithQueue(queue))
	return err
}

// Capabilities is not the queue's, whose batcher changes only what it has read back from disk.
func (*destination) Capabilities() consumer.Capabilities { return consumer.Capabilities{} }

// ConsumeTraces never refuses: the correlator would offer the spans to every destination again.
func (d *destination) ConsumeTraces(ctx context.Context, td ptrace.Traces) error {
	spans := td.SpanCount()
	if d.disk.Free() < d.disk.MinFree {
		d.drop(ctx, reasonDiskLow, spans)
		return nil
	}
	if err := d.Traces.ConsumeTraces(ctx, td); errors.Is(err, exporterhelper.ErrQueueIsFull) {
		d.drop(ctx, reasonQueueFull, spans)
		// exporterhelper counts failed writes against the queue until an item of no size wakes its reader.
		if d.writeFailed.Load() {
			d.writeFailed.Store(d.Traces.ConsumeTraces(ctx, ptrace.NewTraces()) != nil)
		}
	} else if err != nil {
		d.drop(ctx, reasonNotQueued, spans)
		d.writeFailed.Store(true)
	}
	return nil
}

func (d *destination) drop(ctx context.Context, why reason, spans int) {
	d.dropped.Add(ctx, int64(spans), metric.WithAttributes(d.name, attribute.String("reason", string(why))))
}
