package kafkaexporter

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.uber.org/zap"

	"github.com/gputoll/gputoll/exporters/internal/edgequeue"
	"github.com/gputoll/gputoll/exporters/internal/longvalues"
	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/transport/kafka"
)

// shortenedKey marks a span as the Langfuse exporter does.
const shortenedKey = "langfuse.observation.metadata.shortened"

// topic writes one domain's records, one at a time.
type topic struct {
	*producer
	name string
	// limit is max_message_bytes until the broker turns out to take less.
	limit int
	// exists is set once a write has succeeded, and written to the last batch that did, which another topic's failure brings back.
	exists  bool
	written *edgequeue.Batch
}

func (t *topic) send(ctx context.Context, b *edgequeue.Batch, body []byte) error {
	if t.written == b {
		body = nil
	}
	var notCreated error
	if !t.exists {
		notCreated = t.create(ctx) // it matters only if nobody else has made the topic
	}
	err := t.write(ctx, b, body)
	if err == nil {
		t.exists, t.written = true, b
		return nil
	}
	if errors.Is(err, kerr.UnknownTopicOrPartition) || errors.Is(err, kerr.UnknownTopicID) {
		t.exists = false
		t.client.PurgeTopicsFromProducing(t.name)
	}
	return fmt.Errorf("topic %s: %w", t.name, errors.Join(err, notCreated))
}

func (t *topic) create(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	const brokersDefault = -1
	request := kmsg.NewPtrCreateTopicsRequest()
	request.Topics = []kmsg.CreateTopicsRequestTopic{{
		Topic: t.name, NumPartitions: 1, ReplicationFactor: brokersDefault,
		Configs: []kmsg.CreateTopicsRequestTopicConfig{{Name: "message.timestamp.type", Value: new("LogAppendTime")}},
	}}
	response, err := request.RequestWith(ctx, t.client)
	if err == nil && len(response.Topics) == 1 {
		err = kerr.ErrorForCode(response.Topics[0].ErrorCode)
	}
	if err == nil || errors.Is(err, kerr.TopicAlreadyExists) {
		return nil
	}
	return fmt.Errorf("create it: %w", err)
}

// write sends all or part of b, in as many records as it takes.
func (t *topic) write(ctx context.Context, b *edgequeue.Batch, body []byte) error {
	if size := len(body) + recordOverhead; size <= t.limit {
		progress := kafka.Progress{Edge: t.edge, First: b.First, Last: b.Last, Sent: time.Now().UnixNano()}
		err := t.client.ProduceSync(ctx, &kgo.Record{Topic: t.name, Value: body, Headers: []kgo.RecordHeader{progress.Header()}}).FirstErr()
		if tooLarge := errors.Is(err, kerr.MessageTooLarge) || errors.Is(err, kerr.RecordListTooLarge); !tooLarge || size <= minMessageBytes {
			return err
		}
		t.limit = max(size/4*3, minMessageBytes)
		t.logger.Warn("The broker takes less than max_message_bytes: lower that, or raise the topic's max.message.bytes",
			zap.String("topic", t.name), zap.Int("refused_bytes", size), zap.Int("now_sending_bytes", t.limit))
	}
	td, err := new(ptrace.ProtoUnmarshaler).UnmarshalTraces(body)
	if err != nil {
		t.dropped(ctx, reasonDamaged, int(b.Spans))
		return nil //nolint:nilerr // what does not decode never will
	}
	switch td.SpanCount() {
	case 0:
		return t.write(ctx, b, nil)
	case 1:
		return t.writeShortened(ctx, b, td)
	}
	for _, half := range edgequeue.Halves(td) {
		if body, err = proto.MarshalTraces(half); err == nil {
			err = t.write(ctx, b, body)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// writeShortened cuts a lone span's longest values, because a trace is of more use with that span than without.
func (t *topic) writeShortened(ctx context.Context, b *edgequeue.Batch, lone ptrace.Traces) error {
	fields := []zap.Field{zap.String("topic", t.name), zap.Int("bytes", proto.TracesSize(lone)), zap.Int("limit", t.limit)}
	first := true
	for resource, span := range attr.Spans(lone) {
		_, again := span.Attributes().Get(shortenedKey)
		span.Attributes().PutBool(shortenedKey, true)
		first, fields = !again, append(fields, zap.Stringer("trace_id", span.TraceID()))
		message := pcommon.NewValueStr(span.Status().Message())
		values, maps := []pcommon.Value{message}, []pcommon.Map{span.Attributes(), resource.Attributes()}
		for _, event := range span.Events().All() {
			maps = append(maps, event.Attributes())
		}
		for _, attrs := range maps {
			for _, value := range attrs.All() {
				values = append(values, value)
			}
		}
		longvalues.Cut(values, proto.TracesSize(lone)+recordOverhead-t.limit)
		span.Status().SetMessage(message.Str())
	}
	body, err := proto.MarshalTraces(lone)
	if err != nil {
		return err
	}
	if len(body)+recordOverhead > t.limit {
		t.logger.Warn("Dropped a span that no cut makes fit: raise max_message_bytes and the topic's max.message.bytes", fields...)
		t.dropped(ctx, reasonTooLarge, 1)
		return t.write(ctx, b, nil)
	}
	if err = t.write(ctx, b, body); err == nil && first {
		t.logger.Warn("Shortened a span to fit: raise max_message_bytes and the topic's max.message.bytes to keep it whole", fields...)
		t.telemetry.LlmKafkaShortenedSpans.Add(ctx, 1)
	}
	return err
}
