package statement

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

var (
	// ErrNotClosed is a refusal to reopen.
	ErrNotClosed = errors.New("only a closed month can be reopened")
	// ErrNoRevision is returned for a revision that was never made.
	ErrNoRevision = errors.New("no such revision")
)

type revisionKey struct {
	month    Month
	revision int
}

// RevisionNumber is Revision, and 1 for a month that an earlier release closed.
func (s *Statement) RevisionNumber() int {
	if s.Status == Closed {
		return max(1, s.Revision)
	}
	return 0
}

// Closed returns a closed month after checking its checksum, and nil for an open one.
func (b *Books) Closed(ctx context.Context, month Month) (*Statement, error) {
	// The store is asked each time, since another replica may have reopened it.
	standings, err := b.store.Standings(ctx)
	if err != nil {
		return nil, err
	}
	return b.closedIn(ctx, standings, month)
}

func (b *Books) closedIn(ctx context.Context, standings map[Month]Standing, month Month) (s *Statement, err error) {
	if standing := standings[month]; standing.Closed {
		s, err = b.Revision(ctx, month, standing.Revisions)
	}
	return s, err
}

// Revision returns a month as one of its closings left it, after checking its checksum. They count from 1.
func (b *Books) Revision(ctx context.Context, month Month, revision int) (*Statement, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	key := revisionKey{month, revision}
	if s := b.closed[key]; s != nil {
		return s, nil
	}
	data, err := b.store.RevisionFile(ctx, month, revision, JSONFormat)
	if err != nil {
		return nil, err
	}
	if data == nil {
		return nil, fmt.Errorf("%w: %s has no revision %d; the audit trail lists its closings", ErrNoRevision, month, revision)
	}
	var s Statement
	if err := json.Unmarshal(data, &s); err != nil || s.Closing == nil || s.Basis == nil ||
		checksum([]byte(strings.Replace(string(data), s.Closing.Checksum, "", 1))) != s.Closing.Checksum {
		return nil, fmt.Errorf("the stored statement of %s does not match its checksum: restore the ledger from a backup", month)
	}
	b.closed[key] = &s
	return &s, nil
}

// ClosedFile returns an export as it was frozen, or nil when there is none.
func (b *Books) ClosedFile(ctx context.Context, month Month, format string) ([]byte, error) {
	return b.store.ClosedFile(ctx, month, format)
}

// RevisionFile is ClosedFile for any revision.
func (b *Books) RevisionFile(ctx context.Context, month Month, revision int, format string) ([]byte, error) {
	return b.store.RevisionFile(ctx, month, revision, format)
}

// Reopen makes a closed month an open one, which follows the configuration again. Its revision stays readable.
func (b *Books) Reopen(ctx context.Context, month Month, by, reason string) (*Event, error) {
	if err := checkReason(reason, by); err != nil {
		return nil, err
	}
	return withClosingLease(ctx, b, func(ctx context.Context) (*Event, error) {
		closed, err := b.Closed(ctx, month)
		switch {
		case err != nil:
			return nil, err
		case closed == nil:
			return nil, fmt.Errorf("%s is open: %w", month, ErrNotClosed)
		case closed.Currency != b.settings.Tariff.Currency:
			return nil, refuse("%s was closed in %s, and so are its invoices and corrections: set currency back to reopen it", month, closed.Currency)
		}
		entry := newEntry(ctx, month, ActionReopen, by, reason)
		entry.describe(closed)
		return &entry.Event, b.store.Reopen(ctx, entry)
	})
}
