//go:build integration

package e2e

import (
	"context"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gputoll/gputoll/costsvc/api"
	"github.com/gputoll/gputoll/internal/model/sighting"
	"github.com/gputoll/gputoll/internal/testutil/servertest"
	"github.com/gputoll/gputoll/internal/testutil/spantest"
)

// outcomes count the calls that succeeded and failed.
type outcomes struct{ good, bad atomic.Int64 }

func (o *outcomes) count(good bool) {
	if good {
		o.good.Add(1)
	} else {
		o.bad.Add(1)
	}
}

// awaitRise waits for each counter to pass what it is now.
func awaitRise(t *testing.T, what string, counters ...*atomic.Int64) {
	t.Helper()
	for _, counter := range counters {
		before := counter.Load()
		await(t, func() error { return unmetUnless(counter.Load() > before, "still waiting for "+what) })
	}
}

// balance takes the replicas in turn, dead or alive, and counts the batches of sightings.
func balance(t *testing.T, replicas []*stack, batches *outcomes) (url string) {
	var turn atomic.Int64
	count := func(r *http.Request, stored bool) {
		if r.URL.Path == sighting.Route {
			batches.count(stored)
		}
	}
	server := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host = "http", replicas[int(turn.Add(1))%len(replicas)].httpAddr
		},
		ModifyResponse: func(r *http.Response) error { count(r.Request, r.StatusCode == http.StatusNoContent); return nil },
		ErrorHandler: func(w http.ResponseWriter, r *http.Request, _ error) {
			count(r, false)
			w.WriteHeader(http.StatusBadGateway)
		},
	})
	t.Cleanup(server.Close)
	return server.URL
}

// keepAsking asks for the usage until the test ends. No answer may have more requests than were sent.
func (s *stack) keepAsking(t *testing.T, sent *atomic.Int64, queries *outcomes) {
	var asking sync.WaitGroup
	t.Cleanup(asking.Wait)
	asking.Go(func() {
		pace := time.NewTicker(250 * time.Millisecond)
		defer pace.Stop()
		for ; t.Context().Err() == nil; <-pace.C {
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			usage, err := s.client.Usage(ctx, "", "", "pool")
			cancel()
			if queries.count(err == nil); err != nil {
				assert.NotContains(t, err.Error(), servertest.Password)
				continue
			}
			var requests int64
			for _, row := range usage.Rows {
				requests += row.Requests
			}
			assert.LessOrEqual(t, requests, sent.Load())
		}
	})
}

type restartable interface {
	Kill(t testing.TB)
	Start(t testing.TB)
}

func TestServersAndAReplicaCrashUnderLoadAndTheLedgerIsExact(t *testing.T) {
	t.Parallel()
	servers := servertest.Start(t)
	settings := testPool + storageKeys(servers.Fresh(t))
	replicas := []*stack{startReplica(t, settings), startReplica(t, settings)}
	var batches, queries outcomes
	var sent atomic.Int64
	balancer := &api.Client{URL: balance(t, replicas, &batches)}
	var collectors []*stack
	for _, replica := range replicas {
		replica.keepAsking(t, &sent, &queries)
		collector := prepareStack(t, setup{split: true, baseline: "0"})
		collector.client = balancer
		collector.startCollector(t)
		collectors = append(collectors, collector)
	}
	finish := startLoad(t, func(r request) (parts []delivery) {
		sent.Add(1)
		random := rand.New(rand.NewPCG(*crashSeed, r.call.Trace))
		for _, span := range []spantest.Span{r.auth, r.call, r.engine} {
			parts = append(parts, delivery{collectors[random.IntN(2)], []spantest.Span{span}})
		}
		random.Shuffle(len(parts), func(i, j int) { parts[i], parts[j] = parts[j], parts[i] })
		return parts
	})
	awaitFlow := func() {
		t.Helper()
		awaitRise(t, "usage to be sent, stored and read", &sent, &batches.good, &queries.good)
	}

	awaitFlow()
	leader, follower := awaitLeader(t, replicas[0], replicas[1])
	crashKill(t, leader.service)
	awaitRise(t, "the dead replica to be missed", &batches.bad, &batches.good)
	follower.itself().awaitCounted(t, 1, "gputoll_leader")
	leader.startService(t)
	leader.itself().awaitMore(t, "gputoll_ledger_sightings_total")
	awaitFlow()

	restart := func(name string, own bool, server restartable, meanwhile ...*atomic.Int64) {
		if !own {
			t.Logf("The environment names %s, so it is not restarted", name)
			return
		}
		server.Kill(t)
		awaitRise(t, name+" to be missed", meanwhile...)
		server.Start(t)
		awaitFlow()
	}
	// Sightings are still taken without ClickHouse, and not without PostgreSQL.
	restart("ClickHouse", servers.OwnClickHouse != nil, servers.OwnClickHouse, &queries.bad, &batches.good)
	restart("PostgreSQL", servers.OwnPostgres != nil, servers.OwnPostgres, &queries.bad, &batches.bad)

	requests := finish()
	for _, collector := range collectors {
		collector.drain(t)
	}
	for _, replica := range replicas {
		replica.assertLedgerIsExact(t, requests)
		assert.NotContains(t, replica.service.output(), servertest.Password)
	}
	t.Logf("%d requests; %d batches stored and %d refused; %d queries answered and %d refused",
		requests, batches.good.Load(), batches.bad.Load(), queries.good.Load(), queries.bad.Load())
}
