package correlateprocessor

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/gputoll/gputoll/internal/standin/recordings"
	"github.com/gputoll/gputoll/internal/testutil/spantest"
	"github.com/gputoll/gputoll/processors/samplingprocessor"
)

func TestAskingTheSamplerFirstChangesNothingThatLeaves(t *testing.T) {
	type result struct {
		spans  map[pcommon.SpanID]string
		counts map[string]int64
	}
	play := func(name string, ask bool) (got result, readBack int) {
		withRig(t, func(t *testing.T, r *rig) {
			orders["as recorded"](newPlayback(t, r), spantest.Load(t, name).Batches)
			r.wait(r.config.MaxCallDuration + promise)
			got = result{make(map[pcommon.SpanID]string), map[string]int64{"released": r.outcome(outcomeReleased)}}
			for _, span := range r.exported {
				got.spans[span.SpanID()] = fmt.Sprint(span.TraceID(), span.ParentSpanID(), span.Attributes().AsRaw())
			}
			for _, metric := range []string{"llm_tail_sampling_spans", "llm_tail_sampling_calls"} {
				got.counts[metric], got.counts[metric+" dropped"] = r.sampler.Metric(metric, ""), r.sampler.Metric(metric, "dropped")
			}
		}, func(r *rig) {
			config := samplingprocessor.NewDefaultConfig()
			config.Baseline, config.Teams = 0.2, map[string]float64{"team-search": 0.4}
			r.sampler, r.config.SamplerFollows = spantest.Start(r.t, samplingprocessor.NewFactory(), config, r), ask
			var err error
			r.next, err = consumer.NewTraces(func(ctx context.Context, td ptrace.Traces) error {
				readBack += td.SpanCount()
				return r.sampler.ConsumeTraces(ctx, td)
			})
			require.NoError(r.t, err)
		})
		return got, readBack
	}
	var saved int
	for _, name := range recordings.Names() {
		want, all := play(name, false)
		got, some := play(name, true)
		assert.Equal(t, want, got, name)
		saved += all - some
	}
	assert.Positive(t, saved)
}
