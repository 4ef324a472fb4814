package samplingprocessor

import (
	"errors"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/consumer/consumertest"

	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/model/sampling"
	"github.com/gputoll/gputoll/internal/testutil/spantest"
)

type attrs = spantest.Attrs

func healthy(trace uint64) spantest.Span {
	return spantest.Call(trace, 1, "a").With(attrs{attr.CallStatus: "ok", attr.CallDuration: 1.0})
}

func failed(trace uint64) spantest.Span { return healthy(trace).With(attrs{attr.CallStatus: "failed"}) }

func withBaseline(baseline float64) *Config {
	config := NewDefaultConfig()
	config.Baseline = baseline
	return config
}

type rig struct {
	*spantest.Running
	sink *consumertest.TracesSink
}

func start(t *testing.T, config *Config) rig {
	sink := new(consumertest.TracesSink)
	return rig{spantest.Start(t, NewFactory(), config, sink), sink}
}

// kept sends a batch and returns the attributes of the spans that pass.
func (r rig) kept(spans ...spantest.Span) []attrs {
	r.sink.Reset()
	r.Send(spans...)
	var kept []attrs
	for _, span := range spantest.Spans(r.sink.AllTraces()...) {
		kept = append(kept, span.Attributes().AsRaw())
	}
	return kept
}

func TestReasons(t *testing.T) {
	config := withBaseline(0)
	config.Models = []ModelLimits{
		{Model: "acme/think*", Slow: Limits{Duration: new(10 * time.Minute), Queue: new(time.Duration(0))}},
		{Model: "fast", Slow: Limits{TimeToFirstToken: new(100 * time.Millisecond)}},
	}
	for name, test := range map[string]struct {
		facts attrs
		want  sampling.Reason
	}{
		"healthy":             {nil, sampling.Dropped},
		"cache hit":           {attrs{attr.CallStatus: "cache_hit"}, sampling.Dropped},
		"failed":              {attrs{attr.CallStatus: "failed"}, sampling.ReasonFailed},
		"retried":             {attrs{attr.CallRetried: true}, sampling.ReasonRetried},
		"at the limit":        {attrs{attr.CallDuration: 60.0}, sampling.Dropped},
		"duration":            {attrs{attr.CallDuration: 60.1}, sampling.ReasonDuration},
		"first token":         {attrs{attr.CallFirstToken: 2.1}, sampling.ReasonFirstToken},
		"per token":           {attrs{attr.CallPerToken: 0.11}, sampling.ReasonPerToken},
		"cause before effect": {attrs{attr.CallQueue: 3.0, attr.CallFirstToken: 3.1}, sampling.ReasonQueue},
		"raised and off":      {attrs{attr.Model: "acme/thinker", attr.CallDuration: 300.0, attr.CallQueue: 9.0}, sampling.Dropped},
		"inherited":           {attrs{attr.Model: "acme/thinker", attr.CallPerToken: 0.2}, sampling.ReasonPerToken},
		"by public name":      {attrs{attr.PublicModel: "fast", attr.CallFirstToken: 0.2}, sampling.ReasonFirstToken},
	} {
		t.Run(name, func(t *testing.T) {
			r, call := start(t, config), healthy(1).With(test.facts)
			kept := r.kept(call, call.Child(2, attr.RoleEngine))
			assert.EqualValues(t, 1, r.Metric("llm_tail_sampling_calls", string(test.want)))
			assert.EqualValues(t, 2, r.Metric("llm_tail_sampling_spans", string(test.want)))
			assert.Equal(t, test.want == sampling.Dropped, len(kept) == 0)
			for _, span := range kept {
				assert.EqualValues(t, test.want, span[attr.SamplingReason])
			}
		})
	}
}

func TestAnyFailedSpanKeepsItsTrace(t *testing.T) {
	assert.Len(t, start(t, withBaseline(0)).kept(healthy(1), spantest.Span{Trace: 1, ID: 2}.Failed(), healthy(2)), 2)
}

func TestShareIsNearTheBaselineOfEachTeam(t *testing.T) {
	const traces = 5000
	config := withBaseline(0.1)
	config.Teams = map[string]float64{"none": 0, "half": 0.5, "all": 1}
	for team, want := range map[string]float64{"other": 0.1, "none": 0, "half": 0.5, "all": 1} {
		var calls []spantest.Span
		for trace := range uint64(traces) {
			calls = append(calls, healthy(1+trace).With(attrs{attr.Team: team}))
		}
		assert.InDelta(t, want, float64(len(start(t, config).kept(calls...)))/traces, 0.15*min(want, 1-want), team)
	}
}

func TestCollectorsAgreeOnASession(t *testing.T) {
	one, other, kept := start(t, withBaseline(0.5)), start(t, withBaseline(0.5)), 0
	for i := range uint64(100) {
		session := attrs{attr.Session: strconv.FormatUint(i, 10)}
		first := one.kept(healthy(1 + i).With(session))
		assert.Len(t, other.kept(healthy(1000+i).With(session)), len(first))
		kept += len(first)
	}
	assert.InDelta(t, 50, kept, 20)
}

func TestKeptTraceStaysKeptAcrossARestart(t *testing.T) {
	config := withBaseline(0)
	config.Directory = t.TempDir()
	continued := attrs{attr.TraceContinued: true}
	before := start(t, config)
	before.Send(failed(1), failed(2).With(continued))
	require.NoError(t, before.Shutdown(t.Context()))

	kept := start(t, config).kept(healthy(1).With(continued), healthy(2).With(continued), healthy(3))
	require.Len(t, kept, 2)
	assert.EqualValues(t, sampling.ReasonTraceKept, kept[0][attr.SamplingReason])
	assert.NotContains(t, kept[0], attr.TracePartial)
	assert.NotContains(t, kept[0], attr.TraceContinued)
	assert.Contains(t, kept[1], attr.TracePartial)
}

func TestKeptSetIsBounded(t *testing.T) {
	config := withBaseline(0)
	config.Directory, config.KeptTraces = t.TempDir(), 10
	before := start(t, config)
	for trace := range uint64(200) {
		before.Send(failed(1 + trace))
	}
	require.NoError(t, before.Shutdown(t.Context()))
	segments, err := os.ReadDir(config.Directory)
	require.NoError(t, err)
	assert.LessOrEqual(t, len(segments), 5)
	after := start(t, config)
	assert.Empty(t, after.kept(healthy(1)))
	assert.Len(t, after.kept(healthy(196), healthy(200)), 2)
}

func TestRefusedBatchIsNotCounted(t *testing.T) {
	refusal := errors.New("full")
	r := spantest.Start(t, NewFactory(), nil, consumertest.NewErr(refusal))
	require.ErrorIs(t, r.ConsumeTraces(t.Context(), spantest.Traces(failed(1))), refusal)
	assert.Zero(t, r.Metric("llm_tail_sampling_spans", ""))
}

func TestValidate(t *testing.T) {
	require.NoError(t, NewDefaultConfig().Validate())
	require.ErrorContains(t, withBaseline(10).Validate(), "between 0 and 1")
	require.ErrorContains(t, (&Config{Teams: map[string]float64{"a": -1}}).Validate(), `team "a"`)
	require.ErrorContains(t, new(Config).Validate(), "kept_traces")
	require.ErrorContains(t, Limits{Queue: new(-time.Second)}.Validate(), "queue")
	require.ErrorContains(t, ModelLimits{}.Validate(), "model")
}
