// Package coveragetest has engines in memory, with their DNS, for tests on fake time.
package coveragetest

import (
	"bufio"
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/coverage"
	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
	"github.com/gputoll/gputoll/costsvc/scrape"
	"github.com/gputoll/gputoll/costsvc/store/sqlite"
	"github.com/gputoll/gputoll/internal/config"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

// Pool is ledgertest.Pool, with the rig's engines as its replicas.
const Pool = ledgertest.Pool + "    metrics: [\"dns+http://vllm.test:8000/metrics\"]\n"

// The addresses of two engines. Nothing connects to them.
const (
	A = "192.0.2.1"
	B = "192.0.2.2"
)

// Counters is the answer of an engine that serves the model "m".
func Counters(input, output int) string {
	return fmt.Sprintf("vllm:prompt_tokens_total{model_name=\"m\"} %d\nvllm:generation_tokens_total{model_name=\"m\"} %d\n", input, output)
}

// Rig is a monitor on a real store.
type Rig struct {
	*coverage.Monitor
	Config   *config.Config
	Ledger   *ledger.Ledger
	Store    *sqlite.Store
	Registry *prometheus.Registry
	Log      strings.Builder
	// Answers are by address, and DNS lists them all. One in Failures fails instead.
	Answers  map[string]string
	Failures map[string]error
	// DNSFailure makes lookups fail.
	DNSFailure error

	t *testing.T
}

// New moves the clock of a synctest bubble to a time, and returns a rig that has not scraped yet.
func New(t *testing.T, at, configuration string) *Rig {
	t.Helper()
	time.Sleep(time.Until(ledgertest.At(t, at)))
	r := &Rig{t: t, Config: ledgertest.Config(t, configuration), Answers: map[string]string{}, Failures: map[string]error{}}
	r.Ledger, r.Store = ledgertest.Open(t, t.TempDir())
	r.Restart()
	return r
}

// Restart replaces the monitor with one that has only the store.
func (r *Rig) Restart() {
	settings := r.Config.CoverageSettings()
	settings.Client, r.Registry = scrape.NewClient(scrape.Options{Resolver: r, Dial: r.dial}), prometheus.NewRegistry()
	r.Monitor = coverage.NewMonitor(r.Ledger, r.Store, settings, slog.New(slog.NewTextHandler(&r.Log, nil)), r.Registry)
}

// Tick scrapes, and lets a scrape interval pass, n times.
func (r *Rig) Tick(n int) {
	r.t.Helper()
	for range n {
		require.NoError(r.t, r.Scrape(r.t.Context()))
		time.Sleep(r.Config.ScrapeInterval)
	}
}

// Record books n of ledgertest.Call.
func (r *Rig) Record(n int, end time.Time) {
	r.t.Helper()
	var calls []*sighting.Sighting
	for range n {
		calls = append(calls, ledgertest.Call("search", end))
	}
	require.NoError(r.t, r.Ledger.Record(r.t.Context(), calls))
}

// LookupNetIP implements scrape.Resolver.
func (r *Rig) LookupNetIP(context.Context, string, string) (ips []netip.Addr, err error) {
	if r.DNSFailure != nil {
		return nil, r.DNSFailure
	}
	for address := range r.Answers {
		ips = append(ips, netip.MustParseAddr(address))
	}
	return ips, nil
}

func (r *Rig) dial(_ context.Context, _, address string) (net.Conn, error) {
	host, _, _ := net.SplitHostPort(address)
	if err := r.Failures[host]; err != nil {
		return nil, err
	}
	answer := r.Answers[host]
	client, server := net.Pipe()
	go func() {
		defer server.Close()
		if _, err := http.ReadRequest(bufio.NewReader(server)); err == nil {
			fmt.Fprintf(server, "HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s", len(answer), answer)
		}
	}()
	return client, nil
}
