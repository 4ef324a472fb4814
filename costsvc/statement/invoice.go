package statement

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/shopspring/decimal"
)

// Invoice is what a pool really cost in a month, or its part of an invoice for several.
//
// A pool's invoices with different ids add up, and one with the same id replaces the whole of the earlier one.
// One without an id is the pool's whole cost: it replaces all earlier ones, and any later one replaces it.
type Invoice struct {
	Month Month  `json:"month"`
	Pool  string `json:"pool"`
	// Amount is in the statement's currency.
	Amount Money     `json:"amount"`
	By     string    `json:"recorded_by"`
	At     time.Time `json:"recorded_at"`
	ID     string    `json:"id,omitempty"`
	Source string    `json:"source,omitempty"`
	Split  Split     `json:"split,omitempty"`
	// Billed, Currency and Rate are set for an invoice in another currency. Rate is how much of it one unit of the statement's bought.
	Billed   *Money           `json:"billed,omitempty"`
	Currency string           `json:"currency,omitempty"`
	Rate     *decimal.Decimal `json:"rate,omitempty"`
	GPUHours *decimal.Decimal `json:"gpu_hours,omitempty"`
}

func (i Invoice) replaces(old Invoice) bool {
	if i.ID == "" || old.ID == "" {
		return i.Pool == old.Pool
	}
	return i.ID == old.ID
}

func (i Invoice) isBare() bool {
	return i.ID == "" && i.Source == "" && i.Split == "" && i.Billed == nil && i.GPUHours == nil
}

// sameFigures leaves aside who recorded it, when, and from which file.
func (i Invoice) sameFigures(other Invoice) bool {
	i.Source, other.Source = "", ""
	return i.Describe("") == other.Describe("")
}

// Describe writes the invoice for a person, given the statement's currency.
func (i Invoice) Describe(currency string) string {
	parts := []string{fmt.Sprintf("pool %s: %s %s", i.Pool, currency, i.Amount)}
	if i.Billed != nil {
		parts = append(parts, fmt.Sprintf("billed as %s %s at %s", i.Currency, i.Billed, i.Rate))
	}
	if i.GPUHours != nil {
		parts = append(parts, fmt.Sprintf("for %s GPU-hours", i.GPUHours))
	}
	for _, part := range [][2]string{{"invoice ", i.ID}, {"split by ", string(i.Split)}, {"from ", i.Source}} {
		if part[1] != "" {
			parts = append(parts, part[0]+part[1])
		}
	}
	return strings.Join(parts, ", ")
}

func totalOf(invoices []Invoice) (total Money) {
	for _, invoice := range invoices {
		total += invoice.Amount
	}
	return total
}

var plainAmount = regexp.MustCompile(`^\d{1,12}(\.\d{1,2})?$`)

// ParseMoney reads what a person typed. It refuses separators: 7.450 and 7,450 mean different things to different people.
func ParseMoney(text string) (amount Money, err error) {
	if !plainAmount.MatchString(text) {
		return 0, fmt.Errorf("%q is not an amount such as 7450.00: use a decimal point, at most two decimals, and no sign, currency or thousands separator", text)
	}
	err = amount.UnmarshalText([]byte(text))
	return amount, err
}

// Bill records a pool's whole cost, which replaces the computed one and any earlier invoice.
// For a closed month the difference becomes a correction.
func (b *Books) Bill(ctx context.Context, month Month, pool string, amount Money, by string) (*Invoice, error) {
	if err := checkNotes(by); err != nil {
		return nil, err
	}
	return withClosingLease(ctx, b, func(ctx context.Context) (*Invoice, error) {
		entry, err := b.invoiceEntry(ctx, InvoiceRequest{Month: month, Pools: []InvoicePart{{Pool: pool, Amount: amount.String()}}}, by)
		if err != nil {
			return nil, err
		}
		return &entry.Invoices[0], b.store.AddEntries(ctx, []Entry{entry})
	})
}

// Receipt is what became of an InvoiceRequest.
type Receipt struct {
	Month Month  `json:"month"`
	ID    string `json:"id,omitempty"`
	// Unchanged is set when the same figures stand already. Nothing is then recorded.
	Unchanged bool `json:"unchanged"`
	// Closed is set when the month is, so that the difference is a correction in the next open one.
	Closed bool `json:"closed"`
	// Amount is the sum of Invoices, in the statement's Currency.
	Currency string    `json:"currency"`
	Amount   Money     `json:"amount"`
	Invoices []Invoice `json:"invoices"`
	// Replaced no longer count. Beside are other invoices of the same pools, which still do.
	Replaced []Invoice `json:"replaced,omitempty"`
	Beside   []Invoice `json:"beside,omitempty"`
}

// maxInvoices is how many can be recorded at once.
const maxInvoices = 1000

