//go:build integration

package store_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/config/configopaque"

	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
	"github.com/gputoll/gputoll/costsvc/store"
	"github.com/gputoll/gputoll/costsvc/store/postgres"
	"github.com/gputoll/gputoll/costsvc/store/servers"
	"github.com/gputoll/gputoll/internal/config"
	"github.com/gputoll/gputoll/internal/model/sighting"
	"github.com/gputoll/gputoll/internal/testutil/servertest"
)

func onServers(t testing.TB) kind {
	return kind{fresh: servertest.Start(t).Fresh, seeds: 1, diskBytes: func(t testing.TB, cfg *config.Config) (size int64) {
		conn := servertest.DialClickHouse(t, string(cfg.Storage.ClickHouse))
		require.NoError(t, conn.QueryRow(t.Context(), "SELECT toInt64(sum(bytes_on_disk)) FROM system.parts WHERE active AND database = currentDatabase()").Scan(&size))
		return size
	}}
}

func TestServersKeepTheContract(t *testing.T) { runContract(t, onServers(t)) }

func TestServers(t *testing.T) {
	k := onServers(t)
	for name, test := range map[string]func(*testing.T, kind){
		"replicas start together": replicasStartTogether,
		"a repeated insert":       aRepeatedInsertCountsOnceMergedOrNot,
		"a pass cut short":        aPassThatIsCutShortOrOvertakenChangesNothing,
		"own buckets":             replicasClaimBucketsOfTheirOwn,
		"many partitions":         oneBacklogMayTouchAnyNumberOfPartitions,
		"a server that is down":   aStartWithNothingToChangeSendsNoDDL,
		"out of step":             aClickHouseThatLacksUsageIsRefused,
		"a newer schema":          aNewerSchemaIsRefused,
		"a full inbox":            aFullInboxRefusesUntilItIsSettled,
		"bad connection strings":  errorsNameTheKeyAndNoPassword,
	} {
		t.Run(name, func(t *testing.T) { test(t, k) })
	}
}

func replicasStartTogether(t *testing.T, k kind) {
	cfg := k.config(t)
	var replicas sync.WaitGroup
	for range 6 {
		replicas.Go(func() {
			if s, err := store.Open(t.Context(), cfg); assert.NoError(t, err) {
				assert.NoError(t, ledgertest.On(s).Record(t.Context(), []*sighting.Sighting{ledgertest.Call("a", monthEnd)}))
				assert.NoError(t, s.Close())
			}
		})
	}
	replicas.Wait()
	require.Len(t, ledgertest.Requests(t, ledgertest.On(open(t, cfg))), 6)
}

var tables = []string{"gputoll_sightings", "gputoll_request_rows", "gputoll_bucket_totals", "gputoll_totals"}

// answers are all that a ledger says, at every level of its totals.
func answers(t *testing.T, s store.Store) []any {
	t.Helper()
	return []any{
		ledgertest.Requests(t, ledgertest.On(s)), totals(t, s, ledgertest.AllTime, ledger.ByTeam), totals(t, s, ledgertest.AllTime, ledger.ByKey),
		totals(t, s, ledger.Range{From: monthEnd.Add(-62 * time.Second), To: monthEnd.Add(62 * time.Second)}, ledger.ByKey),
	}
}

