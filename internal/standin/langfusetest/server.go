// Package langfusetest is a stand-in for the OTLP endpoint, two read routes and the trace links of Langfuse v4, for tests and the demo.
// It follows the source of Langfuse v4.16.0, and is tested against what that version stored and answered: see testdata/README.md.
package langfusetest

import (
	"bytes"
	"compress/gzip"
	"fmt"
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

// ID is the project's id in links and in the API.
func (p Project) ID() string { return "project-" + p.PublicKey }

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
	oldTables    bool
}

// failure answers the next requests with a status. Status 0 lets them through.
type failure struct {
	times, status int
	retryAfter    string
}

// New starts a server on a free loopback port.
func New(projects ...Project) *Server {
	s := &Server{projects: slices.Clone(projects)}
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+ObservationsPath, s.listObservations)
	mux.HandleFunc("GET "+ProjectsPath, s.listProjects)
	mux.HandleFunc("GET /project/{project}/traces/{trace}", s.tracePage)
	mux.HandleFunc("GET /trace/{trace}", s.oldLink)
	mux.HandleFunc("/", s.serve)
	s.http = httptest.NewServer(mux)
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

// Statuses returns the status of every answer so far, except those of the read routes and links.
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
	got := badRequest("Failed to read request body")
	body, err := io.ReadAll(r.Body)
	s.mu.Lock()
	if err == nil {
		got = s.ingest(r, body)
	}
	s.statuses = append(s.statuses, got.status)
	s.mu.Unlock()
	got.write(w)
}

// authenticate goes by the secret key, as Langfuse does. The caller holds the lock.
func (s *Server) authenticate(r *http.Request) (Project, *answer) {
	if r.Header.Get("Authorization") == "" {
		return Project{}, new(refusal(http.StatusUnauthorized, "No authorization header"))
	}
	public, secret, _ := r.BasicAuth()
	if pair := (Project{public, secret}); slices.Contains(s.projects, pair) { // tests may give two projects one secret
		return pair, nil
	}
	if i := slices.IndexFunc(s.projects, func(p Project) bool { return p.SecretKey == secret }); i >= 0 {
		return s.projects[i], nil
	}
	return Project{}, new(refusal(http.StatusUnauthorized, "Invalid credentials. Confirm that you've configured the correct host."))
}

func (s *Server) ingest(r *http.Request, body []byte) answer {
	project, refused := s.authenticate(r)
	switch {
	case s.bodyLimit > 0 && len(body) > s.bodyLimit:
		return refusal(http.StatusRequestEntityTooLarge, "Request Entity Too Large")
	case r.URL.Path != TracesPath:
		return refusal(http.StatusNotFound, "Not Found")
	case r.Method != http.MethodPost:
		return answer{status: http.StatusMethodNotAllowed, body: problem{Message: "Method not allowed", Error: "MethodNotAllowedError"}}
	case refused != nil:
		return *refused
	}
	if f := s.nextFailure(); f.status != 0 {
		return f.answer()
	}
	td, plain, fault := decode(r.Header, body)
	if fault != "" {
		return badRequest(fault)
	}
	if td.ResourceSpans().Len() == 0 {
		return answer{status: http.StatusOK, body: struct{}{}}
	}
	if text := r.Header.Get("X-Langfuse-Ingestion-Version"); text != "" {
		if version, err := strconv.Atoi(text); err != nil || version > 4 {
			return badRequest(fmt.Sprintf(`Unsupported x-langfuse-ingestion-version: %q. Maximum supported: "4".`, text))
		}
	}
	rows, invalid := convert(project.PublicKey, td, estimateTokens)
	if invalid > 0 {
		return badRequest(fmt.Sprintf("Invalid OTLP trace export: %d of %d span(s) cannot be processed", invalid, td.SpanCount()))
	}
	s.observations = append(s.observations, rows...)
	s.raw = append(s.raw, plain...)
	return answer{status: http.StatusOK, body: job{Name: "otel-ingestion-job", ID: strconv.Itoa(len(s.statuses))}}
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

func decode(header http.Header, body []byte) (td ptrace.Traces, plain []byte, fault string) {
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
		unmarshaler, fault = &ptrace.ProtoUnmarshaler{}, "Failed to parse OTel Protobuf Trace"
	case strings.Contains(kind, "application/json"):
		unmarshaler, fault = &ptrace.JSONUnmarshaler{}, "Failed to parse OTel JSON Trace"
	default:
		return td, nil, "Invalid content type"
	}
	td, err := unmarshaler.UnmarshalTraces(body)
	if err != nil {
		return td, nil, fault
	}
	return td, body, ""
}
