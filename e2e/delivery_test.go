package e2e

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/pdata/ptrace/ptraceotlp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/gputoll/gputoll/costsvc/alert"
	"github.com/gputoll/gputoll/internal/testutil/spantest"
	"github.com/gputoll/gputoll/internal/testutil/tlstest"
)

// backend takes OTLP over HTTP or gRPC. Over HTTP it refuses a body that holds POISON.
type backend struct {
	ptraceotlp.UnimplementedGRPCServer
	hangs atomic.Bool
	// status is the answer over HTTP unless it is 0. limit is the largest number of spans in a request, unless it is 0.
	status, limit, rejects, requests atomic.Int64

	mu            sync.Mutex
	spans         map[pcommon.SpanID]int
	authorization string
}

func (b *backend) take(ctx context.Context, td ptrace.Traces, authorization string) (ptraceotlp.ExportResponse, error) {
	response := ptraceotlp.NewExportResponse()
	if b.hangs.Load() {
		<-ctx.Done()
		return response, ctx.Err()
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.authorization = authorization; b.spans == nil {
		b.spans = make(map[pcommon.SpanID]int)
	}
	for _, span := range spantest.Spans(td) {
		b.spans[span.SpanID()]++
	}
	response.PartialSuccess().SetRejectedSpans(b.rejects.Swap(0))
	return response, nil
}

func (b *backend) Export(ctx context.Context, request ptraceotlp.ExportRequest) (ptraceotlp.ExportResponse, error) {
	b.requests.Add(1)
	return b.take(ctx, request.Traces(), strings.Join(metadata.ValueFromIncomingContext(ctx, "authorization"), ""))
}

func (b *backend) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	plain, err := gzip.NewReader(r.Body)
	if err != nil || !strings.HasSuffix(r.URL.Path, "/v1/traces") || strings.Count(r.URL.Path, "/v1/") > 1 {
		http.NotFound(w, r)
		return
	}
	b.requests.Add(1)
	body, _ := io.ReadAll(plain)
	td, _ := new(ptrace.ProtoUnmarshaler).UnmarshalTraces(body)
	w.Header().Set("Content-Type", "application/x-protobuf")
	switch status, limit := b.status.Load(), b.limit.Load(); {
	case status != 0:
		w.WriteHeader(int(status))
	case limit != 0 && int64(td.SpanCount()) > limit:
		w.WriteHeader(http.StatusRequestEntityTooLarge)
	case bytes.Contains(body, []byte("POISON")):
		w.WriteHeader(http.StatusForbidden)
	default:
		response, _ := b.take(r.Context(), td, r.Header.Get("Authorization"))
		body, _ = response.MarshalProto()
		_, _ = w.Write(body)
	}
}

func (b *backend) overHTTP(t *testing.T) string {
	server := httptest.NewServer(b)
	t.Cleanup(server.Close)
	return server.URL
}

func (b *backend) overGRPC(t *testing.T) string {
	socket, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server := grpc.NewServer()
	ptraceotlp.RegisterGRPCServer(server, b)
	go func() { _ = server.Serve(socket) }()
	t.Cleanup(server.Stop)
	return socket.Addr().String()
}

// awaitOnce waits for a number of spans, requires that none came twice, and returns the header that they came with.
func (b *backend) awaitOnce(t *testing.T, want int) string {
	t.Helper()
	await(t, func() error {
		b.mu.Lock()
		defer b.mu.Unlock()
		if len(b.spans) != want {
			return fmt.Errorf("%d spans have arrived, not %d", len(b.spans), want)
		}
		return nil
	})
	b.mu.Lock()
	defer b.mu.Unlock()
	for id, times := range b.spans {
		require.Equal(t, 1, times, "span %s", id)
	}
	return b.authorization
}

// runWith starts gputoll with no destination but those in the text.
func (s *stack) runWith(t *testing.T, destinations string) {
	t.Helper()
	s.configFile = writeFile(t, "gputoll.yaml", fmt.Sprintf("data_dir: %q\nlisten: {http: %q, otlp_http: %q, otlp_grpc: ''}\ncorrelate: {grace: 200ms, max_call_duration: 6s}\n%s%s",
		s.dataDir, s.httpAddr, s.otlpHTTP, sheddingBase, destinations))
	s.service = start(t, filepath.Join(binDir, "gputoll"), nil, "run", "--config", s.configFile)
	await(t, func() error { _, err := s.client.Do(t.Context(), http.MethodGet, "/readyz", nil); return err })
}

func langfuseAt(url string) string {
	return fmt.Sprintf("langfuse: {host: %q, public_key: pk, secret_key: sk-lf-secret}\n", url)
}

