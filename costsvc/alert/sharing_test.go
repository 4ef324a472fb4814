package alert_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/alert"
	"github.com/gputoll/gputoll/costsvc/coverage"
	"github.com/gputoll/gputoll/costsvc/internal/notify"
	"github.com/gputoll/gputoll/costsvc/scrape"
)

// fleet is what replicas share: a store, an engine, a collector and an Alertmanager.
type fleet struct {
	t                      *testing.T
	waiting, queued, drops atomic.Int64

	mu    sync.Mutex
	saved map[string]alert.Saved
	// history has what Alertmanager would notify of, by alert. tellers are the replicas that have posted.
	history map[string][]string
	tellers map[string]bool
	// hook is a webhook beside the Alertmanager.
	hook webhook
}

const (
	fired, resolved = "fired", "resolved"

	engineBacklog, exporterBacklog = "QueueBacklog engine", "QueueBacklog exporter langfuse"
	dropped, onReplica, noStore    = "DataDropped", "TargetDown own", "CheckFailing storage"
)

func withFleet(t *testing.T, test func(f *fleet, leader, follower *replica)) {
	synctest.Test(t, func(t *testing.T) {
		f := &fleet{t: t, saved: map[string]alert.Saved{}, history: map[string][]string{}, tellers: map[string]bool{}}
		test(f, f.start("a", true), f.start("b", false))
	})
}

func (f *fleet) expect(want map[string][]string) {
	f.t.Helper()
	f.mu.Lock()
	defer f.mu.Unlock()
	require.Equal(f.t, want, f.history)
}

func (f *fleet) collector(context.Context) []scrape.Result {
	metrics, err := scrape.Parse(strings.NewReader(fmt.Sprintf(
		"otelcol_exporter_queue_size{exporter=\"langfuse\"} %d\notelcol_llm_storage_damaged_records %d\n", f.queued.Load(), f.drops.Load())))
	return []scrape.Result{{Address: "collector", Metrics: metrics, Err: err}}
}

// replica is also its own link to the store and to Alertmanager.
type replica struct {
	*fleet
	name       string
	engine     *alert.Engine
	sharer     *alert.Sharer
	pusher     *alert.Pusher
	cut, wrong atomic.Bool
	leadsSince time.Time
	stop       func()
}

func (f *fleet) start(name string, leader bool) *replica {
	r := &replica{fleet: f, name: name, stop: func() {}}
	own := alert.Check{Name: "own", Local: true, Run: func(_ context.Context, _ time.Time, found *alert.Findings) error {
		if r.wrong.Load() {
			found.Raise(alert.TargetDown, alert.Labels{Component: "own"}, alert.Warning, "summary", "fix")
		}
		return nil
	}}
	r.engine = alert.NewEngine(alert.Settings{Interval: interval}, quiet, own, alert.Reachable(r.ping),
		alert.Replicas(r.snapshot, 5), alert.Collectors("collectors", f.collector, window))
	r.sharer = alert.NewSharer(r.engine, r, name)
	r.pusher = alert.NewPusher(r.engine, nil, &http.Client{Transport: r}, prometheus.NewRegistry())
	r.pusher.SetReceivers(slices.Concat(notify.Receivers(notify.Alertmanager, "http://alertmanager"), notify.Receivers(notify.Webhook, "http://hook/key")), r.sharer)
	f.t.Cleanup(func() { r.stop() })
	r.become(leader)
	return r
}

// become changes the role as the service does.
func (r *replica) become(leader bool) {
	r.stop()
	ctx, cancel := context.WithCancel(r.t.Context())
	var running sync.WaitGroup
	r.leadsSince, r.stop = time.Now(), func() { cancel(); running.Wait() }
	running.Go(func() { r.sharer.Run(ctx, leader) })
	running.Go(func() { r.pusher.Run(ctx) })
	pass(1300 * time.Millisecond) // replicas do not tick together
}

// snapshot is empty until a new leader's first scrape, which is slow.
func (r *replica) snapshot() []coverage.PoolState {
	if time.Since(r.leadsSince) < 10*time.Second {
		return nil
	}
	return []coverage.PoolState{{Replicas: []coverage.ReplicaState{{Waiting: new(float64(r.waiting.Load()))}}}}
}

func (r *replica) ping(context.Context) error {
	if r.cut.Load() {
		return errors.New("no route to the database")
	}
	return nil
}

func (r *replica) SaveAlerts(ctx context.Context, saved alert.Saved) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	err := r.ping(ctx)
	if err == nil {
		r.saved[saved.Owner] = saved
	}
	return err
}

func (r *replica) SavedAlerts(ctx context.Context) ([]alert.Saved, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Values(r.saved)), r.ping(ctx)
}

func (r *replica) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Host == "hook" {
		return r.hook.receive(request)
	}
	var batch []struct {
		Labels map[string]string
		EndsAt time.Time
	}
	err := json.NewDecoder(request.Body).Decode(&batch)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tellers[r.name] = true
	for _, posted := range batch {
		name := strings.Join(strings.Fields(posted.Labels["alertname"]+" "+posted.Labels["queue"]+" "+posted.Labels["component"]), " ")
		event := resolved
		if posted.EndsAt.After(time.Now()) {
			event = fired
		}
		r.history[name] = slices.Compact(append(r.history[name], event))
	}
	return httptest.NewRecorder().Result(), err
}

