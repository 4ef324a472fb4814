package spantest

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/consumer/consumertest"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/processor"
	"go.opentelemetry.io/collector/processor/processortest"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/gputoll/gputoll/internal/standin/recordings"
)

// Running is a started processor. It is shut down when the test ends.
type Running struct {
	processor.Traces
	t         testing.TB
	telemetry *componenttest.Telemetry
}

// Start starts a processor. A nil configuration is the factory's default.
func Start(t testing.TB, factory processor.Factory, config component.Config, next consumer.Traces) *Running {
	t.Helper()
	if config == nil {
		config = factory.CreateDefaultConfig()
	}
	r := &Running{t: t, telemetry: componenttest.NewTelemetry()}
	settings := processortest.NewNopSettings(factory.Type())
	settings.MeterProvider = r.telemetry.NewTelemetrySettings().MeterProvider
	var err error
	r.Traces, err = factory.CreateTraces(t.Context(), settings, config, next)
	require.NoError(t, err)
	require.NoError(t, r.Start(t.Context(), componenttest.NewNopHost()))
	t.Cleanup(func() {
		require.NoError(t, r.Shutdown(context.Background()))
		require.NoError(t, r.telemetry.Shutdown(context.Background()))
	})
	return r
}

// Send hands the spans to the processor as one batch.
func (r *Running) Send(spans ...Span) {
	r.t.Helper()
	require.NoError(r.t, r.ConsumeTraces(r.t.Context(), Traces(spans...)))
}

// Metric adds up the series of a counter or a gauge that have the label value, or all of them for "".
func (r *Running) Metric(name, label string) (total int64) {
	metric, _ := r.telemetry.GetMetric("otelcol_" + name) // one that was never recorded is zero
	var points []metricdata.DataPoint[int64]
	switch data := metric.Data.(type) {
	case metricdata.Sum[int64]:
		points = data.DataPoints
	case metricdata.Gauge[int64]:
		points = data.DataPoints
	}
	for _, point := range points {
		if first, _ := point.Attributes.Get(0); label == "" || first.Value.AsString() == label {
			total += point.Value
		}
	}
	return total
}

// Process returns what a processor that holds nothing makes of a batch.
func Process(t testing.TB, factory processor.Factory, config component.Config, td ptrace.Traces) ptrace.Traces {
	t.Helper()
	sink := new(consumertest.TracesSink)
	require.NoError(t, Start(t, factory, config, sink).ConsumeTraces(t.Context(), td))
	require.Len(t, sink.AllTraces(), 1)
	return sink.AllTraces()[0]
}

// Load returns a fresh copy of a recording.
func Load(t testing.TB, name string) *recordings.Recording {
	t.Helper()
	recording, err := recordings.Load(name)
	require.NoError(t, err)
	return recording
}

// Joined copies the batches of a recording into one.
func Joined(recording *recordings.Recording) ptrace.Traces {
	td := ptrace.NewTraces()
	for _, batch := range recording.Batches {
		for _, rs := range batch.Traces.ResourceSpans().All() {
			rs.CopyTo(td.ResourceSpans().AppendEmpty())
		}
	}
	return td
}

// JSON returns a batch as OTLP/JSON, for comparing and searching.
func JSON(t testing.TB, td ptrace.Traces) string {
	t.Helper()
	data, err := new(ptrace.JSONMarshaler).MarshalTraces(td)
	require.NoError(t, err)
	return string(data)
}
