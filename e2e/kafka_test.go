package e2e

import (
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/gputoll/gputoll/internal/testutil/spantest"
)

var kafkaDomains = []string{"north", "east", "south", "west"}

// startBroker returns the address of kfake, or of the plaintext broker that GPUTOLL_TEST_KAFKA names, which is never stopped.
func startBroker(t *testing.T) (address string, goAway func(time.Duration)) {
	t.Helper()
	if address = os.Getenv("GPUTOLL_TEST_KAFKA"); address != "" {
		return address, func(time.Duration) {}
	}
	address = freeAddresses(t, 1)[0]
	_, text, err := net.SplitHostPort(address)
	require.NoError(t, err)
	port, err := strconv.Atoi(text)
	require.NoError(t, err)
	options := []kfake.Opt{kfake.Ports(port), kfake.DataDir(t.TempDir())}
	cluster, err := kfake.NewCluster(options...)
	require.NoError(t, err)
	t.Cleanup(func() { cluster.Close() })
	return address, func(outage time.Duration) {
		cluster.Close()
		time.Sleep(outage)
		restarted, err := kfake.NewCluster(options...)
		require.NoError(t, err)
		cluster = restarted
	}
}

// traceGroup is the trace collectors that are running.
type traceGroup []*exampleCollector

// awaitOwners returns once each domain has one owner that has delivered all that was due at the time, and
// no collector has two more than another. It sorts the group by the number of domains, most first.
func (g traceGroup) awaitOwners(t *testing.T, since time.Time) {
	t.Helper()
	await(t, func() error {
		owned, owners := make(map[*exampleCollector]int), make(map[string]int)
		for _, c := range g {
			now, m := time.Now(), c.metrics(t)
			for _, domain := range kafkaDomains {
				if !strings.Contains(string(m), fmt.Sprintf("otelcol_llm_kafka_lag{domain=%q", domain)) {
					continue
				}
				if lag := m.sum("otelcol_llm_kafka_lag", domain); now.Unix()-int64(lag) <= since.Unix() {
					return fmt.Errorf("%s lags by %v s", domain, lag)
				}
				owned[c]++
				owners[domain]++
			}
		}
		slices.SortFunc(g, func(a, b *exampleCollector) int { return owned[b] - owned[a] })
		if !slices.Equal(slices.Collect(maps.Values(owners)), []int{1, 1, 1, 1}) || owned[g[0]]-owned[g[len(g)-1]] > 1 {
			return fmt.Errorf("the domains have %v owners, and the collectors %v domains", owners, slices.Collect(maps.Values(owned)))
		}
		return nil
	})
}

func TestTraceCollectorsOnKafkaTakeOverFromEachOther(t *testing.T) {
	t.Parallel()
	broker, brokerGoesAway := startBroker(t)
	s := newCrashStack(t, true).stack
	s.baseline, s.extra = "0", testPool
	s.startService(t)
	env := []string{
		"KAFKA_BROKERS=" + broker, "KAFKA_PLAINTEXT=true", "GPUTOLL_URL=" + s.client.URL,
		"BASELINE=0", "LANGFUSE_HOST=" + s.langfuse.URL, "LANGFUSE_PUBLIC_KEY=" + publicKey, "LANGFUSE_SECRET_KEY=" + secretKey,
	}
	run := "gputoll-test-" + rand.Text()[:8]
	newEdge := func(retry string) *exampleCollector {
		edge := newExampleCollector(t, "kafka-edge", env,
			fmt.Sprintf("exporters::llm_kafka: {topic_prefix: %s., domains: [%s], retry_on_failure: {%s}}", run, strings.Join(kafkaDomains, ","), retry))
		edge.launch(t)
		return edge
	}
	// Each has a new, empty disk.
	newTracer := func() *exampleCollector {
		tracer := newExampleCollector(t, "kafka-trace", env, "processors::llm_correlate::grace: 2s",
			fmt.Sprintf("receivers::llm_kafka: {topic_prefix: %s., group: %[1]s, session_timeout: 6s}", run))
		tracer.launch(t)
		return tracer
	}
	// After the outage, the second edge comes back more than a grace later than the first.
	edges := []*exampleCollector{newEdge("max_interval: 200ms"), newEdge("initial_interval: 4s, max_interval: 4s, randomization_factor: 0")}
	group := traceGroup{newTracer(), newTracer(), newTracer()}
	finish := startLoad(t, func(r request) []delivery {
		n := r.call.Trace
		parts := []delivery{{edges[n/8%2].stack, []spantest.Span{r.auth}}, {edges[n/4%2].stack, []spantest.Span{r.call}}, {edges[1-n/4%2].stack, []spantest.Span{r.engine}}}
		for _, part := range parts {
			resource := spantest.Attrs{"gputoll.domain": kafkaDomains[n%4]}
			maps.Copy(resource, part.spans[0].Resource)
			part.spans[0].Resource = resource
		}
		return parts
	})
	group.awaitOwners(t, time.Now())

	kill := func(meanwhile func()) {
		group[0].awaitSome(t, "otelcol_llm_correlate_held_spans")
		group[0].collector.kill()
		killed := time.Now()
		meanwhile()
		group = group[1:]
		group.awaitOwners(t, killed)
		t.Logf("%s after the kill, the other collectors had delivered all that was due by then", time.Since(killed).Round(100*time.Millisecond))
		assert.Less(t, time.Since(killed), 30*time.Second)
	}
	// The first owner dies with spans that it has released and Langfuse has not taken.
	s.langfuse.Fail(10_000, http.StatusServiceUnavailable)
	await(t, func() error {
		if group[0].metrics(t).sum("otelcol_langfuse_responses", "server_error") == 0 {
			return errors.New("nothing has been refused yet")
		}
		return nil
	})
	kill(s.langfuse.Recover)

	group = append(group, newTracer())
	group.awaitOwners(t, time.Now().Add(-2*time.Second))
	group[0].collector.stop(t)
	group[0] = newTracer()
	group.awaitOwners(t, time.Now().Add(-2*time.Second))

	repeats := func() (repeated, spans int) {
		all, distinct := s.langfuse.Observations(), make(map[string]bool)
		for _, o := range all {
			distinct[o.ID] = true
		}
		return len(all) - len(distinct), len(distinct)
	}
	repeated, spans := repeats()
	assert.Less(t, repeated, spans/10, "a replay is not exported")

	brokerGoesAway(6 * time.Second)
	group.awaitOwners(t, time.Now())
	kill(func() {})

	requests := finish()
	for _, edge := range edges {
		edge.drain(t)
	}
	group.awaitOwners(t, time.Now().Add(2*time.Second))
	s.assertCallsAreWhole(t, requests)
	// The last owner dies while it catches up: two domains, 16 releases in flight, and in each 0.4 s of up to 60 kept spans a second.
	const inFlight = 2 * 16 * 24
	repeated, spans = repeats()
	assert.Less(t, repeated, spans/10+inFlight)
}

func TestGputollLinksNoKafkaClient(t *testing.T) {
	t.Parallel()
	modules, err := exec.CommandContext(t.Context(), "go", "version", "-m", binDir+"/gputoll").Output()
	require.NoError(t, err)
	require.Contains(t, string(modules), "go.opentelemetry.io/collector")
	assert.NotContains(t, string(modules), "franz-go")
}
