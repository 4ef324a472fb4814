package correlateprocessor

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/consumer/consumererror"

	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/testutil/spantest"
)

func (r *rig) segments(series string) []string {
	paths, err := filepath.Glob(filepath.Join(r.config.Directory, series, "*.log"))
	require.NoError(r.t, err)
	return paths
}

func (r *rig) diskBytes(series string) (size int64) {
	for _, path := range r.segments(series) {
		info, err := os.Stat(path)
		require.NoError(r.t, err)
		size += info.Size()
	}
	return size
}

func TestHeldSpansSurviveARestart(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.Send(engine)
		r.wait(10 * time.Second)
		r.restart()
		r.wait(10 * time.Second)
		r.settle(call)
		r.assertUnder(engine.ID, call)
		r.restart()
		assert.Zero(t, r.held())
		r.assertUsage(1, 1000, 500)
	})
}

func TestWithoutADirectoryShutdownReleasesEverything(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.Send(call, engine, spantest.Span{Trace: 3, ID: 30})
		r.stop()
		assert.Len(t, r.exported, 3)
		assert.NoDirExists(t, r.Traces.(*partitioned).tempDir)
	}, func(r *rig) { r.config.Directory = "" })
}

func TestDamageCostsOnlyItsRecord(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.Send(call)
		r.Send(spantest.Span{Name: "victim", Trace: 3, ID: 30})
		r.Send(engine)
		r.stop()
		path := r.segments("held")[0]
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(path, []byte(strings.Replace(string(data), "victim", "VICTIM", 1)+"torn"), 0o600))
		r.start()
		r.wait(promise)
		assert.EqualValues(t, 2, r.Metric("llm_correlate_damaged_records", ""))
		assert.Zero(t, r.held())
		r.assertUnder(engine.ID, call)
	})
}

func TestResentBatchesAreIgnored(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.Send(call, call)
		r.settle(call, engine)
		r.settle(call, engine)
		assert.EqualValues(t, 4, r.outcome(outcomeRepeated))
		r.restart()
		r.settle(call, engine)
		assert.EqualValues(t, 2, r.outcome(outcomeRepeated))
		r.assertUsage(1, 1000, 500)
	})
}

func TestResentSpansOfALargeTraceAreIgnored(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		var spans []spantest.Span
		for i := range uint64(100) {
			spans = append(spans, call.Child(100+i, attr.RoleGateway))
		}
		r.Send(spans[:60]...)
		r.Send(spans...)
		r.Send(spans...)
		assert.EqualValues(t, 100, r.held())
		r.settle(call)
		r.settle(spans...)
		assert.EqualValues(t, 260, r.outcome(outcomeRepeated))
		assert.Zero(t, r.Traces.(*partitioned).held.size)
	})
}

func TestEachReleasedCallTakesItsLateEngineSpan(t *testing.T) {
	// A directory in the place of the first segment makes the log fail.
	unwritable := func(r *rig) {
		require.NoError(r.t, os.Mkdir(filepath.Join(r.config.Directory, "released", "0000000001.log"), 0o700))
	}
	nothing := func(*rig) {}
	for name, steps := range map[string]struct{ before, after func(*rig) }{
		"from the log":              {nothing, nothing},
		"after a restart":           {nothing, (*rig).restart},
		"that the log did not take": {unwritable, nothing},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(_ *testing.T, r *rig) {
				var calls, engines []spantest.Span
				for i := range uint64(3) {
					id, at := fmt.Sprint("chatcmpl-", i, "x"), time.Duration(i)*time.Second
					calls, engines = append(calls, spantest.Call(1+i, 1+i, id).Later(at)), append(engines, spantest.Engine(10+i, 10+i, id).Later(at))
				}
				steps.before(r)
				r.settle(calls...)
				steps.after(r)
				r.settle(engines...)
				for i, engine := range engines {
					r.assertUnder(engine.ID, calls[i])
				}
				r.assertUsage(3, 3000, 1500)
			})
		})
	}
}

func TestUnreadableReleasedCallIsAsGoodAsForgotten(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.settle(call)
		require.NoError(t, os.Truncate(r.segments("released")[0], 0))
		r.settle(engine)
		assert.Equal(t, spantest.TraceID(engine.Trace), r.span(engine.ID).TraceID())
	})
}

func TestSpansWaitWhileTheNextStageRefuses(t *testing.T) {
	const size = 10_000
	withRig(t, func(t *testing.T, r *rig) {
		r.refuse(errors.New("the queue is full"))
		r.settle(call, engine, call.Child(11, attr.RoleGateway))
		for i := range uint64(20) {
			r.Send(spantest.Engine(100+i, 100+i, "").Tokens(0, 0).With(spantest.Attrs{padding: strings.Repeat("x", size)}))
		}
		r.wait(time.Hour)
		assert.LessOrEqual(t, r.Metric("llm_correlate_held_size", ""), int64(11*size))
		assert.Positive(t, r.outcome(outcomeShed))
		r.refuse(nil)
		r.wait(promise)
		assert.Zero(t, r.held())
		r.assertUnder(engine.ID, call)
		r.assertUsage(1, 1000, 500)
	}, maxBytes(10*size))
}

