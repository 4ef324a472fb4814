package e2e

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/gputoll/gputoll/costsvc/api"
	"github.com/gputoll/gputoll/internal/disk/deadletter"
	"github.com/gputoll/gputoll/internal/testutil/tlstest"
	"github.com/gputoll/gputoll/internal/transport/outbound"
)

// site is gputoll run on a configuration that names its own backends and certificates, which a stack's cannot.
type site struct {
	dataDir, configFile          string
	httpAddr, otlpHTTP, otlpGRPC string
	env                          []string
	client                       *api.Client
	service                      *process
}

// startSite logs at debug. Unless secure is nil, the test's own client speaks TLS with it.
func startSite(t *testing.T, secure *tls.Config, env []string, settings string) *site {
	t.Helper()
	addresses := freeAddresses(t, 3)
	s := &site{dataDir: t.TempDir(), httpAddr: addresses[0], otlpHTTP: addresses[1], otlpGRPC: addresses[2], env: env}
	s.configFile = writeFile(t, "gputoll.yaml", fmt.Sprintf("data_dir: %q\nlog_level: debug\nlisten: {http: %q, otlp_http: %q, otlp_grpc: %q}\n%s",
		s.dataDir, s.httpAddr, s.otlpHTTP, s.otlpGRPC, settings))
	s.client = &api.Client{URL: "http://" + s.httpAddr}
	if secure != nil {
		s.client = &api.Client{URL: "https://" + s.httpAddr, HTTP: &http.Client{Transport: outbound.Transport(secure)}}
	}
	s.service = start(t, filepath.Join(binDir, "gputoll"), env, "run", "--config", s.configFile)
	await(t, func() error { _, err := s.client.Do(t.Context(), http.MethodGet, "/readyz", nil); return err })
	return s
}

func gputollWith(t *testing.T, env []string, args ...string) (string, error) {
	t.Helper()
	p := start(t, filepath.Join(binDir, "gputoll"), env, args...)
	err := p.cmd.Wait()
	return p.output(), err
}

// command returns all that a command printed, whether or not it failed.
func (s *site) command(t *testing.T, args ...string) string {
	t.Helper()
	output, _ := gputollWith(t, s.env, append(args, "--config", s.configFile)...)
	return output
}

// awaitLine waits for a line that holds all the parts.
func awaitLine(t *testing.T, text func() string, parts ...string) {
	t.Helper()
	await(t, func() error {
	lines:
		for line := range strings.Lines(text()) {
			for _, part := range parts {
				if !strings.Contains(line, part) {
					continue lines
				}
			}
			return nil
		}
		return fmt.Errorf("no line holds %q", parts)
	})
}

// everyBackend configures one backend of each kind, each under a path of its own. The environment is that of backendEnv.
const everyBackend = testPool + `    metrics: ["${env:BACKEND}/engine${env:QUERY}", "dns+${env:BACKEND}/discovered${env:QUERY}"]
scrape_interval: 200ms
sampling: {baseline: 1}
correlate: {grace: 100ms}
langfuse: {host: "${env:LANGFUSE}/langfuse", public_url: "${env:BACKEND}${env:QUERY}", public_key: pk, secret_key: "${env:KEY}-langfuse"}
litellm:
  url: ${env:BACKEND}/litellm
  key: ${env:KEY}-litellm
  metrics: ${env:BACKEND}/gateway${env:QUERY}
  database: ${env:DATABASE}
alerts:
  interval: 100ms
  for: 0s
  external_url: ${env:BACKEND}
  alertmanagers: ${env:BACKEND}/alertmanager
  collectors: ["${env:BACKEND}/collector${env:QUERY}", "${env:BACKEND}/broken"]
`

// scrapedPaths are the targets of everyBackend, but for the one that makes an alert fire.
var scrapedPaths = []string{"/engine", "/discovered", "/gateway", "/collector"}

// backendEnv starts the backends, with a certificate for the name localhost alone. It puts secret wherever an address can hold one.
func backendEnv(t *testing.T, ca, clients *tlstest.CA, secret string, handler http.HandlerFunc) (env []string, backend string) {
	t.Helper()
	secure := ca.Issue(t, "localhost").ServerConfig(clients)
	host := strings.Replace(tlstest.Serve(t, secure, handler), "https://127.0.0.1", "localhost", 1)
	backend = "https://" + secret + "-user:" + secret + "-password@" + host
	return []string{
		"BACKEND=" + backend, "LANGFUSE=https://" + host, "QUERY=?key=" + secret, "KEY=" + secret, "LITELLM_MASTER_KEY=" + secret + "-master",
		"DATABASE=postgres://gputoll:" + secret + "@localhost:" + refusingPostgres(t, secure) + "/litellm?sslmode=verify-full",
	}, backend
}

// postgresRefusal can only be heard through a completed handshake.
const postgresRefusal = "password authentication failed"

// refusingPostgres returns the port of a server that speaks PostgreSQL's protocol up to the end of TLS, and then admits nobody.
func refusingPostgres(t *testing.T, secure *tls.Config) (port string) {
	t.Helper()
	socket, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	refuse := func(plain net.Conn) {
		defer plain.Close()
		// A step that fails makes the later ones fail, and the client reports it.
		_, _ = pgproto3.NewBackend(plain, plain).ReceiveStartupMessage()
		_, _ = plain.Write([]byte("S"))
		conn := tls.Server(plain, secure)
		server := pgproto3.NewBackend(conn, conn)
		_, _ = server.ReceiveStartupMessage()
		server.Send(&pgproto3.ErrorResponse{Severity: "FATAL", Code: "28P01", Message: postgresRefusal})
		_ = server.Flush()
	}
	go func() {
		for conn, err := socket.Accept(); err == nil; conn, err = socket.Accept() {
			go refuse(conn)
		}
	}()
	_, port, err = net.SplitHostPort(socket.Addr().String())
	require.NoError(t, err)
	return port
}

// replayDeadLetter has the command send one letter for the project of everyBackend.
func (s *site) replayDeadLetter(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	store, err := deadletter.Open(dir, 1<<20)
	require.NoError(t, err)
	_, err = store.Put(deadletter.Letter{Envelope: deadletter.Envelope{PublicKey: "pk"}})
	require.NoError(t, err)
	return s.command(t, "dead-letters", "replay", "--dir", dir)
}

// replayRequest has the command send the nth request.
func (s *site) replayRequest(t *testing.T, n uint64, args ...string) string {
	t.Helper()
	line, err := new(ptrace.JSONMarshaler).MarshalTraces(newRequest(n, "a", time.Second).traces())
	require.NoError(t, err)
	return s.command(t, append([]string{"replay", writeFile(t, "traces.jsonl", string(line))}, args...)...)
}

func (s *site) importSpendLogs(t *testing.T, args ...string) string {
	t.Helper()
	return s.command(t, append([]string{"import", "litellm", "--since", time.Now().AddDate(0, 0, -1).Format(time.DateOnly)}, args...)...)
}

// awaitScrapesFail waits for an alert about each target that gives the reason.
func (s *site) awaitScrapesFail(t *testing.T, reason string) {
	t.Helper()
	for _, path := range scrapedPaths {
		awaitLine(t, func() string { return s.command(t, "alerts") }, path+" cannot be scraped", reason)
	}
}
