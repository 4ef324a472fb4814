package forwardexporter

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

// batch is the body of an OTLP request. One without spans is a heartbeat, which has no size and so fits a full queue.
type batch struct {
	// first and last are when its oldest and newest spans were received, in Unix nanoseconds.
	first, last int64
	spans       int64
	body        []byte
}

func newBatch(_ context.Context, td ptrace.Traces) (xexporterhelper.Request, error) {
	body, err := proto.MarshalTraces(td)
	now := time.Now().UnixNano()
	return &batch{first: now, last: now, spans: int64(td.SpanCount()), body: body}, err
}

func (b *batch) ItemsCount() int { return int(b.spans) }

func (b *batch) BytesSize() int { return len(b.body) }

// MergeSplit only merges, which for protobuf is appending. Large batches are cut before the queue.
func (b *batch) MergeSplit(_ context.Context, _ int, _ exporterhelper.RequestSizerType, other xexporterhelper.Request) ([]xexporterhelper.Request, error) {
	if next, ok := other.(*batch); ok {
		b.first, b.last = min(b.first, next.first), max(b.last, next.last)
		b.spans, b.body = b.spans+next.spans, append(b.body, next.body...)
	}
	return []xexporterhelper.Request{b}, nil
}

// halves returns copies of the first and the second half of td's spans.
func halves(td ptrace.Traces) (parts [2]ptrace.Traces) {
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
	b := request.(*batch)
	return new(wire.Codec).Append([]byte{storedVersion}, &storedBatch{b.first, b.spans, string(b.body)}), nil
}

func (queueEncoding) Unmarshal(item []byte) (context.Context, xexporterhelper.Request, error) {
	if len(item) == 0 || item[0] != storedVersion {
		return context.Background(), nil, wire.ErrCorrupt
	}
	var s storedBatch
	_, err := new(wire.Codec).Next(string(item[1:]), &s)
	return context.Background(), &batch{first: s.Received, last: s.Received, spans: s.Spans, body: []byte(s.Body)}, err
}