func TestPermanentRefusalIsCountedAndNotRetried(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.refuse(consumererror.NewPermanent(errors.New("malformed")))
		r.settle(call, engine)
		assert.EqualValues(t, 2, r.outcome(outcomeShed))
		assert.Zero(t, r.held())
	})
}

func TestOldSegmentsAreRemoved(t *testing.T) {
	const size = 100_000
	withRig(t, func(t *testing.T, r *rig) {
		r.Send(call.Child(11, attr.RoleGateway), spantest.Engine(3, 30, "other").With(spantest.Attrs{padding: strings.Repeat("x", size)}))
		r.wait(2 * time.Minute)
		assert.Less(t, r.diskBytes("held"), int64(size/100), "one held span does not keep its segment")
		r.restart()
		r.settle(call)
		assert.Equal(t, "gateway", r.span(11).Name())
		r.wait(r.config.MaxCallDuration + time.Minute)
		assert.Empty(t, r.segments("*"))
		memory := r.Traces.(*partitioned).memory
		assert.Zero(t, memory.bytes)
		assert.Empty(t, memory.byKey)
		assert.Empty(t, memory.links)
	})
}

func TestAFailureIsRememberedForItsRetryWhileOtherCallsAreForgotten(t *testing.T) {
	root := spantest.FailedCall(1, 10)
	withRig(t, func(t *testing.T, r *rig) {
		r.Send(root)
		for i := range uint64(120) {
			r.Send(spantest.Call(100+i, 100+i, "").Later(time.Duration(i) * time.Second))
			r.wait(time.Second)
		}
		require.Greater(t, r.Metric("llm_correlate_forgotten_calls", ""), int64(50))
		r.restart()
		r.settle(engine.During(2*time.Second, 120*time.Second), root.Child(11, attr.RoleRaw).During(time.Second, 120*time.Second).With(spantest.Attrs{attr.ResponseID: "chatcmpl-a"}))
		r.assertUnder(engine.ID, root)
		assert.Zero(t, r.held())
	}, func(r *rig) { r.config.MaxMemoryBytes = 128 << 10 })
}

func TestMemoryLimitReleasesEarlyAndForgets(t *testing.T) {
	const calls = 200
	withRig(t, func(t *testing.T, r *rig) {
		for i := range uint64(calls) {
			r.Send(spantest.Call(1+i, 1+i, "").Later(time.Duration(i) * time.Second))
		}
		assert.Less(t, r.held(), int64(calls/2))
		assert.Positive(t, r.Metric("llm_correlate_forgotten_calls", ""))
		r.wait(promise)
		r.assertUsage(calls, calls*1000, calls*500)
	}, func(r *rig) { r.config.MaxMemoryBytes = 64 << 10 })
}

func TestConcurrentSendersAtTheLimit(t *testing.T) {
	const senders, each = 4, 200
	withRig(t, func(_ *testing.T, r *rig) {
		var sending sync.WaitGroup
		for sender := range uint64(senders) {
			sending.Go(func() {
				for i := range uint64(each) {
					n := 2 * (1 + sender*each + i)
					id, at := fmt.Sprint("chatcmpl-", n, "x"), time.Duration(n)*time.Millisecond
					r.Send(spantest.Call(n, n, id).Later(at))
					time.Sleep(100 * time.Millisecond)
					r.Send(spantest.Engine(n+1, n+1, id).Later(at))
				}
			})
		}
		sending.Wait()
		r.wait(promise)
		r.assertUsage(senders*each, senders*each*1000, senders*each*500)
	}, maxBytes(20_000))
}

func TestValidate(t *testing.T) {
	require.NoError(t, NewDefaultConfig().Validate())
	for key, spoil := range map[string]func(*Config){
		"grace":             func(c *Config) { c.Grace = 0 },
		"max_call_duration": func(c *Config) { c.MaxCallDuration = time.Second },
		"max_bytes":         func(c *Config) { c.MaxBytes = 0 },
		"max_memory_bytes":  func(c *Config) { c.MaxMemoryBytes = -1 },
	} {
		config := NewDefaultConfig()
		spoil(config)
		assert.ErrorContains(t, config.Validate(), key)
	}
}

// The last release that wrote format version 1 left testdata/v1 behind, after it had released call.
func TestACallRememberedInFormatVersion1TakesItsLateEngineSpan(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.wait(promise)
		r.settle(engine)
		r.assertUnder(engine.ID, call)
		assert.Subset(t, r.attrs(engine.ID), spantest.Attrs{attr.Team: "search", attr.UsageOwner: false})
	}, func(r *rig) { require.NoError(t, os.CopyFS(r.config.Directory, os.DirFS("testdata/v1"))) })
}

func TestTheWholeCallerIsRememberedOverARestart(t *testing.T) {
	caller := spantest.Attrs{attr.Organization: "acme", attr.Team: "search", attr.Tags: []any{"a", "b"}}
	withRig(t, func(t *testing.T, r *rig) {
		r.settle(call.With(caller))
		r.restart()
		r.settle(engine, call.Child(30, attr.RoleGateway))
		r.assertUnder(engine.ID, call)
		assert.Subset(t, r.attrs(engine.ID), caller)
		assert.Subset(t, r.attrs(30), caller)
	})
}
