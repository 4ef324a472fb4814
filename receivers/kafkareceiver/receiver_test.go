package kafkareceiver

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/consumer/consumertest"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/receiver/receivertest"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/testutil/spantest"
	"github.com/gputoll/gputoll/internal/transport/kafka"
	"github.com/gputoll/gputoll/processors/checkpointprocessor"
	"github.com/gputoll/gputoll/processors/correlateprocessor"
	"github.com/gputoll/gputoll/processors/samplingprocessor"
	"github.com/gputoll/gputoll/receivers/kafkareceiver/internal/metadata"
	"github.com/gputoll/gputoll/receivers/kafkareceiver/internal/metadatatest"
)

const topic = "gputoll.spans.default"

// rig is a topic, whose records carry made-up times, and the exporter of every collector that reads it.
type rig struct {
	t       testing.TB
	config  *Config
	client  *kgo.Client
	began   time.Time
	written atomic.Int64
	// hanging counts the exports that do not return, which are all while hangs is set.
	hangs   atomic.Bool
	hanging atomic.Int64

	mu       sync.Mutex
	exported map[pcommon.SpanID][]ptrace.Span
}

func newRig(t testing.TB) *rig {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, topic))
	require.NoError(t, err)
	t.Cleanup(cluster.Close)
	r := &rig{t: t, config: newDefaultConfig().(*Config), began: time.Now().Add(-2 * time.Hour).Truncate(time.Hour), exported: make(map[pcommon.SpanID][]ptrace.Span)}
	r.config.Client.Brokers, r.config.Client.TLS.Insecure = cluster.ListenAddrs(), true
	require.NoError(t, r.config.Validate())
	r.client, err = kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...))
	require.NoError(t, err)
	t.Cleanup(r.client.Close)
	return r
}

func (*rig) Capabilities() consumer.Capabilities { return consumer.Capabilities{} }

