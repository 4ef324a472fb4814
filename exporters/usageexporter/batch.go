package usageexporter

import (
	"context"
	"encoding/binary"
	"slices"

	"go.opentelemetry.io/collector/exporter/exporterhelper"
	"go.opentelemetry.io/collector/exporter/exporterhelper/xexporterhelper"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/gputoll/gputoll/internal/disk/wire"
	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

// batch is encoded sightings. Spans become sightings before the queue, so content never reaches it.
type batch struct {
	count int
	data  []byte
	// wakeUp makes the batch fit into a full queue.
	wakeUp bool
}

func batchOf(sightings []*sighting.Sighting) *batch {
	return &batch{count: len(sightings), data: sighting.EncodeBatch(sightings)}
}

func newBatch(ctx context.Context, td ptrace.Traces) (xexporterhelper.Request, error) {
	const usualBytesPerSpan = 96 // most spans have no sighting
	b := &batch{data: sighting.EmptyBatch(usualBytesPerSpan * td.SpanCount())}
	var s sighting.Sighting
	for resource, span := range attr.Spans(td) {
		if s.ReadSpan(resource, span) {
			b.count, b.data = b.count+1, sighting.Append(b.data, &s)
		}
	}
	b.wakeUp = b.count == 0 && ctx.Value(wakeUp{}) != nil
	return b, nil
}

func (b *batch) ItemsCount() int { return b.count }

func (b *batch) BytesSize() int {
	if b.wakeUp {
		return 0
	}
	return len(b.data)
}

// MergeSplit only merges. A batch that is too large is split when the cost service says so.
func (b *batch) MergeSplit(_ context.Context, _ int, _ exporterhelper.RequestSizerType, other xexporterhelper.Request) ([]xexporterhelper.Request, error) {
	if next, ok := other.(*batch); ok {
		joined, err := sighting.JoinBatches(b.data, next.data)
		if err != nil {
			return nil, err
		}
		b.count, b.data = b.count+next.count, joined
	}
	return []xexporterhelper.Request{b}, nil
}

// queueEncoding stores a batch as it is sent, format version first, with its count at the end.
type queueEncoding struct{}

const countLen = 4

func (queueEncoding) Marshal(_ context.Context, request xexporterhelper.Request) ([]byte, error) {
	b := request.(*batch)
	return binary.LittleEndian.AppendUint32(slices.Clip(b.data), uint32(b.count)), nil
}

func (queueEncoding) Unmarshal(stored []byte) (context.Context, xexporterhelper.Request, error) {
	end := len(stored) - countLen
	if end < 1 {
		return context.Background(), nil, wire.ErrCorrupt
	}
	// Checking here keeps a damaged entry from taking the ones it would be merged with.
	if err := sighting.CheckBatch(stored[:end]); err != nil {
		return context.Background(), nil, err
	}
	return context.Background(), &batch{count: int(binary.LittleEndian.Uint32(stored[end:])), data: stored[:end:end]}, nil
}
