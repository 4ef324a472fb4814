package forwardexporter

import (
	"context"
	"errors"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/exporter"
	"go.opentelemetry.io/collector/exporter/exportertest"
	"go.opentelemetry.io/collector/extension/extensiontest"
	"go.opentelemetry.io/collector/extension/xextension/storage"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/gputoll/gputoll/exporters/forwardexporter/internal/metadata"
	"github.com/gputoll/gputoll/exporters/internal/edgequeue"
	"github.com/gputoll/gputoll/extensions/edgesextension"
	"github.com/gputoll/gputoll/extensions/storageextension"
	"github.com/gputoll/gputoll/internal/testutil/spantest"
)

var diskID = component.MustNewID("disk")

// disk is a host with an llm_storage that can be made to fail.
type disk struct {
	storage.Extension
	storage.Client
	full atomic.Bool
}

func (d *disk) GetExtensions() map[component.ID]component.Component {
	return map[component.ID]component.Component{diskID: d}
}

func (d *disk) GetClient(ctx context.Context, kind component.Kind, id component.ID, name string) (_ storage.Client, err error) {
	d.Client, err = d.Extension.GetClient(ctx, kind, id, name)
	return d, err
}

func (d *disk) Batch(ctx context.Context, ops ...*storage.Operation) error {
	if d.full.Load() && len(ops) == 2 && ops[1].Type == storage.Set {
		return syscall.ENOSPC
	}
	return d.Client.Batch(ctx, ops...)
}

// rig is an exporter and the trace collector that it sends to.
type rig struct {
	t         *testing.T
	config    *Config
	disk      *disk
	telemetry *componenttest.Telemetry
	exporter  exporter.Traces
	// refusal is the status of every answer unless it is 0, and limit is the size of the largest body.
	refusal, limit, refused atomic.Int64

	mu       sync.Mutex
	spans    []pcommon.SpanID
	progress []string
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, config: validConfig(), telemetry: componenttest.NewTelemetry()}
	r.limit.Store(math.MaxInt64)
	server := httptest.NewServer(r)
	t.Cleanup(server.Close)
	r.config.HTTP.Endpoint, r.config.HTTP.Compression = server.URL, ""
	r.config.Queue.Get().Batch.Get().FlushTimeout = 10 * time.Millisecond
	factory := storageextension.NewFactory()
	store, err := factory.Create(t.Context(), extensiontest.NewNopSettings(factory.Type()), &storageextension.Config{Directory: t.TempDir()})
	require.NoError(t, err)
	r.disk = &disk{Extension: store.(storage.Extension)}
	t.Cleanup(func() {
		require.NoError(t, errors.Join(r.exporter.Shutdown(context.Background()), r.telemetry.Shutdown(context.Background())))
	})
	return r
}

func validConfig() *Config {
	config := newDefaultConfig().(*Config)
	config.HTTP.Endpoint, config.Queue.Get().StorageID = "http://127.0.0.1:4319", &diskID
	return config
}

func (r *rig) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, _ := io.ReadAll(request.Body)
	td, err := new(ptrace.ProtoUnmarshaler).UnmarshalTraces(body)
	if status := r.refusal.Load(); status != 0 {
		r.refused.Add(int64(td.SpanCount()))
		w.Header().Set("Content-Type", "text/html")
		w.Header().Set("Location", "/login")
		w.WriteHeader(int(status))
		return
	}
	if err != nil || int64(len(body)) > r.limit.Load() {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.progress = append(r.progress, request.Header.Get(edgesextension.Header))
	for _, span := range spantest.Spans(td) {
		r.spans = append(r.spans, span.SpanID())
	}
}

func (r *rig) start() {
	settings := exportertest.NewNopSettings(metadata.Type)
	settings.ID, settings.MeterProvider = component.NewID(metadata.Type), r.telemetry.NewTelemetrySettings().MeterProvider
	var err error
	r.exporter, err = NewFactory().CreateTraces(r.t.Context(), settings, r.config)
	require.NoError(r.t, err)
	require.NoError(r.t, r.exporter.Start(r.t.Context(), r.disk))
}

func (r *rig) send(spans ...spantest.Span) {
	require.NoError(r.t, r.exporter.ConsumeTraces(r.t.Context(), spantest.Traces(spans...)))
}

func (r *rig) await(condition func() bool) {
	r.t.Helper()
	require.Eventually(r.t, func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		return condition()
	}, time.Minute, time.Millisecond)
}