func (r *rig) ConsumeTraces(ctx context.Context, td ptrace.Traces) error {
	if r.hangs.Load() {
		r.hanging.Add(1)
		<-ctx.Done()
		return ctx.Err()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, span := range attr.Spans(td) {
		r.exported[span.SpanID()] = append(r.exported[span.SpanID()], span)
	}
	return nil
}

func (r *rig) at(second int) time.Time { return r.began.Add(time.Duration(second) * time.Second) }

// write appends what an edge received at one second and sent at another. Edge b's clock is an hour ahead.
func (r *rig) write(edge string, received, sent int, spans ...spantest.Span) {
	value, err := new(ptrace.ProtoMarshaler).MarshalTraces(spantest.Traces(spans...))
	require.NoError(r.t, err)
	clock := func(second int) int64 { return r.at(second + map[string]int{"b": 3600}[edge]).UnixNano() }
	header := kafka.Progress{Edge: edge, First: clock(received), Last: clock(received), Sent: clock(sent)}.Header()
	r.written.Add(1)
	r.client.Produce(context.Background(), &kgo.Record{Topic: topic, Timestamp: r.at(sent), Value: value, Headers: []kgo.RecordHeader{header}}, nil)
}

func (r *rig) idle(from, to int) {
	for second := from; second <= to; second++ {
		r.write("a", second, second)
		r.write("b", second, second)
	}
}

type collector struct {
	*member
	metrics *componenttest.Telemetry
}

func (r *rig) start() collector {
	require.NoError(r.t, r.client.Flush(r.t.Context()))
	sampling, correlation := samplingprocessor.NewDefaultConfig(), correlateprocessor.NewDefaultConfig()
	sampling.Baseline, correlation.SamplerFollows = 0, true
	next := spantest.Start(r.t, checkpointprocessor.NewFactory(), &checkpointprocessor.Config{}, r)
	next = spantest.Start(r.t, samplingprocessor.NewFactory(), sampling, next)
	next = spantest.Start(r.t, correlateprocessor.NewFactory(), correlation, next)
	metrics := componenttest.NewTelemetry()
	receiver, err := NewFactory().CreateTraces(r.t.Context(), metadatatest.NewSettings(metrics), r.config, next)
	require.NoError(r.t, err)
	require.NoError(r.t, receiver.Start(r.t.Context(), componenttest.NewNopHost()))
	r.t.Cleanup(func() {
		require.NoError(r.t, errors.Join(receiver.Shutdown(context.Background()), metrics.Shutdown(context.Background())))
	})
	return collector{receiver.(*member), metrics}
}

func (r *rig) await(condition func() bool) {
	r.t.Helper()
	require.Eventually(r.t, condition, time.Minute, 5*time.Millisecond)
}

func (r *rig) awaitCommit(c collector, second int) {
	r.t.Helper()
	r.await(func() (done bool) {
		c.eachOwner(func(o *owner) { done = o.committedClock.Load() == r.at(second).Unix() })
		return done
	})
}

// request is slow, and so kept. Its engine span comes in a trace of its own.
func request(n int) (call, engine spantest.Span) {
	id, response := uint64(10*n+10), fmt.Sprintf("chatcmpl-%dx", n)
	during := func(s spantest.Span) spantest.Span {
		return s.During(0, 2*time.Minute).Later(time.Duration(n) * time.Second)
	}
	return during(spantest.Call(id, id, response)), during(spantest.Engine(id+1, id+1, response))
}

func (r *rig) assertWholeAndOnce(from, to int) {
	r.t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	for n := from; n < to; n++ {
		call, engine := request(n)
		require.Len(r.t, r.exported[spantest.SpanID(call.ID)], 1, "call %d", n)
		engines := r.exported[spantest.SpanID(engine.ID)]
		require.Len(r.t, engines, 1, "engine span %d", n)
		require.Equal(r.t, spantest.SpanID(call.ID), engines[0].ParentSpanID(), "engine span %d", n)
	}
}

// traffic is a request a second, whose engine span comes through the other edge 10 s after its call.
func (r *rig) traffic(from, to, requests int) {
	for second := from; second <= to; second++ {
		var calls, engines []spantest.Span
		if call, _ := request(second); second < requests {
			calls = append(calls, call)
		}
		if _, engine := request(second - 10); second >= 10 && second-10 < requests {
			engines = append(engines, engine)
		}
		r.write("a", second, second, calls...)
		r.write("b", second, second, engines...)
	}
}

func TestHandoversNeitherLoseNorRepeat(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.config.History = time.Minute
	// Each replay but the first two begins in the middle of calls.
	from := 0
	for _, to := range []int{30, 93, 201, 330, 1500} {
		r.traffic(from, to, 400)
		c := r.start()
		r.awaitCommit(c, to)
		require.NoError(t, c.Shutdown(t.Context()))
		from = to + 1
	}
	r.assertWholeAndOnce(0, 400)

	request := kmsg.NewPtrOffsetFetchRequest()
	request.Group = r.config.Group
	response, err := request.RequestWith(t.Context(), r.client)
	require.NoError(t, err)
	assert.InDelta(t, r.written.Load()-2*60, response.Topics[0].Partitions[0].Offset, 10, "only the history is replayed")
}

func TestWhatTheExporterHasNotDeliveredIsNotCommitted(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.traffic(0, 60, 100)
	first := r.start()
	r.awaitCommit(first, 60)
	r.hangs.Store(true)
	r.traffic(61, 150, 100)
	r.await(func() bool { return r.hanging.Load() == maxInFlight })
	first.giveUp(map[string][]int32{topic: {0}}, 0)
	require.NoError(t, first.Shutdown(t.Context()))
	r.hangs.Store(false)
	r.awaitCommit(r.start(), 150)
	r.assertWholeAndOnce(0, 100)
}

func TestTheNextOwnerKnowsReleasedCallsAndKeptTraces(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	call, engine := request(0)
	healthy := spantest.Call(call.Trace, 99, "chatcmpl-healthy").Later(time.Hour)
	r.write("a", 0, 0, call)
	r.idle(0, 120)
	first := r.start()
	r.awaitCommit(first, 120)
	require.NoError(t, first.Shutdown(t.Context()))

	r.write("a", 121, 121, engine, healthy)
	r.idle(121, 150)
	r.awaitCommit(r.start(), 150)
	r.assertWholeAndOnce(0, 1)
	assert.Len(t, r.exported[spantest.SpanID(healthy.ID)], 1)
}

func TestCallsStayWholeWhileEdgesDrainABacklogAtDifferentSpeeds(t *testing.T) {
	t.Parallel()
	const outage = 900
	for name, before := range map[string]int{"edges that are known": 10, "edges that have never written": -1} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			r.idle(0, before)
			received, now := map[string]int{"a": 11, "b": 11}, outage
			drain := func(until int) {
				for ; now <= until; now++ {
					for edge, speed := range map[string]int{"a": 100, "b": 10} {
						for i := 0; i < speed && received[edge] <= now && (edge == "a" || now > outage+20); i++ {
							var spans []spantest.Span
							if call, engine := request(received[edge]); received[edge] < outage {
								spans = append(spans, map[string]spantest.Span{"a": call, "b": engine}[edge])
							}
							r.write(edge, received[edge], now, spans...)
							received[edge]++
						}
					}
				}
			}
			drain(outage + 60)
			first := r.start()
			r.awaitCommit(first, (received["b"]-1)/3*3)
			require.NoError(t, first.Shutdown(t.Context()))
			drain(outage + 180)
			r.awaitCommit(r.start(), outage+180)
			r.assertWholeAndOnce(11, outage)
		})
	}
}

