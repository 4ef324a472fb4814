package e2e

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"
	_ "go.opentelemetry.io/collector/receiver/otlpreceiver" // registers gRPC's compressors
	"golang.org/x/sys/unix"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/gputoll/gputoll/costsvc/alert"
	"github.com/gputoll/gputoll/internal/testutil/spantest"
)

const (
	// The kernel ends the process at memoryCap, and the test fails at residentBound.
	memoryCap, residentBound = 2 << 30, 900 << 20

	overProto, overJSON, overGRPC = "application/x-protobuf", "application/json", "grpc"
	grpcExport                    = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"
)

// wireExport is an export as it is sent. gRPC compresses body itself.
type wireExport struct {
	protocol, encoding string
	body               []byte
}

func packExport(t *testing.T, protocol, encoding string, body []byte) wireExport {
	t.Helper()
	if encoding == "" || protocol == overGRPC {
		return wireExport{protocol, encoding, body}
	}
	var packed bytes.Buffer
	var w io.WriteCloser
	switch encoding {
	case "snappy":
		return wireExport{protocol, encoding, snappy.Encode(nil, body)}
	case "gzip":
		w = gzip.NewWriter(&packed)
	case "zlib", "deflate":
		w = zlib.NewWriter(&packed)
	case "zstd":
		w, _ = zstd.NewWriter(&packed)
	case "lz4":
		w = lz4.NewWriter(&packed)
	case "x-snappy-framed":
		w = snappy.NewBufferedWriter(&packed)
	}
	_, err := w.Write(body)
	require.NoError(t, errors.Join(err, w.Close()))
	return wireExport{protocol, encoding, packed.Bytes()}
}

// bytesCodec lets gRPC send bytes as they are.
type bytesCodec struct{}

func (bytesCodec) Name() string                         { return "proto" }
func (bytesCodec) Unmarshal(mem.BufferSlice, any) error { return nil }
func (bytesCodec) Marshal(v any) (mem.BufferSlice, error) {
	return mem.BufferSlice{mem.SliceBuffer(v.([]byte))}, nil
}

// overloaded is a stack whose collector runs under memoryCap.
type overloaded struct {
	*stack
	process *process
	grpc    *grpc.ClientConn
	calls   atomic.Uint64
}

func newOverloaded(t *testing.T, split bool) *overloaded {
	t.Helper()
	s := prepareStack(t, setup{split: split, baseline: "0", content: "keep"})
	s.extra += "content: keep\nalerts: {interval: 1s, for: 0s}\n"
	s.startService(t)
	o := &overloaded{stack: s, process: s.service}
	if split {
		s.startCollector(t)
		o.process = s.collector
	}
	require.NoError(t, unix.Prlimit(o.process.cmd.Process.Pid, unix.RLIMIT_DATA, &unix.Rlimit{Cur: memoryCap, Max: memoryCap}, nil))
	var err error
	o.grpc, err = grpc.NewClient(s.otlpGRPC, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.ForceCodecV2(bytesCodec{})))
	require.NoError(t, err)
	t.Cleanup(func() { _ = o.grpc.Close() })
	return o
}

// offer retries what Python's exporters retry, and returns the text of a final refusal.
func (o *overloaded) offer(ctx context.Context, e wireExport) error {
	for {
		retry, err := o.offerOnce(ctx, e)
		if !retry || ctx.Err() != nil {
			return err
		}
		time.Sleep(100 * time.Millisecond)
	}
}

func (o *overloaded) offerOnce(ctx context.Context, e wireExport) (retry bool, err error) {
	if e.protocol == overGRPC {
		err := o.grpc.Invoke(ctx, grpcExport, e.body, nil, grpc.UseCompressor(e.encoding))
		return status.Code(err) == codes.Unavailable || status.Code(err) == codes.Canceled, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+o.otlpHTTP+"/v1/traces", bytes.NewReader(e.body))
	if err != nil {
		return false, err
	}
	request.Header = http.Header{"Content-Type": {e.protocol}, "Content-Encoding": {e.encoding}}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return true, err
	}
	defer response.Body.Close()
	if answer, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusOK {
		return response.StatusCode >= 500, fmt.Errorf("%d: %s", response.StatusCode, answer)
	}
	return false, nil
}

// offerAll sends the exports at once.
func (o *overloaded) offerAll(ctx context.Context, exports ...wireExport) []error {
	errs := make([]error, len(exports))
	var wg sync.WaitGroup
	for i, e := range exports {
		wg.Go(func() { errs[i] = o.offer(ctx, e) })
	}
	wg.Wait()
	return errs
}

