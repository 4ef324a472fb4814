package e2e

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace/ptraceotlp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"github.com/gputoll/gputoll/costsvc/api"
	"github.com/gputoll/gputoll/internal/standin/langfusetest"
	"github.com/gputoll/gputoll/internal/testutil/tlstest"
	"github.com/gputoll/gputoll/internal/transport/outbound"
	"github.com/gputoll/gputoll/internal/transport/replay"
)

const untrusted = "certificate signed by unknown authority"

func certificateKeys(c tlstest.Certificate) string {
	return fmt.Sprintf("cert_file: %q, key_file: %q", c.CertFile, c.KeyFile)
}

func (s *site) awaitRequests(t *testing.T, want int64) {
	t.Helper()
	await(t, func() error {
		usage, err := s.client.Usage(t.Context(), "", "", "team")
		if err == nil && (len(usage.Rows) != 1 || usage.Rows[0].Requests != want) {
			return fmt.Errorf("the usage is %+v", usage.Rows)
		}
		return err
	})
}

// callListeners returns what the API, OTLP/HTTP and OTLP/gRPC made of a client. The last two get a request each.
func (s *site) callListeners(t *testing.T, secure *tls.Config) []error {
	t.Helper()
	client := &http.Client{Transport: outbound.Transport(secure)}
	_, apiErr := (&api.Client{URL: s.client.URL, HTTP: client}).Rates(t.Context(), "")
	httpErr := replay.Sender{URL: "https://" + s.otlpHTTP + "/v1/traces", HTTP: client}.Send(t.Context(), newRequest(1, "a", time.Second).traces())
	connection, err := grpc.NewClient(s.otlpGRPC, grpc.WithTransportCredentials(credentials.NewTLS(secure)))
	require.NoError(t, err)
	defer connection.Close()
	_, grpcErr := ptraceotlp.NewGRPCClient(connection).Export(t.Context(), ptraceotlp.NewExportRequestFromTraces(newRequest(2, "a", time.Second).traces()))
	return []error{apiErr, httpErr, grpcErr}
}

const everyListener = "tls:\n  http: &own {%s}\n  otlp_http: *own\n  otlp_grpc: *own\n"

func TestEveryListenerServesTLS(t *testing.T) {
	t.Parallel()
	ca := tlstest.NewCA(t)
	s := startSite(t, ca.ClientConfig(), nil, testPool+fmt.Sprintf(everyListener, certificateKeys(ca.Issue(t, "127.0.0.1"))))
	for _, err := range s.callListeners(t, tlstest.NewCA(t).ClientConfig()) {
		require.ErrorContains(t, err, untrusted)
	}
	require.NoError(t, errors.Join(s.callListeners(t, ca.ClientConfig())...))
	for _, address := range []string{s.httpAddr, s.otlpHTTP} {
		assert.Equal(t, http.StatusBadRequest, statusOf(t, "GET /healthz", "http://"+address, ""), "plain HTTP")
	}

	// With the configuration, commands trust the listener's own certificate. Without it they need the authority.
	assert.Contains(t, s.replayRequest(t, 3), "Sent 3 spans")
	s.awaitRequests(t, 3)
	assert.Contains(t, s.command(t, "rates"), "main")
	output, err := gputoll(t, "rates", "--url", s.client.URL)
	require.Error(t, err)
	assert.Contains(t, output, untrusted)
	output, err = gputoll(t, "rates", "--url", s.client.URL, "--ca-file", ca.File)
	require.NoError(t, err, output)
	output, err = gputollWith(t, []string{"GPUTOLL_URL=" + s.client.URL, "GPUTOLL_CA_FILE=" + ca.File}, "rates")
	require.NoError(t, err, output)

	s.configFile = ""
	endpoint := "--endpoint=https://" + s.otlpHTTP + "/v1/traces"
	assert.Contains(t, s.replayRequest(t, 4, endpoint), untrusted)
	assert.Contains(t, s.replayRequest(t, 4, endpoint, "--ca-file", ca.File), "Sent 3 spans")
}

func TestAListenerCanDemandAClientCertificate(t *testing.T) {
	t.Parallel()
	ca, clients := tlstest.NewCA(t), tlstest.NewCA(t)
	own := clients.Issue(t)
	s := startSite(t, ca.ClientConfig(own), nil, testPool+
		fmt.Sprintf(everyListener, certificateKeys(ca.Issue(t, "127.0.0.1"))+", client_ca_file: "+clients.File)+"  client: {"+certificateKeys(own)+"}")
	for _, stranger := range []*tls.Config{ca.ClientConfig(), ca.ClientConfig(ca.Issue(t))} {
		for _, err := range s.callListeners(t, stranger) {
			require.Error(t, err)
		}
	}
	require.NoError(t, errors.Join(s.callListeners(t, ca.ClientConfig(own))...))
	assert.Contains(t, s.replayRequest(t, 3), "Sent 3 spans")
	s.awaitRequests(t, 3)
}

