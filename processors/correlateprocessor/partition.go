package correlateprocessor

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.uber.org/zap"

	"github.com/gputoll/gputoll/internal/model/partition"
	"github.com/gputoll/gputoll/processors/correlateprocessor/internal/metadata"
)

// outcomeHandedOver is for spans that were held when their partition was closed. Its next owner reads them again.
const outcomeHandedOver outcome = "handed_over"

// partitioned is llm_correlate with a further correlator for each partition that a receiver opens.
type partitioned struct {
	*correlator
	settings component.TelemetrySettings
	// cleared is for the logs that a crash left behind. The broker has their spans.
	cleared sync.Once
}

func (p *partitioned) ConsumeTraces(ctx context.Context, td ptrace.Traces) error {
	switch request := partition.RequestOf(ctx); {
	case request == nil:
		return p.correlator.ConsumeTraces(ctx, td)
	case request.Opener != nil:
		*request.Opener = p.open
		return nil
	default:
		return request.Holder.Hold(ctx, td, request.Arrived)
	}
}

func (p *partitioned) open(ctx context.Context, domain string, previous *partition.State) (_ partition.Correlator, err error) {
	parent := filepath.Join(p.config.Directory+p.tempDir, "partitions") // one of the two is empty
	p.cleared.Do(func() { err = os.RemoveAll(parent) })
	if err = errors.Join(err, os.MkdirAll(parent, 0o700)); err != nil {
		return nil, err
	}
	telemetry, err := metadata.NewTelemetryBuilder(p.settings)
	if err != nil {
		return nil, err
	}
	label := metric.WithAttributes(attribute.String("domain", domain))
	telemetry.LlmCorrelateHeldSpans = labelledGauge{telemetry.LlmCorrelateHeldSpans, label}
	telemetry.LlmCorrelateHeldSize = labelledGauge{telemetry.LlmCorrelateHeldSize, label}

	own := *p.config
	own.Edges, own.Fsync = nil, false
	if own.Directory, err = os.MkdirTemp(parent, ""); err != nil {
		return nil, err
	}
	config := own
	if previous != nil {
		// Shorter waits or lower limits would release, unseen, what the previous owner still held.
		config.Grace, config.MaxCallDuration = previous.Grace, previous.MaxCallDuration
		config.MaxBytes, config.MaxMemoryBytes = previous.MaxBytes, previous.MaxMemoryBytes
	}
	c := &correlator{config: &config, next: p.next, logger: p.logger.With(zap.String("domain", domain)), telemetry: telemetry, logTime: new(logTime)}
	if err = config.Validate(); err == nil {
		err = c.Start(ctx, nil)
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(own.Directory))
	}
	return &partitionCorrelator{correlator: c, own: own, previous: previous}, nil
}

type labelledGauge struct {
	metric.Int64Gauge
	label metric.RecordOption
}

func (g labelledGauge) Record(ctx context.Context, value int64, _ ...metric.RecordOption) {
	g.Int64Gauge.Record(ctx, value, g.label)
}

// logTime stands in for the wall clock wherever a span waits.
type logTime struct {
	// arrived is for the batch at hand, and swept for sweeps.
	arrived, swept time.Time
}

// partitionCorrelator implements partition.Correlator.
type partitionCorrelator struct {
	*correlator
	own Config
	// previous is nil unless a replay is under way.
	previous *partition.State
}

func (p *partitionCorrelator) Hold(ctx context.Context, td ptrace.Traces, arrived time.Time) error {
	if p.logTime.arrived = arrived; arrived.Before(p.logTime.swept) {
		p.logTime.arrived = p.logTime.swept
	}
	if err := p.ConsumeTraces(ctx, td); err != nil {
		return err
	}
	if p.unwritable || p.stalled {
		return errors.New("llm_correlate cannot write to its log or make room in it")
	}
	return nil
}

func (p *partitionCorrelator) Advance(ctx context.Context, to time.Time) (bool, error) {
	// Steps are counted from a fixed time, so that every owner takes the same ones.
	to = to.Truncate(p.config.Grace / sweepsPerGrace)
	if p.previous != nil && to.After(p.previous.Clock) {
		to = p.previous.Clock
	}
	if !to.After(p.logTime.swept) {
		return false, nil
	}
	p.logTime.swept = to
	return true, p.sweep(ctx)
}

func (p *partitionCorrelator) EndReplay(ctx context.Context) error {
	p.wakeAll(ctx)
	// These wait for spans from before the replay's start, with which they have in fact left.
	for _, trace := range p.held.traces {
		if _, last := arrivalsOf(trace); last.Before(p.previous.HeldSince) {
			trace.early = true
		}
	}
	p.logTime.swept = p.previous.Clock
	err := p.sweep(ctx)
	*p.config, p.previous = p.own, nil
	return err
}

func (p *partitionCorrelator) State() partition.State {
	state := partition.State{
		Clock: p.logTime.swept, HeldSince: p.logTime.swept,
		Grace: p.config.Grace, MaxCallDuration: p.config.MaxCallDuration, MaxBytes: p.config.MaxBytes, MaxMemoryBytes: p.config.MaxMemoryBytes,
	}
	for _, trace := range p.held.traces {
		if first, _ := arrivalsOf(trace); first.Before(state.HeldSince) {
			state.HeldSince = first
		}
	}
	for _, parked := range p.held.parked {
		if parked.since().Before(state.HeldSince) {
			state.HeldSince = parked.since()
		}
	}
	return state
}

func arrivalsOf(trace *heldTrace) (first, last time.Time) {
	for i, span := range trace.spans {
		if i == 0 || span.arrived.Before(first) {
			first = span.arrived
		}
		if span.arrived.After(last) {
			last = span.arrived
		}
	}
	return first, last
}

func (p *partitionCorrelator) Close(ctx context.Context) error {
	p.count(ctx, outcomeHandedOver, int(p.held.spans))
	p.telemetry.LlmCorrelateHeldSpans.Record(ctx, 0)
	p.telemetry.LlmCorrelateHeldSize.Record(ctx, 0)
	return errors.Join(p.Shutdown(ctx), os.RemoveAll(p.own.Directory))
}
