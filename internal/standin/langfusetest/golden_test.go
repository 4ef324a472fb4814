package langfusetest

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

type object = map[string]any

type recorded struct {
	Name, Request string
	Exports       []json.RawMessage
	Stored        []object
	Trace, Body   object
	Status        int
	ContentType   string `json:"content_type"`
	RetryAfter    string `json:"retry_after"`
	Result        struct{ Redirect struct{ Destination string } }
}

func cases(t *testing.T, name string) []recorded {
	packed, err := os.ReadFile("testdata/" + name + ".json.gz")
	require.NoError(t, err)
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	require.NoError(t, err)
	var file struct{ Cases []recorded }
	require.NoError(t, json.NewDecoder(reader).Decode(&file))
	require.NotEmpty(t, file.Cases)
	return file.Cases
}

// parsed returns what a text holds as JSON, else the text, and nil for none.
func parsed(text string) (value any) {
	if text != "" && json.Unmarshal([]byte(text), &value) != nil {
		return text
	}
	return value
}

func viaJSON(t *testing.T, value object) object {
	text, err := json.Marshal(value)
	require.NoError(t, err)
	return parsed(string(text)).(object)
}

func columns(t *testing.T, o Observation) object {
	const layout = "2006-01-02 15:04:05.000000"
	all := viaJSON(t, object{
		"trace_id": o.TraceID, "span_id": o.ID, "parent_span_id": o.ParentID, "name": o.Name, "type": o.Type, "level": o.Level,
		"status_message": o.StatusMessage, "start_time": o.Start.Format(layout), "end_time": o.End.Format(layout),
		"completion_start_time": o.CompletionStart.Format(layout), "environment": o.Environment, "version": o.Version, "release": o.Release,
		"trace_name": o.sentTraceName, "user_id": o.User, "session_id": o.Session, "tags": o.Tags, "is_app_root": o.AppRoot,
		"prompt_name": o.PromptName, "prompt_version": o.PromptVersion, "provided_model_name": o.Model,
		"provided_usage_details": o.sentUsage, "usage_details": o.Usage, "provided_cost_details": o.sentCost, "cost_details": o.Cost,
		"input": o.Input, "output": o.Output, "service_name": o.Service,
	})
	maps.DeleteFunc(all, func(_ string, value any) bool {
		members, isObject := value.(object)
		return isObject && len(members) == 0 || slices.Contains([]any{nil, "", false, 0.0, time.Time{}.Format(layout)}, value)
	})
	maps.Copy(all, viaJSON(t, object{"metadata": o.Metadata, "model_parameters": o.ModelParameters}))
	return all
}

// recordedTokens answers with the counts that Langfuse made.
func (c recorded) recordedTokens(text string) int64 {
	for _, row := range c.Stored {
		for _, side := range []string{"input", "output"} {
			if usage, counted := row["usage_details"].(object); counted && row["provided_usage_details"] == nil && row[side] == text {
				return int64(usage[side].(float64))
			}
		}
	}
	return -1
}

func TestStoredRowsAndSummaries(t *testing.T) {
	for _, file := range []string{"export-otel", "export-langfuse-otel", "export-known-model", "export-late", "sdk", "single-spans"} {
		for _, c := range cases(t, file) {
			t.Run(file+"/"+c.Name, func(t *testing.T) {
				var rows []Observation
				for _, export := range c.Exports {
					td, err := new(ptrace.JSONUnmarshaler).UnmarshalTraces(export)
					require.NoError(t, err)
					more, _ := convert("pk", td, c.recordedTokens)
					rows = append(rows, more...)
				}
				require.Len(t, rows, len(c.Stored))
				for _, want := range c.Stored {
					i := slices.IndexFunc(rows, func(o Observation) bool { return o.ID == want["span_id"] })
					require.NotEqual(t, -1, i)
					delete(want, "model_known") // no column: it describes that server's models
					want["model_parameters"] = parsed(want["model_parameters"].(string))
					assert.Equal(t, want, columns(t, rows[i]))
				}
				if c.Trace != nil {
					got := Summarize(rows, rows[0].TraceID)
					assert.Equal(t, c.Trace, viaJSON(t, object{
						"name": got.Name, "userId": got.User, "sessionId": got.Session, "environment": got.Environment,
						"tags": append([]string{}, got.Tags...), "input": parsed(got.Input), "output": parsed(got.Output),
					}))
				}
			})
		}
	}
}

