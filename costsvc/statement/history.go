package statement

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/internal/transport/auth"
)

// Action is what was done to a month.
type Action string

// The actions.
const (
	ActionClose      Action = "close"
	ActionReopen     Action = "reopen"
	ActionInvoice    Action = "invoice"
	ActionAdjustment Action = "adjustment"
	ActionWithdrawal Action = "withdrawal"
)

// Event is one item of the audit trail.
type Event struct {
	At     time.Time `json:"at"`
	Month  Month     `json:"month"`
	Action Action    `json:"action"`
	By     string    `json:"by"`
	// Verified is set where By comes from a verified token, and is not the caller's own word.
	Verified bool `json:"verified"`
	// Reason is that of a reopening, an adjustment, a withdrawal or a forced close.
	Reason string `json:"reason,omitempty"`
	// Amount is the total of the statement, the invoice or the adjustment.
	Currency string `json:"currency"`
	Amount   Money  `json:"amount"`
	// Revision and Checksum are those of the statement that was closed or reopened.
	Revision int    `json:"revision,omitempty"`
	Checksum string `json:"checksum,omitempty"`
	// Invoices and Adjustment are what was recorded or withdrawn.
	Invoices   []Invoice   `json:"invoices,omitempty"`
	Adjustment *Adjustment `json:"adjustment,omitempty"`
}

// Entry is an Event as it is stored.
type Entry struct {
	Event
	// AddedPools are the invoiced pools that the closed month lacks, as they were configured then.
	AddedPools []*pricing.Pool `json:"added_pools,omitempty"`
}

func newEntry(ctx context.Context, month Month, action Action, by, reason string) Entry {
	return Entry{Event: Event{
		At: time.Now().UTC().Truncate(time.Second), Month: month, Action: action, By: plain(by), Reason: plain(strings.TrimSpace(reason)),
		Verified: by != "" && by == auth.CallerOf(ctx).Name,
	}}
}

func refuse(format string, args ...any) error { return ledger.QueryError(fmt.Sprintf(format, args...)) }

func checkNotes(notes ...string) error {
	if slices.ContainsFunc(notes, func(note string) bool { return len(note) > maxNote }) {
		return refuse("a name or a reason may have at most %d bytes", maxNote)
	}
	return nil
}

// checkReason is checkNotes for what cannot be done without a reason.
func checkReason(reason string, notes ...string) error {
	if strings.TrimSpace(reason) == "" {
		return refuse("give a reason, for the audit trail")
	}
	return checkNotes(append(notes, reason)...)
}

// history is what a month's entries leave standing.
type history struct {
	entries []Entry
	// invoices are each pool's, and typed those of them, replaced ones included, that were a bare amount.
	invoices, typed []Invoice
	adjustments     []Adjustment
	addedPools      map[string]*pricing.Pool
}

func (b *Books) history(ctx context.Context, month Month) (*history, error) {
	entries, err := b.store.Entries(ctx, month, month)
	if err != nil {
		return nil, err
	}
	earlier, err := b.earlierInvoices(ctx, month)
	if err != nil {
		return nil, err
	}
	h := &history{addedPools: make(map[string]*pricing.Pool)}
	for _, entry := range interleave(earlier, entries) {
		h.apply(entry)
	}
	return h, nil
}

// earlierInvoices returns those that a release without entries recorded.
func (b *Books) earlierInvoices(ctx context.Context, month Month) (entries []Entry, err error) {
	invoices, err := b.store.Invoices(ctx, month)
	for _, invoice := range invoices {
		entries = append(entries, Entry{Event: Event{
			At: invoice.At, Month: month, Action: ActionInvoice, By: invoice.By, Amount: invoice.Amount, Invoices: []Invoice{invoice},
		}})
	}
	return entries, err
}

// interleave merges by time and keeps each list's own order, which a clock that was set back does not upset.
func interleave(earlier, entries []Entry) (all []Entry) {
	for _, entry := range entries {
		for len(earlier) > 0 && !earlier[0].At.After(entry.At) {
			all, earlier = append(all, earlier[0]), earlier[1:]
		}
		all = append(all, entry)
	}
	return append(all, earlier...)
}

