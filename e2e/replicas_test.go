//go:build integration

package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/alert"
	"github.com/gputoll/gputoll/costsvc/coverage/coveragetest"
	"github.com/gputoll/gputoll/costsvc/statement"
	"github.com/gputoll/gputoll/internal/testutil/servertest"
)

func startReplica(t *testing.T, settings string) *stack {
	t.Helper()
	s := prepareStack(t, setup{split: true, extra: settings})
	s.startService(t)
	return s
}

// itself is the stack whose metrics are the cost service's, and not a collector's.
func (s *stack) itself() *stack { return &stack{client: s.client} }

// awaitMore waits for a metric to pass what it is now.
func (s *stack) awaitMore(t *testing.T, metric string) {
	t.Helper()
	before := s.metrics(t).sum(metric)
	await(t, func() error { return unmetUnless(s.metrics(t).sum(metric) > before, metric+" has not risen") })
}

// awaitLeader waits until exactly one of two replicas leads.
func awaitLeader(t *testing.T, a, b *stack) (leader, follower *stack) {
	t.Helper()
	await(t, func() error {
		if a.itself().metrics(t).sum("gputoll_leader") == 0 {
			a, b = b, a
		}
		leading := [2]float64{a.itself().metrics(t).sum("gputoll_leader"), b.itself().metrics(t).sum("gputoll_leader")}
		return unmetUnless(leading == [2]float64{1, 0}, fmt.Sprint("gputoll_leader is ", leading))
	})
	return a, b
}

// watchedEngine has a backlog, and counts each replica's scrapes.
type watchedEngine struct {
	tokens  atomic.Int64
	scrapes map[string]*atomic.Int64
}

func (e *watchedEngine) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	replica, _, _ := r.BasicAuth()
	e.scrapes[replica].Add(1)
	fmt.Fprintln(w, coveragetest.Counters(int(e.tokens.Load()), 0)+"vllm:num_requests_waiting 9")
}

// alertLog stands in for Alertmanager. By an alert's labels, it has each start that it was told of, and each end.
type alertLog struct {
	mu     sync.Mutex
	events map[string][]string
}

const alertEnded = "ended"

func (l *alertLog) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var batch []struct {
		Labels           map[string]string
		StartsAt, EndsAt time.Time
	}
	if err := json.NewDecoder(r.Body).Decode(&batch); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, posted := range batch {
		labels, event := fmt.Sprint(posted.Labels), alertEnded
		if posted.EndsAt.After(time.Now()) {
			event = posted.StartsAt.UTC().String()
		}
		l.events[labels] = slices.Compact(append(l.events[labels], event))
	}
}

// about returns the events of all alerts that have a label, which is written name:value.
func (l *alertLog) about(label string) (events []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, labels := range slices.Sorted(maps.Keys(l.events)) {
		if strings.Contains(labels, label) {
			events = append(events, l.events[labels]...)
		}
	}
	return events
}

func (l *alertLog) await(t *testing.T, label string, firing bool) {
	t.Helper()
	await(t, func() error {
		events := l.about(label)
		return unmetUnless(len(events) > 0 && (events[len(events)-1] != alertEnded) == firing, fmt.Sprint(label, " has had ", events))
	})
}

// pair is two replicas with an engine and an Alertmanager.
type pair struct {
	servers  *servertest.Servers
	postgres string
	engine   *watchedEngine
	alerts   *alertLog
	a, b     member
}

type member struct {
	*stack
	scrapes *atomic.Int64
	statsd  string
}

// startPair returns once a leads.
func startPair(t *testing.T) *pair {
	t.Helper()
	p := &pair{
		servers: servertest.Start(t), alerts: &alertLog{events: map[string][]string{}},
		engine: &watchedEngine{scrapes: map[string]*atomic.Int64{"a": {}, "b": {}}},
	}
	storage := p.servers.Fresh(t)
	p.postgres = string(storage.Postgres)
	engine, alertmanager := httptest.NewServer(p.engine), httptest.NewServer(p.alerts)
	t.Cleanup(engine.Close)
	t.Cleanup(alertmanager.Close)
	join := func(name string) member {
		statsd := freeAddresses(t, 1)[0]
		return member{startReplica(t, testPool+fmt.Sprintf(`    metrics: ["http://%s:x@%s/metrics"]
scrape_interval: 300ms
alerts: {interval: 300ms, for: 0s, alertmanagers: [%q], statsd: %q}
`, name, engine.Listener.Addr(), alertmanager.URL, statsd)+storageKeys(storage)), p.engine.scrapes[name], statsd}
	}
	p.a = join("a")
	p.a.itself().awaitCounted(t, 1, "gputoll_leader")
	p.b = join("b")
	return p
}

// serveUnder has the engine serve 1,000 tokens while a replica leads, and requires that all so far count once.
func (p *pair) serveUnder(t *testing.T, leader member) {
	t.Helper()
	// A scrape begins only when the one before it is taken in.
	awaitRise(t, "the leader to scrape", leader.scrapes, leader.scrapes)
	before, total := leader.itself().metrics(t).sum("gputoll_engine_tokens_total"), p.engine.tokens.Add(1000)
	leader.itself().awaitCounted(t, before+1000, "gputoll_engine_tokens_total")
	await(t, func() error {
		answer, err := leader.client.Coverage(t.Context(), "", "")
		require.NoError(t, err)
		return unmetUnless(answer.Pools[0].EngineTokens == total, fmt.Sprintf("coverage has %d tokens of %d", answer.Pools[0].EngineTokens, total))
	})
}