func aRepeatedInsertCountsOnceMergedOrNot(t *testing.T, k kind) {
	cfg, reference := k.config(t), embedded.open(t)
	s := open(t, cfg)
	conn := servertest.DialClickHouse(t, string(cfg.Storage.ClickHouse))
	each := func(statement string, tables ...string) {
		for _, table := range tables {
			require.NoError(t, conn.Exec(t.Context(), strings.ReplaceAll(statement, "%", table)))
		}
	}
	each("SYSTEM STOP MERGES %", tables...)
	calls := scattered(rand.New(rand.NewPCG(1, 6)), 200, 2*time.Minute)
	var engines []*sighting.Sighting
	for _, call := range calls {
		engines = append(engines, ledgertest.Engine(call))
	}
	for _, batch := range [][]*sighting.Sighting{engines, calls, calls} {
		record(t, ledgertest.On(s), batch...)
		record(t, ledgertest.On(reference), batch...)
	}
	each("INSERT INTO % SELECT * REPLACE (bitNot(version) AS version) FROM %", "gputoll_request_rows")
	each("INSERT INTO % SELECT * FROM %", "gputoll_sightings", "gputoll_bucket_totals", "gputoll_totals")
	var rows, buckets uint64
	count := func() {
		require.NoError(t, conn.QueryRow(t.Context(), "SELECT count(), uniqExact(ended_ns) FROM gputoll_request_rows WHERE NOT is_request").Scan(&rows, &buckets))
	}
	count()
	require.Greater(t, rows, 3*buckets)
	require.Equal(t, answers(t, reference), answers(t, s))

	each("SYSTEM START MERGES %", tables...)
	each("OPTIMIZE TABLE % FINAL", tables...)
	count()
	require.Equal(t, buckets, rows)
	require.Equal(t, answers(t, reference), answers(t, s))
}

// dying writes a pass to ClickHouse, and is not heard of by PostgreSQL again until it wakes.
type dying struct {
	*servers.Store
	wake func(context.Context) error
}

var errDied = errors.New("the replica died")

func (d *dying) Settle(ctx context.Context, buckets []ledger.Derived, pass ledger.Cursor) error {
	d.wake = func(ctx context.Context) error { return d.Store.Settle(ctx, buckets, pass) }
	return errors.Join(d.ReplaceBuckets(ctx, pass, buckets[:len(buckets)/2]), errDied)
}

func aPassThatIsCutShortOrOvertakenChangesNothing(t *testing.T, k kind) {
	s, reference, random := k.open(t), embedded.open(t), rand.New(rand.NewPCG(1, 7))
	var all []*sighting.Sighting
	for range 40 {
		all = append(all, farApart(random)...)
	}
	random.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	record(t, ledgertest.On(reference), all...)

	third := len(all) / 3
	record(t, ledgertest.On(s), all[:third]...)
	paused := &dying{Store: s.(*servers.Store)}
	require.NoError(t, ledgertest.On(paused).Record(t.Context(), all[third:2*third]))
	require.ErrorIs(t, ledgertest.On(paused).Settle(t.Context()), errDied)
	record(t, ledgertest.On(s), all[2*third:]...)
	require.Equal(t, answers(t, reference), answers(t, s))

	require.NoError(t, paused.wake(t.Context()))
	require.Equal(t, answers(t, reference), answers(t, s))
}

func replicasClaimBucketsOfTheirOwn(t *testing.T, k kind) {
	cfg := k.config(t)
	first, second := open(t, cfg), open(t, cfg)
	calls := []*sighting.Sighting{ledgertest.Call("a", monthEnd), ledgertest.Call("a", monthEnd.Add(time.Hour))}
	require.NoError(t, ledgertest.On(first).Record(t.Context(), calls))
	claim := func(ctx context.Context, s store.Store) []ledger.Bucket {
		backlog, err := s.Backlog(ctx, 1)
		require.NoError(t, err)
		return backlog.Buckets
	}
	ctx, giveUp := context.WithCancel(t.Context())
	require.Equal(t, []ledger.Bucket{ledger.BucketOf(calls[0].End)}, claim(ctx, first))
	require.NoError(t, ledgertest.On(second).Record(t.Context(), []*sighting.Sighting{ledgertest.Engine(calls[0])}), "in the bucket that is taken")
	require.Equal(t, []ledger.Bucket{ledger.BucketOf(calls[1].End), ledger.BucketOf(calls[0].End) - 1}, append(claim(ctx, second), claim(ctx, second)...))
	require.NoError(t, ledgertest.On(second).Record(t.Context(), calls))
	require.Empty(t, claim(ctx, second))
	giveUp()
	require.Len(t, ledgertest.Requests(t, ledgertest.On(second)), 2)
}

