package ingestextension

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/consumer/consumertest"
	"go.opentelemetry.io/collector/extension/extensiontest"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/plog/plogotlp"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/pdata/ptrace/ptraceotlp"
	"go.opentelemetry.io/collector/receiver"
	"go.opentelemetry.io/collector/receiver/otlpreceiver"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/gputoll/gputoll/extensions/ingestextension/internal/metadata"
	"github.com/gputoll/gputoll/internal/standin/loopback"
	"github.com/gputoll/gputoll/internal/testutil/spantest"
)

type host map[component.ID]component.Component

func (h host) GetExtensions() map[component.ID]component.Component { return h }

// stockReceiver is the Collector's OTLP receiver, for traces and logs.
type stockReceiver struct {
	url  string
	grpc *grpc.ClientConn
	logs consumertest.LogsSink
}

// startReceiver puts the extension in front, unless config is nil.
func startReceiver(t testing.TB, config *Config, consume consumer.ConsumeTracesFunc) *stockReceiver {
	t.Helper()
	addresses, err := loopback.FreeAddresses(t.Context(), 2)
	require.NoError(t, err)
	extensions, middlewares := host{}, []any{}
	if config != nil {
		extensions[component.NewID(metadata.Type)], err = create(t.Context(), extensiontest.NewNopSettings(metadata.Type), config)
		require.NoError(t, err)
		middlewares = []any{map[string]any{"id": "llm_ingest"}}
	}
	factory := otlpreceiver.NewFactory()
	settings := receiver.Settings{ID: component.NewID(factory.Type()), TelemetrySettings: componenttest.NewNopTelemetrySettings()}
	cfg := factory.CreateDefaultConfig()
	require.NoError(t, confmap.NewFromStringMap(map[string]any{"protocols": map[string]any{
		"http": map[string]any{"endpoint": addresses[0], "middlewares": middlewares},
		"grpc": map[string]any{"endpoint": addresses[1], "middlewares": middlewares, "max_recv_msg_size_mib": 20},
	}}).Unmarshal(cfg))
	r := &stockReceiver{url: "http://" + addresses[0]}
	next, err := consumer.NewTraces(consume)
	require.NoError(t, err)
	running, err := factory.CreateTraces(t.Context(), settings, cfg, next)
	require.NoError(t, err)
	_, err = factory.CreateLogs(t.Context(), settings, cfg, &r.logs)
	require.NoError(t, err)
	require.NoError(t, running.Start(t.Context(), extensions))
	r.grpc, err = grpc.NewClient(addresses[1], grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	t.Cleanup(func() {
		http.DefaultClient.CloseIdleConnections()
		assert.NoError(t, errors.Join(r.grpc.Close(), running.Shutdown(context.Background())))
	})
	return r
}

func (r *stockReceiver) post(t testing.TB, path string, body []byte) int {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, r.url+path, bytes.NewReader(body))
	require.NoError(t, err)
	request.Header.Set("Content-Type", protoType)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	_, err = io.Copy(io.Discard, response.Body)
	require.NoError(t, errors.Join(err, response.Body.Close()))
	return response.StatusCode
}

// export sends over both protocols.
func (r *stockReceiver) export(t *testing.T, spans, spanBytes int) (int, codes.Code) {
	t.Helper()
	request := ptraceotlp.NewExportRequest()
	list := request.Traces().ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans()
	for range spans {
		list.AppendEmpty().SetName(strings.Repeat("a", spanBytes))
	}
	body, err := request.MarshalProto()
	require.NoError(t, err)
	_, err = ptraceotlp.NewGRPCClient(r.grpc).Export(t.Context(), request)
	return r.post(t, otlpPath, body), status.Code(err)
}

func discard(context.Context, ptrace.Traces) error { return nil }

func TestAPieceThatFailsEndsTheExportWithThePipelinesAnswer(t *testing.T) {
	var pieces atomic.Int64
	r := startReceiver(t, &Config{}, func(context.Context, ptrace.Traces) error {
		if pieces.Add(1)%2 == 0 {
			return errors.New("the queue is full")
		}
		return nil
	})
	overHTTP, overGRPC := r.export(t, 3, 5<<20)
	assert.Equal(t, http.StatusServiceUnavailable, overHTTP)
	assert.Equal(t, codes.Unavailable, overGRPC)
	assert.EqualValues(t, 4, pieces.Load())
}

func TestTheConfiguredLimitsHold(t *testing.T) {
	r := startReceiver(t, &Config{MaxSpans: 10, MaxRequestBytes: 1000}, discard)
	for _, c := range []struct {
		spans, spanBytes, http int
		grpc                   codes.Code
	}{
		{0, 0, http.StatusOK, codes.OK},
		{10, 50, http.StatusOK, codes.OK},
		{11, 0, http.StatusRequestEntityTooLarge, codes.InvalidArgument},
		{1, 1000, http.StatusRequestEntityTooLarge, codes.InvalidArgument},
	} {
		overHTTP, overGRPC := r.export(t, c.spans, c.spanBytes)
		assert.Equal(t, c.http, overHTTP, c)
		assert.Equal(t, c.grpc, overGRPC, c)
	}
	assert.Equal(t, http.StatusOK, r.post(t, otlpPath, nil))
	assert.Equal(t, http.StatusBadRequest, r.post(t, otlpPath, []byte("\x0a\x05")))
}

func TestOtherSignalsPassWhole(t *testing.T) {
	r := startReceiver(t, &Config{}, discard)
	logs := plog.NewLogs()
	logs.ResourceLogs().AppendEmpty().ScopeLogs().AppendEmpty().LogRecords().AppendEmpty().Body().SetStr("hello")
	request := plogotlp.NewExportRequestFromLogs(logs)
	_, err := plogotlp.NewGRPCClient(r.grpc).Export(t.Context(), request)
	require.NoError(t, err)
	body, err := request.MarshalProto()
	require.NoError(t, err)
	assert.Equal(t, http.StatusOK, r.post(t, "/v1/logs", body))
	assert.Equal(t, 2, r.logs.LogRecordCount())
}

// BenchmarkReceive receives and discards recorded spans over HTTP.
func BenchmarkReceive(b *testing.B) {
	body, err := new(ptrace.ProtoMarshaler).MarshalTraces(spantest.Joined(spantest.Load(b, "litellm-1.82.6-otel")))
	require.NoError(b, err)
	for _, config := range []*Config{nil, {}} {
		b.Run(fmt.Sprint("llm_ingest=", config != nil), func(b *testing.B) {
			r := startReceiver(b, config, discard)
			b.SetBytes(int64(len(body)))
			for b.Loop() {
				require.Equal(b, http.StatusOK, r.post(b, otlpPath, body))
			}
		})
	}
}
