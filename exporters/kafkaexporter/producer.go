package kafkaexporter

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.uber.org/zap"

	"github.com/gputoll/gputoll/exporters/internal/edgequeue"
	"github.com/gputoll/gputoll/exporters/kafkaexporter/internal/metadata"
	"github.com/gputoll/gputoll/internal/model/attr"
)

const (
	// domainKey is the resource attribute by which a sender names its domain.
	domainKey = "gputoll.domain"
	// recordOverhead is room for the header and Kafka's framing.
	recordOverhead = 1024
	writeTimeout   = 5 * time.Second

	reasonTooLarge edgequeue.Reason = "too_large"
	reasonDamaged  edgequeue.Reason = "damaged"
)

var proto ptrace.ProtoMarshaler

// producer empties the queue.
type producer struct {
	config    *Config
	logger    *zap.Logger
	telemetry *metadata.TelemetryBuilder
	edge      string
	client    *kgo.Client
	// topics are in the order of the domains.
	topics       []*topic
	warnUnlisted sync.Once
}

func (p *producer) start(ctx context.Context, _ component.Host) (err error) {
	p.dropped(ctx, reasonTooLarge, 0)
	p.dropped(ctx, reasonDamaged, 0)
	p.telemetry.LlmKafkaShortenedSpans.Add(ctx, 0)
	p.client, err = p.config.Client.NewClient(ctx, p.logger,
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.RequiredAcks(kgo.AllISRAcks()),
		kgo.ProducerBatchCompression(kgo.ZstdCompression()), kgo.ProducerBatchMaxBytes(int32(p.config.MaxMessageBytes)), kgo.ProducerLinger(0),
		// An idempotent write cannot be given up, and its header would grow stale. llm_correlate ignores repeats.
		kgo.DisableIdempotentWrite(), kgo.RecordDeliveryTimeout(writeTimeout), kgo.ProduceRequestTimeout(writeTimeout))
	return err
}

func (p *producer) shutdown(context.Context) error {
	if p.client != nil {
		p.client.Close()
	}
	return nil
}

func (p *producer) dropped(ctx context.Context, why edgequeue.Reason, spans int) {
	p.telemetry.LlmKafkaDroppedSpans.Add(ctx, int64(spans), metric.WithAttributes(attribute.String("reason", string(why))))
}

// send writes to every domain, if only a heartbeat: that is what moves its owner's clock.
func (p *producer) send(ctx context.Context, b *edgequeue.Batch) error {
	bodies, err := p.byDomain(b.Body)
	if err != nil {
		p.logger.Warn("Dropped a damaged batch of the queue", zap.Int64("spans", b.Spans), zap.Error(err))
		p.dropped(ctx, reasonDamaged, int(b.Spans))
		return nil
	}
	errs := make([]error, len(p.topics))
	var writes sync.WaitGroup
	for i, t := range p.topics {
		writes.Go(func() { errs[i] = t.send(ctx, b, bodies[i]) })
	}
	writes.Wait()
	return errors.Join(errs...)
}

func (p *producer) byDomain(body []byte) ([][]byte, error) {
	if len(p.topics) == 1 {
		return [][]byte{body}, nil
	}
	td, err := new(ptrace.ProtoUnmarshaler).UnmarshalTraces(body)
	if err != nil {
		return nil, err
	}
	bodies := make([][]byte, len(p.topics))
	for _, spans := range td.ResourceSpans().All() {
		domain := attr.Str(spans.Resource().Attributes(), domainKey)
		i := slices.Index(p.config.Domains, domain)
		if i < 0 && domain != "" {
			p.warnUnlisted.Do(func() {
				p.logger.Warn("A sender's "+domainKey+" is not under domains: its spans go to the first", zap.String("domain", domain[:min(len(domain), 120)]))
			})
		}
		one := ptrace.NewTraces()
		spans.MoveTo(one.ResourceSpans().AppendEmpty())
		encoded, err := proto.MarshalTraces(one)
		if err != nil {
			return nil, err
		}
		bodies[max(i, 0)] = append(bodies[max(i, 0)], encoded...)
	}
	return bodies, nil
}