// RecordInvoices records all of them or none, and none in a dry run. Doing it again changes nothing.
func (b *Books) RecordInvoices(ctx context.Context, requests []InvoiceRequest, by string, dryRun bool) ([]Receipt, error) {
	if len(requests) == 0 || len(requests) > maxInvoices {
		return nil, refuse("give from 1 to %d invoices", maxInvoices)
	}
	if err := cmp.Or(checkNotes(by), checkApart(requests)); err != nil {
		return nil, err
	}
	return withClosingLease(ctx, b, func(ctx context.Context) ([]Receipt, error) {
		standings, err := b.store.Standings(ctx)
		if err != nil {
			return nil, err
		}
		var entries []Entry
		receipts, histories := make([]Receipt, len(requests)), make(map[Month]*history)
		for i, request := range requests {
			entry, err := b.invoiceEntry(ctx, request, by)
			if err == nil && histories[request.Month] == nil {
				histories[request.Month], err = b.history(ctx, request.Month)
			}
			if err != nil && len(requests) > 1 {
				err = fmt.Errorf("invoice %s: %w", cmp.Or(request.ID, fmt.Sprint(i+1)), err)
			}
			if err != nil {
				return nil, err
			}
			h := histories[request.Month]
			receipts[i] = h.receipt(entry)
			if receipts[i].Closed = standings[request.Month].Closed; !receipts[i].Unchanged {
				h.apply(entry)
				entries = append(entries, entry)
			}
		}
		if dryRun || len(entries) == 0 {
			return receipts, nil
		}
		return receipts, b.store.AddEntries(ctx, entries)
	})
}

// checkApart refuses invoices of which one would replace another.
func checkApart(requests []InvoiceRequest) error {
	type key struct {
		month Month
		name  string
	}
	ids, lastID := make(map[key]bool), make(map[key]string)
	for _, request := range requests {
		id := strings.TrimSpace(request.ID)
		if id != "" && ids[key{request.Month, id}] {
			return refuse("invoice %s is given twice for %s", id, request.Month)
		}
		ids[key{request.Month, id}] = true
		for _, part := range request.Pools {
			if other, seen := lastID[key{request.Month, part.Pool}]; seen && (other == "" || id == "" || other == id) {
				return refuse("pool %s is given twice for %s: name it once, or in invoices that each have an id", part.Pool, request.Month)
			}
			lastID[key{request.Month, part.Pool}] = id
		}
	}
	return nil
}

func (h *history) receipt(entry Entry) Receipt {
	r := Receipt{Month: entry.Month, ID: entry.Invoices[0].ID, Currency: entry.Currency, Amount: entry.Amount, Invoices: entry.Invoices}
	for _, old := range h.invoices {
		if slices.ContainsFunc(entry.Invoices, func(i Invoice) bool { return i.replaces(old) }) {
			r.Replaced = append(r.Replaced, old)
		} else if slices.ContainsFunc(entry.Invoices, func(i Invoice) bool { return i.Pool == old.Pool }) {
			r.Beside = append(r.Beside, old)
		}
	}
	if standing := slices.SortedFunc(slices.Values(r.Replaced), byPool); slices.EqualFunc(standing, entry.Invoices, Invoice.sameFigures) {
		r.Unchanged, r.Invoices, r.Replaced = true, standing, nil
	}
	return r
}

func byPool(a, b Invoice) int { return strings.Compare(a.Pool, b.Pool) }

// Withdrawal names what is to be withdrawn: an invoice by its id, all that stands for a pool, that pool's part of the invoice, or an adjustment.
type Withdrawal struct {
	Invoice, Pool, Adjustment string
}

// Withdraw takes invoices or an adjustment out of a month. What they replaced does not come back: a pool without an invoice has its computed cost.
func (b *Books) Withdraw(ctx context.Context, month Month, what Withdrawal, by, reason string) (*Event, error) {
	if (what.Adjustment == "") == (what.Invoice == "" && what.Pool == "") {
		return nil, refuse("name either an invoice or a pool, or else an adjustment")
	}
	if err := checkReason(reason, by); err != nil {
		return nil, err
	}
	return withClosingLease(ctx, b, func(ctx context.Context) (*Event, error) {
		_, basis, err := b.Frame(ctx, month)
		if err != nil {
			return nil, err
		}
		h, err := b.history(ctx, month)
		if err != nil {
			return nil, err
		}
		entry := newEntry(ctx, month, ActionWithdrawal, by, reason)
		if entry.Currency = basis.Tariff.Currency; what.Adjustment != "" {
			if entry.Adjustment = h.adjustment(what.Adjustment); entry.Adjustment == nil {
				return nil, refuse("%s has no adjustment %q: the audit trail lists them", month, what.Adjustment)
			}
			entry.Amount = entry.Adjustment.Amount
		} else {
			entry.Invoices = keep(h.invoices, func(i Invoice) bool { return cmp.Or(what.Invoice, i.ID) == i.ID && cmp.Or(what.Pool, i.Pool) == i.Pool })
			if entry.Amount = totalOf(entry.Invoices); len(entry.Invoices) == 0 {
				return nil, refuse("%s has no such invoice; those that stand are: %s", month, h.invoiceNames())
			}
		}
		return &entry.Event, b.store.AddEntries(ctx, []Entry{entry})
	})
}

func (h *history) invoiceNames() string {
	var names []string
	for _, invoice := range h.invoices {
		names = append(names, cmp.Or(invoice.ID, "one without an id")+" for pool "+invoice.Pool)
	}
	return cmp.Or(few(names), "none")
}
