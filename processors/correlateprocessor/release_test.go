package correlateprocessor

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/model/match"
	"github.com/gputoll/gputoll/internal/testutil/spantest"
)

// The call and the engine span of one request, in different traces.
var (
	call   = spantest.Call(1, 10, "chatcmpl-a")
	engine = spantest.Engine(2, 20, "chatcmpl-a")
)

func TestUsageCountsOnceInEitherOrder(t *testing.T) {
	for name, test := range map[string]struct {
		first, second spantest.Span
		pause         time.Duration
		owner         uint64
	}{
		"call first":   {call, engine, 7 * time.Second, call.ID},
		"engine first": {engine, call, 7 * time.Second, call.ID},
		"late engine":  {call, engine, 10 * time.Minute, call.ID},
		"late call":    {engine, call, 10 * time.Minute, engine.ID},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(t *testing.T, r *rig) {
				r.Send(test.first)
				r.wait(test.pause)
				r.settle(test.second)
				r.assertUsage(1, 1000, 500)
				assert.Equal(t, true, r.attrs(test.owner)[attr.UsageOwner])
				if test.owner == call.ID {
					r.assertUnder(engine.ID, call)
				}
			})
		})
	}
}

// Engine spans that are their calls' siblings move under them, unless the match is ambiguous.
func TestSiblingEngineSpansMoveUnderTheirCalls(t *testing.T) {
	const client = 5
	first, second := spantest.Call(1, 10, "chatcmpl-a").Under(client), spantest.Call(1, 11, "chatcmpl-b").Under(client).Later(time.Millisecond)
	engines := []spantest.Span{spantest.Engine(1, 20, "chatcmpl-a").Under(client), spantest.Engine(1, 21, "chatcmpl-b").Under(client)}
	t.Run("with ids", func(t *testing.T) {
		withRig(t, func(t *testing.T, r *rig) {
			r.settle(append(engines, first, second)...)
			r.assertUnder(20, first)
			r.assertUnder(21, second)
			r.assertUsage(2, 2000, 1000)
			assert.Equal(t, spantest.SpanID(client).String(), r.attrs(20)[attr.OriginalParentID])
		})
	})
	t.Run("ambiguous", func(t *testing.T) {
		withRig(t, func(t *testing.T, r *rig) {
			r.settle(append(engines, first.Without(attr.ResponseID), second.Without(attr.ResponseID))...)
			r.assertUnder(20, spantest.Span{Trace: 1, ID: client})
			r.assertUnder(21, spantest.Span{Trace: 1, ID: client})
			r.assertUsage(2, 2000, 1000)
			assert.Equal(t, false, r.attrs(20)[attr.UsageOwner])
			assert.EqualValues(t, 2, r.Metric("llm_correlate_engine_spans", string(match.Ambiguous)))
		})
	})
}

func TestTheResponseIDMakesOneTreeWithOneSamplingDecision(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.settle(call, engine.With(spantest.Attrs{attr.QueueTime: 5.0}), spantest.Call(3, 30, "chatcmpl-b"), spantest.Engine(4, 40, "chatcmpl-b"))
		r.assertUnder(engine.ID, call)
		assert.Len(t, r.exported, 2)
		assert.Equal(t, "queue", r.attrs(call.ID)[attr.SamplingReason])
		assert.Subset(t, r.attrs(engine.ID), spantest.Attrs{
			attr.OriginalTraceID: spantest.TraceID(engine.Trace).String(), attr.MatchRule: "response_id", attr.SamplingReason: "queue",
		})
	}, sampled)
}

func TestLabelsOfTheRootReachTheUsageSpan(t *testing.T) {
	labels := spantest.Attrs{attr.TraceName: "checkout", attr.Team: "shop"}
	root := spantest.Span{Trace: 1, ID: 5, End: time.Second}.With(labels)
	for name, root := range map[string]spantest.Span{"application": root, "gateway": serverSpan(root)} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(t *testing.T, r *rig) {
				r.settle(root, call.Under(root.ID).Without(attr.Team), engine)
				assert.Subset(t, r.attrs(call.ID), labels)
				assert.Subset(t, r.attrs(engine.ID), labels)
			})
		})
	}
}

func serverSpan(span spantest.Span) spantest.Span {
	span.Kind = ptrace.SpanKindServer
	return span.With(spantest.Attrs{attr.SpanRole: string(attr.RoleGateway)})
}

// A call that lasts two minutes arrives whole, with the span that waited for it all that time.
func TestALongCallArrivesWhole(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		long := call.During(0, 120*time.Second)
		r.Send(long.Child(11, attr.RoleGateway).During(0, time.Millisecond))
		r.wait(120 * time.Second)
		assert.Empty(t, r.exported)
		r.settle(long, engine.During(time.Second, 120*time.Second))
		assert.Len(t, r.exported, 3)
		for _, id := range []uint64{call.ID, 11, engine.ID} {
			assert.Contains(t, r.attrs(id), attr.SamplingReason)
			assert.NotContains(t, r.attrs(id), attr.TracePartial)
		}
	}, sampled)
}

func TestALateFailureInADroppedTraceIsExportedAsPartial(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.Send(call, engine)
		r.wait(time.Minute)
		r.settle(spantest.FailedCall(call.Trace, 11).Later(time.Minute))
		assert.Len(t, r.exported, 1)
		assert.Subset(t, r.attrs(11), spantest.Attrs{attr.SamplingReason: "failed", attr.TracePartial: true})
	}, sampled)
}

// One huge trace neither fills the buffer nor pushes the small ones out.
func TestAHugeTraceDoesNotPushOutSmallOnes(t *testing.T) {
	const limit, small, perBatch = 64 << 20, 100, 500
	huge := spantest.Span{Trace: 1, Parent: 1}.With(spantest.Attrs{padding: strings.Repeat("x", 10<<10)})
	withRig(t, func(t *testing.T, r *rig) {
		for i := range uint64(small) {
			batch := []spantest.Span{spantest.FailedCall(100+i, 100+i).Later(time.Duration(i))}
			for j := range uint64(perBatch) {
				huge.ID = 1000 + i*perBatch + j
				batch = append(batch, huge)
			}
			r.Send(batch...)
			assert.LessOrEqual(t, r.Metric("llm_correlate_held_size", ""), int64(limit))
			assert.LessOrEqual(t, r.diskBytes("held"), int64(2*limit+32<<20), "the log is twice the limit at most, and a segment")
		}
		assert.Empty(t, r.exported, "the small traces wait for their time")
		r.wait(promise)
		assert.Len(t, r.exported, small)
	}, sampled, maxBytes(limit))
}

func TestAFullBufferReleasesEarlyAndDiscardsNothing(t *testing.T) {
	const traces, size = 20, 10_000
	withRig(t, func(t *testing.T, r *rig) {
		for i := range uint64(traces) {
			span := spantest.Call(1+i, 1+i, "").Later(time.Duration(i) * time.Minute).With(spantest.Attrs{padding: strings.Repeat("x", size)})
			if i == 0 {
				span = span.Failed()
			}
			r.Send(span)
			r.wait(time.Millisecond)
		}
		assert.Equal(t, "failed", r.attrs(1)[attr.SamplingReason])
		assert.Positive(t, r.Metric("llm_correlate_early_traces", ""))
		assert.LessOrEqual(t, r.held(), int64(10))
		assert.EqualValues(t, traces, int64(len(r.exported))+r.sampler.Metric("llm_tail_sampling_spans", "dropped")+r.held())
	}, sampled, maxBytes(10*size))
}
