package storageextension

import (
	"context"
	"path/filepath"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/exporter"
	"go.opentelemetry.io/collector/extension/extensiontest"
	"go.opentelemetry.io/collector/extension/xextension/storage"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/gputoll/gputoll/extensions/storageextension/internal/metadata"
)

// otherCollector is the real exporterhelper, with its operations changed on their way to the storage and back.
type otherCollector struct {
	exporter.Traces
	out, back func(*storage.Operation)
	inner     storage.Extension
	client    storage.Client
}

func (o *otherCollector) Start(ctx context.Context, host component.Host) error {
	o.inner = host.GetExtensions()[component.NewID(metadata.Type)].(storage.Extension)
	return o.Traces.Start(ctx, o)
}

func (o *otherCollector) GetExtensions() map[component.ID]component.Component {
	return map[component.ID]component.Component{component.NewID(metadata.Type): o}
}

func (o *otherCollector) GetClient(ctx context.Context, kind component.Kind, id component.ID, name string) (_ storage.Client, err error) {
	o.client, err = o.inner.GetClient(ctx, kind, id, name)
	return client{o}, err
}

func (o *otherCollector) Batch(ctx context.Context, ops ...*storage.Operation) error {
	for _, op := range ops {
		if o.out != nil {
			o.out(op)
		}
	}
	err := o.client.Batch(ctx, ops...)
	for _, op := range ops {
		if o.back != nil {
			o.back(op)
		}
	}
	return err
}

func (o *otherCollector) Close(ctx context.Context) error { return o.client.Close(ctx) }

func TestACollectorWithAnotherQueueIsRefusedAtStart(t *testing.T) {
	onRecord := func(change func(*storage.Operation)) func(*storage.Operation) {
		return func(op *storage.Operation) {
			if op.Key == metadataKey {
				change(op)
			}
		}
	}
	for name, c := range map[string]struct {
		collector otherCollector
		giveUp    bool
		cause     string
	}{
		"a renamed record": {collector: otherCollector{out: onRecord(func(op *storage.Operation) { op.Key = "qmv1" })}, cause: `"qmv1"`},
		"another encoding": {collector: otherCollector{out: onRecord(func(op *storage.Operation) { op.Value = []byte("{}") })}, cause: "record qmv0 or its item keys have changed"},
		"other item keys": {collector: otherCollector{out: func(op *storage.Operation) {
			if op.Key != metadataKey {
				op.Key = "traces/" + op.Key
			}
		}}, cause: `"traces/0"`},
		"a record that is not read": {collector: otherCollector{back: onRecord(func(op *storage.Operation) { op.Value = nil })}, cause: "did not take the queue's size"},
		"other indexes": {collector: otherCollector{back: onRecord(func(op *storage.Operation) {
			if len(op.Value) > 0 {
				op.Value = protowire.AppendFixed64(protowire.AppendTag(op.Value, fieldReadIndex, protowire.Fixed64Type), probeItems)
			}
		})}, cause: "after a restart it did not read item 1"},
		"a stop that drops": {giveUp: true, cause: "a stop during an outage kept"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				dir := filepath.Join(t.TempDir(), "queues")
				e, err := create(t.Context(), extensiontest.NewNopSettings(metadata.Type), &Config{Directory: dir})
				require.NoError(t, err)
				e.(*logStorage).newExporter = func(ctx context.Context, push consumer.ConsumeTracesFunc) (_ exporter.Traces, err error) {
					other := c.collector
					other.Traces, err = newProbeExporter(ctx, func(ctx context.Context, td ptrace.Traces) error {
						if err := push(ctx, td); !c.giveUp {
							return err
						}
						return nil
					})
					return &other, err
				}
				err = e.Start(t.Context(), componenttest.NewNopHost())
				require.ErrorContains(t, err, "llm_storage does not know this Collector's persistent queue")
				require.ErrorContains(t, err, c.cause)
				assert.NoDirExists(t, dir)
				require.NoError(t, e.Shutdown(t.Context()))
			})
		})
	}
}