// requireRoles requires that sums over both replicas are those of one.
func requireRoles(t *testing.T, leader, follower member) {
	t.Helper()
	scraped := follower.scrapes.Load()
	for metric, want := range map[string]float64{
		"gputoll_leader": 1, "gputoll_engine_requests_waiting": 9, "gputoll_pool_cost_per_hour": 10, "gputoll_currency_info": 1,
	} {
		leader.itself().awaitCounted(t, want, metric)
	}
	leader.itself().awaitFiringAbout(t, alert.QueueBacklog, `queue="engine"`)
	awaitRise(t, "the leader to scrape", leader.scrapes, leader.scrapes)
	require.Equal(t, scraped, follower.scrapes.Load())
	for line := range strings.Lines(string(follower.itself().metrics(t))) {
		if strings.HasPrefix(line, "gputoll_") {
			require.Regexp(t, `^gputoll_(leader 0|build_info|config_|ledger_|alertmanager_|langfuse_)`, line)
		}
	}
}

// backlogSince waits for the engine's backlog to fire.
func (m member) backlogSince(t *testing.T) (since string) {
	t.Helper()
	await(t, func() error {
		answer, err := m.client.Alerts(t.Context())
		require.NoError(t, err)
		for _, a := range answer.Alerts {
			if a.Labels.Queue == alert.QueueEngine && a.State == alert.Firing {
				since = a.Since.UTC().String()
			}
		}
		return unmetUnless(since != "", "no backlog fires")
	})
	return since
}

func TestServersLetOneReplicaLeadAtATime(t *testing.T) {
	t.Parallel()
	p := startPair(t)
	a, b := p.a, p.b
	p.serveUnder(t, a)
	requireRoles(t, a, b)
	since := a.backlogSince(t)
	require.Equal(t, since, b.backlogSince(t))

	for _, m := range []member{a, b} {
		m.hangUp(t, "The configuration is reloaded")
	}
	requireRoles(t, a, b)
	p.serveUnder(t, a)
	require.NotContains(t, b.service.output(), "This replica leads")

	// a loses the lease and lives on. It is paused so that b is the one to get it.
	servertest.ExecPostgres(t, p.postgres, `UPDATE gputoll.leases SET holder = 'test', expires = 'infinity' WHERE name = 'leader'`)
	awaitLine(t, a.service.output, "This replica cannot lead")
	require.NoError(t, a.service.cmd.Process.Signal(syscall.SIGSTOP))
	servertest.ExecPostgres(t, p.postgres, `DELETE FROM gputoll.leases WHERE name = 'leader'`)
	b.itself().awaitCounted(t, 1, "gputoll_leader")
	require.NoError(t, a.service.cmd.Process.Signal(syscall.SIGCONT))
	p.serveUnder(t, b)
	requireRoles(t, b, a)

	crashKill(t, b.service)
	p.serveUnder(t, a) // whose last reading is from before b's
	b.startService(t)
	requireRoles(t, a, b)

	a.service.stop(t)
	p.serveUnder(t, b)
	require.Equal(t, since, b.backlogSince(t))
	require.Equal(t, []string{since}, p.alerts.about("queue:engine"))
}

func TestServersCarryAFollowersAlertsAndClosings(t *testing.T) {
	t.Parallel()
	p := startPair(t)
	statsd, err := net.Dial("udp", p.b.statsd)
	require.NoError(t, err)
	defer statsd.Close()
	for _, depth := range []int{5000, 0} {
		_, err = fmt.Fprintf(statsd, "langfuse.queue.otel_ingestion.depth:%d|g|#type:waiting,shard:all", depth)
		require.NoError(t, err)
		p.alerts.await(t, "queue:langfuse", depth > 0)
		p.a.itself().awaitCounted(t, float64(min(depth, 1)), "gputoll_alert", `queue="langfuse"`)
	}

	var closed [6]*statement.Statement
	var closers sync.WaitGroup
	for i := range closed {
		closers.Go(func() {
			var err error
			closed[i], err = []member{p.a, p.b}[i%2].client.Close(t.Context(), pastMonth, fmt.Sprint("closer ", i), "a test")
			assert.NoError(t, err)
		})
	}
	closers.Wait()
	for _, other := range closed[1:] {
		require.Equal(t, closed[0], other)
	}
	assertSameAnswers(t, p.a.answers(t, pastMonth), p.b.answers(t, pastMonth))

	if p.servers.OwnPostgres == nil {
		t.Log("The environment names PostgreSQL, so there is no outage")
		return
	}
	p.alerts.await(t, "queue:engine", true)
	p.servers.OwnPostgres.Kill(t)
	p.a.itself().awaitCounted(t, 0, "gputoll_leader")
	p.alerts.await(t, "component:storage", true)
	for _, m := range []member{p.a, p.b} {
		for _, route := range []string{"/readyz", "/api/v1/alerts", "/api/v1/usage"} {
			await(t, func() error {
				_, answer := answerOf(t, "GET "+route, m.client.URL, "")
				assertNoCanary(t, answer, route)
				return unmetUnless(strings.Contains(answer, "storage.postgres: "), route+" answers "+answer)
			})
		}
	}
	p.servers.OwnPostgres.Start(t)
	p.alerts.await(t, "component:storage", false)
	awaitLeader(t, p.a.stack, p.b.stack)
	require.NotContains(t, p.alerts.about("queue:engine"), alertEnded)
	assertNoCanary(t, p.a.service.output()+p.b.service.output(), "the log")
}
