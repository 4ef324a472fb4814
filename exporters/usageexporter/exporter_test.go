package usageexporter

import (
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/exporter/exportertest"

	"github.com/gputoll/gputoll/exporters/usageexporter/internal/metadata"
	"github.com/gputoll/gputoll/internal/model/sighting"
	"github.com/gputoll/gputoll/internal/testutil/spantest"
)

func TestUsageOutlastsEveryRefusalAndCarriesNoContent(t *testing.T) {
	var mu sync.Mutex
	refusals := []int{http.StatusInternalServerError, http.StatusUnauthorized, http.StatusBadRequest, http.StatusFound, http.StatusOK}
	received := make(map[string]bool)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		body, _ := io.ReadAll(r.Body)
		assert.NotContains(t, string(body), "a prompt")
		assert.Equal(t, "Bearer token", r.Header.Get("Authorization"))
		sightings, err := sighting.DecodeBatch(body)
		assert.NoError(t, err)
		switch {
		case len(sightings) == 0: // a heartbeat
		case len(refusals) > 0:
			w.WriteHeader(refusals[0])
			refusals = refusals[1:]
		case len(sightings) > 1:
			w.WriteHeader(http.StatusRequestEntityTooLarge)
		default:
			received[sightings[0].ResponseID] = true
			w.WriteHeader(http.StatusNoContent)
		}
	}))
	defer server.Close()

	config := newDefaultConfig().(*Config)
	config.CostService.HTTP.Endpoint, config.CostService.Token = server.URL, "token"
	config.Retry.InitialInterval, config.Queue.Get().Batch.Get().FlushTimeout = time.Millisecond, 10*time.Millisecond
	exporter, err := NewFactory().CreateTraces(t.Context(), exportertest.NewNopSettings(metadata.Type), config)
	require.NoError(t, err)
	require.False(t, exporter.Capabilities().MutatesData, "or the Collector copies every batch")
	require.NoError(t, exporter.Start(t.Context(), componenttest.NewNopHost()))
	for _, id := range []string{"a", "b", "c"} {
		call := spantest.Call(1, 1, id).With(spantest.Attrs{"gen_ai.input.messages": "a prompt"})
		require.NoError(t, exporter.ConsumeTraces(t.Context(), spantest.Traces(call, spantest.Span{Trace: 1, ID: 2})))
	}
	require.Eventually(t, func() bool { mu.Lock(); defer mu.Unlock(); return len(received) == 3 }, time.Minute, time.Millisecond)
	require.NoError(t, exporter.Shutdown(t.Context()))
}

func TestAQuietCollectorSendsHeartbeats(t *testing.T) {
	bodies := make(chan []byte, 100)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		bodies <- body
		w.WriteHeader(http.StatusNoContent)
	}))
	defer server.Close()
	config := newDefaultConfig().(*Config)
	config.CostService.HTTP.Endpoint = server.URL
	exporter, err := NewFactory().CreateTraces(t.Context(), exportertest.NewNopSettings(metadata.Type), config)
	require.NoError(t, err)
	require.NoError(t, exporter.Start(t.Context(), componenttest.NewNopHost()))
	assert.Equal(t, sighting.EmptyBatch(0), <-bodies)
	require.NoError(t, exporter.Shutdown(t.Context()))
}

func TestADamagedQueueEntryIsNoticed(t *testing.T) {
	stored, err := queueEncoding{}.Marshal(t.Context(), batchOf([]*sighting.Sighting{spantest.Call(1, 1, "a").Sighting()}))
	require.NoError(t, err)
	_, request, err := queueEncoding{}.Unmarshal(stored)
	require.NoError(t, err)
	assert.Equal(t, 1, request.ItemsCount())
	for cut := range len(stored) {
		if cut != 1+countLen { // which is a valid, empty batch
			_, _, err := queueEncoding{}.Unmarshal(stored[:cut])
			require.Error(t, err)
		}
	}
}
