package kafkareceiver

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.uber.org/zap"

	"github.com/gputoll/gputoll/internal/model/partition"
)

// replica is a domain's state as built from its records. Up to the last commit it exports nothing.
type replica struct {
	*owner
	correlator partition.Correlator
	watermark  watermark
	deliveries deliveries
	replaying  bool
	// next is the offset that should come, or negative for any.
	next int64
	// starts are the places from which a replay could begin, oldest first.
	starts []replayStart
}

// replayStart is an offset, and a time after which nothing before it arrived.
type replayStart struct {
	offset int64
	at     time.Time
}

func (o *owner) newReplica(ctx context.Context) (*replica, error) {
	correlator, err := o.open(ctx, o.domain, o.committed.State)
	return &replica{
		owner: o, correlator: correlator, replaying: o.committed.State != nil, next: o.committed.From,
		watermark:  watermark{timeout: o.config.EdgeTimeout, edges: make(map[string]edge)},
		deliveries: deliveries{slots: make(chan struct{}, maxInFlight)},
	}, err
}

func (r *replica) apply(ctx context.Context, record *kgo.Record) error {
	if err := r.follow(ctx, record); err != nil {
		return err
	}
	arrived, mark := r.watermark.observe(record)
	if err := r.hold(ctx, record, arrived); err != nil {
		return err
	}
	swept, err := r.correlator.Advance(ctx, mark)
	if err != nil || !swept {
		return err
	}
	r.starts = append(r.starts, replayStart{r.next, r.watermark.appended})
	if !r.replaying {
		r.deliveries.mark(r.checkpoint())
	}
	return nil
}

// follow checks that the record is the one that should come, and ends the replay where the last commit does.
func (r *replica) follow(ctx context.Context, record *kgo.Record) error {
	if record.Offset < r.next {
		r.committed = checkpoint{From: -1, Next: -1}
		return errors.New("the topic has lost its end or was made anew, so all that it holds is exported")
	}
	if r.next >= 0 && record.Offset > r.next {
		r.logger.Error("Records expired while they were still needed: raise the topic's retention", zap.Int64("from", r.next), zap.Int64("to", record.Offset))
		r.lost(ctx, reasonExpired, record.Offset-r.next)
	}
	if r.next = record.Offset + 1; r.starts == nil {
		r.starts = []replayStart{{offset: record.Offset}}
		if record.Attrs.TimestampType() == 0 {
			r.logger.Warn("The topic's message.timestamp.type is not LogAppendTime, so the edges' clocks must agree")
		}
	}
	if !r.replaying || record.Offset < r.committed.Next {
		return nil
	}
	err := r.correlator.EndReplay(ctx)
	r.replaying = false
	r.logger.Info("Replayed a domain up to its last commit")
	return err
}

func (r *replica) hold(ctx context.Context, record *kgo.Record, arrived time.Time) error {
	td, err := new(ptrace.ProtoUnmarshaler).UnmarshalTraces(record.Value)
	if err != nil {
		if !r.replaying {
			r.logger.Warn("Skipped a record that is not OTLP protobuf", zap.Int64("offset", record.Offset), zap.Error(err))
			r.lost(ctx, reasonUnreadable, 1)
		}
		return nil
	}
	spans := td.SpanCount()
	if spans == 0 {
		return nil
	}
	ctx = partition.WithRequest(ctx, &partition.Request{Holder: r.correlator, Arrived: arrived})
	if r.replaying {
		r.telemetry.LlmKafkaReplayedSpans.Add(ctx, int64(spans))
		return r.member.next.ConsumeTraces(ctx, td)
	}
	ctx = r.report.StartTracesOp(ctx)
	err = r.member.next.ConsumeTraces(ctx, td)
	r.report.EndTracesOp(ctx, "protobuf", spans, err)
	return err
}

// checkpoint begins its replay well before the oldest held span, because the spans around it decide how long it waits.
func (r *replica) checkpoint() checkpoint {
	state := r.correlator.State()
	history, margin := state.Clock.Add(-r.config.History), state.HeldSince.Add(-max(r.config.EdgeTimeout, 2*state.Grace))
	for len(r.starts) > 1 && r.starts[1].at.Before(history) && r.starts[1].at.Before(margin) {
		r.starts = r.starts[1:]
	}
	return checkpoint{From: r.starts[0].offset, Next: r.next, State: &state}
}