func oneBacklogMayTouchAnyNumberOfPartitions(t *testing.T, k kind) {
	cfg := k.config(t)
	cfg.Storage.ClickHouse += "?max_partitions_per_insert_block=100"
	var calls []*sighting.Sighting
	for day := range 120 {
		calls = append(calls, ledgertest.Call("a", monthEnd.AddDate(0, 0, -day)))
	}
	s := open(t, cfg)
	record(t, ledgertest.On(s), calls...)
	requireRequestsOf(t, s, calls)
}

// No such cluster exists, so any statement ON CLUSTER would fail, as it would block with a server down.
func aStartWithNothingToChangeSendsNoDDL(t *testing.T, k kind) {
	cfg := k.config(t)
	open(t, cfg)
	cfg.Storage.Cluster = "unreachable"
	record(t, ledgertest.On(open(t, cfg)), ledgertest.Call("a", monthEnd))
	require.NoError(t, servertest.DialClickHouse(t, string(cfg.Storage.ClickHouse)).Exec(t.Context(), "DROP VIEW gputoll_prices"))
	_, err := store.Open(t.Context(), cfg)
	require.Error(t, err, "a change does go to the cluster")
}

// Each table is set back in turn, as on a replica that has not fetched its latest part.
func TestServersThatLagAreNeverRead(t *testing.T) {
	k := onServers(t)
	for _, table := range tables {
		t.Run(table, func(t *testing.T) {
			cfg, random := k.config(t), rand.New(rand.NewPCG(1, 10))
			s := open(t, cfg)
			books, conn := ledgertest.On(s), servertest.DialClickHouse(t, string(cfg.Storage.ClickHouse))
			exec := func(statement string) {
				require.NoError(t, conn.Exec(t.Context(), strings.ReplaceAll(statement, "%", table)))
			}
			calls := scattered(random, 77, time.Minute)
			record(t, books, calls[:38]...)
			exec("CREATE TABLE lagging AS %")
			exec("INSERT INTO lagging SELECT * FROM %")
			record(t, books, calls[38:76]...)
			exec("EXCHANGE TABLES lagging AND %")

			_, ofQuarters := s.Totals(t.Context(), ledgertest.AllTime, ledger.ByTeam)
			_, ofBuckets := s.Totals(t.Context(), ledger.Range{From: monthEnd, To: monthEnd.Add(time.Minute)}, ledger.ByTeam)
			_, ofRequests := books.Find(t.Context(), calls[0].ResponseID)
			require.NoError(t, books.Record(t.Context(), calls[76:]))
			var ofPass error
			if table != "gputoll_request_rows" { // a pass reads all others
				ofPass = books.Settle(t.Context())
				require.ErrorContains(t, ofPass, "a replica that lags")
			}
			refused := map[string]error{"gputoll_totals": ofQuarters, "gputoll_bucket_totals": ofBuckets, "gputoll_request_rows": ofRequests, "gputoll_sightings": ofPass}
			require.ErrorContains(t, refused[table], "a replica that lags")

			exec("EXCHANGE TABLES lagging AND %")
			requireRequestsOf(t, s, calls)
		})
	}
}

func aClickHouseThatLacksUsageIsRefused(t *testing.T, k kind) {
	cfg := k.config(t)
	s := open(t, cfg)
	record(t, ledgertest.On(s), ledgertest.Call("a", monthEnd))

	newPostgres := &config.Config{Storage: config.Storage{ClickHouse: cfg.Storage.ClickHouse, Postgres: k.fresh(t).Postgres}}
	books := ledgertest.On(open(t, newPostgres))
	record(t, books, ledgertest.Call("a", monthEnd))
	require.Len(t, ledgertest.Requests(t, books), 2, "a PostgreSQL that is behind does no harm")

	cfg.Storage.ClickHouse = k.fresh(t).ClickHouse
	_, err := store.Open(t.Context(), cfg)
	require.ErrorContains(t, err, "storage.clickhouse lacks usage")
	_, advice, _ := strings.Cut(err.Error(), "run in PostgreSQL: ")
	servertest.ExecPostgres(t, string(cfg.Storage.Postgres), advice)
	require.Empty(t, ledgertest.Requests(t, ledgertest.On(open(t, cfg))))
}

