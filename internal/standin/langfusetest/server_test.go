package langfusetest

import (
	"bytes"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

// post sends one span per id in a request that is valid until change spoils it.
func post(t *testing.T, s *Server, change func(*http.Request), ids ...byte) (int, http.Header) {
	td := ptrace.NewTraces()
	spans := td.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans()
	for _, id := range ids {
		span := spans.AppendEmpty()
		span.SetName("canary")
		span.SetTraceID(pcommon.TraceID{1})
		span.SetSpanID(pcommon.SpanID{id})
	}
	body, err := (&ptrace.ProtoMarshaler{}).MarshalTraces(td)
	require.NoError(t, err)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, s.URL+TracesPath, bytes.NewReader(body))
	require.NoError(t, err)
	request.SetBasicAuth("pk", "sk")
	request.Header.Set("Content-Type", "application/x-protobuf")
	if change != nil {
		change(request)
	}
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	assert.Equal(t, "application/json; charset=utf-8", response.Header.Get("Content-Type"))
	return response.StatusCode, response.Header
}

func newServer(t *testing.T) *Server {
	s := New(Project{"pk", "sk"}, Project{"pk2", "sk2"})
	t.Cleanup(s.Close)
	return s
}

func TestRefusals(t *testing.T) {
	header := func(name, value string) func(*http.Request) {
		return func(r *http.Request) { r.Header.Set(name, value) }
	}
	s := newServer(t)
	for name, tt := range map[string]struct {
		change func(*http.Request)
		status int
	}{
		"path":           {func(r *http.Request) { r.URL.Path = "/v1/traces" }, 404},
		"method":         {func(r *http.Request) { r.Method = http.MethodPut }, 405},
		"unknown secret": {func(r *http.Request) { r.SetBasicAuth("pk", "sk3") }, 401},
		"bearer":         {header("Authorization", "Bearer sk"), 401},
		"content type":   {header("Content-Type", "text/plain"), 400},
		"not JSON":       {header("Content-Type", "application/json"), 400},
		"not gzip":       {header("Content-Encoding", "gzip"), 400},
		"version 5":      {header("X-Langfuse-Ingestion-Version", "5"), 400},
		"version v4":     {header("X-Langfuse-Ingestion-Version", "v4"), 400},
	} {
		status, _ := post(t, s, tt.change, 1)
		assert.Equal(t, tt.status, status, name)
	}
	status, _ := post(t, s, nil, 1, 0, 2)
	assert.Equal(t, http.StatusBadRequest, status, "one span without an id")
	s.SetBodyLimit(10)
	status, _ = post(t, s, nil, 1)
	assert.Equal(t, http.StatusRequestEntityTooLarge, status)
	assert.Empty(t, s.Observations())
	assert.Empty(t, s.Raw())
}

func TestScriptAndResends(t *testing.T) {
	s := newServer(t)
	s.FailRetryAfter(1, http.StatusTooManyRequests, "3")
	s.Pass(1)
	s.Fail(9, http.StatusInternalServerError)
	_, header := post(t, s, nil, 1)
	assert.Equal(t, "3", header.Get("Retry-After"))
	post(t, s, nil, 1)
	post(t, s, nil, 1)
	s.Recover()
	post(t, s, nil, 1)

	assert.Equal(t, []int{429, 200, 500, 200}, s.Statuses())
	require.Len(t, s.Observations(), 2)
	assert.Equal(t, "pk", s.Observations()[0].Project)
	assert.Contains(t, string(s.Raw()), "canary")
}
