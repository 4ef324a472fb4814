package e2e

import (
	"encoding/base64"
	"errors"
	"net/http"
	"net/http/httputil"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace/ptraceotlp"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/gputoll/gputoll/costsvc/api"
	"github.com/gputoll/gputoll/costsvc/statement"
	"github.com/gputoll/gputoll/internal/standin/langfusetest"
)

func statusOf(t *testing.T, route, base, authorization string) int {
	t.Helper()
	code, _ := answerOf(t, route, base, authorization)
	return code
}

// answerOf returns the status, and the headers and body as text.
func answerOf(t *testing.T, route, base, authorization string) (int, string) {
	t.Helper()
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(t.Context(), method, base+path, strings.NewReader("{}"))
	require.NoError(t, err)
	request.Header.Set("Authorization", authorization)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	text, err := httputil.DumpResponse(response, true)
	require.NoError(t, err)
	return response.StatusCode, string(text)
}

func basic(user, password string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
}

var (
	routesLine = regexp.MustCompile(`msg="Serving the API" routes="([^"]+)"`)
	wildcard   = regexp.MustCompile(`\{[\w.]+\}`)
)

// servedRoutes returns a request for each route that a service lists in its log at debug.
func servedRoutes(t *testing.T, service *process) (routes []string) {
	t.Helper()
	awaitLine(t, service.output, "Serving the API", "\n")
	for pattern := range strings.SplitSeq(routesLine.FindStringSubmatch(service.output())[1], ", ") {
		routes = append(routes, wildcard.ReplaceAllString(strings.TrimSuffix(pattern, "{$}"), "2026-10"))
	}
	require.Subset(t, routes, []string{"GET /", "GET /metrics", "POST /api/v1/statements/2026-10/close"})
	return routes
}

// purposeOf says which token a route must need, whatever the server says. A new route that is not a GET must need the one to close.
func purposeOf(route string) string {
	switch route {
	case "GET /healthz", "GET /readyz":
		return "probe"
	case "GET /api/v1/tariff", "POST /api/v1/sightings", "POST /api/v1/observed":
		return "ingest"
	}
	if strings.HasPrefix(route, "GET ") {
		return "read"
	}
	return "close"
}

func TestOnlyTheRightTokenOpensARoute(t *testing.T) {
	t.Parallel()
	anyone := []string{"", "wrong", "ingest", "read", "close"}
	for auth, admitted := range map[string]map[string][]string{
		"{ingest: ingest, read: read, close: close}": {"probe": anyone, "ingest": {"ingest"}, "read": {"read", "close"}, "close": {"close"}},
		// These are allowed on loopback only.
		"{read: read}":     {"probe": anyone, "read": {"read"}},
		"{close: close}":   {"probe": anyone, "read": {"close"}, "close": {"close"}},
		"{ingest: ingest}": {"probe": anyone, "ingest": {"ingest"}, "read": anyone, "close": anyone},
	} {
		s := startSite(t, nil, nil, testPool+"auth: "+auth)
		for _, route := range servedRoutes(t, s.service) {
			for _, token := range anyone {
				for _, header := range []string{"Bearer " + token, basic("anyone", token)} {
					got := statusOf(t, route, s.client.URL, header)
					refused := got == http.StatusUnauthorized || got == http.StatusForbidden
					assert.Equal(t, slices.Contains(admitted[purposeOf(route)], token), !refused, "%s with %q under %s: %d", route, token, auth, got)
				}
			}
		}
		s.service.stop(t)
	}
}

func TestATokenToReadOrIngestLeavesTheMonthAsItWas(t *testing.T) {
	t.Parallel()
	s := startSite(t, nil, nil, testPool+"auth: {ingest: to-ingest, read: to-read, close: to-close}")
	s.client.Token = "to-read"
	month, err := statement.ParseMonth("2026-10")
	require.NoError(t, err)
	billAndClose := func(token string) (after *statement.Statement, billErr, closeErr error) {
		client := &api.Client{URL: s.client.URL, Token: token}
		_, billErr = client.Bill(t.Context(), month, "main", "7000.00", "finance")
		_, closeErr = client.Close(t.Context(), month, "finance", "despite any blocker")
		after, err := s.client.Statement(t.Context(), month, "")
		require.NoError(t, err)
		return after, billErr, closeErr
	}
	for _, token := range []string{"to-ingest", "to-read"} {
		after, billErr, closeErr := billAndClose(token)
		require.ErrorContains(t, billErr, "auth.close")
		require.ErrorContains(t, closeErr, "auth.close")
		assert.Equal(t, statement.Open, after.Status)
		assert.Equal(t, "7440.00", after.PoolCost.String(), "744 hours at 10")
	}
	after, billErr, closeErr := billAndClose("to-close")
	require.NoError(t, errors.Join(billErr, closeErr))
	assert.Equal(t, statement.Closed, after.Status)
	assert.Equal(t, "7000.00", after.PoolCost.String())
}

func TestSpansNeedATokenToIngestOrLangfusesKeys(t *testing.T) {
	t.Parallel()
	s := newStack(t, setup{extra: testPool + "auth: {ingest: ingest, read: read, close: close}", token: "read"})
	export := ptraceotlp.NewExportRequestFromTraces(newRequest(1, "a", time.Second).traces())
	client := s.grpcClient(t)
	for header, accepted := range map[string]bool{
		"": false, "Bearer read": false, "Bearer close": false, basic(publicKey, "wrong"): false, "Bearer ingest": true, basic(publicKey, secretKey): true,
	} {
		for _, path := range []string{"/v1/traces", langfusetest.TracesPath} {
			assert.Equal(t, accepted, statusOf(t, "POST "+path, "http://"+s.otlpHTTP, header) == http.StatusOK, header)
		}
		_, err := client.Export(metadata.AppendToOutgoingContext(t.Context(), "authorization", header), export)
		assert.Equal(t, accepted, status.Code(err) != codes.Unauthenticated, header)
	}
	s.drain(t)
	assert.EqualValues(t, 1, s.usage(t, "team")[0].Requests)
}
