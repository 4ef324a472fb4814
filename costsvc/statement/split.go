package statement

import (
	"cmp"
	"context"
	"math/big"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/gputoll/gputoll/costsvc/coverage"
	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/pricing"
)

// Split is the rule by which an invoice's amount is shared among its pools.
type Split string

// The rules.
const (
	// SplitCost goes by the pools' computed cost for the whole month.
	SplitCost Split = "cost"
	// SplitGPUHours goes by the invoice's GPU-hours, or else the pools' own.
	SplitGPUHours Split = "gpu_hours"
	SplitEqual    Split = "equal"
	SplitWeights  Split = "weights"
)

// InvoiceRequest is an invoice as it arrives. It has an amount for each pool, or one Amount and a Split.
// Figures are text such as "7312.40", so that a bad one can be named.
type InvoiceRequest struct {
	Month Month `json:"month"`
	// ID is the invoice's number. Invoice says what it does.
	ID string `json:"id,omitempty"`
	// Source is where it came from, such as a file's name.
	Source string `json:"source,omitempty"`
	// Currency defaults to the statement's, and Rate to the one that holds at the month's end.
	Currency string `json:"currency,omitempty"`
	Rate     string `json:"rate,omitempty"`
	// Amount is the total. Beside the pools' own amounts it is checked against their sum.
	Amount string        `json:"amount,omitempty"`
	Split  Split         `json:"split,omitempty"`
	Pools  []InvoicePart `json:"pools"`
}

// InvoicePart is one pool of an InvoiceRequest.
type InvoicePart struct {
	Pool   string `json:"pool"`
	Amount string `json:"amount,omitempty"`
	Weight string `json:"weight,omitempty"`
	// GPUHours take the place of the configured or counted ones.
	GPUHours string `json:"gpu_hours,omitempty"`
}

var (
	plainNumber  = regexp.MustCompile(`^\d{1,12}(\.\d{1,18})?$`)
	currencyCode = regexp.MustCompile(`^[A-Z]{3}$`)
)

// parseNumber returns nil for no text.
func parseNumber(what, text string) (number *decimal.Decimal, err error) {
	if plainNumber.MatchString(text) {
		number = new(decimal.RequireFromString(text))
	} else if text != "" {
		err = refuse("%s: %q is not a number such as 1.25: use a decimal point, and no sign or thousands separator", what, text)
	}
	return number, err
}

// invoiceEntry checks, splits and converts an invoice.
func (b *Books) invoiceEntry(ctx context.Context, r InvoiceRequest, by string) (Entry, error) {
	entry := newEntry(ctx, r.Month, ActionInvoice, by, "")
	if r.Month == 0 || len(r.Pools) == 0 {
		return entry, refuse("an invoice needs a month and at least one pool")
	}
	if err := checkNotes(r.ID, r.Source); err != nil {
		return entry, err
	}
	within, basis, err := b.Frame(ctx, r.Month)
	if err != nil {
		return entry, err
	}
	// The order decides who takes an odd cent, so it must not be the caller's.
	r.Pools = slices.SortedFunc(slices.Values(r.Pools), func(a, b InvoicePart) int { return strings.Compare(a.Pool, b.Pool) })
	if entry.AddedPools, err = b.addedPools(r, within, basis.Tariff); err != nil {
		return entry, err
	}
	if time.Now().Before(within.From) {
		return entry, refuse("%s has not begun", r.Month)
	}
	for _, part := range r.Pools {
		invoice := Invoice{Month: r.Month, Pool: part.Pool, By: entry.By, At: entry.At, ID: plain(strings.TrimSpace(r.ID)), Source: plain(r.Source), Split: r.Split}
		if invoice.GPUHours, err = parseNumber("the GPU-hours of pool "+part.Pool, part.GPUHours); err != nil {
			return entry, err
		}
		entry.Invoices = append(entry.Invoices, invoice)
	}
	amounts, err := r.amounts(func() ([]*big.Rat, error) { return b.weights(ctx, r, entry, within, basis) })
	if err != nil {
		return entry, err
	}
	for i, amount := range amounts {
		entry.Invoices[i].Amount = amount
	}
	err = b.convert(r, entry.Invoices, within, basis.Tariff)
	entry.Currency, entry.Amount = basis.Tariff.Currency, totalOf(entry.Invoices)
	return entry, err
}

// addedPools returns those of an invoice that are configured for its month, but were not when it was closed. It refuses unknown ones.
func (b *Books) addedPools(r InvoiceRequest, within ledger.Range, own *pricing.Tariff) (added []*pricing.Pool, err error) {
	pools := own.Pools
	if configured := b.settings.Tariff; configured != own && configured.Currency == own.Currency {
		pools = slices.Concat(pools, configured.Within(within.From, within.To).Pools)
	}
	pools = keep(pools, func(pool *pricing.Pool) bool { return existsIn(pool, within) })
	for _, part := range r.Pools {
		i := slices.IndexFunc(pools, func(pool *pricing.Pool) bool { return pool.Name == part.Pool })
		if i < 0 {
			var names []string
			for _, pool := range pools {
				names = append(names, pool.Name)
			}
			return nil, refuse("%s has no pool named %q; its pools are: %s", r.Month, part.Pool, few(names))
		}
		if pools[i] != own.Pool(part.Pool) {
			added = append(added, pools[i])
		}
	}
	return added, nil
}

