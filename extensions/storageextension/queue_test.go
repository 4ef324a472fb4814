package storageextension

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/config/configoptional"
	"go.opentelemetry.io/collector/exporter"
	"go.opentelemetry.io/collector/exporter/exporterhelper"
	"go.opentelemetry.io/collector/exporter/exportertest"
	"go.opentelemetry.io/collector/extension/extensiontest"
	"go.opentelemetry.io/collector/extension/xextension/storage"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/gputoll/gputoll/extensions/storageextension/internal/metadata"
	"github.com/gputoll/gputoll/internal/testutil/spantest"
)

// rig is a real exporterhelper queue on llm_storage, with one consumer that the test steps.
type rig struct {
	storage.Extension
	t         *testing.T
	dir       string
	full      bool
	store     *store
	telemetry *componenttest.Telemetry
	exporter  exporter.Traces
	inFlight  chan string
	delivered chan struct{}
}

func (r *rig) GetExtensions() map[component.ID]component.Component {
	return map[component.ID]component.Component{component.NewID(metadata.Type): r}
}

func (r *rig) GetClient(ctx context.Context, kind component.Kind, id component.ID, name string) (storage.Client, error) {
	c, err := r.Extension.GetClient(ctx, kind, id, name)
	require.NoError(r.t, err)
	r.store = c.(client).batcher.(*queue).batcher.(*store)
	setFull(r.store, r.full)
	return c, nil
}

func startRig(t *testing.T, dir string, full bool) *rig {
	t.Helper()
	r := &rig{t: t, dir: dir, full: full, telemetry: componenttest.NewTelemetry(), inFlight: make(chan string, 100), delivered: make(chan struct{})}
	set := extensiontest.NewNopSettings(metadata.Type)
	set.TelemetrySettings = r.telemetry.NewTelemetrySettings()
	e, err := create(t.Context(), set, &Config{Directory: dir, Fsync: true})
	require.NoError(t, err)
	r.Extension = e.(storage.Extension)
	require.NoError(t, r.Start(t.Context(), r))

	config, id := exporterhelper.NewDefaultQueueConfig(), component.NewID(metadata.Type)
	config.StorageID, config.NumConsumers, config.Sizer, config.QueueSize = &id, 1, exporterhelper.RequestSizerTypeItems, 5
	config.Batch = configoptional.None[exporterhelper.BatchConfig]()
	settings := exportertest.NewNopSettings(exportertest.NopType)
	settings.ID = component.NewID(exportertest.NopType)
	r.exporter, err = exporterhelper.NewTraces(t.Context(), settings, config, func(_ context.Context, td ptrace.Traces) error {
		for _, span := range spantest.Spans(td) {
			r.inFlight <- span.Name()
			<-r.delivered
		}
		return nil
	}, exporterhelper.WithQueue(configoptional.Some(config)))
	require.NoError(t, err)
	require.NoError(t, r.exporter.Start(t.Context(), r))
	t.Cleanup(func() {
		close(r.delivered)
		ctx := context.Background()
		assert.NoError(t, r.exporter.Shutdown(ctx))
		assert.NoError(t, r.Shutdown(ctx))
		assert.NoError(t, r.telemetry.Shutdown(ctx))
	})
	return r
}

func (r *rig) offer(name string) error {
	return r.exporter.ConsumeTraces(r.t.Context(), spantest.Traces(spantest.Span{Name: name, Trace: 1, ID: 1}))
}

func (r *rig) fill(names ...string) {
	for _, name := range names {
		require.NoError(r.t, r.offer(name))
	}
}

func (r *rig) take(want string) {
	r.t.Helper()
	select {
	case got := <-r.inFlight:
		require.Equal(r.t, want, got)
	case <-time.After(time.Minute):
		require.Fail(r.t, "not read: "+want)
	}
}

func (r *rig) deliver(names ...string) {
	r.t.Helper()
	for _, name := range names {
		r.take(name)
		r.delivered <- struct{}{}
	}
}

// killed returns a copy of the directory as SIGKILL would leave it now.
func (r *rig) killed() string {
	r.store.mu.Lock()
	defer r.store.mu.Unlock()
	dir := r.t.TempDir()
	require.NoError(r.t, os.CopyFS(dir, os.DirFS(r.dir)))
	return dir
}

func TestItemsInFlightSurviveAStartUpThatWritesNothing(t *testing.T) {
	r := startRig(t, t.TempDir(), false)
	r.fill("a", "b", "c")
	r.deliver("a")
	r.take("b")
	// With every write failing, the disk is as after a kill at any point of the start-up.
	r = startRig(t, r.killed(), true)
	r.take("b")
	r = startRig(t, r.killed(), false)
	r.fill("d", "e", "f")
	require.ErrorIs(t, r.offer("g"), exporterhelper.ErrQueueIsFull, "the size outlasts a restart")
	r.deliver("b", "c", "d", "e", "f")
}

func TestAFullDiskRefusesOnlyNewItems(t *testing.T) {
	r := startRig(t, t.TempDir(), false)
	r.fill("a", "b", "c")
	setFull(r.store, true)
	require.Error(t, r.offer("refused"))
	r.deliver("a", "b")
	r.take("c")
	setFull(r.store, false)
	r.fill("d")
	startRig(t, r.killed(), false).deliver("c", "d")
	r.delivered <- struct{}{}
	r.deliver("d")
}

func TestLosingTheNewestRecordCostsOnlyItsItem(t *testing.T) {
	r := startRig(t, t.TempDir(), false)
	r.fill("a", "b", "c")
	dir := r.killed()
	names, size := segmentFiles(t, filepath.Join(dir, "*"))
	require.NoError(t, os.Truncate(names[0], size-1))
	r = startRig(t, dir, false)
	r.fill("d")
	r.deliver("a", "b", "d")
	counter, err := r.telemetry.GetMetric("otelcol_llm_storage_damaged_records")
	require.NoError(t, err)
	assert.EqualValues(t, 1, counter.Data.(metricdata.Sum[int64]).DataPoints[0].Value)
}

func TestASecondUserOfTheDirectoryIsRefused(t *testing.T) {
	r := startRig(t, t.TempDir(), false)
	second, err := create(t.Context(), extensiontest.NewNopSettings(metadata.Type), &Config{Directory: r.dir})
	require.NoError(t, err)
	require.ErrorContains(t, second.Start(t.Context(), r), "in use by another process")
	require.NoError(t, second.Shutdown(t.Context()))
}
