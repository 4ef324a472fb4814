//go:build integration

package store_test

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/api"
	"github.com/gputoll/gputoll/costsvc/coverage"
	"github.com/gputoll/gputoll/costsvc/lease"
	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
	"github.com/gputoll/gputoll/costsvc/statement"
	"github.com/gputoll/gputoll/costsvc/store"
	"github.com/gputoll/gputoll/internal/config"
	"github.com/gputoll/gputoll/internal/model/match"
	"github.com/gputoll/gputoll/internal/model/sighting"
	"github.com/gputoll/gputoll/internal/testutil/servertest"
	"github.com/gputoll/gputoll/internal/testutil/spantest"
)

func TestServersTakeOverAnEmbeddedStore(t *testing.T) {
	k := onServers(t)
	for name, test := range map[string]func(*migration){
		"interrupted at every step": anInterruptedMoveCarriesOn,
		"while it runs":             aMoveFollowsARunningStoreThatPrunes,
		"servers in use":            serversInUseAreRefused,
	} {
		t.Run(name, func(t *testing.T) { test(newMigration(t, k).withHistory()) })
	}
	t.Run("an empty store", func(t *testing.T) { require.Zero(t, newMigration(t, k).finish()) })
	for what, statement := range map[string]string{
		"totals":    "INSERT INTO gputoll_totals SELECT * REPLACE (pass + 1 AS pass, arrayMap(n -> n + 1, `totals.failed`) AS `totals.failed`) FROM gputoll_totals",
		"requests":  "ALTER TABLE gputoll_request_rows DROP PARTITION ID '202611'",
		"sightings": "ALTER TABLE gputoll_sightings DROP PARTITION ID '202611'",
	} {
		t.Run("altered "+what, func(t *testing.T) { anAlteredCopyIsNotServed(newMigration(t, k), what, statement) })
	}
}

// migration is an embedded store and the servers that it goes to.
type migration struct {
	*testing.T
	cfg    *config.Config
	source store.Store
	ledger *ledger.Ledger
	random *rand.Rand
}

var (
	october  = statement.MonthOf(monthEnd) - 1
	prunedAt = monthEnd.Add(-36 * time.Hour)
)

func newMigration(t *testing.T, k kind) *migration {
	m := &migration{T: t, cfg: ledgertest.Config(t, ledgertest.Pool), random: rand.New(rand.NewPCG(1, 8))}
	m.cfg.DataDir = t.TempDir()
	m.source = open(t, m.cfg)
	m.ledger, m.cfg.Storage = ledgertest.On(m.source), k.fresh(t)
	return m
}

func (m *migration) books(s store.Store) *statement.Books {
	usage := ledgertest.On(s)
	books := statement.NewBooks(usage, s, m.cfg.StatementSettings(), api.Exports)
	books.SetEngines(coverage.NewMonitor(usage, s, m.cfg.CoverageSettings(), slog.New(slog.DiscardHandler), prometheus.NewRegistry()))
	return books
}

// across returns requests that have sightings on either side of a time.
func (m *migration) across(at time.Time) (all []*sighting.Sighting) {
	for range 30 {
		all = append(all, farApart(m.random)...)
	}
	shift := int64(at.Sub(spantest.Epoch.Add(90 * time.Second)))
	for _, s := range all {
		s.Start, s.End = s.Start+shift, s.End+shift
	}
	return all
}

func (m *migration) withHistory() *migration {
	ctx, books := m.Context(), m.books(m.source)
	record(m, m.ledger, ledgertest.Call("old", prunedAt.Add(-day)))
	record(m, m.ledger, m.across(prunedAt)...)
	calls := scattered(m.random, 40, 6*time.Hour)
	record(m, m.ledger, calls...)
	require.NoError(m, m.ledger.Prune(ctx, prunedAt))
	require.NoError(m, m.ledger.MarkObserved(ctx, ledger.Range{From: monthEnd, To: monthEnd.Add(2 * day)}))
	require.NoError(m, m.source.MarkSpendLogsRead(ctx, monthEnd))
	require.NoError(m, m.source.SaveIntervals(ctx, []coverage.Interval{{
		Track: coverage.Compared, Pool: "main", Range: ledger.Range{From: monthEnd, To: monthEnd.Add(ledger.Quarter)}, Tokens: coverage.ByModel{"m": {Input: 1e9}},
	}}))
	for i, month := range []statement.Month{october, october + 1, october + 1} {
		_, err := books.Bill(ctx, month, "main", statement.Money(700_000-i), "finance")
		require.NoError(m, err)
	}
	_, err := books.Close(ctx, october, "finance", "a test")
	require.NoError(m, err)
	_, err = books.Reopen(ctx, october, "finance", "a test")
	require.NoError(m, err)
	_, err = books.Close(ctx, october, "finance", "again")
	require.NoError(m, err)
	record(m, m.ledger, ledgertest.Call("late", monthEnd.Add(-time.Hour)))
	for _, call := range calls[:4] {
		require.NoError(m, m.ledger.Record(ctx, []*sighting.Sighting{ledgertest.Engine(call), ledgertest.Call("unsettled", time.Unix(0, call.End))}))
	}
	return m
}

const day = 24 * time.Hour

func (m *migration) move(ctx context.Context, progress func(store.Step)) (store.Moved, error) {
	return store.Move(ctx, m.cfg, store.MoveSettings{Batch: 40, Progress: progress})
}

func (m *migration) refused(reason string) {
	m.Helper()
	_, err := m.move(m.Context(), func(store.Step) {})
	require.ErrorContains(m, err, reason)
}

