package doctor

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/api"
	"github.com/gputoll/gputoll/internal/config"
)

const testPool = `
usd_rate: 1.10
pools:
  - name: main
    from: 2020-01-01
    gpus: 1
    cost_per_gpu_hour: 2
    models: ["acme/*"]
    price_per_million: {input: 0.20, cached_input: 0.02, output: 1.00}
`

// newDoctor has no API until a test gives it one, so nothing reaches a default address.
func newDoctor(t *testing.T, text string) *Doctor {
	t.Helper()
	cfg, err := config.Parse([]byte(text))
	require.NoError(t, err)
	return &Doctor{Config: cfg, Getenv: func(string) string { return "" }}
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func answering(t *testing.T, status int, body string) string {
	return serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = w.Write([]byte(body))
	})
}

// hangingUp is a server that closes each connection without an answer.
func hangingUp(t *testing.T) string {
	return serve(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
}

func ledgerOf(t *testing.T, requests func() []api.Request) *api.Client {
	return &api.Client{URL: serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/metrics" {
			_, _ = w.Write([]byte("otelcol_exporter_queue_size 0\n"))
			return
		}
		_ = json.NewEncoder(w).Encode(api.Requests{Currency: "EUR", Requests: requests()})
	})}
}

// expect compares the findings that are not OK with lines of the form "status check: a part of the summary or fix".
func expect(t *testing.T, findings []Finding, want ...string) {
	t.Helper()
	require.NotEmpty(t, findings)
	var notOK []Finding
	for _, f := range findings {
		assert.NotContains(t, f.Summary+f.Fix, "SECRET")
		assert.NotContains(t, f.Summary, "%!")
		assert.Equal(t, f.Status == OK, f.Fix == "", "%+v", f)
		if f.Status != OK {
			notOK = append(notOK, f)
		}
	}
	require.Len(t, notOK, len(want), "%+v", notOK)
	for i, f := range notOK {
		head, part, _ := strings.Cut(want[i], ": ")
		assert.Equal(t, head, string(f.Status)+" "+f.Check, f.Summary)
		assert.Contains(t, f.Summary+" "+f.Fix, part)
	}
}

// lines splits at semicolons.
func lines(text string) []string {
	if text == "" {
		return nil
	}
	return strings.Split(text, "; ")
}
