package store_test

import (
	"cmp"
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/api"
	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
	"github.com/gputoll/gputoll/costsvc/statement"
	"github.com/gputoll/gputoll/costsvc/store"
	"github.com/gputoll/gputoll/internal/model/match"
	"github.com/gputoll/gputoll/internal/transport/costapi"
)

// routesOn returns the API of a store.
func routesOn(t testing.TB, s store.Store, settings string) http.Handler {
	usage, cfg := ledgertest.On(s), ledgertest.Config(t, settings)
	return (&api.Server{
		Ledger: usage, Books: statement.NewBooks(usage, s, cfg.StatementSettings(), api.Exports), Tariff: cfg.Tariff,
		Logger: slog.New(slog.DiscardHandler), Metrics: prometheus.NewRegistry(),
		TraceURL: func(string, string) string { return "" }, Keeps: func(*match.Request) string { return "" },
	}).Handler(api.Tokens{})
}

// get takes a route without /api/v1/.
func get[T any](t testing.TB, routes http.Handler, route string) (answer T) {
	t.Helper()
	w := httptest.NewRecorder()
	routes.ServeHTTP(w, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "http://127.0.0.1/api/v1/"+route, nil))
	require.Equal(t, http.StatusOK, w.Code, "%s: %s", route, w.Body)
	require.NoError(t, json.Unmarshal(w.Body.Bytes(), &answer))
	return answer
}

const viewedPool = `
timezone: Europe/Madrid
pools:
  - name: main
    from: 2026-01-01
    gpus: 10
    gpus_per_replica: 1
    cost_per_gpu_hour: 2.50
    models: ["m*"]
    input_tokens_per_second: 10000
    output_tokens_per_second: 1000
    changes: [{from: 2026-10-12, cost_per_gpu_hour: 2.20}]
`

func BenchmarkEmbeddedViews(b *testing.B) { benchmarkViews(b, embedded) }

// benchmarkViews asks what the page's views ask, of a day and of a period that holds every request.
func benchmarkViews(b *testing.B, k kind) {
	requests := cmp.Or(*fewerRequests, 10_000_000)
	routes := routesOn(b, filled(b, k, requests), viewedPool)
	periods := map[string]string{"day": "from=2026-10-20&to=2026-10-21", "all": "from=2026-10-01&to=2026-11-02"}
	require.Equal(b, requests, get[costapi.Series](b, routes, "series?percentiles=false&"+periods["all"]).All.Total.Requests)
	view := func(name, route, filledField string) {
		b.Run(name, func(b *testing.B) {
			before := cpuSeconds(b)
			for b.Loop() {
				require.Greater(b, len(get[map[string]json.RawMessage](b, routes, route)[filledField]), len("null"))
			}
			b.ReportMetric((cpuSeconds(b)-before)/float64(b.N), "CPU-s/op")
		})
	}
	for _, period := range []string{"day", "all"} {
		for _, query := range []string{
			"series?", "series?group_by=team", "series?group_by=organization", "series?group_by=cost_centre", "series?group_by=key", "series?group_by=user",
			"series?group_by=model", "series?group_by=pool", "series?group_by=replica", "series?group_by=status", "series?group_by=outcome",
			"series?group_by=end_user", "series?group_by=session", "series?group_by=tag",
			"series?group_by=model&team=team-7", "series?group_by=replica&team=team-7", "series?group_by=team&replica=pod-1-0",
			"series?group_by=team&end_user=user-7", "series?group_by=team&min_duration=100s", "series?group_by=replica&pool=main&step=1h&percentiles=false",
			"usage?group_by=team", "usage?group_by=replica", "usage?group_by=end_user",
			"heatmap?", "heatmap?measure=queue&team=team-7", "comparison?region_min=20s", "comparison?region_from=2026-10-20T14:00:00Z&region_to=2026-10-20T15:00:00Z",
			"requests?", "requests?sort=-duration", "requests?sort=-first_token", "requests?sort=-cost", "requests?sort=-duration&team=team-7", "requests?sort=-duration&status=failed",
			"series?group_by=team&tag=app-7", "requests?sort=-duration&end_user=user-7", "requests?sort=duration", "requests?sort=cost", "plan?",
		} {
			route, _, _ := strings.Cut(query, "?")
			field := map[string]string{"series": "all", "usage": "rows", "heatmap": "bounds", "comparison": "dimensions", "requests": "requests", "plan": "teams"}[route]
			view(period+"/"+query, query+"&"+periods[period], field)
		}
	}
	view("year/series?group_by=team", "series?group_by=team&from=2025-11-02&to=2026-11-02", "lines")
	view("request", "requests?id="+benchID(0), "requests")
	view("run", "run?id=agent", "timeline")
	view("statement", "statements/2026-10", "lines")
	view("why/hour", "why?since=2026-10-20T14:00:00Z&until=2026-10-20T15:00:00Z", "currency")
	view("why/day", "why?since=2026-10-20&until=2026-10-21", "currency")
	view("why/fortnight", "why?since=2026-10-17&until=2026-11-01", "currency")
}

// cpuSeconds is this process's, which on SQLite includes the database's.
func cpuSeconds(b *testing.B) float64 {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds()
}
