package statement

import (
	"context"
	"sync"
	"time"

	"github.com/shopspring/decimal"

	"github.com/gputoll/gputoll/costsvc/lease"
	"github.com/gputoll/gputoll/costsvc/ledger"
)

// Files are a statement's exports by format. They include "json".
type Files map[string][]byte

// JSONFormat is the file from which a closed month is read back.
const JSONFormat = "json"

// Standing is how often a month has been closed, and whether it is now.
type Standing struct {
	Revisions int
	Closed    bool
}

// Store keeps the audit trail and the closed months.
type Store interface {
	lease.Store
	// AddEntries adds all or none.
	AddEntries(ctx context.Context, entries []Entry) error
	// Entries returns those of the months from first to last, in the order in which they were added.
	Entries(ctx context.Context, first, last Month) ([]Entry, error)
	// SaveInvoice and Invoices keep bare amounts without an entry, as earlier releases did. They still count.
	SaveInvoice(ctx context.Context, invoice Invoice) error
	// Invoices returns all that were saved for a month, oldest first.
	Invoices(ctx context.Context, month Month) ([]Invoice, error)
	// SaveClosed does nothing when the month is closed already.
	SaveClosed(ctx context.Context, month Month, files Files) error
	// SaveRevision is SaveClosed, and adds the entry with the files.
	SaveRevision(ctx context.Context, closing Entry, files Files) error
	// Reopen keeps a month's files under the entry's revision, and adds the entry. It does nothing when the month is open.
	Reopen(ctx context.Context, reopening Entry) error
	// Standings has every month that was ever closed or given to SaveInvoice.
	Standings(ctx context.Context) (map[Month]Standing, error)
	// ClosedFile returns nil when the month is open or was closed without that format.
	ClosedFile(ctx context.Context, month Month, format string) ([]byte, error)
	// RevisionFile is ClosedFile for any revision, the current one included.
	RevisionFile(ctx context.Context, month Month, revision int, format string) ([]byte, error)
}

// Settings are the configuration of the books.
type Settings struct {
	Basis
	Issuer      string
	Settling    time.Duration
	MinCoverage decimal.Decimal
	Accounts    Accounts
}

// Books makes and closes statements. It is safe for concurrent use.
type Books struct {
	ledger   *ledger.Ledger
	store    Store
	engines  Engines
	settings Settings
	exports  func(*Statement) (Files, error)

	mu sync.Mutex
	// closed and recomputed spare an open month the rereading of every month before it.
	closed     map[revisionKey]*Statement
	recomputed map[Month]recomputation
}

// NewBooks returns books that freeze a month in the formats that exports returns.
func NewBooks(usage *ledger.Ledger, store Store, settings Settings, exports func(*Statement) (Files, error)) *Books {
	return &Books{
		ledger: usage, store: store, settings: settings, exports: exports,
		closed: make(map[revisionKey]*Statement), recomputed: make(map[Month]recomputation),
	}
}

// With returns the same books under other settings. Both may be used at once.
func (b *Books) With(settings Settings) *Books {
	next := NewBooks(b.ledger, b.store, settings, b.exports)
	next.engines = b.engines
	return next
}

// withClosingLease keeps an invoice, or another closing, from slipping in between a month's last reading and its freezing.
func withClosingLease[T any](ctx context.Context, b *Books, work func(context.Context) (T, error)) (result T, err error) {
	err = lease.Hold(ctx, b.store, lease.Closing, 50*time.Millisecond, func(ctx context.Context) (err error) {
		result, err = work(ctx)
		return err
	})
	return result, err
}

// Statement returns a month, frozen if it is closed. The caller must not change it.
func (b *Books) Statement(ctx context.Context, month Month) (*Statement, error) {
	if closed, err := b.Closed(ctx, month); closed != nil || err != nil {
		return closed, err
	}
	return b.open(ctx, month)
}

// Frame returns the time that a month covers and the basis on which it is worked out.
func (b *Books) Frame(ctx context.Context, month Month) (ledger.Range, *Basis, error) {
	standings, err := b.store.Standings(ctx)
	if err != nil {
		return ledger.Range{}, nil, err
	}
	var around [3]*Statement
	for i := range around {
		if around[i], err = b.closedIn(ctx, standings, month+Month(i-1)); err != nil {
			return ledger.Range{}, nil, err
		}
	}
	before, own, after := around[0], around[1], around[2]
	if own != nil {
		return ledger.Range{From: own.From, To: own.To}, own.Basis, nil
	}
	// Even after a change of time zone, an open month begins and ends where its closed neighbours do.
	within := month.In(b.settings.Tariff.Zone.Location)
	if before != nil {
		within.From = before.To
	}
	if after != nil {
		within.To = after.From
	}
	return within.In(b.settings.Tariff.Zone.Location), &b.settings.Basis, nil
}

func (b *Books) open(ctx context.Context, month Month) (*Statement, error) {
	within, basis, err := b.Frame(ctx, month)
	if err != nil {
		return nil, err
	}
	h, err := b.history(ctx, month)
	if err != nil {
		return nil, err
	}
	now := time.Now().Truncate(time.Second).In(basis.Tariff.Zone.Location)
	d, err := b.draft(ctx, basis, within, now, h.invoices, nil)
	if err != nil {
		return nil, err
	}
	corrections, err := b.corrections(ctx, month)
	if err != nil {
		return nil, err
	}
	s := &Statement{
		Month: month, Status: Open, Currency: basis.Tariff.Currency, Timezone: basis.Tariff.Zone.String(), Issuer: b.settings.Issuer,
		From: within.From, To: within.To, Through: within.To, Pools: []Pool{}, Accounts: b.settings.Accounts,
		Unpriced: d.usage.listApart(d.usage.unpriced), External: d.usage.listApart(d.usage.external), ExchangeRates: d.exchangeRates(),
	}
	s.Lines = d.lines()
	further := append(h.adjustmentLines(within), corrections...)
	s.Lines = append(s.Lines, further...)
	s.addUp()
	for _, pool := range d.pools {
		s.Pools = append(s.Pools, pool.summary())
	}
	if now.Before(within.To) {
		s.Forecast = d.forecast(further)
		if s.Through = now; now.Before(within.From) {
			s.Through = within.From
		}
	}
	s.Method, s.Blockers = append(method(s, d, h.typed), h.notes(s)...), b.blockers(s, h, now)
	return s, nil
}

// Basis returns the configured basis, on which open months are worked out.
func (b *Books) Basis() *Basis { return &b.settings.Basis }
