package correlateprocessor

import (
	"context"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/model/match"
	"github.com/gputoll/gputoll/internal/model/sighting"
	"github.com/gputoll/gputoll/internal/standin/recordings"
	"github.com/gputoll/gputoll/internal/testutil/samples"
	"github.com/gputoll/gputoll/internal/testutil/spantest"
	"github.com/gputoll/gputoll/processors/normalizeprocessor"
	"github.com/gputoll/gputoll/processors/redactprocessor"
	"github.com/gputoll/gputoll/processors/servicenameprocessor"
)

// playback sends a recording through the processors that come before the correlator.
type playback struct {
	*rig
	first     consumer.Traces
	sent      map[pcommon.SpanID]ptrace.Span
	arrivedAt map[pcommon.SpanID]time.Time
}

func newPlayback(t *testing.T, r *rig) *playback {
	current, err := consumer.NewTraces(func(ctx context.Context, td ptrace.Traces) error { return r.Running.ConsumeTraces(ctx, td) })
	require.NoError(t, err)
	redact := spantest.Start(t, redactprocessor.NewFactory(), nil, current)
	name := spantest.Start(t, servicenameprocessor.NewFactory(), nil, redact)
	return &playback{
		rig: r, first: spantest.Start(t, normalizeprocessor.NewFactory(), nil, name),
		sent: make(map[pcommon.SpanID]ptrace.Span), arrivedAt: make(map[pcommon.SpanID]time.Time),
	}
}

func (p *playback) send(batch recordings.Batch) {
	td := ptrace.NewTraces()
	batch.Traces.CopyTo(td)
	for _, span := range attr.Spans(td) {
		p.sent[span.SpanID()], p.arrivedAt[span.SpanID()] = span, time.Now()
	}
	require.NoError(p.t, p.first.ConsumeTraces(p.t.Context(), td))
}

// paced keeps the recorded pauses between the batches, whatever their order.
func (p *playback) paced(batches []recordings.Batch, after func()) {
	for i, batch := range batches {
		p.wait(batch.Arrived.Sub(batches[max(0, i-1)].Arrived).Abs())
		p.send(batch)
		after()
	}
}

var orders = map[string]func(*playback, []recordings.Batch){
	"as recorded": func(p *playback, batches []recordings.Batch) { p.paced(batches, func() {}) },
	"reversed": func(p *playback, batches []recordings.Batch) {
		batches = slices.Clone(batches)
		slices.Reverse(batches)
		p.paced(batches, func() {})
	},
	"at once": func(p *playback, batches []recordings.Batch) {
		for _, batch := range batches {
			p.send(batch)
		}
	},
	"shuffled and repeated": func(p *playback, batches []recordings.Batch) {
		for _, i := range rand.New(rand.NewPCG(1, 2)).Perm(2 * len(batches)) {
			p.send(batches[i/2])
		}
	},
	"with a restart": func(p *playback, batches []recordings.Batch) {
		p.paced(batches, func() {
			if p.outcome(outcomeReleased) > 0 {
				p.restart()
			}
		})
	},
}

func TestRecordings(t *testing.T) {
	linked := make(map[string]map[string]int)
	for _, name := range recordings.Names() {
		recording := spantest.Load(t, name)
		for order, play := range orders {
			t.Run(name+"/"+order, func(t *testing.T) {
				if linked[order] == nil {
					linked[order] = make(map[string]int)
				}
				withRig(t, func(t *testing.T, r *rig) {
					p := newPlayback(t, r)
					play(p, recording.Batches)
					r.wait(promise)
					p.checkRequests(recording.Truth, linked[order])
					p.checkTiming(order == "with a restart")
					r.wait(r.config.MaxCallDuration)
					assert.Zero(t, r.held())
					p.checkNothingIsLost()
				})
			})
		}
	}
	for order, rules := range linked {
		assert.Equal(t, map[string]int{"response_id": 177, "tokens": 2}, rules, "engine spans linked %s", order)
	}
}

// serves reports whether an engine span is one of the request's.
func serves(span ptrace.Span, request recordings.Request) bool {
	if attr.RoleOf(span) != attr.RoleEngine {
		return false
	}
	// Two recorded requests share an id and differ in their output.
	if len(request.EngineRequests) == 1 && tokensOf(span).Output != request.OutputTokens {
		return false
	}
	for _, served := range request.EngineRequests {
		if served.ID == attr.Str(span.Attributes(), attr.EngineRequestID) {
			return true
		}
	}
	return false
}

// unreported are the scenarios for which the gateway sends no call span.
var unreported = []string{"traceparent-unsampled", "disconnect-stream"}

