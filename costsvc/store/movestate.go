package store

import (
	"context"
	"errors"
	"os"

	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/store/records"
	"github.com/gputoll/gputoll/costsvc/store/servers"
	"github.com/gputoll/gputoll/internal/config"
)

// The state of a move, in PostgreSQL. Each step is safe to repeat, and is recorded once it is done.
const (
	// moveBegun is one more than the embedded store's settled cursor when the move began.
	moveBegun   records.Cursor = "migrate_begun"
	movedChunks records.Cursor = "migrate_chunks"
	// movedBuckets is the first bucket that is not copied.
	movedBuckets records.Cursor = "migrate_buckets"
	// moveDone is one more than the embedded store's last chunk when the move ended.
	moveDone records.Cursor = "migrate_done"
)

// ErrMovedBefore is returned when there is nothing left to do.
var ErrMovedBefore = errors.New("the servers already hold a finished migration")

// requireNoMove keeps a half-copied ledger from being served.
func requireNoMove(ctx context.Context, s *servers.Store) error {
	begun, err := moveBegun.Read(ctx, s.Reader)
	done, doneErr := moveDone.Read(ctx, s.Reader)
	if err := errors.Join(err, doneErr); err != nil || begun == 0 || done > 0 {
		return err
	}
	return errors.New("storage: a migration to these servers is not finished: run gputoll migrate again")
}

// LeftBehind reports whether data_dir has an embedded store that was never moved to the store in use.
func LeftBehind(ctx context.Context, cfg *config.Config, inUse Store) bool {
	s, onServers := inUse.(*servers.Store)
	if _, err := os.Stat(cfg.LedgerFile()); err != nil || !onServers {
		return false
	}
	done, err := moveDone.Read(ctx, s.Reader)
	return err == nil && done == 0
}

func (m *move) requireUnfinished(ctx context.Context) error {
	done, err := moveDone.Read(ctx, m.to.Reader)
	last, lastErr := m.from.LastChunk(ctx)
	if err := errors.Join(err, lastErr); err != nil || done == 0 {
		return err
	}
	if done != int64(last)+1 {
		return errors.New("the servers hold a finished migration, and the ledger in data_dir is another or has taken usage since. " +
			"Two ledgers cannot be merged: to migrate this one, name empty databases under storage")
	}
	return ErrMovedBefore
}

func (m *move) begin(ctx context.Context) error {
	begun, err := moveBegun.Read(ctx, m.to.Reader)
	if err != nil || begun > 0 {
		m.settled = ledger.Cursor(begun - 1)
		return err
	}
	var used bool
	pass, err := m.to.LastPass(ctx)
	if err == nil {
		err = m.to.Reader.QueryRowContext(ctx, `SELECT EXISTS (SELECT FROM gputoll.inbox UNION ALL SELECT FROM gputoll.invoices
			UNION ALL SELECT FROM gputoll.statements UNION ALL SELECT FROM gputoll.book_entries)`).Scan(&used)
	}
	if err != nil {
		return err
	}
	if used || pass > 0 {
		return errors.New("the servers already hold usage, invoices or statements, and two ledgers cannot be merged: name empty databases under storage")
	}
	settled, err := records.Settled.Read(ctx, m.from.Reader)
	if err != nil {
		return err
	}
	m.settled = ledger.Cursor(settled)
	return moveBegun.Advance(ctx, m.to.Writer, settled+1)
}

func (m *move) markDone(ctx context.Context) error {
	last, err := m.from.LastChunk(ctx)
	if err != nil {
		return err
	}
	return moveDone.Advance(ctx, m.to.Writer, int64(last)+1)
}
