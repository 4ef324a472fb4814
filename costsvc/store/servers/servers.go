// Package servers is the store of several replicas, on ClickHouse and PostgreSQL.
//
// Every replica commits the sightings that it accepts to PostgreSQL. Any replica claims some buckets of them
// as a pass, moves them to ClickHouse in one insert, writes what they change, and then lets go of them.
// ClickHouse so gets few and large inserts, and a pass that was cut short is simply done again.
package servers

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/store/clickhouse"
	"github.com/gputoll/gputoll/costsvc/store/internal/logreader"
	"github.com/gputoll/gputoll/costsvc/store/internal/passes"
	"github.com/gputoll/gputoll/costsvc/store/postgres"
	"github.com/gputoll/gputoll/costsvc/store/records"
	"github.com/gputoll/gputoll/internal/config"
)

// The two are embedded under names of their own.
type (
	inClickHouse = clickhouse.Database
	inPostgres   = postgres.Database
)

// Store implements store.Store.
type Store struct {
	*inClickHouse
	*inPostgres
	// closing ends the renewal of claims, and claims waits for that.
	closing context.Context
	stop    context.CancelFunc
	claims  sync.WaitGroup
}

// Open connects and brings both databases to this release's schema. Any number of replicas may do so at once.
func Open(ctx context.Context, settings config.Storage, secure *tls.Config) (*Store, error) {
	s := &Store{}
	var err error
	if s.inPostgres, err = postgres.New(string(settings.Postgres), secure); err != nil {
		return nil, fmt.Errorf("storage.postgres: %w", err)
	}
	if s.inClickHouse, err = clickhouse.New(string(settings.ClickHouse), settings.Cluster, secure); err != nil {
		return nil, errors.Join(fmt.Errorf("storage.clickhouse: %w", err), s.inPostgres.Close())
	}
	s.closing, s.stop = context.WithCancel(context.WithoutCancel(ctx))
	s.Share(passes.Order{State: s.Passes().State, Next: s.NextPass, ClosedMonths: func(ctx context.Context) ([]string, error) {
		return logreader.ClosedMonths(ctx, s.Reader)
	}})
	if err = s.inPostgres.Migrate(ctx, s.inClickHouse.Migrate); err == nil {
		err = s.requireInStep(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Ping reports whether both servers answer.
func (s *Store) Ping(ctx context.Context) error {
	return errors.Join(s.inPostgres.Ping(ctx), s.inClickHouse.Ping(ctx))
}

// Close closes the connections.
func (s *Store) Close() error {
	s.stop()
	s.claims.Wait()
	return errors.Join(s.inPostgres.Close(), s.inClickHouse.Close())
}

// requireInStep keeps an empty, lagging or restored ClickHouse from passing for a time without usage.
func (s *Store) requireInStep(ctx context.Context) error {
	settled, err := records.Settled.Read(ctx, s.Reader)
	if err != nil {
		return fmt.Errorf("storage.postgres: %w", err)
	}
	if settled == 0 { // also when a loss has been accepted
		_, err := s.Writer.ExecContext(ctx, `DELETE FROM gputoll.passes WHERE finished IS NOT NULL AND NOT EXISTS (SELECT FROM gputoll.cursors WHERE name = 'settled')`)
		return err
	}
	written, err := s.LastPass(ctx)
	if err == nil && int64(written) < settled {
		return fmt.Errorf("storage.clickhouse lacks usage that was settled at %s: it is another database, a replica that lags, or a restored backup. "+
			"To accept the loss, run in PostgreSQL: DELETE FROM gputoll.cursors WHERE name = 'settled'", time.UnixMicro(settled).UTC().Format(time.RFC3339))
	}
	return err
}

// Observed implements ledger.Store.
func (s *Store) Observed(ctx context.Context, within ledger.Range) ([]time.Time, error) {
	used, err := s.UsedQuarters(ctx, within)
	if err != nil {
		return nil, err
	}
	return s.MarkedOr(ctx, within, used)
}

// Prune implements ledger.Store.
func (s *Store) Prune(ctx context.Context, before time.Time) error {
	pruned, err := s.Pruned(ctx)
	if err != nil {
		return err
	}
	before = before.Truncate(ledger.Quarter)
	last, found, err := s.LastBefore(ctx, ledger.BucketOf(pruned.UnixNano()), ledger.BucketOf(before.UnixNano()))
	if found {
		err = records.Pruned.Advance(ctx, s.Writer, ledger.QuarterStart(last.Quarter()+1).UnixNano())
	}
	if err != nil {
		return err
	}
	return s.DropMonths(ctx, before)
}
