// Package litellmtest plays LiteLLM's management API for models.
// It follows 1.82.6: patch_model in model_management_endpoints.py, and model_info_v1 in proxy_server.py.
package litellmtest

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"time"
)

// The keys that a Proxy knows. Reader may only list.
const (
	Admin  = "sk-canary-admin"
	Reader = "sk-canary-reader"
)

// Params are a deployment's litellm_params.
type Params = map[string]any

// Model is a deployment.
type Model struct {
	ID     string
	Params Params
	InFile bool
	// Deleted has it listed and no longer in the database. Loses is a key that an update drops.
	Deleted bool
	Loses   string

	before  Params
	changed time.Time
}

// Proxy is a handler, and a transport for tests with fake time. Its fields are set before use.
type Proxy struct {
	Models                 []*Model
	NoDatabase, NotStoring bool
	// Lag is how long the list keeps the old values, as another process of the proxy does.
	Lag time.Duration

	mu      sync.Mutex
	lists   int
	patched []string
}

// Calls returns the number of lists and the ids of the updates since it was last called.
func (p *Proxy) Calls() (lists int, patched []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	lists, patched, p.lists, p.patched = p.lists, p.patched, 0, nil
	return lists, patched
}

// RoundTrip implements http.RoundTripper.
func (p *Proxy) RoundTrip(r *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	p.ServeHTTP(recorder, r)
	return recorder.Result(), nil
}

func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	status, answer := http.StatusNotFound, any(Params{"detail": "Not Found"})
	id, isUpdate := strings.CutSuffix(strings.TrimPrefix(r.URL.Path, "/model/"), "/update")
	switch key := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "); {
	case key != Admin && key != Reader:
		status, answer = refusal(http.StatusUnauthorized, "Authentication Error, Invalid proxy server token passed. Received API Key = "+key)
	case r.Method == http.MethodGet && r.URL.Path == "/model/info":
		status, answer = http.StatusOK, p.list()
	case r.Method == http.MethodPatch && isUpdate:
		status, answer = p.update(id, key, r)
	}
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(answer)
}

func refusal(status int, message string) (int, any) {
	return status, Params{"error": Params{"message": message}}
}

func (p *Proxy) list() any {
	p.lists++
	data := []Params{}
	for _, m := range p.Models {
		params := m.Params
		if time.Since(m.changed) < p.Lag {
			params = m.before
		}
		data = append(data, Params{"model_name": m.ID, "litellm_params": params, "model_info": Params{"id": m.ID, "db_model": !m.InFile}})
	}
	return Params{"data": data}
}

func (p *Proxy) update(id, key string, r *http.Request) (int, any) {
	p.patched = append(p.patched, id)
	patch := Params{"use_in_pass_through": false, "use_litellm_proxy": false, "merge_reasoning_content_in_choices": false}
	err := json.NewDecoder(r.Body).Decode(&struct {
		Params *Params `json:"litellm_params"`
	}{&patch})
	i := slices.IndexFunc(p.Models, func(m *Model) bool { return m.ID == id && !m.Deleted })
	switch {
	case err != nil || r.Header.Get("Content-Type") != "application/json":
		return http.StatusUnprocessableEntity, Params{"detail": "Input should be a valid dictionary"}
	case p.NoDatabase:
		return http.StatusInternalServerError, Params{"detail": Params{"error": "DB not connected. See https://docs.litellm.ai/docs/proxy/virtual_keys"}}
	case p.NotStoring:
		return refusal(http.StatusBadRequest, "Model updates only supported for DB-stored models")
	case i < 0:
		return refusal(http.StatusNotFound, "Model "+id+" not found on proxy.")
	case p.Models[i].InFile:
		return refusal(http.StatusBadRequest, "Cannot edit config-based model. Store model in DB via /model/new first.")
	case key != Admin:
		return http.StatusForbidden, Params{"detail": Params{"error": "User does not have permission to make this model call."}}
	}
	m := p.Models[i]
	maps.DeleteFunc(patch, func(key string, value any) bool { return value == nil || key == m.Loses })
	m.before, m.changed = maps.Clone(m.Params), time.Now()
	maps.Copy(m.Params, patch)
	return http.StatusOK, Params{"model_id": id, "litellm_params": m.Params}
}

// Served returns a deployment of vLLM in the database, without prices.
func Served(id, model string) *Model {
	return &Model{ID: id, Params: Params{"model": "hosted_vllm/" + model}}
}