func (p *playback) checkRequests(truth []recordings.Request, linked map[string]int) {
	t := p.t
	byID := make(map[pcommon.SpanID]ptrace.Span)
	owners := make(map[pcommon.SpanID]bool)
	for _, span := range p.exported {
		byID[span.SpanID()] = span
		if attr.Bool(span.Attributes(), attr.UsageOwner) && tokensOf(span).Total() > 0 {
			owners[span.SpanID()] = true
		}
	}
	for _, request := range truth {
		var engines []ptrace.Span
		var work sighting.Tokens
		for id, span := range p.sent {
			if serves(span, request) {
				require.Contains(t, byID, id, request.Scenario)
				engines = append(engines, byID[id])
				work.Add(tokensOf(span), 1)
			}
		}
		if len(engines) == 0 {
			continue
		}
		call, hasCall := byID[engines[0].ParentSpanID()]
		hasCall = hasCall && attr.RoleOf(call) == attr.RoleCall
		if !assert.Equal(t, request.Via == "gateway" && !slices.Contains(unreported, request.Scenario), hasCall, request.Scenario) {
			continue
		}
		usageSpans := engines
		if hasCall {
			usageSpans = append(usageSpans, call)
			assert.Equal(t, request.Team, attr.Str(call.Attributes(), attr.Team), request.Scenario)
			for _, engine := range engines {
				assert.Equal(t, call.SpanID(), engine.ParentSpanID(), request.Scenario)
				assert.Equal(t, call.TraceID(), engine.TraceID(), request.Scenario)
				linked[attr.Str(engine.Attributes(), attr.MatchRule)]++
			}
		}
		usageSpans = slices.DeleteFunc(usageSpans, func(s ptrace.Span) bool { return !owners[s.SpanID()] })
		if !assert.Len(t, usageSpans, 1, "usage owners of %s", request.Scenario) {
			continue
		}
		owner := usageSpans[0].Attributes()
		delete(owners, usageSpans[0].SpanID())
		assert.Equal(t, work, tokensOf(usageSpans[0]), request.Scenario)
		if hasCall {
			assert.Equal(t, request.EngineRequests[0].Model, attr.Str(owner, attr.Model), request.Scenario)
			assert.Equal(t, request.KeyHash, attr.Str(owner, attr.Key), request.Scenario)
			assert.Equal(t, string(match.StatusOK), attr.Str(owner, attr.CallStatus), request.Scenario)
			if id := attr.Str(owner, attr.CallID); id != "" && request.CallID != "" {
				assert.Equal(t, request.CallID, id, request.Scenario)
			}
		}
	}
	for id := range owners {
		assert.Fail(t, "usage that no engine produced", "%v", byID[id].Attributes().AsRaw())
	}
}

// checkTiming checks that no span of a call waited for longer than promised after the last of its trace.
func (p *playback) checkTiming(restarted bool) {
	lastArrival := make(map[pcommon.TraceID]time.Time)
	for _, span := range p.exported {
		if at := p.arrivedAt[span.SpanID()]; at.After(lastArrival[span.TraceID()]) {
			lastArrival[span.TraceID()] = at
		}
	}
	limit := promise
	if restarted { // recovered spans wait a grace again
		limit += promise
	}
	for _, span := range p.exported {
		assert.LessOrEqual(p.t, p.leftAt[span.SpanID()].Sub(lastArrival[span.TraceID()]), limit, span.Name())
	}
	c := p.Traces.(*partitioned)
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, trace := range c.held.traces {
		assert.NotContains(p.t, lastArrival, trace.id, "%d spans stayed behind their call", len(trace.spans))
	}
}

// checkNothingIsLost checks that only second reports are missing, and that nothing hangs from one.
func (p *playback) checkNothingIsLost() {
	for _, span := range p.exported {
		if _, wasSent := p.sent[span.ParentSpanID()]; wasSent {
			_, left := p.leftAt[span.ParentSpanID()]
			assert.True(p.t, left, "the parent of %s is missing", span.Name())
		}
	}
	for id, span := range p.sent {
		if _, left := p.leftAt[id]; !left {
			assert.Contains(p.t, []attr.Role{attr.RoleCall, attr.RoleRaw, attr.RoleNote}, attr.RoleOf(span), span.Name())
		}
	}
}

func TestLangfuseGetsTheTokensOfTheNewerRecordingsOnce(t *testing.T) {
	for _, recording := range samples.Recordings(t)[len(recordings.Names()):] {
		var want sighting.Tokens
		for _, request := range recording.Truth {
			want.Add(sighting.Tokens{Input: request.InputTokens, Output: request.OutputTokens}, 1)
		}
		for order, play := range orders {
			t.Run(recording.Name+"/"+order, func(t *testing.T) {
				withRig(t, func(t *testing.T, r *rig) {
					p := newPlayback(t, r)
					play(p, recording.Batches)
					r.wait(promise)
					p.checkEnginesHangFromTheirCalls(recording.Truth)
					r.wait(r.config.MaxCallDuration)
					var got sighting.Tokens
					for _, span := range r.exported {
						if attr.Bool(span.Attributes(), attr.UsageOwner) {
							got.Add(tokensOf(span), 1)
						}
					}
					assert.Equal(t, [2]int64{want.Input, want.Output}, [2]int64{got.Input, got.Output})
				})
			})
		}
	}
}

// checkEnginesHangFromTheirCalls checks the stages and the routers' spans too.
func (p *playback) checkEnginesHangFromTheirCalls(truth []recordings.Request) {
	exported := make(map[pcommon.SpanID]ptrace.Span)
	for _, span := range p.exported {
		exported[span.SpanID()] = span
	}
	for id, sent := range p.sent {
		role := attr.RoleOf(sent)
		i := slices.IndexFunc(truth, func(request recordings.Request) bool { return serves(sent, request) })
		startUp := role == attr.RoleOther && attr.Str(sent.Attributes(), attr.Dialect) == string(sighting.SourceVLLM)
		if role.FromGateway() || startUp || attr.Str(sent.Attributes(), attr.Dialect) == "" || (i >= 0 && truth[i].Via != "gateway") {
			continue
		}
		span, left := exported[id]
		require.True(p.t, left, "%s is still held", sent.Name())
		above := span
		for left && attr.RoleOf(above) != attr.RoleCall {
			above, left = exported[above.ParentSpanID()]
		}
		require.True(p.t, left, "%s %s is under no call", span.Name(), attr.Str(span.Attributes(), attr.EngineRequestID))
		assert.Equal(p.t, above.TraceID(), span.TraceID(), span.Name())
		if _, wasSent := p.sent[sent.ParentSpanID()]; wasSent && role == attr.RoleOther {
			assert.Equal(p.t, sent.ParentSpanID(), span.ParentSpanID(), span.Name())
		}
	}
}