// expect waits for the last of the spans, and requires that just these came, in this order.
func (r *rig) expect(ids ...uint64) {
	r.t.Helper()
	var want, got []pcommon.SpanID
	for _, id := range ids {
		want = append(want, spantest.SpanID(id))
	}
	r.await(func() bool { got = slices.Clone(r.spans); return slices.Contains(got, want[len(want)-1]) })
	require.Equal(r.t, want, got)
}

func (r *rig) dropped() map[edgequeue.Reason]int64 {
	metric, err := r.telemetry.GetMetric("otelcol_llm_forward_dropped_spans")
	require.NoError(r.t, err)
	counts := make(map[edgequeue.Reason]int64)
	for _, point := range metric.Data.(metricdata.Sum[int64]).DataPoints {
		if why, _ := point.Attributes.Value("reason"); point.Value > 0 {
			counts[edgequeue.Reason(why.AsString())] = point.Value
		}
	}
	return counts
}

func span(id uint64, bytes int) spantest.Span {
	return spantest.Span{Trace: 1, ID: id, Name: strings.Repeat("x", bytes)}
}

func TestEveryRefusalIsOutlastedAcrossARestart(t *testing.T) {
	for _, status := range []int{200, 302, 400, 401, 403, 404, 413, 429, 500, 503} {
		t.Run(http.StatusText(status), func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			r.config.Queue.Get().Batch.Get().FlushTimeout = time.Hour // so that no heartbeat goes first
			r.refusal.Store(int64(status))
			r.start()
			r.send(span(1, 1<<20))
			r.send(span(2, 1<<20))
			r.await(func() bool { return r.refused.Load() >= 2 })
			require.NoError(t, r.exporter.Shutdown(t.Context()))
			r.refusal.Store(0)
			r.start()
			r.expect(1, 2)
			assert.Empty(t, r.dropped())
		})
	}
}

func TestOnlyASpanThatIsTooLargeAloneIsDropped(t *testing.T) {
	r := newRig(t)
	r.limit.Store(1000)
	r.start()
	r.send(span(1, 600), span(2, 600), span(3, 2000), span(4, 600), span(5, 600))
	r.expect(1, 2, 4, 5)
	assert.Equal(t, map[edgequeue.Reason]int64{reasonRejected: 1}, r.dropped())
}

func TestALargeBatchIsCutSoThatWhatFitsIsQueued(t *testing.T) {
	r := newRig(t)
	r.config.Queue.Get().QueueSize = 4 << 20
	r.refusal.Store(http.StatusServiceUnavailable)
	r.start()
	r.send(span(1, 3<<19), span(2, 3<<19), span(3, 3<<19))
	assert.Equal(t, map[edgequeue.Reason]int64{edgequeue.ReasonQueueFull: 1}, r.dropped())
	r.refusal.Store(0)
	r.expect(1, 2)
}

func TestALowDiskIsLeftToMetering(t *testing.T) {
	r := newRig(t)
	r.config.Directory, r.config.MinFreeBytes = t.TempDir(), math.MaxInt64
	r.start()
	r.send(span(1, 10))
	assert.Equal(t, map[edgequeue.Reason]int64{edgequeue.ReasonDiskLow: 1}, r.dropped())
}

func TestSpansFlowAgainAfterALongFullDisk(t *testing.T) {
	r := newRig(t)
	r.config.Queue.Get().QueueSize = 1 << 20
	r.disk.full.Store(true)
	r.start()
	r.send(span(1, 600_000))
	r.send(span(2, 600_000))
	assert.Equal(t, map[edgequeue.Reason]int64{edgequeue.ReasonNotQueued: 1, edgequeue.ReasonQueueFull: 1}, r.dropped())
	r.disk.full.Store(false)
	// The second heartbeat leaves after the queue has let go of the first.
	r.await(func() bool { return len(r.progress) >= 2 })
	r.send(span(3, 600_000))
	r.expect(3)
}

func TestSettingsThatWouldBreakAPromiseAreRefused(t *testing.T) {
	require.NoError(t, validConfig().Validate())
	for key, spoil := range map[string]func(*Config){
		"endpoint":          func(c *Config) { c.HTTP.Endpoint = "trace:4317" },
		"storage":           func(c *Config) { c.Queue.Get().StorageID = nil },
		"block_on_overflow": func(c *Config) { c.Queue.Get().BlockOnOverflow = true },
		"num_consumers":     func(c *Config) { c.Queue.Get().NumConsumers = 2 },
		"max_elapsed_time":  func(c *Config) { c.Retry.MaxElapsedTime = time.Hour },
		"negative":          func(c *Config) { c.MinFreeBytes = -1 },
		"directory":         func(c *Config) { c.MinFreeBytes = 1 },
	} {
		config := validConfig()
		spoil(config)
		assert.ErrorContains(t, config.Validate(), key)
	}
}
