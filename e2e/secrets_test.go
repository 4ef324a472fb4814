package e2e

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/internal/testutil/spantest"
	"github.com/gputoll/gputoll/internal/testutil/tlstest"
)

// canary is part of every secret.
const canary = "canary"

var base64Text = regexp.MustCompile(`[A-Za-z0-9+/]{12,}`)

// assertNoCanary also looks inside base64, which is how basic authentication carries a secret.
func assertNoCanary(t *testing.T, text, source string) {
	t.Helper()
	assert.NotEmpty(t, text, source)
	for line := range strings.Lines(text) {
		plain := line
		for _, encoded := range base64Text.FindAllString(line, -1) {
			decoded, _ := base64.RawStdEncoding.DecodeString(encoded)
			plain += string(decoded)
		}
		assert.NotContains(t, strings.ToLower(plain), canary, source)
	}
}

// refuseAndQuote answers as a careless proxy would.
func refuseAndQuote(w http.ResponseWriter, r *http.Request) {
	w.WriteHeader(http.StatusUnauthorized)
	_ = json.NewEncoder(w).Encode(map[string]string{"error": "refused " + r.Header.Get("Authorization")})
}

func TestNoSecretShowsWhenBackendsFail(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		handler http.HandlerFunc
		trusted bool
		reason  string
	}{
		"down":      {func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, true, "EOF"},
		"refusing":  {refuseAndQuote, true, "401"},
		"untrusted": {refuseAndQuote, false, untrusted},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ca := tlstest.NewCA(t)
			env, backend := backendEnv(t, ca, nil, canary, c.handler)
			if !c.trusted {
				ca = tlstest.NewCA(t)
			}
			s := startSite(t, nil, env, everyBackend+fmt.Sprintf(`
tls: {ca_file: %q}
auth: {ingest: "${env:KEY}-ingest", read: "${file:%[2]s}-read", close: "${file:%[2]s}-close"}
teams: {b: {langfuse: {public_key: pk-b, secret_key: "${file:%[2]s}-team"}}}
`, ca.File, writeFile(t, "secret", canary)))
			s.client.Token = canary + "-read"

			assertNoCanary(t, s.replayRequest(t, 1), "replay")
			for _, subject := range []string{"Exporting failed", "Could not push alerts"} {
				awaitLine(t, s.service.output, subject, c.reason)
			}
			awaitLine(t, s.service.output, "litellm.database")
			s.awaitScrapesFail(t, c.reason)
			s.awaitRequests(t, 1)

			s.checkCommandsForCanary(t, backend)
			s.checkRoutesForCanary(t)
			s.checkBadReloadForCanary(t)
			s.service.stop(t)
			assertNoCanary(t, s.service.output(), "the log")

			collector, _ := meterThroughCollector(t, fmt.Sprintf("endpoint: %q, token: %s, tls: {ca_file: %q}", backend, canary, ca.File))
			for _, component := range []string{"llm_usage", "llm_cost"} {
				awaitLine(t, collector.output, component, c.reason)
			}
			assertNoCanary(t, collector.output(), "the collector's log")
		})
	}
}

func (s *site) checkCommandsForCanary(t *testing.T, backend string) {
	t.Helper()
	split := strings.Replace(backend, ":"+canary, ":1/"+canary, 1)
	for _, args := range [][]string{
		{"validate"},
		{"alerts", "--json"},
		{"trace", spantest.TraceID(1).String()},
		{"doctor", "--probe", "--model", "m"},
		{"doctor", "--probe", "--json", "--url", backend},
		{"litellm", "prices", "--check", "--proxy", backend + "/litellm?key=" + canary},
		{"litellm", "prices", "--check", "--proxy", split},
		{"usage", "--url", backend},
		{"usage", "--url", backend + "?key=" + canary},
		{"usage", "--url", split},
	} {
		assertNoCanary(t, s.command(t, args...), fmt.Sprint(args))
	}
	assertNoCanary(t, s.importSpendLogs(t), "import")
	assertNoCanary(t, s.replayDeadLetter(t), "dead-letters replay")
	for _, endpoint := range []string{backend + "/v1/traces?key=" + canary, split} {
		assertNoCanary(t, s.replayRequest(t, 2, "--endpoint", endpoint), "replay --endpoint")
	}
	help, err := gputollWith(t, []string{"GPUTOLL_URL=" + backend, "GPUTOLL_TOKEN=" + canary}, "--help")
	require.NoError(t, err)
	assertNoCanary(t, help, "--help")
}

func (s *site) checkRoutesForCanary(t *testing.T) {
	t.Helper()
	for _, route := range append(servedRoutes(t, s.service), "GET /api/v1/requests?id="+spantest.TraceID(1).String()) {
		for _, token := range []string{"-ingest", "-close", "-wrong"} {
			_, answer := answerOf(t, route, s.client.URL, "Bearer "+canary+token)
			assertNoCanary(t, answer, route)
		}
	}
}

// checkBadReloadForCanary puts secrets under the wrong keys.
func (s *site) checkBadReloadForCanary(t *testing.T) {
	t.Helper()
	require.NoError(t, os.WriteFile(s.configFile, []byte("request_retention: ${env:DATABASE}\nauth: {read:"+canary+"}\n"), 0o600))
	require.NoError(t, s.service.cmd.Process.Signal(syscall.SIGHUP))
	awaitLine(t, s.service.output, "Could not reload", "request_retention", "unknown key")
	for _, command := range []string{"validate", "doctor"} {
		output := s.command(t, command, "--json")
		assert.Contains(t, output, "request_retention")
		assertNoCanary(t, output, command)
	}
}

func TestThePasswordInTheServicesAddressIsSent(t *testing.T) {
	t.Parallel()
	s := startSite(t, nil, nil, "auth: {read: "+canary+"}")
	output, err := gputoll(t, "alerts", "--url", "http://anyone:"+canary+"@"+s.httpAddr)
	require.NoError(t, err, output)
}
