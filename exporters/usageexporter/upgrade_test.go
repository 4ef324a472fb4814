package usageexporter

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/config/configoptional"
	"go.opentelemetry.io/collector/exporter/exporterhelper"
	"go.opentelemetry.io/collector/exporter/exportertest"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/gputoll/gputoll/exporters/usageexporter/internal/metadata"
	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/model/sighting"
	"github.com/gputoll/gputoll/internal/testutil/spantest"
)

var newerCall = spantest.Call(2, 2, "new").With(spantest.Attrs{attr.Organization: "acme"})

// The last release that wrote format version 1 queued testdata/v1.item.
func TestAQueueItemOfFormatVersion1MergesWithNewOnes(t *testing.T) {
	stored, err := os.ReadFile("testdata/v1.item")
	require.NoError(t, err)
	_, old, err := queueEncoding{}.Unmarshal(stored)
	require.NoError(t, err)
	newer, err := newBatch(t.Context(), spantest.Traces(newerCall))
	require.NoError(t, err)

	merged, err := old.MergeSplit(t.Context(), 0, exporterhelper.RequestSizerTypeBytes, newer)
	require.NoError(t, err)
	require.Len(t, merged, 1)
	assert.Equal(t, 2, merged[0].ItemsCount())
	sightings, err := sighting.DecodeBatch(merged[0].(*batch).data)
	require.NoError(t, err)
	assert.Equal(t, []*sighting.Sighting{spantest.Call(1, 1, "old").Sighting(), newerCall.Sighting()}, sightings)
}

func TestUsageReachesAnOlderCostService(t *testing.T) {
	var upgraded atomic.Bool
	received := make(chan *sighting.Sighting, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if body[0] != 1 && !upgraded.Load() {
			http.Error(w, `{"error": "the batch has format version 2 and this release reads 1"}`, http.StatusBadRequest)
			return
		}
		sightings, err := sighting.DecodeBatch(body)
		assert.NoError(t, err)
		received <- sightings[0]
		w.WriteHeader(http.StatusNoContent)
	}))
	defer server.Close()

	config := newDefaultConfig().(*Config)
	config.CostService.HTTP.Endpoint = server.URL
	config.Queue, config.Retry.Enabled = configoptional.None[exporterhelper.QueueBatchConfig](), false
	settings := exportertest.NewNopSettings(metadata.Type)
	core, logs := observer.New(zap.WarnLevel)
	settings.Logger = zap.New(core)
	exporter, err := NewFactory().CreateTraces(t.Context(), settings, config)
	require.NoError(t, err)
	require.NoError(t, exporter.Start(t.Context(), componenttest.NewNopHost()))
	defer func() { require.NoError(t, exporter.Shutdown(t.Context())) }()

	for range 2 {
		require.NoError(t, exporter.ConsumeTraces(t.Context(), spantest.Traces(newerCall)))
		assert.Equal(t, newerCall.Without(attr.Organization).Sighting(), <-received)
	}
	upgraded.Store(true)
	require.NoError(t, exporter.ConsumeTraces(t.Context(), spantest.Traces(newerCall)))
	assert.Equal(t, newerCall.Sighting(), <-received)
	require.Equal(t, 1, logs.Len())
	assert.Contains(t, logs.All()[0].Message, "cost service is an older release")
}
