package e2e

import (
	"bytes"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/gorillamux"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/export"
	"github.com/gputoll/gputoll/internal/model/sighting"
	"github.com/gputoll/gputoll/internal/testutil/traffictest"
	"github.com/gputoll/gputoll/internal/transport/costapi"
)

// describedAPI holds a service's answers to docs/openapi.json.
type describedAPI struct {
	base   string
	router routers.Router
	// answered are the routes that have succeeded.
	answered map[string]bool
}

func (d *describedAPI) ask(t *testing.T, route, contentType string, body []byte, status int) (validate func(answer string) error, answer string) {
	t.Helper()
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(t.Context(), method, d.base+path, bytes.NewReader(body))
	require.NoError(t, err)
	request.Header.Set("Content-Type", contentType)
	described, pathParams, err := d.router.FindRoute(request)
	require.NoError(t, err, route)
	input := &openapi3filter.RequestValidationInput{Request: request, Route: described, PathParams: pathParams, Options: &openapi3filter.Options{
		AuthenticationFunc: openapi3filter.NoopAuthenticationFunc, IncludeResponseStatus: true,
	}}
	if status < http.StatusBadRequest {
		require.NoError(t, openapi3filter.ValidateRequest(t.Context(), input), route)
		d.answered[method+" "+described.Path] = true
	}
	if security := described.Operation.Security; security != nil && status != http.StatusUnauthorized {
		request.Header.Set("Authorization", "Bearer "+(*security)[0]["bearer"][0])
	}
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Equal(t, status, response.StatusCode, "%s: %s", route, text)
	header := response.Header
	validate = func(answer string) error {
		return openapi3filter.ValidateResponse(t.Context(), &openapi3filter.ResponseValidationInput{
			RequestValidationInput: input, Status: status, Header: header, Body: io.NopCloser(strings.NewReader(answer)), Options: input.Options,
		})
	}
	require.NoError(t, validate(string(text)), route)
	for name := range request.URL.Query() {
		understood := !strings.Contains(header.Get(costapi.IgnoredHeader), name)
		assert.Equal(t, understood, described.Operation.Parameters.GetByInAndName("query", name) != nil, "%s in %s", name, route)
	}
	return validate, string(text)
}

