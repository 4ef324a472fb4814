package api_test

import (
	"encoding/csv"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/api"
	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
	"github.com/gputoll/gputoll/costsvc/statement"
	"github.com/gputoll/gputoll/costsvc/store/sqlite"
	"github.com/gputoll/gputoll/internal/config"
	"github.com/gputoll/gputoll/internal/model/match"
	"github.com/gputoll/gputoll/internal/testutil/traffictest"
)

// rig is the API on a ledger that has the requests of traffictest.
type rig struct {
	ledger *ledger.Ledger
	store  *sqlite.Store
	client *api.Client
	log    strings.Builder
}

func newRig(t *testing.T) *rig {
	t.Helper()
	r := &rig{}
	r.ledger, r.store = ledgertest.Open(t, t.TempDir())
	require.NoError(t, r.ledger.Record(t.Context(), traffictest.Sightings()))
	r.serve(t, traffictest.Config, &http.Server{})
	return r
}

// serve moves the client to a server with these settings.
func (r *rig) serve(t *testing.T, settings string, listener *http.Server) {
	t.Helper()
	centres := filepath.Join(t.TempDir(), "centres.csv")
	require.NoError(t, os.WriteFile(centres, []byte("Team,Cost centre\nsearch,4711\n"), 0o600))
	path := filepath.Join(t.TempDir(), "gputoll.yaml")
	require.NoError(t, os.WriteFile(path, []byte(settings+"cost_centres: {file: "+centres+"}"), 0o600))
	cfg, err := config.Load(path)
	require.NoError(t, err)
	routes := &api.Server{
		Ledger: r.ledger, Books: statement.NewBooks(r.ledger, r.store, cfg.StatementSettings(), api.Exports), Tariff: cfg.Tariff,
		Logger: slog.New(slog.NewTextHandler(&r.log, nil)), Metrics: prometheus.NewRegistry(),
		TraceURL: func(string, string) string { return "" }, Keeps: func(*match.Request) string { return "" },
	}
	server := httptest.NewUnstartedServer(nil)
	server.Config, listener.Handler = listener, routes.Handler(api.Tokens{})
	server.Start()
	t.Cleanup(server.Close)
	r.client = &api.Client{URL: server.URL}
}

type answer struct {
	status int
	header http.Header
	body   string
}

// send takes a route and its query as they are, such as "GET usage?team=a".
func (r *rig) send(t *testing.T, route, body string) answer {
	t.Helper()
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(t.Context(), method, r.client.URL+"/api/v1/"+path, strings.NewReader(body))
	require.NoError(t, err)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return answer{response.StatusCode, response.Header, string(text)}
}

func decode[T any](t *testing.T, a answer) (value T) {
	t.Helper()
	require.Equal(t, http.StatusOK, a.status, a.body)
	require.NoError(t, json.Unmarshal([]byte(a.body), &value))
	return value
}

func (r *rig) usage(t *testing.T, query string) api.Usage {
	t.Helper()
	return decode[api.Usage](t, r.send(t, "GET usage?"+query, ""))
}

func (r *rig) requests(t *testing.T, query string) api.Requests {
	t.Helper()
	return decode[api.Requests](t, r.send(t, "GET requests?"+query, ""))
}

func (r *rig) csv(t *testing.T, path string) [][]string {
	t.Helper()
	a := r.send(t, "GET "+path+"&format=csv", "")
	require.Equal(t, "text/csv; charset=utf-8", a.header.Get("Content-Type"), a.body)
	records, err := csv.NewReader(strings.NewReader(a.body)).ReadAll()
	require.NoError(t, err)
	return records
}

func names(page api.Requests) string {
	var all []string
	for _, request := range page.Requests {
		all = append(all, traffictest.NameOf(request.TraceID))
	}
	return strings.Join(all, " ")
}