// batch encodes new calls, each in 8 spans, as LiteLLM sends them. change may alter a call's first span.
func (o *overloaded) batch(t *testing.T, protocol string, calls int, prompt string, change func(*spantest.Span)) []byte {
	var spans []spantest.Span
	for range calls {
		n := o.calls.Add(1)
		r := newRequest(n, "team", time.Second)
		call := r.call.With(spantest.Attrs{"gen_ai.input.messages": prompt})
		if change != nil {
			change(&call)
		}
		spans = append(spans, call)
		for i := range uint64(7) {
			r.auth.ID = 10*n + 1 + i
			spans = append(spans, r.auth)
		}
	}
	var marshaler ptrace.Marshaler = &ptrace.ProtoMarshaler{}
	if protocol == overJSON {
		marshaler = &ptrace.JSONMarshaler{}
	}
	body, err := marshaler.MarshalTraces(spantest.Traces(spans...))
	assert.NoError(t, err)
	return body
}

// beside runs a load while ordinary exports go on over each protocol, and checks the peak of memory.
func (o *overloaded) beside(t *testing.T, name string, load func(ctx context.Context)) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	var done atomic.Bool
	var wg sync.WaitGroup
	for _, protocol := range []string{overProto, overJSON, overGRPC} {
		wg.Go(func() {
			for last := false; !last; time.Sleep(100 * time.Millisecond) {
				last = done.Load()
				assert.NoError(t, o.offer(ctx, wireExport{protocol, "", o.batch(t, protocol, 1, "hello", nil)}), "beside %s", name)
			}
		})
	}
	began := time.Now()
	func() {
		defer wg.Wait()
		defer done.Store(true)
		load(ctx)
	}()

	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", o.process.cmd.Process.Pid))
	require.NoError(t, err)
	_, line, _ := strings.Cut(string(text), "VmHWM:")
	var kib int
	_, err = fmt.Sscan(line, &kib)
	require.NoError(t, err, "the process has ended")
	t.Logf("%s: %.1f s, peak so far %d MiB", name, time.Since(began).Seconds(), kib>>10)
	assert.Less(t, kib<<10, residentBound, name)
}

// emptyEntries returns n empty entries of the last field, inside the fields before it.
func emptyEntries(n int, path ...protowire.Number) []byte {
	if len(path) == 1 {
		return bytes.Repeat([]byte{byte(protowire.EncodeTag(path[0], protowire.BytesType)), 0}, n)
	}
	return protowire.AppendBytes(protowire.AppendTag(nil, path[0], protowire.BytesType), emptyEntries(n, path[1:]...))
}

var (
	httpEncodings = []string{"", "gzip", "zlib", "deflate", "zstd", "snappy", "x-snappy-framed", "lz4"}
	grpcEncodings = []string{"", "gzip", "zstd", "snappy"}
	// otherLists are resources, scopes, a resource's attributes, and a span's attributes, events, links and nested values.
	otherLists = [][]protowire.Number{{1}, {1, 2}, {1, 1, 1}, {1, 2, 2, 9}, {1, 2, 2, 11}, {1, 2, 2, 13}, {1, 2, 2, 9, 2, 5, 1}}
)

func smallOnTheWire(t *testing.T) (exports []wireExport) {
	spans := emptyEntries(4<<20, 1, 2, 2)
	inJSON := []byte(`{"resourceSpans":[{"scopeSpans":[{"spans":[` + strings.Repeat("{},", 1<<20) + `{}]}]}]}`)
	for _, encoding := range httpEncodings {
		exports = append(exports, packExport(t, overProto, encoding, spans))
	}
	exports = append(exports, packExport(t, overJSON, "gzip", inJSON), packExport(t, overJSON, "zstd", inJSON))
	for _, encoding := range grpcEncodings {
		exports = append(exports, packExport(t, overGRPC, encoding, spans))
	}
	for _, path := range otherLists {
		body := emptyEntries(1<<20, path...)
		exports = append(exports, packExport(t, overProto, "gzip", body), packExport(t, overGRPC, "", body))
	}
	past := make([]byte, 129<<20)
	return append(exports, packExport(t, overProto, "zstd", past), packExport(t, overProto, "snappy", past), packExport(t, overGRPC, "", past))
}

