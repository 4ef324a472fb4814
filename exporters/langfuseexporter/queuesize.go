package langfuseexporter

import (
	"context"
	"fmt"

	"go.opentelemetry.io/collector/exporter/exporterhelper"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/metric/embedded"
)

const queueSizeMetric, queueCapacityMetric = "otelcol_exporter_queue_size", "otelcol_exporter_queue_capacity"

// queueSize reads the size of exporterhelper's queue, which that tells only to its meter. A count of
// our own would miss what a restart finds on disk. It passes every metric on, and works with metrics off.
type queueSize struct {
	metric.MeterProvider
	size, capacity metric.Callback
	// spare is capacity that new spans cannot use, and that the metric leaves out.
	spare int64
}

// read returns the size in the unit of the queue's sizer, or zero without a queue.
func (q *queueSize) read(ctx context.Context) int64 {
	size, _ := readGauge(ctx, q.size)
	return size
}

// check fails if exporterhelper does not report the queue as expected. The size would read as zero, and nothing would be shed in time.
func (q *queueSize) check(ctx context.Context, queue *exporterhelper.QueueBatchConfig) error {
	const consequence = "so langfuse cannot keep room for slow and failed traces: build with the Collector version in gputoll's builder-config.yaml"
	if queue == nil {
		return nil
	}
	if _, ok := readGauge(ctx, q.size); !ok {
		return fmt.Errorf("this Collector's exporterhelper does not report %s, %s", queueSizeMetric, consequence)
	}
	if capacity, _ := readGauge(ctx, q.capacity); capacity != queue.QueueSize {
		return fmt.Errorf("this Collector's exporterhelper does not report %s in the unit of queue_size, %s", queueCapacityMetric, consequence)
	}
	return nil
}

func readGauge(ctx context.Context, gauge metric.Callback) (value int64, ok bool) {
	var seen sizeObserver
	if gauge == nil || gauge(ctx, &seen) != nil {
		return 0, false
	}
	return seen.size, seen.observed
}

func (q *queueSize) Meter(name string, options ...metric.MeterOption) metric.Meter {
	return sizeMeter{q.MeterProvider.Meter(name, options...), q}
}

type sizeMeter struct {
	metric.Meter
	queue *queueSize
}

// sizeGauge marks the instrument, since no-op ones are all equal.
type sizeGauge struct {
	metric.Int64ObservableGauge
	capacity bool
}

func (m sizeMeter) Int64ObservableGauge(name string, options ...metric.Int64ObservableGaugeOption) (metric.Int64ObservableGauge, error) {
	gauge, err := m.Meter.Int64ObservableGauge(name, options...)
	if name == queueSizeMetric || name == queueCapacityMetric {
		gauge = sizeGauge{gauge, name == queueCapacityMetric}
	}
	return gauge, err
}

func (m sizeMeter) RegisterCallback(report metric.Callback, instruments ...metric.Observable) (metric.Registration, error) {
	if len(instruments) == 1 {
		if marked, ok := instruments[0].(sizeGauge); ok {
			var spare int64
			if marked.capacity {
				spare, m.queue.capacity = m.queue.spare, report
			} else {
				m.queue.size = report
			}
			return m.Meter.RegisterCallback(func(ctx context.Context, observer metric.Observer) error {
				var seen sizeObserver
				err := report(ctx, &seen)
				observer.ObserveInt64(marked.Int64ObservableGauge, seen.size-spare, seen.options...)
				return err
			}, marked.Int64ObservableGauge)
		}
	}
	return m.Meter.RegisterCallback(report, instruments...)
}

type sizeObserver struct {
	embedded.Observer
	size     int64
	options  []metric.ObserveOption
	observed bool
}

func (o *sizeObserver) ObserveInt64(_ metric.Int64Observable, size int64, options ...metric.ObserveOption) {
	o.size, o.options, o.observed = size, options, true
}

func (*sizeObserver) ObserveFloat64(metric.Float64Observable, float64, ...metric.ObserveOption) {}
