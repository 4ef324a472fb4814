package spendlog_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
	"github.com/gputoll/gputoll/costsvc/spendlog"
	"github.com/gputoll/gputoll/costsvc/store/sqlite"
	"github.com/gputoll/gputoll/internal/model/sighting"
	"github.com/gputoll/gputoll/internal/testutil/spantest"
)

// memoryTable has pages of two rows.
type memoryTable struct {
	rows      []spendlog.Row
	downUntil time.Time
}

func (m *memoryTable) add(start time.Time) {
	m.rows = append(m.rows, spendlog.Row{RequestID: fmt.Sprint("id-", len(m.rows)), Start: start, End: start.Add(time.Second), Model: "m", PromptTokens: 1})
}

func (m *memoryTable) open(context.Context) (spendlog.Table, error) {
	if time.Now().Before(m.downUntil) {
		return nil, errors.New("connection refused")
	}
	return m, nil
}

func (*memoryTable) Close(context.Context) error { return nil }

func (m *memoryTable) within(r ledger.Range) []spendlog.Row {
	rows := slices.DeleteFunc(slices.Clone(m.rows), func(row spendlog.Row) bool { return row.Start.Before(r.From) || !row.Start.Before(r.To) })
	slices.SortFunc(rows, func(a, b spendlog.Row) int { return a.Start.Compare(b.Start) })
	return rows
}

func (m *memoryTable) Count(_ context.Context, r ledger.Range) (map[spendlog.Minute]int64, error) {
	counts := make(map[spendlog.Minute]int64)
	for _, row := range m.within(r) {
		counts[spendlog.Minute(row.Start.Unix()/60)]++
	}
	return counts, nil
}

func (m *memoryTable) Read(_ context.Context, r ledger.Range, visit func([]spendlog.Row) error) error {
	for page := range slices.Chunk(m.within(r), 2) {
		if err := visit(page); err != nil {
			return err
		}
	}
	return nil
}

// polling is a poller with the metrics of its present life.
type polling struct {
	*spendlog.Poller
	registry *prometheus.Registry
}

func newPolling(table *memoryTable, store *sqlite.Store, logger *slog.Logger) polling {
	registry := prometheus.NewRegistry()
	return polling{spendlog.NewPoller(table.open, ledger.New(store, logger, registry), store, logger, registry), registry}
}

func (p polling) counter(t *testing.T, name string) int {
	t.Helper()
	families, err := p.registry.Gather()
	require.NoError(t, err)
	for _, family := range families {
		if family.GetName() == name {
			return int(family.GetMetric()[0].GetCounter().GetValue())
		}
	}
	require.Fail(t, "no such metric", name)
	return 0
}

const (
	storedMetric = "gputoll_ledger_sightings_total"
	readMetric   = "gputoll_spend_logs_rows_read_total"
)

func TestLateRowsAreStoredOnce(t *testing.T) {
	_, store := ledgertest.Open(t, t.TempDir())
	table, now, quiet := &memoryTable{}, spantest.Epoch.Add(30*time.Second), slog.New(slog.DiscardHandler)
	p := newPolling(table, store, quiet)
	poll := func(after time.Duration, stored, read int) {
		t.Helper()
		now = now.Add(after)
		require.NoError(t, p.Poll(t.Context(), now))
		require.Equal(t, []int{stored, read}, []int{p.counter(t, storedMetric), p.counter(t, readMetric)})
	}
	first := now.Add(-time.Second)
	table.add(now.Add(-3 * time.Hour)) // the past is for an import
	table.add(first)
	poll(0, 1, 1)
	poll(time.Minute, 1, 1)

	poll(118*time.Minute, 1, 1)
	table.add(first.Add(-time.Millisecond))
	poll(time.Minute, 2, 3)

	// After a restart the rows are read again, and none is stored again.
	p = newPolling(table, store, quiet)
	poll(0, 0, 2)

	table.add(now.Add(-119 * time.Minute))
	for hour := range 72 {
		table.add(now.Add(time.Duration(hour) * time.Hour))
	}
	p = newPolling(table, store, quiet)
	poll(72*time.Hour, 73, 75)
}

func TestPollingCatchesUpAfterAnOutageOfTheDatabase(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		<-time.After(time.Until(spantest.Epoch))
		_, store := ledgertest.Open(t, t.TempDir())
		table := &memoryTable{downUntil: time.Now().Add(4*time.Hour + 30*time.Minute)}
		table.add(time.Now())
		var log strings.Builder
		p := newPolling(table, store, slog.New(slog.NewTextHandler(&log, nil)))
		ctx, stop := context.WithCancel(t.Context())
		go p.Run(ctx, time.Hour)
		<-time.After(4*time.Hour + time.Minute)
		synctest.Wait()
		require.Equal(t, 5, p.counter(t, "gputoll_spend_logs_poll_failures_total"))
		require.Contains(t, log.String(), "connection refused")
		<-time.After(time.Hour)
		stop()
		synctest.Wait()
		require.Equal(t, 1, p.counter(t, "gputoll_spend_logs_rows_recorded_total"))
	})
}

// direct imports into a ledger, and fails once it has taken so many batches.
type direct struct {
	*ledger.Ledger
	batches int
}

func (d *direct) SendSightings(ctx context.Context, sightings []*sighting.Sighting) error {
	if d.batches--; d.batches < 0 {
		return context.Canceled
	}
	return d.Record(ctx, sightings)
}

func (d *direct) MarkObserved(ctx context.Context, within ledger.Range) error {
	if within.From.Equal(within.To) {
		return nil
	}
	return d.Ledger.MarkObserved(ctx, within)
}

func TestAnInterruptedImportObservesOnlyWhatItSent(t *testing.T) {
	books, _ := ledgertest.Open(t, t.TempDir())
	table := &memoryTable{}
	hour := func(n int) time.Time { return spantest.Epoch.Truncate(time.Hour).Add(time.Duration(n) * time.Hour) }
	for _, n := range []int{2, 5, 9, 12} {
		table.add(hour(n))
	}
	day := ledger.Range{From: hour(0), To: hour(24)}
	for _, try := range []struct{ batches, rows, lastHour int }{{1, 2, 5}, {2, 4, 12}, {2, 4, 12}} {
		done, err := spendlog.Import(t.Context(), table, &direct{books, try.batches}, day, func(spendlog.Progress) {})
		require.Equal(t, try.rows < 4, err != nil)
		require.Equal(t, spendlog.Progress{Total: 4, Read: int64(try.rows), Sent: int64(try.rows), First: hour(2), Last: hour(try.lastHour)}, done)
		rows, err := books.Usage(t.Context(), ledgertest.Config(t, ledgertest.Pool).Tariff, day, []ledger.Group{ledger.GroupTeam})
		require.NoError(t, err)
		require.EqualValues(t, try.rows, rows[0].Requests)
		gaps, err := books.Unobserved(t.Context(), day)
		require.NoError(t, err)
		require.Equal(t, []ledger.Range{{From: hour(0), To: hour(2)}, {From: hour(try.lastHour + 1), To: hour(24)}}, gaps)
	}
}
