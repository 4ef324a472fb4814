package langfuseexporter

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"maps"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/exporter"
	"go.opentelemetry.io/collector/exporter/exportertest"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/standin/langfusetest"
)

var (
	mainKeys = langfusetest.Project{PublicKey: "pk-main", SecretKey: "sk-main-canary"}
	teamKeys = langfusetest.Project{PublicKey: "pk-team", SecretKey: "sk-team-canary"}
	epoch    = time.Date(2026, 10, 1, 12, 0, 0, 0, time.UTC)
)

type attrs = map[string]any

// span describes a span. Id 0 is no id.
type span struct {
	trace, id, parent uint64
	name              string
	failed            bool
	attrs             attrs
}

func app(id, parent uint64, a attrs) span {
	return span{trace: 1, id: id, parent: parent, name: "app", attrs: a}
}

func part(role attr.Role, id, parent uint64, a attrs) span {
	return span{trace: 1, id: id, parent: parent, name: string(role), attrs: a}.with(attrs{attr.SpanRole: string(role)})
}

// call owns 1,000 input and 500 output tokens.
func call(id, parent uint64) span {
	return part(attr.RoleCall, id, parent, attrs{
		attr.CallStatus: "ok", attr.UsageOwner: true, attr.UsageSource: "engine", attr.Operation: "chat",
		attr.Model: "acme/m", "gen_ai.request.model": "hosted_vllm/acme/m", attr.InputTokens: 1000, attr.OutputTokens: 500,
	})
}

// with sets attributes, and removes those that are nil.
func (s span) with(more attrs) span {
	merged := attrs{}
	maps.Copy(merged, s.attrs)
	maps.Copy(merged, more)
	maps.DeleteFunc(merged, func(_ string, value any) bool { return value == nil })
	s.attrs = merged
	return s
}

// calls are n calls in traces of their own, with ids from 1 and incompressible input.
func calls(n, inputBytes int) []span {
	spans := make([]span, n)
	for i := range spans {
		spans[i] = call(uint64(i+1), 0).with(attrs{inputMessages: noise(inputBytes)})
		spans[i].trace = uint64(i + 1)
	}
	return spans
}

func noise(n int) string {
	raw := make([]byte, n)
	for i := range raw {
		raw[i] = byte(rand.Uint32())
	}
	return base64.StdEncoding.EncodeToString(raw)[:n]
}

func spanID(n uint64) (id pcommon.SpanID) {
	binary.BigEndian.PutUint64(id[:], n)
	return id
}

func batch(t *testing.T, spans ...span) ptrace.Traces {
	td := ptrace.NewTraces()
	rs := td.ResourceSpans().AppendEmpty()
	rs.Resource().Attributes().PutStr(attr.ServiceName, "litellm")
	list := rs.ScopeSpans().AppendEmpty().Spans()
	for _, s := range spans {
		out := list.AppendEmpty()
		var trace pcommon.TraceID
		binary.BigEndian.PutUint64(trace[8:], s.trace)
		out.SetTraceID(trace)
		out.SetSpanID(spanID(s.id))
		out.SetParentSpanID(spanID(s.parent))
		out.SetName(s.name)
		out.SetStartTimestamp(pcommon.NewTimestampFromTime(epoch))
		out.SetEndTimestamp(pcommon.NewTimestampFromTime(epoch.Add(time.Second)))
		if s.failed {
			out.Status().SetCode(ptrace.StatusCodeError)
		}
		require.NoError(t, out.Attributes().FromRaw(s.attrs))
	}
	return td
}

func newLangfuse(t *testing.T, projects ...langfusetest.Project) *langfusetest.Server {
	server := langfusetest.New(projects...)
	t.Cleanup(server.Close)
	return server
}

// quickConfig is the default but for its waits.
func quickConfig(host string) *Config {
	config := NewDefaultConfig()
	config.Host, config.PublicKey, config.SecretKey = host, "pk-main", "sk-main-canary"
	config.Retry.InitialInterval, config.Retry.MaxInterval = time.Millisecond, 5*time.Millisecond
	config.Queue.Get().Batch.Get().FlushTimeout = 5 * time.Millisecond
	return config
}

func teamProject(host string) []Project {
	return []Project{{Name: "search", Teams: []string{"t-search"}, Host: host, PublicKey: "pk-team", SecretKey: "sk-team-canary"}}
}

// rig is a running exporter.
type rig struct {
	exporter.Traces
	t         *testing.T
	telemetry *componenttest.Telemetry
	logs      *observer.ObservedLogs
}

func start(t *testing.T, config *Config) *rig {
	return startOn(t, config, componenttest.NewNopHost())
}

func startOn(t *testing.T, config *Config, host component.Host) *rig {
	require.NoError(t, config.Validate())
	r := &rig{t: t, telemetry: componenttest.NewTelemetry()}
	set := exportertest.NewNopSettings(typ)
	set.ID, set.TelemetrySettings = component.NewID(typ), r.telemetry.NewTelemetrySettings()
	core, logs := observer.New(zap.DebugLevel)
	set.Logger, r.logs = zap.New(core), logs
	var err error
	r.Traces, err = NewFactory().CreateTraces(t.Context(), set, config)
	require.NoError(t, err)
	require.NoError(t, r.Start(t.Context(), host))
	t.Cleanup(func() {
		r.stop()
		require.NoError(t, r.telemetry.Shutdown(context.Background()))
	})
	return r
}

func (r *rig) stop() { require.NoError(r.t, r.Shutdown(context.Background())) }

func (r *rig) send(spans ...span) {
	require.NoError(r.t, r.ConsumeTraces(r.t.Context(), batch(r.t, spans...)))
}

// count adds up the series of a counter that have the label, or all of them for an empty key.
func (r *rig) count(name string, key attribute.Key, value string) (total int64) {
	metric, err := r.telemetry.GetMetric("otelcol_langfuse_" + name)
	if err != nil {
		return 0
	}
	for _, point := range metric.Data.(metricdata.Sum[int64]).DataPoints {
		if label, _ := point.Attributes.Value(key); key == "" || label.AsString() == value {
			total += point.Value
		}
	}
	return total
}

func (r *rig) await(atLeast int64, name string, key attribute.Key, value string) {
	r.t.Helper()
	require.Eventually(r.t, func() bool { return r.count(name, key, value) >= atLeast }, 30*time.Second, 2*time.Millisecond)
}

// requireDelivered waits for n spans, stops the exporter, and checks that the server has each of them once.
func (r *rig) requireDelivered(server *langfusetest.Server, n int) map[uint64]langfusetest.Observation {
	r.t.Helper()
	r.await(int64(n), "delivered_spans", "", "")
	r.stop()
	rows := byID(r.t, server)
	require.Len(r.t, rows, n)
	return rows
}

func byID(t *testing.T, server *langfusetest.Server) map[uint64]langfusetest.Observation {
	rows := make(map[uint64]langfusetest.Observation)
	for _, row := range server.Observations() {
		id, err := strconv.ParseUint(row.ID, 16, 64)
		require.NoError(t, err)
		_, repeated := rows[id]
		require.False(t, repeated, "span %d was sent twice", id)
		rows[id] = row
	}
	return rows
}

// observe returns what Langfuse makes of one batch.
func observe(t *testing.T, spans ...span) map[uint64]langfusetest.Observation {
	server := newLangfuse(t, mainKeys)
	r := start(t, quickConfig(server.URL))
	r.send(spans...)
	return r.requireDelivered(server, len(spans))
}
