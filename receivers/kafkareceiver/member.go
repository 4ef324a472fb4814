package kafkareceiver

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/receiver/receiverhelper"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.uber.org/zap"

	"github.com/gputoll/gputoll/internal/model/partition"
	"github.com/gputoll/gputoll/receivers/kafkareceiver/internal/metadata"
)

// handoverGrace is how long a domain that is given up may take to deliver what it has released.
const handoverGrace = 5 * time.Second

// member is this collector's place in the group. Its client only gets assignments and commits.
// Each owner reads through a client of its own, so that one that waits holds up no other.
type member struct {
	config    *Config
	next      consumer.Traces
	logger    *zap.Logger
	telemetry *metadata.TelemetryBuilder
	report    *receiverhelper.ObsReport

	open    partition.Opener
	group   *kgo.Client
	polling sync.WaitGroup
	joined  atomic.Bool

	mu sync.Mutex
	// owners are by topic.
	owners map[string]*owner
}

func (m *member) Start(ctx context.Context, _ component.Host) error {
	err := m.next.ConsumeTraces(partition.WithRequest(ctx, &partition.Request{Opener: &m.open}), ptrace.NewTraces())
	if err != nil || m.open == nil || partition.Checkpoints.Load() == 0 {
		return errors.Join(errors.New("llm_kafka needs a pipeline whose first processor is llm_correlate and whose last is llm_checkpoint"), err)
	}
	if err = m.observe(ctx); err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	m.group, err = m.config.Client.NewClient(ctx, m.logger,
		kgo.ConsumerGroup(m.config.Group), kgo.ConsumeRegex(), kgo.ConsumeTopics("^"+regexp.QuoteMeta(m.config.Client.TopicPrefix)+"."),
		kgo.Balancers(kgo.CooperativeStickyBalancer()), kgo.DisableAutoCommit(),
		kgo.SessionTimeout(m.config.SessionTimeout), kgo.HeartbeatInterval(m.config.SessionTimeout/10),
		kgo.OnPartitionsAssigned(func(_ context.Context, group *kgo.Client, assigned map[string][]int32) {
			m.joined.Store(true)
			group.PauseFetchPartitions(assigned)
		}),
		kgo.OnOffsetsFetched(func(_ context.Context, group *kgo.Client, offsets *kmsg.OffsetFetchResponse) error {
			return m.take(ctx, group, offsets)
		}),
		kgo.OnPartitionsRevoked(func(_ context.Context, _ *kgo.Client, revoked map[string][]int32) { m.giveUp(revoked, handoverGrace) }),
		kgo.OnPartitionsLost(func(_ context.Context, _ *kgo.Client, lost map[string][]int32) {
			m.joined.Store(false)
			m.giveUp(lost, 0)
		}))
	if err != nil {
		return err
	}
	m.polling.Go(func() {
		// Only errors come this way, and they would pile up.
		for fetches := m.group.PollFetches(ctx); !fetches.IsClientClosed(); fetches = m.group.PollFetches(ctx) {
			if err := fetches.Err(); err != nil {
				m.logger.Warn("The consumer group reports an error", zap.Error(err))
			}
		}
	})
	return nil
}

// Shutdown hands the domains over at once, rather than after session_timeout.
func (m *member) Shutdown(ctx context.Context) error {
	if m.group != nil {
		ctx, cancel := context.WithTimeout(ctx, 2*handoverGrace)
		defer cancel()
		if err := m.group.LeaveGroupContext(ctx); err != nil {
			m.logger.Warn("Could not leave the consumer group: its domains move after session_timeout", zap.Error(err))
		}
		m.group.Close()
		m.polling.Wait()
		rest := make(map[string][]int32)
		m.eachOwner(func(o *owner) { rest[o.topic] = []int32{0} })
		m.giveUp(rest, 0)
		m.group = nil
	}
	m.telemetry.Shutdown()
	return nil
}

func (m *member) take(ctx context.Context, group *kgo.Client, offsets *kmsg.OffsetFetchResponse) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, topic := range offsets.Topics {
		for _, p := range topic.Partitions {
			switch err := kerr.ErrorForCode(p.ErrorCode); {
			case p.Partition == 1:
				m.logger.Warn("Only a topic's first partition is used, and the others make the domains spread unevenly", zap.String("topic", topic.Topic))
			case p.Partition != 0 || m.owners[topic.Topic] != nil:
			case err != nil:
				return err
			default:
				m.owners[topic.Topic] = m.startOwner(ctx, group, topic.Topic, checkpointOf(p.Offset, p.Metadata))
			}
		}
	}
	return nil
}

func (m *member) giveUp(partitions map[string][]int32, grace time.Duration) {
	var stopping sync.WaitGroup
	m.mu.Lock()
	for topic, numbers := range partitions {
		if o := m.owners[topic]; o != nil && slices.Contains(numbers, 0) {
			delete(m.owners, topic)
			stopping.Go(func() { o.stop(grace) })
		}
	}
	m.mu.Unlock()
	stopping.Wait()
}

func (m *member) eachOwner(visit func(*owner)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, o := range m.owners {
		visit(o)
	}
}

func (m *member) observe(ctx context.Context) error {
	m.lost(ctx, reasonExpired, 0)
	m.lost(ctx, reasonUnreadable, 0)
	m.telemetry.LlmKafkaReplayedSpans.Add(ctx, 0)
	byDomain := func(value func(*owner) int64) metric.Int64Callback {
		return func(_ context.Context, observer metric.Int64Observer) error {
			m.eachOwner(func(o *owner) {
				observer.Observe(value(o), metric.WithAttributes(attribute.String("domain", o.domain)))
			})
			return nil
		}
	}
	return errors.Join(
		m.telemetry.RegisterLlmKafkaLagCallback(byDomain(func(o *owner) int64 { return max(0, time.Now().Unix()-o.committedClock.Load()) })),
		m.telemetry.RegisterLlmKafkaUnreadRecordsCallback(byDomain(func(o *owner) int64 { return o.unread.Load() })),
		m.telemetry.RegisterLlmKafkaGroupMemberCallback(func(_ context.Context, observer metric.Int64Observer) error {
			if m.joined.Load() {
				observer.Observe(1)
			} else {
				observer.Observe(0)
			}
			return nil
		}))
}

type reason string

const (
	reasonExpired    reason = "expired"
	reasonUnreadable reason = "unreadable"
)

func (m *member) lost(ctx context.Context, why reason, records int64) {
	m.telemetry.LlmKafkaLostRecords.Add(ctx, records, metric.WithAttributes(attribute.String("reason", string(why))))
}
