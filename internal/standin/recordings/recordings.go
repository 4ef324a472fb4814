// Package recordings holds real LiteLLM and vLLM telemetry for the tests and the demo.
// README.md says how it was made.
package recordings

import (
	"bytes"
	"compress/gzip"
	"embed"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"path"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"
)

//go:embed data
var data embed.FS

// OTel is the recording of LiteLLM's default otel callback.
const OTel = "litellm-1.82.6-otel"

// Canaries are the marks in the recordings' prompts and completions.
var Canaries = []string{"PROMPT-CANARY", "SYSTEM-CANARY", "COMPLETION-CANARY"}

// Secrets are the keys in the recordings.
var Secrets = []string{"UPSTREAM-KEY-CANARY", "TEAM-SECRET-CANARY"}

// Recording is one run of a proxy in front of three engines.
type Recording struct {
	Name    string
	Batches []Batch
	// Truth comes from the client's and the engines' logs, and not from any span.
	Truth []Request
}

// Batch is one export request.
type Batch struct {
	Traces  ptrace.Traces
	Arrived time.Time
	// Path is the URL path or gRPC method that it was sent to.
	Path string
}

// Request is what happened to one client request.
type Request struct {
	Scenario       string `json:"scenario"`
	Via            string `json:"via"`
	Status         int    `json:"status"`
	ResponseID     string `json:"response_id"`
	CallID         string `json:"litellm_call_id"`
	TraceParent    string `json:"traceparent"`
	Team           string `json:"team_id"`
	TeamAlias      string `json:"team_alias"`
	User           string `json:"user_id"`
	KeyAlias       string `json:"key_alias"`
	KeyHash        string `json:"key_sha256"`
	InputTokens    int64  `json:"prompt_tokens"`
	OutputTokens   int64  `json:"completion_tokens"`
	CachedTokens   int64  `json:"cached_tokens"`
	EngineRequests []struct {
		ID     string `json:"id"`
		Engine string `json:"engine"`
		Model  string `json:"model"`
	} `json:"engine_requests"`
}

// Names lists the recordings.
func Names() []string {
	entries, _ := fs.ReadDir(data, "data") // embedded, so it is there
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names
}

// File returns one file of a recording, decompressed.
func File(name, file string) ([]byte, error) { return ReadPacked(data, path.Join("data", name, file)) }

// ReadPacked returns the contents of the file with the name and ".gz".
func ReadPacked(from fs.FS, name string) ([]byte, error) {
	packed, err := fs.ReadFile(from, name+".gz")
	if err != nil {
		return nil, err
	}
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(reader)
}

// Load returns a fresh copy of a recording.
func Load(name string) (*Recording, error) { return LoadFrom(data, path.Join("data", name)) }

// LoadFrom reads the recording in a directory.
func LoadFrom(from fs.FS, dir string) (*Recording, error) {
	name, files := path.Base(dir), make(map[string][]byte)
	for _, file := range []string{"truth.json", "traces.jsonl", "arrivals.jsonl"} {
		var err error
		if files[file], err = ReadPacked(from, path.Join(dir, file)); err != nil {
			return nil, err
		}
	}
	var truth struct {
		Requests []Request `json:"requests"`
	}
	if err := json.Unmarshal(files["truth.json"], &truth); err != nil {
		return nil, fmt.Errorf("%s: truth.json: %w", name, err)
	}
	recording := &Recording{Name: name, Truth: truth.Requests}
	arrivals := json.NewDecoder(bytes.NewReader(files["arrivals.jsonl"]))
	for line := range bytes.Lines(files["traces.jsonl"]) {
		var arrival struct {
			At   int64  `json:"received_unix_nano,string"`
			Path string `json:"path"`
		}
		if err := arrivals.Decode(&arrival); err != nil {
			return nil, fmt.Errorf("%s: arrivals.jsonl: %w", name, err)
		}
		traces, err := new(ptrace.JSONUnmarshaler).UnmarshalTraces(line)
		if err != nil {
			return nil, fmt.Errorf("%s: traces.jsonl: %w", name, err)
		}
		recording.Batches = append(recording.Batches, Batch{traces, time.Unix(0, arrival.At), arrival.Path})
	}
	return recording, nil
}
