package main

import (
	"io"
	"net/http"
	"sync"

	"github.com/klauspost/compress/gzip"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/gputoll/gputoll/internal/model/attr"
)

// sink stands in Langfuse's place and counts traces.
type sink struct {
	mu     sync.Mutex
	traces map[pcommon.TraceID]arrived
}

// arrived counts the spans in a trace, by whether they are of the request that the trace is of.
type arrived struct{ spans, foreign int }

func (s *sink) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost {
		return
	}
	td, err := readExport(r)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, span := range attr.Spans(td) {
		trace, id := span.TraceID(), span.SpanID()
		got := s.traces[trace]
		if numberOf(id[:]) == numberOf(trace[:]) {
			got.spans++
		} else {
			got.foreign++
		}
		s.traces[trace] = got
	}
}

func readExport(r *http.Request) (td ptrace.Traces, err error) {
	var source io.Reader = r.Body
	if r.Header.Get("Content-Encoding") == "gzip" {
		if source, err = gzip.NewReader(source); err != nil {
			return td, err
		}
	}
	body, err := io.ReadAll(source)
	if err != nil {
		return td, err
	}
	if r.Header.Get("Content-Type") == "application/json" {
		return new(ptrace.JSONUnmarshaler).UnmarshalTraces(body)
	}
	return new(ptrace.ProtoUnmarshaler).UnmarshalTraces(body)
}

func (s *sink) trace(id pcommon.TraceID) arrived {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.traces[id]
}
