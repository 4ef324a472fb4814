//go:build live

package e2e

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/api"
	"github.com/gputoll/gputoll/internal/standin/langfusetest"
	"github.com/gputoll/gputoll/internal/transport/replay"
)

// loopbackRelease runs one pod of each workload as a process, with each of its ports moved to a free one on loopback.
type loopbackRelease struct {
	release
	client *http.Client
	// addresses are by workload, then by the port's name.
	addresses map[string]map[string]string
}

func startRelease(t *testing.T, r release) loopbackRelease {
	t.Helper()
	l := loopbackRelease{r, &http.Client{Transport: &http.Transport{TLSClientConfig: r.ca.ClientConfig()}}, make(map[string]map[string]string)}
	var services []string
	free := freeAddresses(t, 4*len(r.workloads()))
	for name, workload := range r.workloads() {
		l.addresses[name] = make(map[string]string)
		for _, port := range workload.main().Ports {
			l.addresses[name][port.Name], free = free[0], free[1:]
			for _, service := range []string{name, name + "-headless"} {
				services = append(services, fmt.Sprintf("%s.llm.svc:%d", service, port.Port), l.addresses[name][port.Name])
			}
		}
	}
	for name, workload := range r.workloads() {
		var listeners []string
		for _, port := range workload.main().Ports {
			address := l.addresses[name][port.Name]
			_, number, _ := net.SplitHostPort(address)
			listeners = append(listeners, fmt.Sprint("0.0.0.0:", port.Port), address, fmt.Sprint("port: ", port.Port), "port: "+number)
		}
		c := r.container(t, workload)
		// The servers have tests of their own. Here the ledger is embedded.
		file := c.flag("--config")
		c.files[file] = regexp.MustCompile(`(?m)^storage:\n( .*\n)+`).ReplaceAllString(c.files[file], "")
		c = c.unpack(t, append(append(listeners, services...), "0.0.0.0", "127.0.0.1")...)
		start(t, filepath.Join(binDir, c.command[0]), c.env, c.command[1:]...)
	}
	return l
}

func (l loopbackRelease) at(workload, scheme, port, token string) *api.Client {
	return &api.Client{URL: strings.ToLower(scheme) + "://" + l.addresses[workload][port], Token: token, HTTP: l.client}
}

// awaitProbes asks as the kubelet would, and then as Prometheus would.
func (l loopbackRelease) awaitProbes(t *testing.T) {
	t.Helper()
	for name, workload := range l.workloads() {
		for _, probe := range []kubeProbe{workload.main().Startup, workload.main().Live, workload.main().Ready} {
			await(t, func() error {
				_, err := l.at(name, probe.Get.Scheme, probe.Get.Port, "").Do(t.Context(), http.MethodGet, probe.Get.Path, nil)
				return err
			})
		}
		endpoint := l.all("ServiceMonitor")[name].Spec.Endpoints[0]
		token := endpoint.Authorization.Credentials
		scrape, err := l.at(name, cmp.Or(endpoint.Scheme, "http"), endpoint.Port, l.existing[token.Name][token.Key]).Do(t.Context(), http.MethodGet, "/metrics", nil)
		require.NoError(t, err)
		assert.Regexp(t, `(?m)^(otelcol_exporter_queue_size|gputoll_build_info)\{`, string(scrape), name)
	}
}

func TestChartsPodsMeterAndTraceOnLoopback(t *testing.T) {
	t.Parallel()
	for mode, intake := range map[string]string{"small": "gputoll", "fleet": "gputoll-main-edge"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			langfuse := langfusetest.New(
				langfusetest.Project{PublicKey: publicKey, SecretKey: secretKey}, langfusetest.Project{PublicKey: "pk-search", SecretKey: "hidden-search"})
			t.Cleanup(langfuse.Close)
			l := startRelease(t, renderChart(t, tlsValues, monitoringValues, tunedValues,
				"trace: {config: {extensions: {llm_edges: {timeout: 10s}}}}", // how long it waits for edges after a start
				fmt.Sprintf("{mode: %s, config: {langfuse: {host: %q}, alerts: {alertmanagers: [], statsd: ''}}}", mode, langfuse.URL)))
			l.awaitProbes(t)

			send := func(token string, r request) error {
				return replay.Sender{URL: l.at(intake, "https", "otlp-http", "").URL + "/v1/traces", Token: token, HTTP: l.client}.Send(t.Context(), r.traces())
			}
			require.ErrorContains(t, send("hidden-read", newRequest(9, "a", time.Second)), "401")
			require.NoError(t, send("hidden-ingest", newRequest(1, "healthy", 80*time.Second)))
			require.NoError(t, send("hidden-ingest", newRequest(2, "slow", 100*time.Second)))
			require.NoError(t, send("hidden-more", newRequest(3, "team search", time.Second)))

			await(t, func() error {
				usage, err := l.at("gputoll", "https", "http", "hidden-read").Usage(t.Context(), "", "", "model")
				if err != nil {
					return err
				}
				return unmetUnless(len(usage.Rows) == 1 && usage.Rows[0].Cost.String() == "0.0021", "the ledger lacks requests")
			})
			await(t, func() error { return unmetUnless(len(langfuse.Observations()) >= 6, "Langfuse lacks spans") })
			var generations []string
			for _, o := range langfuse.Observations() {
				if o.Type == "GENERATION" {
					generations = append(generations, o.Project+"/"+o.Metadata["team"]+"/"+o.Input)
				}
			}
			assert.ElementsMatch(t, []string{publicKey + "/slow/PROMPT of slow", "pk-search/team search/"}, generations)
		})
	}
}
