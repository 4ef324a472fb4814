package langfuseexporter

import (
	"compress/gzip"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/pdata/ptrace/ptraceotlp"

	"github.com/gputoll/gputoll/internal/model/attr"
)

// judgedBy starts an exporter whose host answers with the status that judge gives, one request at a time.
func judgedBy(t *testing.T, judge func(ptrace.Traces) int, adjust func(*Config)) *rig {
	var mu sync.Mutex
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		plain, err := gzip.NewReader(r.Body)
		if !assert.NoError(t, err) {
			return
		}
		body, _ := io.ReadAll(plain)
		td, _ := new(ptrace.ProtoUnmarshaler).UnmarshalTraces(body)
		mu.Lock()
		defer mu.Unlock()
		w.WriteHeader(judge(td))
	}))
	t.Cleanup(server.Close)
	config := quickConfig(server.URL)
	config.Directory, config.Queue.Get().Batch.Get().MinSize = t.TempDir(), 0
	if adjust != nil {
		adjust(config)
	}
	return start(t, config)
}

func poisoned(td ptrace.Traces) bool {
	return slices.ContainsFunc(flatten(td), func(p placed) bool { return attr.Str(p.span.Attributes(), "note") == "poison" })
}

func firewall(code int) func(ptrace.Traces) int {
	return func(td ptrace.Traces) int {
		if poisoned(td) {
			return code
		}
		return http.StatusOK
	}
}

func poison(s span) span { return s.with(attrs{"note": "poison"}) }

func (r *rig) requireOutcome(delivered, dead int64) {
	r.t.Helper()
	r.await(delivered, "delivered_spans", "", "")
	r.await(dead, "dead_letters", "", "")
	r.stop()
	require.Equal(r.t, []int64{delivered, dead, dead},
		[]int64{r.count("delivered_spans", "", ""), r.count("refused_spans", "reason", "always_fails"), r.count("refused_spans", "", "")})
}

func TestBatchesThatAlwaysFailWaitForOthersAndThenBecomeDeadLetters(t *testing.T) {
	for _, code := range []int{403, 406, 500, 502} {
		t.Run(http.StatusText(code), func(t *testing.T) {
			r := judgedBy(t, firewall(code), nil)
			spans := calls(13, 10)
			for _, s := range spans[1:] {
				r.send(poison(s))
			}
			r.await(40, "responses", "status", "ok")
			require.Zero(t, r.count("refused_spans", "", ""), "probes alone blame no span")
			r.send(spans[0])
			r.requireOutcome(1, 12)
		})
	}
}

func TestTheRestOfABatchIsProofEnough(t *testing.T) {
	r := judgedBy(t, firewall(http.StatusInternalServerError), nil)
	spans := calls(50, 10)
	spans[0], spans[31] = poison(spans[0]), poison(spans[31])
	r.send(spans...)
	r.requireOutcome(48, 2)
}

func TestAFullQueueBehindFailingBatchesDrains(t *testing.T) {
	r := judgedBy(t, firewall(http.StatusForbidden), func(c *Config) { c.Queue.Get().QueueSize = 110 << 10 })
	spans := calls(5, 20<<10)
	for _, s := range spans[1:] {
		r.send(poison(s))
	}
	r.send(spans[0])
	r.requireOutcome(1, 4)
}

func TestAnOutageAtAnyStepOfNarrowingBlamesNoOtherSpan(t *testing.T) {
	for _, probesPass := range []bool{false, true} {
		for begins := range 14 {
			var requests int
			r := judgedBy(t, func(td ptrace.Traces) int {
				if requests++; requests > begins && requests < begins+40 && (td.SpanCount() > 0 || !probesPass) {
					return http.StatusInternalServerError
				}
				return firewall(http.StatusInternalServerError)(td)
			}, nil)
			spans := calls(9, 10)
			spans[2] = poison(spans[2])
			r.send(spans[1:]...)
			r.await(7, "delivered_spans", "", "")
			require.Eventually(t, func() bool {
				return r.count("responses", "", "") >= int64(begins+40) || r.count("dead_letters", "", "") > 0
			}, time.Minute, time.Millisecond)
			r.send(spans[0])
			r.requireOutcome(8, 1)
		}
	}
}

func TestALongOutageLosesNothing(t *testing.T) {
	for _, code := range []int{401, 403, 500} {
		for _, probesPass := range []bool{false, true} {
			var down atomic.Bool
			r := judgedBy(t, func(td ptrace.Traces) int {
				if down.Load() && (td.SpanCount() > 0 || !probesPass) {
					return code
				}
				return http.StatusOK
			}, nil)
			spans := calls(41, 10)
			r.send(spans[0])
			r.await(1, "delivered_spans", "", "")
			down.Store(true)
			for part := range slices.Chunk(spans[1:], 5) {
				r.send(part...)
			}
			r.await(200, "responses", "", "")
			down.Store(false)
			r.requireOutcome(41, 0)
		}
	}
}

func TestPartialSuccess(t *testing.T) {
	response := ptraceotlp.NewExportResponse()
	response.PartialSuccess().SetRejectedSpans(2)
	binary, err := response.MarshalProto()
	require.NoError(t, err)
	for _, c := range []struct {
		contentType, body string
		rejected          int64
	}{
		{"application/x-protobuf", string(binary), 2},
		{"application/json; charset=utf-8", `{"partialSuccess":{"rejectedSpans":"2","errorMessage":"no sk-main-canary"}}`, 2},
		{"application/json", `{"partial_success":{"rejected_spans":99}}`, 5},
		{"application/json", `{"partialSuccess":{"errorMessage":"only a warning"}}`, 0},
		{"application/json", `{"name":"otel-ingestion-job","data":{"id":"1"},"opts":{"attempts":6}}`, 0},
		{"text/plain", "OK", 0},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", c.contentType)
			_, _ = io.WriteString(w, c.body)
		}))
		t.Cleanup(server.Close)
		r := start(t, quickConfig(server.URL))
		r.send(calls(5, 10)...)
		r.stop()
		assert.Equal(t, []int64{1, c.rejected, 5 - c.rejected},
			[]int64{r.count("responses", "", ""), r.count("refused_spans", "reason", "partial_success"), r.count("delivered_spans", "", "")}, c.body)
		logged := r.logs.FilterMessageSnippet("partial success").All()
		assert.Len(t, logged, int(min(c.rejected, 1)))
		for _, entry := range logged {
			assert.NotContains(t, entry.ContextMap()["message"], mainKeys.SecretKey)
		}
	}
}
