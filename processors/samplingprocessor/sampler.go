package samplingprocessor

import (
	"context"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.uber.org/zap"

	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/model/sampling"
	"github.com/gputoll/gputoll/processors/internal/screen"
	"github.com/gputoll/gputoll/processors/samplingprocessor/internal/metadata"
)

type sampler struct {
	config    *Config
	next      consumer.Traces
	logger    *zap.Logger
	telemetry *metadata.TelemetryBuilder
	kept      *keptSet
}

// verdict is the decision on one trace's spans in one batch.
type verdict struct {
	reason sampling.Reason
	// baseline is what the first span alone would decide. It counts when no call is among the spans.
	baseline  sampling.Reason
	calls     int64
	spans     int64
	continued bool
	partial   bool
	// follows is set when earlier spans of the trace were passed on.
	follows bool
	makeup  makeup
}

func (v *verdict) keeps() bool {
	return v.reason != sampling.Dropped && v.reason != sampling.Background
}

// Capabilities leaves MutatesData unset: see attr.Writable.
func (*sampler) Capabilities() consumer.Capabilities { return consumer.Capabilities{} }

func (s *sampler) Start(context.Context, component.Host) error {
	if s.config.Directory == "" {
		return nil
	}
	return s.kept.open(s.config.Directory)
}

func (s *sampler) Shutdown(context.Context) error {
	s.telemetry.Shutdown()
	return s.kept.close()
}

func (s *sampler) ConsumeTraces(ctx context.Context, td ptrace.Traces) error {
	screen.Offer(ctx, s)
	td = attr.Writable(td)
	verdicts := s.judge(td)
	if !s.config.KeepBackground {
		dropBackground(td, verdicts)
	}
	var kept []keptTrace
	for id, v := range verdicts {
		if v.keeps() {
			kept = append(kept, keptTrace{id, v.partial})
		}
	}
	attr.RemoveSpans(td, func(span ptrace.Span) bool { return !verdicts[span.TraceID()].apply(span) })
	if len(kept) > 0 {
		// A refused batch comes again, and must then be judged as it was now.
		if err := s.next.ConsumeTraces(ctx, td); err != nil {
			return err
		}
		if err := s.kept.add(kept); err != nil {
			s.logger.Warn("Could not record kept traces: a restart would forget them", zap.Error(err))
		}
	}
	s.count(ctx, verdicts)
	return nil
}

// Drops implements screen.Sampler.
func (s *sampler) Drops(call ptrace.Span) bool {
	_, kept := s.kept.lookUp(call.TraceID())
	return !kept && s.config.policy().Judge(requestOf(call)) == sampling.Dropped
}

// CountDropped implements screen.Sampler.
func (s *sampler) CountDropped(ctx context.Context, calls, spans int64) {
	s.count(ctx, map[pcommon.TraceID]*verdict{{}: {reason: sampling.Dropped, calls: calls, spans: spans}})
}

func (s *sampler) judge(td ptrace.Traces) map[pcommon.TraceID]*verdict {
	verdicts := make(map[pcommon.TraceID]*verdict)
	for _, span := range attr.Spans(td) {
		attrs := span.Attributes()
		v := verdicts[span.TraceID()]
		if v == nil {
			v = &verdict{reason: sampling.Dropped, baseline: s.config.policy().JudgeBaseline(span.TraceID(), attr.Str(attrs, attr.Team), attr.Str(attrs, attr.Session)), continued: attr.Bool(attrs, attr.TraceContinued)}
			verdicts[span.TraceID()] = v
		}
		v.spans++
		if attr.Str(attrs, attr.CallStatus) != "" {
			own := s.config.policy().Judge(requestOf(span))
			v.calls, v.reason = v.calls+1, sampling.Stronger(v.reason, own)
			if own != sampling.Dropped {
				attrs.PutStr(attr.SamplingReason, string(own))
			}
		} else if attr.Failed(span) {
			v.reason = sampling.Stronger(v.reason, sampling.ReasonFailed)
		}
		for key, value := range attrs.All() {
			if attr.MarksExperiment(key, value) {
				v.reason = sampling.Stronger(v.reason, sampling.ReasonExperiment)
			}
		}
	}
	for id, v := range verdicts {
		if v.calls == 0 {
			v.reason = sampling.Stronger(v.reason, v.baseline)
		}
		if partial, kept := s.kept.lookUp(id); kept {
			v.reason, v.partial, v.follows = sampling.Stronger(v.reason, sampling.ReasonTraceKept), partial, true
		} else {
			// Earlier spans that the baseline keeps were kept, even if the trace has been forgotten since.
			v.partial = v.continued && v.baseline == sampling.Dropped
			v.follows = v.continued && !v.partial
		}
	}
	return verdicts
}

// apply marks a span that is kept and reports whether it is.
func (v *verdict) apply(span ptrace.Span) bool {
	if !v.keeps() {
		return false
	}
	attrs := span.Attributes()
	if attrs.Remove(attr.TraceContinued); v.follows {
		attrs.PutBool(attr.TraceFollows, true)
	}
	if attr.Str(attrs, attr.SamplingReason) == "" {
		attrs.PutStr(attr.SamplingReason, string(v.reason))
	}
	if v.partial {
		attrs.PutBool(attr.TracePartial, true)
	}
	return true
}

func (s *sampler) count(ctx context.Context, verdicts map[pcommon.TraceID]*verdict) {
	totals := make(map[sampling.Reason]verdict)
	for _, v := range verdicts {
		total := totals[v.reason]
		totals[v.reason] = verdict{calls: total.calls + v.calls, spans: total.spans + v.spans}
	}
	for reason, total := range totals {
		decision := metric.WithAttributes(attribute.String("decision", string(reason)))
		s.telemetry.LlmTailSamplingCalls.Add(ctx, total.calls, decision)
		s.telemetry.LlmTailSamplingSpans.Add(ctx, total.spans, decision)
	}
}
