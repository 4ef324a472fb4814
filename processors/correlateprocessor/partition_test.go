package correlateprocessor

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/gputoll/gputoll/internal/model/partition"
	"github.com/gputoll/gputoll/internal/testutil/spantest"
)

func (r *rig) openPartition(previous *partition.State) partition.Correlator {
	var open partition.Opener
	require.NoError(r.t, r.Traces.ConsumeTraces(partition.WithRequest(r.t.Context(), &partition.Request{Opener: &open}), ptrace.NewTraces()))
	c, err := open(r.t.Context(), "default", previous)
	require.NoError(r.t, err)
	return c
}

func TestAReplayOfAPartitionGoesOnWhereItsOwnerStopped(t *testing.T) {
	const requests, handover = 100, 60 // one a second, whose engine span comes 10 s after its call
	began := time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
	withRig(t, func(t *testing.T, r *rig) {
		play := func(c partition.Correlator, from, to int) {
			for n := from; n < to; n++ {
				var spans []spantest.Span
				if n < requests {
					spans = append(spans, numbered(call, n))
				}
				if n >= 10 && n-10 < requests {
					spans = append(spans, numbered(engine, n-10))
				}
				now := began.Add(time.Duration(n) * time.Second)
				ctx := partition.WithRequest(t.Context(), &partition.Request{Holder: c, Arrived: now})
				require.NoError(t, r.Traces.ConsumeTraces(ctx, spantest.Traces(spans...)))
				_, err := c.Advance(ctx, now)
				require.NoError(t, err)
			}
		}
		first := r.openPartition(nil)
		play(first, 0, handover)
		released, state := len(r.exported), first.State()
		assert.Equal(t, 2*33, released)
		assert.Equal(t, began.Add(33*time.Second), state.HeldSince)
		r.wait(time.Hour)
		require.Len(t, r.exported, released, "the wall clock releases nothing")

		r.config.Grace = 12 * time.Second
		second := r.openPartition(&state)
		play(second, 15, handover)
		require.NoError(t, second.EndReplay(t.Context()))
		r.exported = r.exported[:released] // the receiver mutes a replay
		play(second, handover, 2*requests)
		for n := range requests {
			r.assertUnder(numbered(engine, n).ID, numbered(call, n))
		}
		r.assertUsage(requests, 1000*requests, 500*requests)

		assert.Equal(t, state, first.State())
		require.NoError(t, first.Close(t.Context()))
		require.NoError(t, second.Close(t.Context()))
	})
}
