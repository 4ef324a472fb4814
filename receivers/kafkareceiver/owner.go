package kafkareceiver

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.uber.org/zap"

	"github.com/gputoll/gputoll/internal/model/partition"
)

const (
	// commitEvery bounds the time between a delivery and its commit, in which a crash repeats it.
	commitEvery = 50 * time.Millisecond
	commitPause = 250 * time.Millisecond
	// restartPause keeps a lasting fault from replaying without a break.
	restartPause = 5 * time.Second
)

// owner reads one domain for as long as the group assigns it to this collector.
type owner struct {
	*member
	group         *kgo.Client
	topic, domain string
	logger        *zap.Logger
	// committed is where a reading begins.
	committed checkpoint
	// committedClock, in Unix seconds, and unread are for the metrics.
	committedClock, unread atomic.Int64

	// endReading lets deliveries and their commit go on, and abort does not.
	endReading, abort context.CancelFunc
	stopped           chan struct{}
}

func (m *member) startOwner(ctx context.Context, group *kgo.Client, topic string, from checkpoint) *owner {
	domain := strings.TrimPrefix(topic, m.config.Client.TopicPrefix)
	o := &owner{member: m, group: group, topic: topic, domain: domain, logger: m.logger.With(zap.String("domain", domain)), committed: from, stopped: make(chan struct{})}
	if o.committedClock.Store(time.Now().Unix()); from.State != nil {
		o.committedClock.Store(from.State.Clock.Unix())
	}
	ctx, o.abort = context.WithCancel(ctx)
	reading, endReading := context.WithCancel(ctx) //nolint:gosec // stop calls it
	o.endReading = endReading
	o.logger.Info("Taking a domain over", zap.Int64("records_to_replay", from.Next-from.From))
	go func() {
		defer close(o.stopped)
		for reading.Err() == nil {
			if err := o.read(ctx, reading); reading.Err() == nil {
				o.logger.Warn("Reading the domain again from its last commit", zap.Error(err))
				pause(reading, restartPause)
			}
		}
	}()
	return o
}

func (o *owner) stop(grace time.Duration) {
	defer o.abort()
	defer time.AfterFunc(grace, o.abort).Stop()
	o.endReading()
	<-o.stopped
	o.logger.Info("Gave a domain up")
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

// read goes on from the last commit until reading ends or something fails.
func (o *owner) read(ctx, reading context.Context) (err error) {
	start := kgo.NewOffset().AtStart()
	if o.committed.From >= 0 {
		start = kgo.NewOffset().At(o.committed.From)
	}
	client, err := o.config.Client.NewClient(ctx, o.logger,
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{o.topic: {0: start}}), kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()))
	if err != nil {
		return err
	}
	defer client.Close()
	r, err := o.newReplica(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.correlator.Close(ctx)) }()
	defer r.deliveries.running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	releasing := partition.WithDeliver(ctx, func(td ptrace.Traces, exporters consumer.Traces) error {
		if r.replaying {
			return nil
		}
		return r.deliveries.start(ctx, td, exporters)
	})

	for reading.Err() == nil {
		polling, endPoll := context.WithTimeout(reading, commitEvery)
		fetches := client.PollFetches(polling)
		endPoll()
		if err := fetches.Err(); err != nil && !errors.Is(err, polling.Err()) {
			o.logger.Warn("Could not read the topic", zap.Error(err))
		}
		var end int64
		fetches.EachPartition(func(p kgo.FetchTopicPartition) { end = max(end, p.HighWatermark) })
		for records := fetches.RecordIter(); !records.Done() && reading.Err() == nil; {
			record := records.Next()
			o.unread.Store(max(0, end-record.Offset-1))
			if err := errors.Join(r.apply(releasing, record), o.commit(ctx, &r.deliveries)); err != nil {
				return err
			}
		}
		if err := o.commit(ctx, &r.deliveries); err != nil {
			return err
		}
	}
	// A batch that hangs must not keep those before it from being committed.
	for len(r.deliveries.pending) > 0 && ctx.Err() == nil && err == nil {
		pause(ctx, commitEvery)
		err = o.commit(ctx, &r.deliveries)
	}
	return err
}

// commit waits for the broker, so that an owner that the group has lost touch with does not go on exporting.
func (o *owner) commit(ctx context.Context, d *deliveries) error {
	newest, failure := d.safe()
	if newest == nil {
		return failure
	}
	for tries := 1; ; tries++ {
		err := newest.commit(ctx, o.group, o.topic)
		if err == nil {
			break
		}
		if pause(ctx, commitPause); ctx.Err() != nil {
			return err
		}
		// A rebalance refuses a few.
		if tries%40 == 0 {
			o.logger.Warn("Cannot commit: the domain waits", zap.Error(err))
		}
	}
	o.committed = *newest
	o.committedClock.Store(newest.State.Clock.Unix())
	return failure
}