// answerAsAnyBackend notes each path in reached.
func answerAsAnyBackend(reached *sync.Map) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		reached.Store(r.URL.Path, true)
		switch {
		case r.URL.Path == "/broken":
			w.WriteHeader(http.StatusInternalServerError)
		case strings.Count(r.URL.Path, "/") == 1:
			fmt.Fprintln(w, "vllm:prompt_tokens_total 0")
		default:
			fmt.Fprint(w, `{"id": "chatcmpl-1x", "litellm_version": "1.98.0", "data": []}`)
		}
	}
}

func TestEveryBackendIsReachedWithTheAuthorityAndTheClientCertificate(t *testing.T) {
	t.Parallel()
	ca, clients, reached := tlstest.NewCA(t), tlstest.NewCA(t), new(sync.Map)
	env, backend := backendEnv(t, ca, clients, "secret", answerAsAnyBackend(reached))
	s := startSite(t, nil, env, everyBackend+fmt.Sprintf("tls: {ca_file: %q, client: {%s}}", ca.File, certificateKeys(clients.Issue(t))))
	s.replayRequest(t, 1)
	for _, path := range append([]string{"/langfuse" + langfusetest.TracesPath, "/alertmanager/api/v2/alerts"}, scrapedPaths...) {
		await(t, func() error {
			_, found := reached.Load(path)
			return unmetUnless(found, path+" was not reached")
		})
	}
	awaitLine(t, s.service.output, "litellm.database", postgresRefusal)

	assert.Contains(t, s.importSpendLogs(t), postgresRefusal)
	assert.Contains(t, s.replayDeadLetter(t), "delivered\n")
	assert.Contains(t, s.command(t, "litellm", "prices", "--check", "--proxy", backend+"/litellm"), "No price has drifted")
	report := s.command(t, "doctor", "--probe", "--model", "m", "--wait", "1s")
	for _, check := range []string{"langfuse", "metrics", "litellm.version", "probe.gateway"} {
		assert.Regexp(t, `(?m)^ok +`+check+" ", report)
	}
	assert.Contains(t, report, "The proxy lists no models")
	assert.Contains(t, report, "The call did not show in the project", "the probe read Langfuse's empty list")
}

func TestNoBackendIsReachedWithoutTheAuthority(t *testing.T) {
	t.Parallel()
	env, backend := backendEnv(t, tlstest.NewCA(t), nil, "secret", func(_ http.ResponseWriter, r *http.Request) { t.Error(r.URL.Path, "was reached") })
	s := startSite(t, nil, env, everyBackend)
	s.replayRequest(t, 1)
	for _, subject := range []string{"Exporting failed", "Could not push alerts", "litellm.database"} {
		awaitLine(t, s.service.output, subject, untrusted)
	}
	s.awaitScrapesFail(t, untrusted)

	assert.Contains(t, s.importSpendLogs(t), untrusted)
	assert.Contains(t, s.replayDeadLetter(t), untrusted)
	assert.Contains(t, s.command(t, "litellm", "prices", "--check", "--proxy", backend+"/litellm"), untrusted)
	report := s.command(t, "doctor", "--probe", "--model", "m")
	for _, check := range []string{"langfuse", "metrics", "litellm.prices", "litellm.version", "probe.gateway"} {
		assert.Regexp(t, ` `+check+` .*`+untrusted+`.*\n +-> Set tls.ca_file`, report)
	}
}

func TestLangfusesOwnAuthorityIsTrustedForItAlone(t *testing.T) {
	t.Parallel()
	ca, reached := tlstest.NewCA(t), new(sync.Map)
	env, _ := backendEnv(t, ca, nil, "secret", answerAsAnyBackend(reached))
	s := startSite(t, nil, env, strings.Replace(everyBackend, "public_key:", "ca_file: "+ca.File+", public_key:", 1)+"tls: {ca_file: "+tlstest.NewCA(t).File+"}")
	s.replayRequest(t, 1)
	await(t, func() error {
		_, found := reached.Load("/langfuse" + langfusetest.TracesPath)
		return unmetUnless(found, "Langfuse was not reached")
	})
	assert.Contains(t, s.replayDeadLetter(t), "delivered\n")
	s.awaitScrapesFail(t, untrusted)
}

