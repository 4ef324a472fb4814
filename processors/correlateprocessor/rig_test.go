package correlateprocessor

import (
	"context"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/model/sighting"
	"github.com/gputoll/gputoll/internal/testutil/spantest"
	"github.com/gputoll/gputoll/processors/samplingprocessor"
)

// promise is how soon after its last span a call is released.
const promise = 25 * time.Second

// rig is a correlator on fake time and what it has exported.
type rig struct {
	*spantest.Running
	t       *testing.T
	config  *Config
	next    consumer.Traces
	sampler *spantest.Running

	mu       sync.Mutex
	refusal  error
	exported []ptrace.Span
	leftAt   map[pcommon.SpanID]time.Time
}

type option func(*rig)

// sampled puts a sampler that keeps no baseline behind the correlator.
func sampled(r *rig) {
	config := samplingprocessor.NewDefaultConfig()
	config.Baseline = 0
	r.sampler = spantest.Start(r.t, samplingprocessor.NewFactory(), config, r)
	r.next, r.config.SamplerFollows = r.sampler, true
}

func maxBytes(n int64) option { return func(r *rig) { r.config.MaxBytes = n } }

// withRig runs a test, and then checks that every span is accounted for.
func withRig(t *testing.T, test func(*testing.T, *rig), options ...option) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, config: NewDefaultConfig(), leftAt: make(map[pcommon.SpanID]time.Time)}
		r.config.Directory, r.next = t.TempDir(), r
		for _, apply := range options {
			apply(r)
		}
		r.start()
		test(t, r)
		assert.Equal(t, r.Metric("llm_correlate_received_spans", ""), r.outcome("")+r.held(), "received = outcomes + held")
		assert.Len(t, r.leftAt, len(r.exported), "no span is exported twice")
	})
}

func (*rig) Capabilities() consumer.Capabilities { return consumer.Capabilities{} }

// ConsumeTraces is the stage after the correlator.
func (r *rig) ConsumeTraces(_ context.Context, td ptrace.Traces) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.refusal != nil {
		return r.refusal
	}
	for _, span := range attr.Spans(td) {
		span.Attributes().Remove(padding)
		r.exported, r.leftAt[span.SpanID()] = append(r.exported, span), time.Now()
	}
	return nil
}

func (r *rig) refuse(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.refusal = err
}

func (r *rig) start() { r.Running = spantest.Start(r.t, NewFactory(), r.config, r.next) }

func (r *rig) stop() { require.NoError(r.t, r.Shutdown(r.t.Context())) }

// restart is as hard as a crash: with a directory, Shutdown only closes the files.
func (r *rig) restart() {
	r.stop()
	r.start()
}

func (r *rig) wait(d time.Duration) {
	// Sleeping orders nothing, so the lock puts the test's reads before later exports.
	r.mu.Lock()
	r.mu.Unlock() //nolint:staticcheck,gocritic // empty on purpose
	time.Sleep(d)
	synctest.Wait()
}

// settle sends spans and waits until their calls must have been released.
func (r *rig) settle(spans ...spantest.Span) {
	r.Send(spans...)
	r.wait(promise)
}

func (r *rig) outcome(what outcome) int64 { return r.Metric("llm_correlate_spans", string(what)) }

func (r *rig) held() int64 { return r.Metric("llm_correlate_held_spans", "") }

func (r *rig) span(id uint64) ptrace.Span {
	r.t.Helper()
	i := slices.IndexFunc(r.exported, func(s ptrace.Span) bool { return s.SpanID() == spantest.SpanID(id) })
	require.NotEqual(r.t, -1, i, "span %d was not exported", id)
	return r.exported[i]
}

func (r *rig) attrs(id uint64) spantest.Attrs {
	r.t.Helper()
	return r.span(id).Attributes().AsRaw()
}

func (r *rig) assertUnder(child uint64, parent spantest.Span) {
	r.t.Helper()
	assert.Equal(r.t, spantest.TraceID(parent.Trace), r.span(child).TraceID(), "trace of span %d", child)
	assert.Equal(r.t, spantest.SpanID(parent.ID), r.span(child).ParentSpanID(), "parent of span %d", child)
}

// assertUsage checks what Langfuse would add up.
func (r *rig) assertUsage(owners int, input, output int64) {
	r.t.Helper()
	var sum sighting.Tokens
	count := 0
	for _, span := range r.exported {
		if attr.Bool(span.Attributes(), attr.UsageOwner) {
			count++
			sum.Add(tokensOf(span), 1)
		}
	}
	assert.Equal(r.t, owners, count, "usage owners")
	assert.Equal(r.t, sighting.Tokens{Input: input, Output: output}, sum)
}

func tokensOf(span ptrace.Span) sighting.Tokens {
	return sighting.Tokens{Input: attr.Int(span.Attributes(), attr.InputTokens), Output: attr.Int(span.Attributes(), attr.OutputTokens)}
}

// padding is an attribute that only makes a span large.
const padding = "padding"