func TestSpansThatAFirewallRefusesDoNotStopDelivery(t *testing.T) {
	t.Parallel()
	s, langfuse := prepareStack(t, setup{}), &backend{}
	s.runWith(t, langfuseAt(langfuse.overHTTP(t))+"content: keep\nsampling: {baseline: 1}\n")
	// Each is a batch of its own, and there are more of them than consumers.
	for n := range uint64(6) {
		s.send(t, spantest.Traces(newRequest(n+1, "search", time.Second).call.With(spantest.Attrs{"gen_ai.input.messages": "POISON" + strings.Repeat("x", 1100_000)})))
	}
	await(t, func() error {
		if langfuse.requests.Load() < 12 {
			return fmt.Errorf("%d requests", langfuse.requests.Load())
		}
		return nil
	})
	require.Zero(t, s.metrics(t).sum(sheddingMetric))

	s.send(t, newRequest(7, "search", time.Second).traces())
	langfuse.awaitOnce(t, 3)
	s.awaitCounted(t, 6, sheddingMetric, "always_fails")
	s.drain(t)
	output, err := gputoll(t, "dead-letters", "list", "--config", s.configFile)
	require.NoError(t, err)
	require.Equal(t, 6, strings.Count(output, "HTTP 403"))

	langfuse.rejects.Store(1)
	s.send(t, newRequest(8, "search", time.Second).traces())
	s.awaitCounted(t, 1, sheddingMetric, "partial_success")
	langfuse.awaitOnce(t, 6)
}

func TestAStopIsQuickAndLosesNothingWhileDestinationsHangOrRefuse(t *testing.T) {
	t.Parallel()
	s, backends := prepareStack(t, setup{}), []*backend{{}, {}, {}, {}, {}}
	for _, b := range backends {
		b.hangs.Store(true)
	}
	backends[4].status.Store(http.StatusUnauthorized)
	config := langfuseAt(backends[0].overHTTP(t)) + fmt.Sprintf(`sampling: {baseline: 1}
otlp: [{endpoint: %q}, {endpoint: %q, traces: all}, {endpoint: %q, tls: {insecure: true}}, {endpoint: %q}]`,
		backends[1].overHTTP(t), backends[2].overHTTP(t), backends[3].overGRPC(t), backends[4].overHTTP(t))
	s.runWith(t, config)
	s.send(t, newRequest(1, "search", time.Second).traces())
	for _, b := range backends {
		require.Eventually(t, func() bool { return b.requests.Load() > 0 }, patience, 10*time.Millisecond)
	}
	s.send(t, newRequest(2, "search", time.Second).traces())
	began := time.Now()
	s.service.stop(t)
	require.Less(t, time.Since(began), 10*time.Second)
	require.NotContains(t, strings.ToLower(s.service.output()), "drop")

	for _, b := range backends {
		b.hangs.Store(false)
		b.status.Store(0)
	}
	s.runWith(t, config)
	for _, b := range backends {
		b.awaitOnce(t, 6)
	}
	s.awaitMetered(t, 2)
}

func TestOTLPDestinationsWorkApartAndWithoutLangfuse(t *testing.T) {
	t.Parallel()
	s, all, sampled, down, picky := prepareStack(t, setup{}), &backend{}, &backend{}, &backend{}, &backend{}
	all.limit.Store(2)
	sampled.rejects.Store(1)
	down.status.Store(http.StatusServiceUnavailable)
	picky.status.Store(http.StatusBadRequest)
	ca := tlstest.NewCA(t)
	s.runWith(t, fmt.Sprintf(`content: keep
sampling: {baseline: 0}
queues: {otlp_bytes: 4MiB}
otlp:
  - {endpoint: %q, traces: all, headers: {Authorization: Bearer can$$ary}, tls: {ca_file: %q}}
  - {endpoint: %q, protocol: grpc, headers: {Authorization: Bearer canary}}
  - {endpoint: %q, traces: all, name: down, headers: {Authorization: Bearer canary}}
  - {endpoint: %q, name: picky}
`, tlstest.Serve(t, ca.Issue(t, "127.0.0.1").ServerConfig(nil), all)+"/v1/traces", ca.File, "http://"+sampled.overGRPC(t), down.overHTTP(t), picky.overHTTP(t)))
	for n := range uint64(12) {
		r := newRequest(n+1, "search", time.Second)
		if r.call = r.call.With(spantest.Attrs{"gen_ai.input.messages": strings.Repeat("x", 500_000)}); n%6 == 0 {
			r.call = r.call.Failed()
		}
		require.Equal(t, http.StatusOK, s.offerOnce(t, r.traces()))
		// In steps, so that only the queue that does not drain fills.
		if n%3 == 2 {
			require.Equal(t, "Bearer can$ary", all.awaitOnce(t, 3*int(n+1)))
		}
	}
	require.Equal(t, "Bearer canary", sampled.awaitOnce(t, 6))
	s.awaitMetered(t, 12)
	const dropped = "otelcol_otlp_dropped_spans"
	s.awaitCounted(t, 1, dropped, "partial_success")
	s.awaitCounted(t, 6, dropped, "rejected", `destination="picky"`)
	require.Positive(t, s.metrics(t).sum(dropped, "queue_full", `destination="down"`))
	s.awaitCounted(t, 1, "gputoll_alert", `state="firing"`, "otlp_dropped", "queue_full")
	s.awaitFiringAbout(t, alert.QueueBacklog, "otlp_http/down")
	require.NotContains(t, s.service.output()+string(s.metrics(t)), "canary")
}