func TestAConnectionStringKeepsItsOwnTLSSettings(t *testing.T) {
	t.Parallel()
	ca, other := tlstest.NewCA(t), tlstest.NewCA(t)
	own, stranger := ca.Issue(t), other.Issue(t)
	dsn := "postgres://u:p@127.0.0.1:" + refusingPostgres(t, ca.Issue(t, "db.test").ServerConfig(ca)) + "/litellm?"
	// The import stops at the database, before it calls the cost service.
	for _, c := range []struct {
		client        tlstest.Certificate
		options, want string
	}{
		{own, "sslmode=verify-ca", postgresRefusal},
		{own, "sslmode=verify-full", "cannot validate certificate for 127.0.0.1"},
		{own, "sslmode=verify-ca&sslrootcert=" + other.File, untrusted},
		{stranger, "sslmode=verify-ca&sslcert=" + own.CertFile + "&sslkey=" + own.KeyFile, postgresRefusal},
	} {
		s := site{configFile: writeFile(t, "gputoll.yaml", fmt.Sprintf("tls: {ca_file: %q, client: {%s}}", ca.File, certificateKeys(c.client)))}
		assert.Contains(t, s.importSpendLogs(t, "--database", dsn+c.options), c.want)
	}
}

func TestTheCollectorsComponentsReachACostServiceWithAPrivateAuthority(t *testing.T) {
	t.Parallel()
	ca := tlstest.NewCA(t)
	s := startSite(t, ca.ClientConfig(), nil, testPool+"tls: {http: {"+certificateKeys(ca.Issue(t, "127.0.0.1"))+"}}")

	refused, _ := meterThroughCollector(t, fmt.Sprintf("endpoint: %q", s.client.URL))
	for _, component := range []string{"llm_usage", "llm_cost"} {
		awaitLine(t, refused.output, component, untrusted)
	}
	_, rates := meterThroughCollector(t, fmt.Sprintf("endpoint: %q, tls: {ca_file: %q}", s.client.URL, ca.File))
	s.awaitRequests(t, 1)
	tariff, err := os.ReadFile(rates)
	require.NoError(t, err)
	assert.Contains(t, string(tariff), "main")
}

// meterThroughCollector sends a request through otelcol-gputoll, with the same keys for llm_usage and llm_cost. It returns where the latter keeps its rates.
func meterThroughCollector(t *testing.T, keys string) (collector *process, rates string) {
	t.Helper()
	address, dir := freeAddresses(t, 1)[0], t.TempDir()
	collector = start(t, filepath.Join(binDir, "otelcol-gputoll"), nil, "--config", writeFile(t, "otelcol.yaml", fmt.Sprintf(`
receivers: {otlp: {protocols: {http: {endpoint: %q}}}}
processors: {llm_normalize: {}, llm_cost: {%s, directory: %q}}
exporters: {llm_usage: {%[2]s}}
service:
  telemetry: {metrics: {level: none}, logs: {level: debug}}
  pipelines: {traces: {receivers: [otlp], processors: [llm_normalize, llm_cost], exporters: [llm_usage]}}
`, address, keys, dir)))
	awaitLine(t, collector.output, "Everything is ready")
	sender := replay.Sender{URL: "http://" + address + "/v1/traces", HTTP: http.DefaultClient}
	require.NoError(t, sender.Send(t.Context(), newRequest(1, "a", time.Second).traces()))
	return collector, filepath.Join(dir, "tariff-v1.json")
}

func TestAMissingAuthorityIsValidAndStopsTheStart(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	file := writeFile(t, "gputoll.yaml", fmt.Sprintf(`
data_dir: %q
listen: {http: "127.0.0.1:0", otlp_http: "127.0.0.1:0", otlp_grpc: ""}
langfuse: {host: "https://localhost", public_key: p, secret_key: s, ca_file: %[2]q}
tls: {ca_file: %[2]q, client: {cert_file: %[2]q, key_file: %[2]q}, otlp_http: {cert_file: %[2]q, key_file: %[2]q, client_ca_file: %[2]q}}
`, dir, filepath.Join(dir, "missing.pem")))
	output, err := gputoll(t, "validate", file)
	require.NoError(t, err, output)
	for _, command := range []string{"run", "serve"} {
		output, err = gputoll(t, command, "--config", file)
		require.Error(t, err)
		assert.Regexp(t, "tls.ca_file: open .*missing.pem", output)
	}
}