// amounts returns each pool's, in the invoice's currency.
func (r InvoiceRequest) amounts(weigh func() ([]*big.Rat, error)) ([]Money, error) {
	stated := slices.ContainsFunc(r.Pools, func(part InvoicePart) bool { return part.Amount != "" })
	total, err := ParseMoney(r.Amount)
	switch {
	case err != nil && (r.Amount != "" || !stated):
		return nil, refuse("%v", err)
	case r.Split != SplitWeights && slices.ContainsFunc(r.Pools, func(part InvoicePart) bool { return part.Weight != "" }):
		return nil, refuse("weights need the split %s", SplitWeights)
	case stated && r.Split != "":
		return nil, refuse("give each pool's amount or a split, not both")
	case stated:
		return r.statedAmounts(total)
	case r.Split == "" && len(r.Pools) == 1:
		return []Money{total}, nil
	}
	weights, err := weigh()
	if err != nil {
		return nil, err
	}
	whole := new(big.Rat)
	for _, weight := range weights {
		whole.Add(whole, weight)
	}
	if whole.Sign() == 0 {
		return nil, refuse("the invoice cannot be split by %s, because that is 0 for all of its pools", r.Split)
	}
	for i, weight := range weights {
		weights[i] = portion(total.Rat(), weight, whole)
	}
	return Allocate(total, weights), nil
}

func (r InvoiceRequest) statedAmounts(total Money) (amounts []Money, err error) {
	var all Money
	for _, part := range r.Pools {
		amount, err := ParseMoney(part.Amount)
		if err != nil {
			return nil, refuse("pool %s: %v", part.Pool, err)
		}
		amounts, all = append(amounts, amount), all+amount
	}
	if r.Amount != "" && all != total {
		return nil, refuse("the pools' amounts come to %s, and the invoice to %s", all, total)
	}
	return amounts, nil
}

func (b *Books) weights(ctx context.Context, r InvoiceRequest, entry Entry, within ledger.Range, basis *Basis) ([]*big.Rat, error) {
	weights := make([]*big.Rat, len(r.Pools))
	for i, part := range r.Pools {
		switch r.Split {
		case SplitEqual:
			weights[i] = big.NewRat(1, 1)
		case SplitWeights:
			weight, err := parseNumber("the weight of pool "+part.Pool, part.Weight)
			if weight == nil {
				return nil, cmp.Or(err, refuse("pool %s has no weight", part.Pool))
			}
			weights[i] = weight.Rat()
		case SplitGPUHours, SplitCost:
			if hours := entry.Invoices[i].GPUHours; hours != nil && r.Split == SplitGPUHours {
				weights[i] = hours.Rat()
				continue
			}
			pool := basis.Tariff.Pool(part.Pool)
			if j := slices.IndexFunc(entry.AddedPools, func(added *pricing.Pool) bool { return added.Name == part.Pool }); j >= 0 {
				pool = entry.AddedPools[j]
			}
			ran, err := b.wholeRuntime(ctx, r.Month, pool, within)
			if err != nil {
				return nil, err
			}
			if weights[i] = &ran.cost; r.Split == SplitGPUHours {
				weights[i] = &ran.gpuHours
			}
		default:
			return nil, refuse("say how the amount is split among the pools: by %s, %s, %s or %s, not %q", SplitCost, SplitGPUHours, SplitEqual, SplitWeights, r.Split)
		}
	}
	return weights, nil
}

// wholeRuntime is a pool's whole month, as its computed cost has it.
func (b *Books) wholeRuntime(ctx context.Context, month Month, pool *pricing.Pool, within ledger.Range) (*runtime, error) {
	closed, err := b.Closed(ctx, month)
	if err != nil {
		return nil, err
	}
	p := &poolMonth{pool: pool, accrued: runtimeOf(pool, within), unmetered: new(runtime), ahead: new(runtime)}
	var counts map[string][]coverage.Interval
	if b.engines != nil {
		counts, err = b.engines.ReplicaCounts(ctx, within)
	}
	p.metering = meter(pool, within, counts[pool.Name], closed)
	p.addObserved(within, ledger.Range{})
	return p.accrued, err
}

// maxAmount is the most that ParseMoney reads.
const maxAmount Money = 1e14 - 1

// convert rounds the invoice's total once, and shares that among its pools.
func (b *Books) convert(r InvoiceRequest, invoices []Invoice, within ledger.Range, own *pricing.Tariff) error {
	currency := strings.ToUpper(cmp.Or(strings.TrimSpace(r.Currency), own.Currency))
	rate, err := parseNumber("the rate", r.Rate)
	switch {
	case err != nil:
		return err
	case currency == own.Currency && rate != nil:
		return refuse("a rate is for an invoice in another currency than %s: name that currency", own.Currency)
	case currency == own.Currency:
		return nil
	case !currencyCode.MatchString(currency):
		return refuse("the currency %q is not a three-letter code such as USD", r.Currency)
	case rate == nil:
		held, err := own.ExchangeRateAt(currency, within.To.Add(-1))
		if err != nil && own.Currency == b.settings.Tariff.Currency { // the month was closed without one
			held, err = b.settings.Tariff.ExchangeRateAt(currency, within.To.Add(-1))
		}
		if err != nil {
			return refuse("%v, or give the invoice's own rate", err)
		}
		rate = &held.Rate
	case rate.IsZero():
		return refuse("the rate must be above 0")
	}
	conversion := pricing.ExchangeRate{Rate: *rate}
	total := conversion.Convert(totalOf(invoices).Rat())
	if total.Cmp(maxAmount.Rat()) > 0 {
		return refuse("at the rate %s the invoice comes to more than %s %s", rate, own.Currency, maxAmount)
	}
	exact := make([]*big.Rat, len(invoices))
	for i, invoice := range invoices {
		exact[i] = conversion.Convert(invoice.Amount.Rat())
	}
	for i, amount := range Allocate(MoneyOf(total), exact) {
		invoice := &invoices[i]
		invoice.Billed, invoice.Currency, invoice.Rate, invoice.Amount = new(invoice.Amount), currency, rate, amount
	}
	return nil
}
