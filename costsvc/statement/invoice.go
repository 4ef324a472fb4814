package statement

import (
	"context"
	"fmt"
	"regexp"
	"time"

	"github.com/gputoll/gputoll/costsvc/ledger"
)

// Invoice is what a pool really cost in a month.
type Invoice struct {
	Month  Month     `json:"month"`
	Pool   string    `json:"pool"`
	Amount Money     `json:"amount"`
	By     string    `json:"recorded_by"`
	At     time.Time `json:"recorded_at"`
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

// Bill records an invoice, which replaces the pool's computed cost and any earlier invoice.
// For a closed month the difference becomes a correction.
func (b *Books) Bill(ctx context.Context, month Month, pool string, amount Money, by string) (*Invoice, error) {
	return withClosingLease(ctx, b, func(ctx context.Context) (*Invoice, error) { return b.bill(ctx, month, pool, amount, plain(by)) })
}

func (b *Books) bill(ctx context.Context, month Month, pool string, amount Money, by string) (*Invoice, error) {
	within, basis, err := b.Frame(ctx, month)
	if err != nil {
		return nil, err
	}
	var names []string
	var exists bool
	for _, p := range basis.Tariff.Pools {
		if existsIn(p, within) {
			names, exists = append(names, p.Name), exists || p.Name == pool
		}
	}
	switch {
	case !exists:
		return nil, ledger.QueryError(fmt.Sprintf("%s has no pool named %q; its pools are: %s", month, pool, few(names)))
	case time.Now().Before(within.From):
		return nil, ledger.QueryError(month.String() + " has not begun")
	case len(by) > maxNote:
		return nil, ledger.QueryError(fmt.Sprintf("a name may have at most %d bytes", maxNote))
	}
	invoice := Invoice{Month: month, Pool: pool, Amount: amount, By: by, At: time.Now().UTC().Truncate(time.Second)}
	return &invoice, b.store.SaveInvoice(ctx, invoice)
}
