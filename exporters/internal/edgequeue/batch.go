package edgequeue

import (
	"context"
	"time"

	"go.opentelemetry.io/collector/exporter/exporterhelper"
	"go.opentelemetry.io/collector/exporter/exporterhelper/xexporterhelper"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/gputoll/gputoll/internal/disk/wire"
	"github.com/gputoll/gputoll/internal/model/attr"
)

var proto ptrace.ProtoMarshaler

// Batch is the body of an OTLP request. One without spans is a heartbeat, which has no size and so fits a full queue.
type Batch struct {
	// First and Last are when its oldest and newest spans were received, in Unix nanoseconds.
	First, Last int64
	Spans       int64
	Body        []byte
}

func newBatch(_ context.Context, td ptrace.Traces) (xexporterhelper.Request, error) {
	body, err := proto.MarshalTraces(td)
	now := time.Now().UnixNano()
	return &Batch{First: now, Last: now, Spans: int64(td.SpanCount()), Body: body}, err
}

// ItemsCount implements xexporterhelper.Request.
func (b *Batch) ItemsCount() int { return int(b.Spans) }

// BytesSize implements xexporterhelper.Request.
func (b *Batch) BytesSize() int { return len(b.Body) }

// MergeSplit only merges, which for protobuf is appending. Large batches are cut before the queue.
func (b *Batch) MergeSplit(_ context.Context, _ int, _ exporterhelper.RequestSizerType, other xexporterhelper.Request) ([]xexporterhelper.Request, error) {
	if next, ok := other.(*Batch); ok {
		b.First, b.Last = min(b.First, next.First), max(b.Last, next.Last)
		b.Spans, b.Body = b.Spans+next.Spans, append(b.Body, next.Body...)
	}
	return []xexporterhelper.Request{b}, nil
}

// Halves returns copies of the first and the second half of td's spans.
func Halves(td ptrace.Traces) (parts [2]ptrace.Traces) {
	middle := td.SpanCount() / 2
	for part := range parts {
		parts[part] = ptrace.NewTraces()
		td.CopyTo(parts[part])
		seen := 0
		attr.RemoveSpans(parts[part], func(ptrace.Span) bool { seen++; return (seen > middle) == (part == 0) })
	}
	return parts
}

// storedVersion is the first byte of an item of the queue on disk.
const storedVersion = 1

// storedBatch is the rest of it.
type storedBatch struct {
	Received, Spans int64
	Body            string
}

// Fields implements wire.Record.
func (s *storedBatch) Fields(c *wire.Codec) {
	c.Int(&s.Received)
	c.Int(&s.Spans)
	c.String(&s.Body)
}

type queueEncoding struct{}

func (queueEncoding) Marshal(_ context.Context, request xexporterhelper.Request) ([]byte, error) {
	b := request.(*Batch)
	return new(wire.Codec).Append([]byte{storedVersion}, &storedBatch{b.First, b.Spans, string(b.Body)}), nil
}

func (queueEncoding) Unmarshal(item []byte) (context.Context, xexporterhelper.Request, error) {
	if len(item) == 0 || item[0] != storedVersion {
		return context.Background(), nil, wire.ErrCorrupt
	}
	var s storedBatch
	_, err := new(wire.Codec).Next(string(item[1:]), &s)
	return context.Background(), &Batch{First: s.Received, Last: s.Received, Spans: s.Spans, Body: []byte(s.Body)}, err
}
