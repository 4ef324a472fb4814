package correlateprocessor

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/extension/extensiontest"
	"go.opentelemetry.io/collector/processor/processortest"

	"github.com/gputoll/gputoll/extensions/edgesextension"
	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/testutil/spantest"
)

// behindEdges gives the rig a newly started llm_edges, as a new process would have.
func (r *rig) behindEdges() {
	factory := edgesextension.NewFactory()
	edges, err := factory.Create(r.t.Context(), extensiontest.NewNopSettings(factory.Type()), factory.CreateDefaultConfig())
	require.NoError(r.t, err)
	require.NoError(r.t, edges.Start(r.t.Context(), componenttest.NewNopHost()))
	c := r.Traces.(*partitioned)
	c.sweeping.Lock()
	defer c.sweeping.Unlock()
	c.edges = edges.(*edgesextension.Edges)
}

// forward offers spans that the edge received at the given time, and reports whether they were taken.
func (r *rig) forward(edge string, received time.Time, spans ...spantest.Span) bool {
	wrap, err := r.Traces.(*partitioned).edges.GetHTTPHandler(r.t.Context())
	require.NoError(r.t, err)
	handler, err := wrap(r.t.Context(), http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		assert.NoError(r.t, r.Traces.ConsumeTraces(request.Context(), spantest.Traces(spans...)))
	}))
	require.NoError(r.t, err)
	request, answer := httptest.NewRequest(http.MethodPost, "/", http.NoBody), httptest.NewRecorder()
	request.Header.Set(edgesextension.Header, edgesextension.Progress{Edge: edge, First: received, Last: received, Sent: time.Now()}.String())
	handler.ServeHTTP(answer, request)
	return answer.Code == http.StatusOK
}

func TestCallsStayWholeWhileEdgesDrainAtDifferentMomentsAndSpeeds(t *testing.T) {
	const requests = 1800 // one a second
	withRig(t, func(t *testing.T, r *rig) {
		r.behindEdges()
		outage := time.Now().Add(-requests * time.Second)
		sent := make(map[string]int)
		drain := func(edge string, speed int, span spantest.Span) {
			for range speed {
				n := sent[edge]
				if n == requests {
					r.forward(edge, time.Now())
					return
				}
				span := numbered(span, n)
				if !r.forward(edge, outage.Add(time.Duration(n)*time.Second), span) {
					return
				}
				sent[edge]++
			}
		}
		for second := range 600 {
			drain("fast", 100, engine)
			if second > 45 {
				drain("slow", 5, call)
			}
			r.wait(time.Second)
			require.Less(t, r.held(), int64(200), "the backlog stays on the edges")
		}
		for n := range requests {
			r.assertUnder(numbered(engine, n).ID, numbered(call, n))
		}
		r.assertUsage(requests, 1000*requests, 500*requests)
	})
}

func TestWhatARestartFindsWaitsForTheEdgesBacklog(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.behindEdges()
		received := time.Now()
		require.True(t, r.forward("a", received, engine))
		r.stop()
		r.wait(time.Hour)
		r.start()
		r.behindEdges()
		r.wait(50 * time.Second)
		require.True(t, r.forward("b", received, call))
		assert.Empty(t, r.exported)
		r.wait(time.Minute + promise)
		r.assertUnder(engine.ID, call)
		r.assertUsage(1, 1000, 500)
	})
}

func TestEdgesMustNameTheExtension(t *testing.T) {
	config, factory := NewDefaultConfig(), NewFactory()
	config.Edges = new(component.MustNewID("llm_edges"))
	c, err := factory.CreateTraces(t.Context(), processortest.NewNopSettings(factory.Type()), config, &rig{})
	require.NoError(t, err)
	require.ErrorContains(t, c.Start(t.Context(), componenttest.NewNopHost()), "not an llm_edges extension")
}

// numbered makes the call or the engine span of the nth request.
func numbered(span spantest.Span, n int) spantest.Span {
	span.Trace, span.ID = span.Trace+100*uint64(n), span.ID+100*uint64(n)
	id := fmt.Sprintf("chatcmpl-%dx", n)
	return span.Later(time.Duration(n) * time.Second).With(spantest.Attrs{attr.ResponseID: id, attr.EngineRequestID: id})
}