func (h *history) apply(entry Entry) {
	h.entries = append(h.entries, entry)
	for _, pool := range entry.AddedPools {
		h.addedPools[pool.Name] = pool
	}
	withdrawn := entry.Action == ActionWithdrawal
	for _, invoice := range entry.Invoices {
		h.invoices = slices.DeleteFunc(h.invoices, func(old Invoice) bool {
			if withdrawn {
				return old.ID == invoice.ID && old.Pool == invoice.Pool
			}
			return invoice.replaces(old)
		})
		if withdrawn || !invoice.isBare() {
			h.typed = slices.DeleteFunc(h.typed, func(old Invoice) bool { return old.Pool == invoice.Pool })
		}
	}
	switch entry.Action {
	case ActionInvoice:
		h.invoices, h.typed = append(h.invoices, entry.Invoices...), append(h.typed, keep(entry.Invoices, Invoice.isBare)...)
	case ActionAdjustment:
		h.adjustments = append(h.adjustments, *entry.Adjustment)
	case ActionWithdrawal:
		h.adjustments = slices.DeleteFunc(h.adjustments, func(a Adjustment) bool { return entry.Adjustment != nil && a.ID == entry.Adjustment.ID })
	case ActionClose, ActionReopen:
	}
}

func (h *history) invoicesOf(pool string) []Invoice {
	return keep(h.invoices, func(invoice Invoice) bool { return invoice.Pool == pool })
}

// extend returns a closed month's basis with the pools that have been added and invoiced since.
func (h *history) extend(frozen *Basis, within ledger.Range) *Basis {
	basis, tariff := *frozen, *frozen.Tariff
	for _, name := range slices.Sorted(maps.Keys(h.addedPools)) {
		// The name may be there already, for a pool that began only after the month.
		if pool := tariff.Pool(name); (pool == nil || !existsIn(pool, within)) && len(h.invoicesOf(name)) > 0 {
			tariff.Pools = append(keep(tariff.Pools, func(other *pricing.Pool) bool { return other != pool }), h.addedPools[name])
			basis.Tariff = &tariff
		}
	}
	return &basis
}

// notes are what the method says of the invoices that are more than an amount, and of a reopening.
func (h *history) notes(s *Statement) (notes []string) {
	for _, invoice := range h.invoices {
		if !invoice.isBare() {
			notes = append(notes, fmt.Sprintf("Invoiced for %s. Recorded by %s on %s.",
				invoice.Describe(s.Currency), invoice.By, invoice.At.In(s.From.Location()).Format(minuteFormat)))
		}
	}
	for _, entry := range h.entries {
		if entry.Action == ActionReopen {
			notes = append(notes, fmt.Sprintf("Revision %d was reopened by %s on %s. This statement takes its place.",
				entry.Revision, entry.By, entry.At.In(s.From.Location()).Format(minuteFormat)))
		}
	}
	if slices.ContainsFunc(s.Lines, func(line Line) bool { return line.CorrectsMonth == s.Month }) {
		notes = append(notes, "A correction is taken back here where a later, closed month has booked it for this one, so that nothing is booked twice.")
	}
	return notes
}

// Audit returns what was done to the months from first to last, oldest first.
func (b *Books) Audit(ctx context.Context, first, last Month) ([]Event, error) {
	standings, err := b.store.Standings(ctx)
	if err != nil {
		return nil, err
	}
	entries, err := b.store.Entries(ctx, first, last)
	if err != nil {
		return nil, err
	}
	var earlier []Entry
	for _, month := range slices.Sorted(maps.Keys(standings)) {
		if month < first || month > last {
			continue
		}
		own, err := b.earlierEntries(ctx, month, standings[month], entries)
		if err != nil {
			return nil, err
		}
		earlier = append(earlier, own...)
	}
	slices.SortStableFunc(earlier, func(a, b Entry) int { return a.At.Compare(b.At) })
	events := []Event{}
	for _, entry := range interleave(earlier, entries) {
		events = append(events, entry.Event)
	}
	return events, nil
}

// earlierEntries returns the invoices and the close of a release without entries.
func (b *Books) earlierEntries(ctx context.Context, month Month, standing Standing, entries []Entry) ([]Entry, error) {
	earlier, err := b.earlierInvoices(ctx, month)
	if err != nil {
		return nil, err
	}
	currency := b.settings.Tariff.Currency
	if standing.Revisions > 0 && !slices.ContainsFunc(entries, func(e Entry) bool { return e.Month == month && e.Action == ActionClose && e.Revision == 1 }) {
		s, err := b.Revision(ctx, month, 1)
		if err != nil {
			return nil, err
		}
		closing := Entry{Event: Event{At: s.Closing.At, Month: month, Action: ActionClose, By: s.Closing.By, Reason: s.Closing.ForceReason}}
		closing.describe(s)
		earlier, currency = append(earlier, closing), s.Currency
	}
	for i := range earlier {
		earlier[i].Currency = currency
	}
	return earlier, nil
}

// describe names a closed statement.
func (e *Event) describe(s *Statement) {
	e.Currency, e.Amount, e.Revision, e.Checksum = s.Currency, s.Total, s.RevisionNumber(), s.Closing.Checksum
}