func (r *replica) since() map[alert.ID]int64 {
	since := make(map[alert.ID]int64)
	for _, a := range r.engine.Alerts() {
		since[a.ID] = a.Since.UnixNano()
	}
	return since
}

func TestOnlyTheLeaderTellsOfEveryReplicasAlerts(t *testing.T) {
	withFleet(t, func(f *fleet, leader, follower *replica) {
		f.waiting.Store(9)
		follower.wrong.Store(true)
		pass(time.Hour)
		f.expect(map[string][]string{engineBacklog: {fired}, onReplica: {fired}})
		require.Len(t, leader.since(), 2)
		require.Equal(t, leader.since(), follower.since())
		require.Equal(t, 2, strings.Count(exposed(t, leader.engine), "gputoll_alert{"))
		require.Empty(t, exposed(t, follower.engine))

		follower.stop()
		pass(2 * time.Minute)
		f.expect(map[string][]string{engineBacklog: {fired}, onReplica: {fired, resolved}})
		require.Equal(t, map[string]bool{"a": true}, f.tellers)
	})
}

func TestANewLeaderResolvesNothingThatItCannotSeeYet(t *testing.T) {
	for name, successor := range map[string]func(*fleet, *replica) *replica{
		"a takeover": func(_ *fleet, follower *replica) *replica { follower.become(true); return follower },
		"a restart":  func(f *fleet, _ *replica) *replica { return f.start("a", true) },
	} {
		t.Run(name, func(t *testing.T) {
			withFleet(t, func(f *fleet, leader, follower *replica) {
				f.waiting.Store(9)
				f.queued.Store(1000)
				f.drops.Store(1)
				pass(time.Minute)
				before := leader.since()
				require.Len(t, before, 3)

				leader.stop()
				pass(10 * time.Second)
				leader = successor(f, follower)
				pass(window / 2)
				require.Equal(t, before, leader.since())
				f.expect(map[string][]string{engineBacklog: {fired}, exporterBacklog: {fired}, dropped: {fired}})

				f.waiting.Store(0)
				f.queued.Store(0)
				pass(window)
				f.expect(map[string][]string{engineBacklog: {fired, resolved}, exporterBacklog: {fired, resolved}, dropped: {fired, resolved}})
			})
		})
	}
}

func TestASecondTermDoesNotReportTheLossesOfAnothersAgain(t *testing.T) {
	withFleet(t, func(f *fleet, first, second *replica) {
		first.become(false)
		second.become(true)
		f.drops.Store(1)
		pass(time.Hour)
		second.become(false)
		first.become(true)
		pass(time.Hour)
		f.expect(map[string][]string{dropped: {fired, resolved}})
	})
}

func TestAnOutageOfTheStoreIsToldOfOnceAndEndsNoOtherAlert(t *testing.T) {
	// The replicas come back at every point of their rounds, and not together.
	for offset := time.Duration(0); offset < interval; offset += time.Second {
		for _, apart := range []time.Duration{0, 4 * time.Second} {
			withFleet(t, func(f *fleet, a, b *replica) {
				f.waiting.Store(9)
				b.wrong.Store(true)
				pass(time.Minute)
				a.cut.Store(true)
				b.cut.Store(true)
				pass(8 * time.Second)
				a.become(false)
				pass(10*time.Minute + offset)
				f.expect(map[string][]string{engineBacklog: {fired}, onReplica: {fired}, noStore: {fired}})

				a.cut.Store(false)
				a.become(true)
				pass(apart)
				b.cut.Store(false)
				pass(2 * time.Minute)
				f.expect(map[string][]string{engineBacklog: {fired}, onReplica: {fired}, noStore: {fired, resolved}})

				b.wrong.Store(false)
				pass(2 * time.Minute)
				f.expect(map[string][]string{engineBacklog: {fired}, onReplica: {fired, resolved}, noStore: {fired, resolved}})
			})
		}
	}
}

func TestAReplicaThatIsLateBackFromAnOutageKeepsItsAlerts(t *testing.T) {
	withFleet(t, func(f *fleet, leader, follower *replica) {
		follower.wrong.Store(true)
		pass(time.Minute)
		leader.cut.Store(true)
		follower.cut.Store(true)
		pass(10 * time.Minute)
		leader.cut.Store(false)
		pass(50 * time.Second)
		expect(f.t, leader.engine, onReplica)
	})
}

func TestAFollowerThatIsCutOffSpeaksForItself(t *testing.T) {
	withFleet(t, func(f *fleet, _, follower *replica) {
		follower.cut.Store(true)
		pass(10 * time.Minute)
		f.expect(map[string][]string{noStore: {fired}})
		require.Contains(t, exposed(t, follower.engine), `component="storage"`)
		follower.cut.Store(false)
		pass(time.Minute)
		f.expect(map[string][]string{noStore: {fired, resolved}})
	})
}

func TestAlertsAreForgottenAfterALongStop(t *testing.T) {
	withFleet(t, func(f *fleet, leader, follower *replica) {
		f.drops.Store(1)
		pass(time.Minute)
		require.Len(t, leader.since(), 1)
		leader.stop()
		follower.stop()
		pass(alert.Remembered + time.Second)
		require.Empty(t, f.start("a", true).since())
	})
}