// stall starts exports that take all the room there is, and never finishes them.
func (o *overloaded) stall(ctx context.Context, t *testing.T) {
	for i := range 22 {
		connection, err := new(net.Dialer).DialContext(ctx, "tcp", o.otlpHTTP)
		require.NoError(t, err)
		context.AfterFunc(ctx, func() { _ = connection.Close() })
		length := 4 << 20
		if i < 2 {
			length = 80 << 20
		}
		_, err = fmt.Fprintf(connection, "POST /v1/traces HTTP/1.1\r\nHost: a\r\nContent-Type: %s\r\nContent-Length: %d\r\n\r\n\n", overProto, length)
		require.NoError(t, err)
	}
	for range 10 {
		_, err := o.grpc.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true}, grpcExport)
		require.NoError(t, err)
	}
}

func TestOverloadIsMeteredOrRefusedUnderAMemoryCap(t *testing.T) {
	// The bound is for the programs' own pace of garbage collection.
	t.Setenv("GOGC", "")
	t.Setenv("GOMEMLIMIT", "")
	refused := smallOnTheWire(t)
	random, words := rand.New(rand.NewPCG(1, 1)), make([]byte, 1_130_000) // a 560 KB prompt, which LiteLLM repeats
	for i := range words {
		words[i] = "etaoin shrdlu cm"[random.IntN(16)]
	}
	prompt := string(words)

	// Setenv rules out t.Parallel.
	var wg sync.WaitGroup
	defer wg.Wait()
	for name, split := range map[string]bool{"run": false, "otelcol": true} {
		wg.Go(func() { t.Run(name, func(t *testing.T) { overload(t, split, prompt, refused) }) })
	}
}

func overload(t *testing.T, split bool, prompt string, refused []wireExport) {
	o := newOverloaded(t, split)
	taken := func(ctx context.Context, exports ...wireExport) {
		require.NoError(t, errors.Join(o.offerAll(ctx, exports...)...))
	}
	o.beside(t, "every compression", func(ctx context.Context) {
		for _, encoding := range httpEncodings {
			taken(ctx, packExport(t, overProto, encoding, o.batch(t, overProto, 1, prompt, nil)))
		}
		for _, encoding := range grpcEncodings {
			taken(ctx, packExport(t, overGRPC, encoding, o.batch(t, overGRPC, 1, prompt, nil)))
		}
	})
	o.beside(t, "empty entries just inside the limits", func(ctx context.Context) {
		exports := []wireExport{{overProto, "", emptyEntries(99_990, 1, 2, 2)}}
		for _, path := range otherLists {
			exports = append(exports, wireExport{overProto, "", emptyEntries(99_990, path...)})
		}
		taken(ctx, exports...)
	})
	// It is released during the loads that follow.
	o.beside(t, "one trace of 900 large calls", func(ctx context.Context) {
		for range 9 {
			taken(ctx, wireExport{overProto, "", o.batch(t, overProto, 100, prompt[:200_000], func(call *spantest.Span) { call.Trace = 1 << 40 })})
		}
	})
	o.beside(t, "512 spans with 560 KB prompts", func(ctx context.Context) {
		for _, protocol := range []string{overProto, overJSON, overGRPC} {
			body := o.batch(t, protocol, 64, prompt, nil)
			require.Greater(t, len(body), 69<<20)
			taken(ctx, wireExport{protocol, "", body})
		}
	})
	o.beside(t, "eight exports of 60 MiB", func(ctx context.Context) {
		// The ledger counts a repeated call once.
		body := o.batch(t, overProto, 56, prompt, nil)
		plain, remote := wireExport{overProto, "", body}, wireExport{overGRPC, "", body}
		taken(ctx, plain, plain, plain, packExport(t, overProto, "snappy", body), packExport(t, overProto, "lz4", body), remote, remote, remote)
	})
	o.beside(t, "small on the wire", func(ctx context.Context) {
		for i, err := range o.offerAll(ctx, refused...) {
			require.Error(t, err, i)
			assert.Regexp(t, "(413|InvalidArgument)(?s:.*)OTEL_BSP_MAX_EXPORT_BATCH_SIZE|larger than max", err.Error(), i)
		}
	})
	o.beside(t, "stalled senders", func(ctx context.Context) {
		o.stall(ctx, t)
		taken(ctx, wireExport{overProto, "", o.batch(t, overProto, 5, prompt, nil)})
	})

	o.awaitMetered(t, int64(o.calls.Load()))
	o.awaitCounted(t, float64(len(refused)), "otelcol_llm_ingest_refused_requests", "too_large")
	assert.Positive(t, o.metrics(t).sum("otelcol_llm_ingest_refused_requests", "busy"))
	assert.Regexp(t, "Refused an export: the export is too large.*OTEL_BSP_MAX_EXPORT_BATCH_SIZE", o.process.output())
	if !split {
		o.awaitFiringAbout(t, alert.DataDropped, "export_too_large")
	}
}