func aNewerSchemaIsRefused(t *testing.T, k kind) {
	cfg := k.config(t)
	open(t, cfg)
	require.NoError(t, servertest.DialClickHouse(t, string(cfg.Storage.ClickHouse)).Exec(t.Context(), "INSERT INTO gputoll_schema VALUES (98)"))
	_, err := store.Open(t.Context(), cfg)
	require.ErrorContains(t, err, "storage.clickhouse: a newer gputoll wrote schema version 98")
	servertest.ExecPostgres(t, string(cfg.Storage.Postgres), "INSERT INTO gputoll.goose_db_version (version_id, is_applied) VALUES (99, true)")
	_, err = store.Open(t.Context(), cfg)
	require.ErrorContains(t, err, "storage.postgres: a newer gputoll wrote schema version 99")
}

func aFullInboxRefusesUntilItIsSettled(t *testing.T, k kind) {
	cfg := k.config(t)
	open(t, cfg)
	// Compression lets a few rows stand for the limit.
	servertest.ExecPostgres(t, string(cfg.Storage.Postgres), `ALTER TABLE gputoll.inbox ALTER data SET STORAGE EXTENDED;
		WITH blob AS MATERIALIZED (SELECT repeat('x', 1 << 20)::bytea AS data)
		INSERT INTO gputoll.inbox (bucket, count, keys, data) SELECT 0, 1, '', data FROM blob, generate_series(1, 512)`)
	batch := []*sighting.Sighting{ledgertest.Call("a", monthEnd)}
	require.ErrorIs(t, ledgertest.On(open(t, cfg)).Record(t.Context(), batch), postgres.ErrInboxFull)
	servertest.ExecPostgres(t, string(cfg.Storage.Postgres), `DELETE FROM gputoll.inbox WHERE seq = 1`)
	require.NoError(t, ledgertest.On(open(t, cfg)).Record(t.Context(), batch))
}

func errorsNameTheKeyAndNoPassword(t *testing.T, k kind) {
	good := k.fresh(t)
	wrong, err := url.Parse(string(good.Postgres))
	require.NoError(t, err)
	wrong.User = url.UserPassword("nobody", "CANARY")
	refused := func(key string, storage config.Storage) {
		_, err := store.Open(t.Context(), &config.Config{Storage: storage})
		require.ErrorContains(t, err, "storage."+key+": ")
		require.NotContains(t, err.Error(), "CANARY")
	}
	refused("postgres", config.Storage{ClickHouse: good.ClickHouse, Postgres: configopaque.String(wrong.String())})
	for _, rest := range []string{"://u:CANARY@127.0.0.1:1/x", "://u:CANARY/x@127.0.0.1:1/x", "://u:CANARY%zz@127.0.0.1:1", "://127.0.0.1:1/x?password=CANARY", ":CANARY"} {
		refused("postgres", config.Storage{ClickHouse: good.ClickHouse, Postgres: configopaque.String("postgres" + rest)})
		for _, scheme := range []string{"clickhouse", "http"} {
			refused("clickhouse", config.Storage{ClickHouse: configopaque.String(scheme + rest), Postgres: good.Postgres})
		}
	}
}

func BenchmarkServersIngest(b *testing.B) { benchmarkIngest(b, onServers(b), 20_000) }

func BenchmarkServersStatement(b *testing.B) { benchmarkStatement(b, onServers(b), 100_000_000) }

func BenchmarkServersViews(b *testing.B) { benchmarkViews(b, onServers(b)) }
