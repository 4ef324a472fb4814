// Package langfusetest is a stand-in for the OTLP endpoint and the observations API of Langfuse v4, for tests and the demo.
// It follows the source of Langfuse v4.16.0: it refuses what Langfuse refuses and counts what Langfuse counts.
package langfusetest

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"

	"go.opentelemetry.io/collector/pdata/ptrace"
)

// TracesPath is the one path that takes spans.
const TracesPath = "/api/public/otel/v1/traces"

// Project is a key pair that the server accepts.
type Project struct{ PublicKey, SecretKey string }

// Server is a running stand-in. Its methods are safe for concurrent use.
type Server struct {
	// URL is the base URL, without a path.
	URL string

	http *httptest.Server

	mu           sync.Mutex
	projects     []Project
	observations []Observation
	raw          []byte
	statuses     []int
	script       []failure
	bodyLimit    int
}

// failure answers the next requests with a status. Status 0 lets them through.
type failure struct {
	times, status int
	retryAfter    string
}

// New starts a server on a free loopback port.
func New(projects ...Project) *Server {
	s := &Server{projects: slices.Clone(projects)}
	s.http = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet && r.URL.Path == ObservationsPath {
			s.listObservations(w, r)
		} else {
			s.serve(w, r)
		}
	}))
	s.URL = s.http.URL
	return s
}

// Close stops the server. What it received stays readable.
func (s *Server) Close() { s.http.Close() }

// AddProject makes a key pair valid from now on.
func (s *Server) AddProject(project Project) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.projects = append(s.projects, project)
}

// Observations returns one row per accepted span, in order of arrival. A re-sent span is a second row.
func (s *Server) Observations() []Observation {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.observations)
}

// Raw returns all accepted bodies, decompressed and joined.
func (s *Server) Raw() []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.raw)
}

// Statuses returns the status of every answer so far, except those of ObservationsPath.
func (s *Server) Statuses() []int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.statuses)
}

// Fail answers further requests with status, after the failures scripted earlier.
func (s *Server) Fail(times, status int) { s.FailRetryAfter(times, status, "") }

// FailRetryAfter is Fail with a Retry-After header.
func (s *Server) FailRetryAfter(times, status int, retryAfter string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if times > 0 {
		s.script = append(s.script, failure{times, status, retryAfter})
	}
}

// Pass scripts requests that are handled as usual, so that a failure can follow them.
func (s *Server) Pass(times int) { s.Fail(times, 0) }

// Recover forgets the scripted failures that are left.
func (s *Server) Recover() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.script = nil
}

// SetBodyLimit answers 413 to bodies of more than n bytes on the wire, as an ingress would. Zero means no limit.
func (s *Server) SetBodyLimit(n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.bodyLimit = n
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	status, problem := http.StatusBadRequest, "Failed to read request body"
	body, err := io.ReadAll(r.Body)
	s.mu.Lock()
	if err == nil {
		status, problem = s.ingest(w.Header(), r, body)
	}
	s.statuses = append(s.statuses, status)
	s.mu.Unlock()

	var answer struct {
		Error   string `json:"error,omitempty"`
		Message string `json:"message,omitempty"`
	}
	if status == http.StatusBadRequest {
		answer.Error = problem
	} else {
		answer.Message = problem
	}
	// Langfuse answers in JSON even to protobuf.
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(answer) // fails only when the client has gone
}

func (s *Server) ingest(answer http.Header, r *http.Request, body []byte) (status int, problem string) {
	public, secret, _ := r.BasicAuth()
	switch {
	case s.bodyLimit > 0 && len(body) > s.bodyLimit:
		return http.StatusRequestEntityTooLarge, "Request Entity Too Large"
	case r.URL.Path != TracesPath:
		return http.StatusNotFound, "Not Found"
	case r.Method != http.MethodPost:
		return http.StatusMethodNotAllowed, "Method not allowed"
	case !slices.Contains(s.projects, Project{public, secret}):
		return http.StatusUnauthorized, "Invalid credentials"
	}
	if f := s.nextFailure(); f.status != 0 {
		if f.retryAfter != "" {
			answer.Set("Retry-After", f.retryAfter)
		}
		return f.status, http.StatusText(f.status)
	}
	td, plain, problem := decode(r.Header, body)
	if problem != "" {
		return http.StatusBadRequest, problem
	}
	rows, ok := convert(public, td)
	if !ok {
		return http.StatusBadRequest, "Invalid OTLP trace export: a span has no usable trace or span id"
	}
	s.observations = append(s.observations, rows...)
	s.raw = append(s.raw, plain...)
	return http.StatusOK, ""
}

func (s *Server) nextFailure() failure {
	if len(s.script) == 0 {
		return failure{}
	}
	next := s.script[0]
	if s.script[0].times--; s.script[0].times == 0 {
		s.script = s.script[1:]
	}
	return next
}

func decode(header http.Header, body []byte) (td ptrace.Traces, plain []byte, problem string) {
	if text := header.Get("X-Langfuse-Ingestion-Version"); text != "" {
		if version, err := strconv.Atoi(text); err != nil || version > 4 {
			return td, nil, "Unsupported x-langfuse-ingestion-version: " + text
		}
	}
	// Any other encoding is left as it is, and so fails to parse.
	if strings.Contains(header.Get("Content-Encoding"), "gzip") {
		reader, err := gzip.NewReader(bytes.NewReader(body))
		if err == nil {
			body, err = io.ReadAll(reader)
		}
		if err != nil {
			return td, nil, "Failed to decompress request body"
		}
	}
	var unmarshaler ptrace.Unmarshaler
	switch kind := strings.ToLower(header.Get("Content-Type")); {
	case strings.Contains(kind, "application/x-protobuf"):
		unmarshaler, problem = &ptrace.ProtoUnmarshaler{}, "Failed to parse OTel Protobuf Trace"
	case strings.Contains(kind, "application/json"):
		unmarshaler, problem = &ptrace.JSONUnmarshaler{}, "Failed to parse OTel JSON Trace"
	default:
		return td, nil, "Invalid content type"
	}
	td, err := unmarshaler.UnmarshalTraces(body)
	if err != nil {
		return td, nil, problem
	}
	return td, body, ""
}
