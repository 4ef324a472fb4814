//go:build integration

package postgres_test

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/config/configopaque"

	"github.com/gputoll/gputoll/costsvc"
	"github.com/gputoll/gputoll/costsvc/api"
	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
	"github.com/gputoll/gputoll/costsvc/store/records"
	"github.com/gputoll/gputoll/internal/config"
	"github.com/gputoll/gputoll/internal/model/sighting"
	"github.com/gputoll/gputoll/internal/testutil/servertest"
)

// replica is a whole cost service.
type replica struct{ *api.Client }

func replicaConfig(t *testing.T) *config.Config {
	t.Helper()
	cfg := ledgertest.Config(t, "alerts: {interval: 1s, for: 0s}\n"+ledgertest.Pool)
	cfg.DataDir = t.TempDir()
	return cfg
}

func startReplica(t *testing.T, postgres string) replica {
	t.Helper()
	cfg := replicaConfig(t)
	cfg.Storage.ClickHouse, cfg.Storage.Postgres = servertest.Start(t).Fresh(t).ClickHouse, configopaque.String(postgres)
	return startService(t, cfg)
}

func startService(t *testing.T, cfg *config.Config) replica {
	t.Helper()
	service, err := costsvc.Open(t.Context(), cfg, slog.New(slog.DiscardHandler), prometheus.NewRegistry())
	require.NoError(t, err)
	var running sync.WaitGroup
	running.Go(func() { service.Run(t.Context()) })
	server := httptest.NewServer(service.Handler(api.Tokens{}, func() error { return nil }))
	t.Cleanup(func() {
		server.Close()
		running.Wait()
		require.NoError(t, service.Close())
	})
	return replica{&api.Client{URL: server.URL}}
}

func (r replica) get(ctx context.Context, route string) (string, error) {
	body, err := r.Do(ctx, http.MethodGet, route, nil)
	return string(body), err
}

// awaitWorking waits until the replica is ready, leads and has no failing check. It then takes one more request.
func (r replica) awaitWorking(t *testing.T, requests int) {
	t.Helper()
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		_, err := r.get(t.Context(), "/readyz")
		require.NoError(c, err)
		metrics, err := r.get(t.Context(), "/metrics")
		require.NoError(c, err)
		require.Contains(c, metrics, "gputoll_leader 1")
		require.NotContains(c, metrics, "CheckFailing")
	}, time.Minute, 100*time.Millisecond)
	require.NoError(t, r.SendSightings(t.Context(), []*sighting.Sighting{ledgertest.Call("a", time.Now())}))
	usage, err := r.Usage(t.Context(), "", "", "team")
	require.NoError(t, err)
	require.EqualValues(t, requests, usage.Rows[0].Requests)
}

func (r replica) awaitReadOnly(t *testing.T) {
	t.Helper()
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		_, err := r.get(t.Context(), "/readyz")
		require.ErrorContains(c, err, "read-only")
		require.NotContains(c, err.Error(), servertest.Password)
		alerts, err := r.get(t.Context(), "/api/v1/alerts")
		require.NoError(c, err)
		require.Regexp(c, `The storage check cannot run[^}]*read-only`, alerts)
		metrics, err := r.get(t.Context(), "/metrics")
		require.NoError(c, err)
		require.Regexp(c, `gputoll_alert\{component="storage",name="CheckFailing".*state="firing"`, metrics)
	}, time.Minute, 100*time.Millisecond)
}

func TestServersFollowAFailoverAmongSeveralHosts(t *testing.T) {
	t.Parallel()
	primary := servertest.StartPostgres(t, nil)
	standby := primary.StartStandby(t)
	r := startReplica(t, servertest.PostgresDSN("postgres", primary.Address(), standby.Address()))
	r.awaitWorking(t, 1)
	primary.Demote(t)
	r.awaitReadOnly(t)
	standby.Promote(t)
	r.awaitWorking(t, 2)
}

// route leads new connections at an address to a server. Those that are open stay where they are, as after a change in DNS.
func route(t *testing.T, address string, to *servertest.Postgres) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", address)
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go servertest.Relay(listener, to.Address())
	return listener
}

func TestServersFollowAnAddressThatMovesToTheNewPrimary(t *testing.T) {
	for name, dsn := range map[string]func(t *testing.T, address string) string{
		"direct":           func(_ *testing.T, address string) string { return servertest.PostgresDSN("postgres", address) },
		"behind PgBouncer": func(t *testing.T, address string) string { return servertest.StartPgBouncer(t, address, 2) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			primary := servertest.StartPostgres(t, nil)
			standby := primary.StartStandby(t)
			listener := route(t, "127.0.0.1:0", primary)
			address := listener.Addr().String()
			r := startReplica(t, dsn(t, address))
			r.awaitWorking(t, 1)
			primary.Demote(t)
			standby.Promote(t)
			r.awaitReadOnly(t)
			require.NoError(t, listener.Close())
			route(t, address, standby)
			r.awaitWorking(t, 2)
		})
	}
}

func TestServersDropEveryConnectionToAServerThatTurnsReadOnly(t *testing.T) {
	t.Parallel()
	primary := servertest.StartPostgres(t, nil)
	migrated(t, primary.DSN("postgres"))
	standby := primary.StartStandby(t)
	d := newDatabase(t, servertest.PostgresDSN("postgres", primary.Address(), standby.Address()))
	ctx := t.Context()
	var idle []func() error
	for range 4 {
		conn, err := d.Reader.Conn(ctx)
		require.NoError(t, err)
		idle = append(idle, conn.Close)
	}
	for _, release := range idle {
		require.NoError(t, release())
	}

	standby.Promote(t)
	require.NoError(t, records.Settled.Advance(ctx, newDatabase(t, standby.DSN("postgres")).Writer, 7))
	// Unlike a restart, this leaves the connections open.
	servertest.ExecPostgres(t, primary.DSN("postgres"), `ALTER SYSTEM SET default_transaction_read_only = on`)
	servertest.ExecPostgres(t, primary.DSN("postgres"), `SELECT pg_reload_conf()`)
	require.Eventually(t, func() bool { return d.Ping(ctx) != nil }, 10*time.Second, 10*time.Millisecond)

	position, err := records.Settled.Read(ctx, d.Reader)
	require.NoError(t, err)
	require.EqualValues(t, 7, position, "a read went to the old primary")
	require.NoError(t, d.Ping(ctx))
}