func TestEveryAnswerFitsTheOpenAPIDescription(t *testing.T) {
	t.Parallel()
	document, err := openapi3.NewLoader().LoadFromFile("../docs/openapi.json")
	require.NoError(t, err)
	require.NoError(t, document.Validate(t.Context()))
	router, err := gorillamux.NewRouter(document)
	require.NoError(t, err)

	// Nothing listens on the third pool's address, so there is an alert and a pool without coverage.
	s := prepareStack(t, setup{token: "read", extra: traffictest.Config + `  - name: scraped
    from: 2026-10-01
    gpus: observed
    gpus_per_replica: 1
    cost_per_gpu_hour: 1
    models: [big, small]
    input_tokens_per_second: 100
    output_tokens_per_second: 10
    model_throughputs: [{models: [small], input_tokens_per_second: 200, output_tokens_per_second: 20}]
    metrics: [http://` + freeAddresses(t, 1)[0] + `/metrics]
usd_rate: 1.10
log_level: debug
scrape_interval: 200ms
alerts: {interval: 100ms, for: 0s}
auth: {ingest: ingest, read: read, close: close}`})
	storeWrongly(t, s.dataDir)
	s.startService(t)
	awaitLine(t, func() string { return s.cli(t, "alerts") }, "cannot be scraped")
	d := &describedAPI{s.client.URL, router, make(map[string]bool)}

	d.ask(t, "POST /api/v1/sightings", sighting.ContentType, sighting.EncodeBatch(traffictest.Sightings()), http.StatusNoContent)
	d.ask(t, "POST /api/v1/invoices?dry_run=false&by=ann", "application/json",
		[]byte(`{"invoices": [{"month": "2026-10", "id": "A", "currency": "USD", "pools": [{"pool": "main", "amount": "10", "gpu_hours": "5"}]}]}`), http.StatusOK)
	d.ask(t, "POST /api/v1/forget", "application/json", []byte(`{"end_user": ["bob@example.com"]}`), http.StatusOK)
	for route, status := range map[string]int{
		"GET /api/v1/requests?status=faild": http.StatusBadRequest, "GET /api/v1/usage": http.StatusUnauthorized, "GET /assets/none": http.StatusNotFound,
		"POST /api/v1/statements/2026-10/close": http.StatusConflict, "POST /api/v1/sightings": http.StatusUnsupportedMediaType,
	} {
		d.ask(t, route, "", nil, status)
	}
	var groups []string
	for _, group := range document.Components.Schemas["Usage"].Value.Properties["group_by"].Value.Items.Value.Enum {
		groups = append(groups, group.(string))
	}
	routes := []string{
		"GET /", "GET /healthz", "GET /readyz", "GET /metrics", "GET /assets/main.js", "GET /assets/page.css", "GET /assets/icon.svg", "GET /runbooks/TargetDown",
		"GET /api/v1/me", "GET /api/v1/openapi.json", "GET /api/v1/tariff", "GET /api/v1/rates?at=2026-10-20", "GET /api/v1/alerts", "GET /api/v1/coverage?from=2026-10-01",
		"POST /api/v1/observed?from=2026-10-01&to=2026-10-20", "GET /api/v1/rates/suggestions?days=366", "GET /api/v1/rates/fits?at=2026-10-20",
		"GET /api/v1/plan?from=2026-10-01&to=2026-11-01&headroom=0.3&api_input=0.15&api_cached_input=0.05&api_output=0.6", "GET /api/v1/plan?days=1&pool=main",
		"POST /api/v1/alerts/test",
		"GET /api/v1/why", "GET /api/v1/why?since=2026-10-15&until=2026-11-01", "GET /api/v1/why?since=14:00&team=search&format=csv",
		"GET /api/v1/series?month=2026-10&group_by=team&limit=1", "GET /api/v1/series?format=csv", "GET /api/v1/heatmap?month=2026-10", "GET /api/v1/heatmap",
		"GET /api/v1/comparison?month=2026-10&region_min=5s", "GET /api/v1/run?session=s1", "GET /api/v1/run?id=none",
		"GET /api/v1/usage?cachebuster=1", "GET /api/v1/usage?format=csv&status=ok&status=failed", "GET /api/v1/usage?percentiles=true&group_by=" + strings.Join(groups, ","),
		"GET /api/v1/requests", "GET /api/v1/requests?sort=-cost&limit=1&min_tokens=1", "GET /api/v1/requests?format=csv", "GET /api/v1/requests?id=" + traffictest.TraceID("slow"),
		"POST /api/v1/statements/2026-10/withdrawals?invoice=A&reason=test", "POST /api/v1/statements/2026-10/adjustments?amount=1&from_team=search&to_platform=true&reason=test",
		"POST /api/v1/statements/2026-10/close?force=test", "POST /api/v1/statements/2026-10/reopen?reason=test", "GET /api/v1/statements/2026-10?revision=1", "GET /api/v1/audit",
		"POST /api/v1/statements/2026-10/bills?pool=main&amount=7000&by=ann", "GET /api/v1/statements/2026-10", "POST /api/v1/statements/2026-10/close?force=test",
		"POST /api/v1/rederive?from=2026-10-01&to=2026-11-01&dry_run=false",
		"GET /api/v1/statements/2026-10/showback", "GET /api/v1/statements/2026-10/showback?group_by=tag&tag_prefix=p&team=search&format=csv",
		"GET /api/v1/statements", "GET /api/v1/statements/2026-10?team=search", "GET /api/v1/statements/2026-11", "GET /api/v1/statements/2199-01",
	}
	for _, format := range export.Formats {
		routes = append(routes, "GET /api/v1/statements/2026-10?format="+string(format))
	}
	for _, route := range routes {
		d.ask(t, route, "", nil, http.StatusOK)
	}

	var described []string
	for path, item := range document.Paths.Map() {
		for method := range item.Operations() {
			described = append(described, method+" "+path)
		}
	}
	assert.ElementsMatch(t, described, slices.Collect(maps.Keys(d.answered)), "every route is tried")
	assert.ElementsMatch(t, described, strings.Split(strings.ReplaceAll(routesLine.FindStringSubmatch(s.service.output())[1], "{$}", ""), ", "), "every route is described")

	validate, answer := d.ask(t, "GET /api/v1/requests", "", nil, http.StatusOK)
	require.ErrorContains(t, validate(strings.Replace(answer, `"retried"`, `"undescribed":1,"retried"`, 1)), "undescribed")
	require.ErrorContains(t, validate(strings.Replace(answer, `"retried":false,`, ``, 1)), "retried")
}
