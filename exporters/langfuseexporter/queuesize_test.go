package langfuseexporter

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/exporter/exportertest"
	"go.opentelemetry.io/otel/metric"

	"github.com/gputoll/gputoll/exporters/langfuseexporter/internal/metadata"
)

func TestACollectorThatReportsItsQueueOtherwiseIsRefusedAtStart(t *testing.T) {
	for gauge, change := range map[string]func(*queueSize){
		queueSizeMetric: func(q *queueSize) { q.size = nil }, // as after a rename
		queueCapacityMetric: func(q *queueSize) {
			q.capacity = func(_ context.Context, o metric.Observer) error { o.ObserveInt64(nil, 1000); return nil }
		},
	} {
		created, err := NewFactory().CreateTraces(t.Context(), exportertest.NewNopSettings(metadata.Type), NewDefaultConfig())
		require.NoError(t, err)
		change(created.(*router).destinations[0].gate.size)
		require.ErrorContains(t, created.Start(t.Context(), componenttest.NewNopHost()), "exporterhelper does not report "+gauge)
		require.NoError(t, created.Shutdown(t.Context()))
	}
}