// ask sends a request that is valid but for the given pairs of header and value.
func ask(t *testing.T, s *Server, method, path, body string, header ...string) (*httptest.ResponseRecorder, object) {
	request, got := httptest.NewRequestWithContext(t.Context(), method, path, strings.NewReader(body)), httptest.NewRecorder()
	request.SetBasicAuth("pk", "sk")
	request.Header.Set("Content-Type", "application/json")
	for pair := range slices.Chunk(header, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	s.http.Config.Handler.ServeHTTP(got, request)
	members, _ := parsed(got.Body.String()).(object)
	return got, members
}

func TestRecordedAnswers(t *testing.T) {
	var nothing bytes.Buffer
	require.NoError(t, gzip.NewWriter(&nothing).Close())
	const protobuf, version = "application/x-protobuf", "X-Langfuse-Ingestion-Version"
	export := string(cases(t, "export-late")[0].Exports[0])
	requests := map[string][]string{ // the body, then headers
		"ok": {export}, "empty_json": {"{}"}, "get": {""}, "suspended": {"{}"}, "throttled": {"{}"}, "no_auth": {"{}", "Authorization", ""},
		"empty_gzip_protobuf":           {nothing.String(), "Content-Type", protobuf, "Content-Encoding", "gzip"},
		"wrong_secret":                  {"{}", "Authorization", "Basic cGs6eHg="}, // pk:xx
		"wrong_public_key_right_secret": {"{}", "Authorization", "Basic eHg6c2s="}, // xx:sk
		"no_span_id":                    {strings.Replace(export, `"spanId"`, `"other"`, 1)},
		"version_5":                     {export, version, "5"}, "version_5_empty": {"{}", version, "5"},
		"bad_protobuf": {"\xff", "Content-Type", protobuf}, "text_plain": {export, "Content-Type", "text/plain"},
		"bad_gzip": {export, "Content-Encoding", "gzip"},
	}
	for _, c := range cases(t, "answers") {
		t.Run(c.Name, func(t *testing.T) {
			s, method := newServer(t), http.MethodPost
			switch c.Name {
			case "get":
				method = http.MethodGet
			case "suspended", "throttled":
				s.FailRetryAfter(1, c.Status, c.RetryAfter)
			}
			got, body := ask(t, s, method, TracesPath, requests[c.Name][0], requests[c.Name][1:]...)
			assert.Equal(t, c.Status, got.Code)
			assert.Equal(t, c.ContentType, got.Header().Get("Content-Type"))
			assert.Equal(t, c.RetryAfter, got.Header().Get("Retry-After"))
			switch c.Name {
			case "ok":
				assert.Equal(t, c.Body["name"], body["name"])
			case "no_span_id":
				assert.Contains(t, c.Body["error"], body["error"])
			default:
				delete(c.Body, "details")
				assert.Equal(t, c.Body, body)
			}
		})
	}
}

func TestRecordedReads(t *testing.T) {
	s := newServer(t)
	for _, c := range cases(t, "export-otel") {
		ask(t, s, http.MethodPost, TracesPath, string(c.Exports[0]))
	}
	id := Project{PublicKey: "pk"}.ID()
	for _, c := range cases(t, "reads") {
		if c.Name == "trace_link_legacy" {
			s.KeepOldTables()
		}
		got, _ := ask(t, s, http.MethodGet, strings.TrimPrefix(c.Request, "GET "), "")
		switch page := strings.Replace(c.Result.Redirect.Destination, "v3-otel-request-span", id, 1); {
		case c.Body != nil:
			rows := parsed(strings.ReplaceAll(got.Body.String(), id, "keep-otel-request-span")).(object)["data"].([]any)
			require.Len(t, rows, 1, c.Name)
			assert.Subset(t, c.Body["data"].([]any)[0], rows[0], c.Name)
		case page == "":
			assert.Equal(t, http.StatusNotFound, got.Code, c.Name)
		default:
			assert.Equal(t, page, got.Header().Get("Location"))
			got, _ = ask(t, s, http.MethodGet, page, "")
			assert.Equal(t, http.StatusOK, got.Code)
			got, _ = ask(t, s, http.MethodGet, strings.Replace(page, id, id+"2", 1), "")
			assert.Equal(t, http.StatusNotFound, got.Code, "another project")
		}
	}
}
