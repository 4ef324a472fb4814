package usageexporter

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/exporter/exporterhelper"
	"go.opentelemetry.io/collector/exporter/exportertest"
	"go.opentelemetry.io/collector/extension/xextension/storage"

	"github.com/gputoll/gputoll/exporters/usageexporter/internal/metadata"
	"github.com/gputoll/gputoll/internal/testutil/spantest"
)

// disk is a host, its storage extension and that one's client.
type disk struct {
	component.StartFunc
	component.ShutdownFunc
	storage.Client
	full   atomic.Bool
	values sync.Map
}

var diskID = component.MustNewID("disk")

func (d *disk) GetExtensions() map[component.ID]component.Component {
	return map[component.ID]component.Component{diskID: d}
}

func (d *disk) GetClient(context.Context, component.Kind, component.ID, string) (storage.Client, error) {
	return d, nil
}

func (d *disk) Batch(_ context.Context, ops ...*storage.Operation) error {
	if d.full.Load() {
		return syscall.ENOSPC
	}
	for _, op := range ops {
		if op.Type == storage.Set {
			d.values.Store(op.Key, op.Value)
		} else if value, ok := d.values.Load(op.Key); ok {
			op.Value = value.([]byte)
		}
	}
	return nil
}

func TestUsageFlowsAgainAfterALongFullDisk(t *testing.T) {
	var posts atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		posts.Add(1)
		w.WriteHeader(http.StatusNoContent)
	}))
	defer server.Close()
	config := newDefaultConfig().(*Config)
	config.CostService.HTTP.Endpoint = server.URL
	queue := config.Queue.Get()
	queue.StorageID, queue.QueueSize, queue.Batch.Get().MinSize = &diskID, 100_000, 1
	exporter, err := NewFactory().CreateTraces(t.Context(), exportertest.NewNopSettings(metadata.Type), config)
	require.NoError(t, err)
	d := &disk{Client: storage.NewNopClient()}
	require.NoError(t, exporter.Start(t.Context(), d))
	defer func() { require.NoError(t, exporter.Shutdown(t.Context())) }()
	offer := func() error { return exporter.ConsumeTraces(t.Context(), spantest.Traces(spantest.Call(1, 1, "a"))) }

	d.full.Store(true)
	require.Eventually(t, func() bool {
		for range 10_000 {
			if err = offer(); err == nil || consumererror.IsPermanent(err) {
				return true
			}
		}
		return errors.Is(err, exporterhelper.ErrQueueIsFull)
	}, time.Minute, time.Millisecond)
	require.ErrorIs(t, err, exporterhelper.ErrQueueIsFull)
	d.full.Store(false)
	require.Eventually(t, func() bool { return offer() == nil && posts.Load() > 0 }, 20*time.Second, time.Millisecond)
}
