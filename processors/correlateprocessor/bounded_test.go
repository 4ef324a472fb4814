package correlateprocessor

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/testutil/spantest"
)

func TestALargeTraceLeavesInPiecesAndIsKeptWholeForItsLastCall(t *testing.T) {
	const calls, promptBytes = 60, 256 << 10
	for name, last := range map[string]func(spantest.Span) spantest.Span{
		"failed": spantest.Span.Failed,
		"slow":   func(s spantest.Span) spantest.Span { return s.During(s.Start, s.End+2*time.Minute) },
	} {
		t.Run(name, func(t *testing.T) {
			var largest int
			measured := func(r *rig) {
				sampler := r.next
				r.next, _ = consumer.NewTraces(func(ctx context.Context, td ptrace.Traces) error {
					largest = max(largest, new(ptrace.ProtoMarshaler).TracesSize(td))
					return sampler.ConsumeTraces(ctx, td)
				})
			}
			withRig(t, func(t *testing.T, r *rig) {
				prompt := spantest.Attrs{padding: strings.Repeat("x", promptBytes)}
				for i := range uint64(calls) {
					id, later := fmt.Sprint("chatcmpl-", i), time.Duration(i)*time.Second
					call := spantest.Call(1, 100+i, id).Later(later).With(prompt)
					if i == calls-1 {
						call = last(call)
					}
					r.Send(call, call.Child(200+i, attr.RoleGateway), spantest.Engine(2+i, 300+i, id).Later(later))
				}
				r.wait(promise)
				assert.Len(t, r.exported, 3*calls)
				assert.Less(t, largest, pieceBytes+2*promptBytes)
				r.assertUsage(calls, calls*1000, calls*500)
				for i := range uint64(calls) {
					r.assertUnder(300+i, spantest.Span{Trace: 1, ID: 100 + i})
					assert.NotContains(t, r.attrs(100+i), attr.TracePartial)
				}
			}, sampled, measured)
		})
	}
}

func TestTheFirstSpansOfALongCallLeaveTheIndexAndComeBack(t *testing.T) {
	first := call.Child(11, attr.RoleGateway)
	for name, test := range map[string]struct {
		then     func(*rig)
		exported int
	}{
		"the call ends":  {func(r *rig) { r.settle(call) }, 2},
		"a repeat":       {func(r *rig) { r.settle(first, call) }, 2},
		"a restart":      {func(r *rig) { r.restart(); r.settle(call) }, 2},
		"it never ends":  {func(r *rig) { r.wait(r.config.MaxCallDuration - 4*time.Minute) }, 1},
		"room is needed": {func(r *rig) { r.Traces.(*partitioned).fill(); r.wait(promise) }, 1},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(t *testing.T, r *rig) {
				r.Send(first)
				r.wait(5 * time.Minute)
				c := r.Traces.(*partitioned)
				c.mu.Lock()
				assert.Empty(t, c.held.traces)
				c.mu.Unlock()
				assert.EqualValues(t, 1, r.held())
				test.then(r)
				assert.Len(t, r.exported, test.exported)
				assert.Zero(t, r.held())
			})
		})
	}
}

// fill leaves no room for any span.
func (c *correlator) fill() {
	c.sweeping.Lock()
	defer c.sweeping.Unlock()
	c.config.MaxBytes = 1
}
