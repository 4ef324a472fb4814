package storageextension

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/config/configoptional"
	"go.opentelemetry.io/collector/config/configretry"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/exporter"
	"go.opentelemetry.io/collector/exporter/exporterhelper"
	"go.opentelemetry.io/collector/extension/xextension/storage"
	"go.opentelemetry.io/collector/pdata/ptrace"
	metricnoop "go.opentelemetry.io/otel/metric/noop"
	tracenoop "go.opentelemetry.io/otel/trace/noop"
	"go.uber.org/zap"

	"github.com/gputoll/gputoll/extensions/storageextension/internal/metadata"
)

const (
	// The probe's items have one span and two, which fill its queue.
	probeItems, probeSpans = 2, 3
	// probeTimeout passes only if the queue never reads an item.
	probeTimeout = 30 * time.Second
)

// exporterFactory makes an exporter with a persistent queue. Tests put another Collector in its place.
type exporterFactory func(context.Context, consumer.ConsumeTracesFunc) (exporter.Traces, error)

func newProbeExporter(ctx context.Context, push consumer.ConsumeTracesFunc) (exporter.Traces, error) {
	id := component.NewID(metadata.Type)
	config := exporterhelper.NewDefaultQueueConfig()
	config.StorageID, config.NumConsumers, config.Sizer, config.QueueSize = &id, 1, exporterhelper.RequestSizerTypeItems, probeSpans
	config.Batch = configoptional.None[exporterhelper.BatchConfig]()
	retry := configretry.NewDefaultBackOffConfig()
	retry.InitialInterval, retry.MaxInterval, retry.MaxElapsedTime = time.Hour, time.Hour, 0
	silent := component.TelemetrySettings{Logger: zap.NewNop(), MeterProvider: metricnoop.NewMeterProvider(), TracerProvider: tracenoop.NewTracerProvider()}
	return exporterhelper.NewTraces(ctx, exporter.Settings{ID: id, TelemetrySettings: silent}, &config, push,
		exporterhelper.WithQueue(configoptional.Some(config)), exporterhelper.WithRetry(retry))
}

// probeQueue takes the linked exporterhelper through an outage, a stop and a restart, and says where it differs from what queue assumes.
func probeQueue(ctx context.Context, newExporter exporterFactory) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	p := &probe{newExporter: newExporter, store: &memoryStore{values: make(map[string][]byte)}}
	if err := p.run(ctx, p.fill); err != nil {
		return err
	}
	if kept := len(p.store.keys()); kept != probeItems {
		return fmt.Errorf("a stop during an outage kept %d of %d items", kept, probeItems)
	}
	if err := p.run(ctx, p.drain); err != nil {
		return err
	}
	if left := p.store.keys(); len(left) > 0 {
		return fmt.Errorf("delivery left the keys %q", left)
	}
	return nil
}

// probe is the host and the storage extension of its exporter.
type probe struct {
	component.StartFunc
	component.ShutdownFunc
	newExporter exporterFactory
	store       *memoryStore
	// pushed has the span count of each push, which then waits for its answer. It fails once answers is closed.
	pushed  chan int
	answers chan struct{}
}

func (p *probe) GetExtensions() map[component.ID]component.Component {
	return map[component.ID]component.Component{component.NewID(metadata.Type): p}
}

func (p *probe) GetClient(context.Context, component.Kind, component.ID, string) (storage.Client, error) {
	return client{newQueue(p.store, slices.Values(p.store.keys()))}, nil
}

// run is the life of one process.
func (p *probe) run(ctx context.Context, step func(context.Context, exporter.Traces) error) error {
	p.pushed, p.answers = make(chan int), make(chan struct{})
	e, err := p.newExporter(ctx, p.push)
	if err != nil {
		return err
	}
	if err = e.Start(ctx, p); err == nil {
		err = step(ctx, e)
	}
	close(p.answers)
	return errors.Join(err, e.Shutdown(ctx))
}

func (p *probe) push(_ context.Context, td ptrace.Traces) error {
	select {
	case p.pushed <- td.SpanCount():
		if _, delivered := <-p.answers; delivered {
			return nil
		}
	case <-p.answers:
	}
	return errors.New("the probe's destination is down")
}

func (p *probe) fill(ctx context.Context, e exporter.Traces) error {
	var want []string
	for place := range probeItems {
		td := probeItem(place + 1)
		want = append(want, fmt.Sprintf(itemKey, place, td.SpanCount(), new(ptrace.ProtoMarshaler).TracesSize(td)))
		if err := e.ConsumeTraces(ctx, td); err != nil {
			return err
		}
	}
	if got := p.store.keys(); !slices.Equal(got, want) {
		return fmt.Errorf("its record %s or its item keys have changed: it stored %q in place of %q", metadataKey, got, want)
	}
	return p.expect(ctx, 1)
}

func (p *probe) drain(ctx context.Context, e exporter.Traces) error {
	if err := e.ConsumeTraces(ctx, probeItem(1)); !errors.Is(err, exporterhelper.ErrQueueIsFull) {
		return fmt.Errorf("after a restart it did not take the queue's size from the record %s", metadataKey)
	}
	for place := range probeItems {
		if err := p.expect(ctx, place+1); err != nil {
			return fmt.Errorf("after a restart %w", err)
		}
		p.answers <- struct{}{}
	}
	return nil
}

func (p *probe) expect(ctx context.Context, item int) error {
	select {
	case got := <-p.pushed:
		if got != item {
			return fmt.Errorf("it read item %d in place of item %d", got, item)
		}
		return nil
	case <-ctx.Done():
		return fmt.Errorf("it did not read item %d: %w", item, ctx.Err())
	}
}

func probeItem(spans int) ptrace.Traces {
	td := ptrace.NewTraces()
	list := td.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans()
	for range spans {
		list.AppendEmpty()
	}
	return td
}

// memoryStore stands in for the store, so that the probe passes on a full disk.
type memoryStore struct {
	mu     sync.Mutex
	values map[string][]byte
}

func (m *memoryStore) keys() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Sorted(maps.Keys(m.values))
}

func (m *memoryStore) Batch(_ context.Context, ops ...*storage.Operation) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, op := range ops {
		switch op.Type {
		case storage.Get:
			op.Value = bytes.Clone(m.values[op.Key])
		case storage.Set:
			m.values[op.Key] = bytes.Clone(op.Value)
		case storage.Delete:
			delete(m.values, op.Key)
		}
	}
	return nil
}

func (*memoryStore) Close(context.Context) error { return nil }