func TestAnEdgeThatStopsIsAwaitedOnlyForItsTimeout(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.idle(0, 3)
	for second := 4; second <= 36; second++ {
		r.write("a", second, second)
	}
	r.awaitCommit(r.start(), 36)
}

func TestExpiredAndForeignRecordsAreCounted(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.idle(0, 3)
	first := r.start()
	r.awaitCommit(first, 3)
	require.NoError(t, first.Shutdown(t.Context()))
	r.idle(4, 6)
	require.NoError(t, r.client.ProduceSync(t.Context(), &kgo.Record{Topic: topic, Timestamp: r.at(6), Value: []byte("not OTLP")}).FirstErr())
	expire := kmsg.NewPtrDeleteRecordsRequest()
	expire.Topics = []kmsg.DeleteRecordsRequestTopic{{Topic: topic, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Offset: 12}}}}
	_, err := expire.RequestWith(t.Context(), r.client)
	require.NoError(t, err)
	r.traffic(7, 60, 20)
	second := r.start()
	r.awaitCommit(second, 60)
	r.assertWholeAndOnce(7, 20)
	lost, err := second.metrics.GetMetric("otelcol_llm_kafka_lost_records")
	require.NoError(t, err)
	counts := make(map[string]int64)
	for _, point := range lost.Data.(metricdata.Sum[int64]).DataPoints {
		why, _ := point.Attributes.Value("reason")
		counts[why.AsString()] = point.Value
	}
	assert.Equal(t, map[string]int64{"expired": 12, "unreadable": 1}, counts)
}

func TestAPipelineWithoutTheCorrelatorIsRefused(t *testing.T) {
	receiver, err := NewFactory().CreateTraces(t.Context(), receivertest.NewNopSettings(metadata.Type), newDefaultConfig(), consumertest.NewNop())
	require.NoError(t, err)
	require.ErrorContains(t, receiver.Start(t.Context(), componenttest.NewNopHost()), "first processor is llm_correlate")
	require.NoError(t, receiver.Shutdown(t.Context()))
}

// BenchmarkTakeover replays five minutes at 200 requests/s, each of eight spans of which one is the engine's. 2% are kept.
func BenchmarkTakeover(b *testing.B) {
	const seconds, rate = 300, 200
	r := newRig(b)
	for second := range seconds + 1 {
		var spans []spantest.Span
		for n := second * rate; n < (second+1)*rate; n++ {
			call, engine := request(n)
			if n%50 != 0 {
				call.End, engine.End = call.Start+time.Second, engine.Start+time.Second
			}
			spans = append(spans, call, engine)
			for i := range uint64(6) {
				spans = append(spans, call.Child(call.ID+2+i, attr.RoleGateway))
			}
		}
		r.write("a", second, second, spans...)
	}
	c, second := r.start(), seconds
	r.awaitCommit(c, second)
	for b.Loop() {
		require.NoError(b, c.Shutdown(b.Context()))
		second += 3
		r.write("a", second, second)
		c = r.start()
		r.awaitCommit(c, second)
	}
	b.ReportMetric(float64(seconds*rate*b.N)/b.Elapsed().Seconds(), "requests/s")
}