// whileRunning does what it can of the move, as if a gputoll had the embedded store.
func (m *migration) whileRunning(progress func(store.Step)) {
	m.Helper()
	lock, err := store.Lock(m.cfg.DataDir)
	require.NoError(m, err)
	defer lock.Close()
	_, err = m.move(m.Context(), progress)
	require.ErrorIs(m, err, store.ErrStillRunning)
	m.requireNotServed()
}

func (m *migration) requireNotServed() {
	m.Helper()
	_, err := store.Open(m.Context(), m.cfg)
	require.ErrorContains(m, err, "a migration to these servers is not finished")
}

func (m *migration) finish() store.Moved {
	m.Helper()
	moved, err := m.move(m.Context(), func(store.Step) {})
	require.NoError(m, err)
	m.requireSame()
	return moved
}

// contents are all that users can learn from a store.
type contents struct {
	statements       []statement.Files
	requests         []*match.Request
	totals           ledger.Totals
	pruned, logsRead time.Time
	audit            []statement.Event
	firstRevision    []byte
}

func (m *migration) contents(s store.Store) (c contents) {
	m.Helper()
	for _, month := range []statement.Month{october, october + 1} {
		sheet, err := m.books(s).Statement(m.Context(), month)
		require.NoError(m, err)
		files, err := api.Exports(sheet)
		require.NoError(m, err)
		c.statements = append(c.statements, files)
	}
	var err error
	c.audit, err = m.books(s).Audit(m.Context(), october, october+1)
	require.NoError(m, err)
	c.firstRevision, err = s.RevisionFile(m.Context(), october, 1, "csv")
	require.NoError(m, err)
	c.pruned, err = s.Pruned(m.Context())
	require.NoError(m, err)
	c.logsRead, err = s.SpendLogsRead(m.Context())
	require.NoError(m, err)
	require.NoError(m, ledgertest.On(s).Each(m.Context(), ledgertest.AllTime.Clip(c.pruned, time.Time{}), sighting.ID{}, func(r *match.Request) bool {
		c.requests = append(c.requests, r)
		return true
	}))
	c.totals = totals(m, s, ledgertest.AllTime, ledger.ByKey)
	return c
}

func (m *migration) requireSame() {
	m.Helper()
	require.Equal(m, m.contents(m.source), m.contents(open(m, m.cfg)))
}

func anInterruptedMoveCarriesOn(m *migration) {
	seen, kinds := make(map[store.Step]bool), make(map[string]int)
	for {
		ctx, interrupt := context.WithCancel(m.Context())
		moved, err := m.move(ctx, func(step store.Step) {
			if !seen[step] {
				seen[step] = true
				kinds[step.What]++
				interrupt()
			}
		})
		interrupt()
		if err == nil {
			require.Equal(m, 1, moved.ClosedMonths)
			m.Logf("%+v, with interruptions at %v", moved, kinds)
			break
		}
		require.ErrorIs(m, err, context.Canceled)
		m.requireNotServed()
	}
	require.Len(m, kinds, 4)
	m.requireSame()
	target := open(m, m.cfg)
	require.Contains(m, string(m.contents(target).statements[1][statement.JSONFormat]), `"correction"`)
	require.False(m, store.LeftBehind(m.Context(), m.cfg, target))

	// The servers need the sightings too, to know a repeat.
	late := []*sighting.Sighting{ledgertest.Call("later", monthEnd.Add(-time.Hour))}
	for _, request := range m.contents(m.source).requests {
		late = append(late, ledgertest.Call("beside", time.Unix(0, request.End)))
	}
	record(m, ledgertest.On(target), late...)
	before := m.contents(target)
	m.refused(store.ErrMovedBefore.Error())
	require.Equal(m, before, m.contents(target))
	record(m, m.ledger, late...)
	m.requireSame()
	m.refused("has taken usage since")
}

func aMoveFollowsARunningStoreThatPrunes(m *migration) {
	steps := 0
	m.whileRunning(func(store.Step) {
		if steps++; steps < 5 {
			record(m, m.ledger, scattered(m.random, 5, 6*time.Hour)...)
		}
	})
	// As after a crash between each write and the record of it.
	servertest.ExecPostgres(m, string(m.cfg.Storage.Postgres), `DELETE FROM gputoll.cursors WHERE name IN ('migrate_chunks', 'migrate_buckets')`)
	m.whileRunning(func(store.Step) {})

	// These lose half of their sightings before the servers see any.
	edge := prunedAt.Add(12 * time.Hour)
	record(m, m.ledger, m.across(edge)...)
	require.NoError(m, m.ledger.Prune(m.Context(), edge))
	m.finish()
}

func serversInUseAreRefused(m *migration) {
	target := open(m, m.cfg)
	require.True(m, store.LeftBehind(m.Context(), m.cfg, target))
	require.NoError(m, lease.Try(m.Context(), target, lease.Leader, func(context.Context) error {
		m.refused("another gputoll is using the servers")
		return nil
	}))
	usage := ledgertest.On(target)
	require.NoError(m, usage.Record(m.Context(), []*sighting.Sighting{ledgertest.Call("a", monthEnd)}))
	m.refused("two ledgers cannot be merged")
	require.NoError(m, usage.Settle(m.Context()))
	m.refused("two ledgers cannot be merged")
	require.Len(m, ledgertest.Requests(m, ledgertest.On(open(m, m.cfg))), 1)
}

func anAlteredCopyIsNotServed(m *migration, what, statement string) {
	record(m, m.ledger, ledgertest.Call("a", monthEnd))
	m.whileRunning(func(store.Step) {})
	require.NoError(m, servertest.DialClickHouse(m, string(m.cfg.Storage.ClickHouse)).Exec(m.Context(), statement))
	m.refused("the " + what + " of 2026-11-01 (UTC) differ")
	m.requireNotServed()
}
