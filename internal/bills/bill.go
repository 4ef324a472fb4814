package bills

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/gputoll/gputoll/internal/tabular"
)

// Bill is what some files come to. An empty currency is one that they do not name.
type Bill struct {
	Rows int `json:"rows"`
	// Billed is the sum of all rows, by currency.
	Billed  map[string]decimal.Decimal `json:"billed"`
	Charges []Charge                   `json:"charges"`
	LeftOut []Omission                 `json:"left_out"`
	// Notes are what a person should check.
	Notes []string `json:"notes"`
}

// Charge is what a pool cost in a month.
type Charge struct {
	Month    string `json:"month"`
	Pool     string `json:"pool"`
	Currency string `json:"currency"`
	// Amount is rounded to cents once, after adding up.
	Amount decimal.Decimal `json:"amount"`
	// GPUHours is nil where the rows do not say.
	GPUHours *decimal.Decimal `json:"gpu_hours"`
	Rows     int              `json:"rows"`
	FirstRow string           `json:"first_row"`
}

// Omission is an amount that no pool is charged with.
type Omission struct {
	Month    string          `json:"month"`
	Reason   string          `json:"reason"`
	What     string          `json:"what"`
	Currency string          `json:"currency"`
	Amount   decimal.Decimal `json:"amount"`
	Rows     int             `json:"rows"`
	FirstRow string          `json:"first_row"`
}

type (
	chargeKey   struct{ month, pool string }
	omissionKey struct{ month, reason, what, currency string }
)

type chargeSum struct {
	Charge
	gpuSeconds decimal.Decimal
	// withoutHours is the first row that costs something and leaves its column of hours empty.
	withoutHours string
}

// tally holds the sums of the rows so far.
type tally struct {
	file         string
	severalFiles bool

	rows      int
	billed    map[string]decimal.Decimal
	charges   map[chargeKey]*chargeSum
	omissions map[omissionKey]*Omission
	// through is where each month's usage ends.
	through map[string]time.Time
	// uncounted is the cost of the hours with an unknown number of GPUs, by SKU.
	uncounted           map[string]decimal.Decimal
	remarks, notUnicode examples
}

func newTally(severalFiles bool) *tally {
	return &tally{
		severalFiles: severalFiles, billed: make(map[string]decimal.Decimal), through: make(map[string]time.Time),
		charges: make(map[chargeKey]*chargeSum), omissions: make(map[omissionKey]*Omission), uncounted: make(map[string]decimal.Decimal),
	}
}

func (t *tally) place(r tabular.Row) string {
	if t.severalFiles {
		return fmt.Sprintf("row %d of %s", r.Number, t.file)
	}
	return fmt.Sprintf("row %d", r.Number)
}

func (t *tally) count(key chargeKey, currency string, amount decimal.Decimal, r tabular.Row) (*chargeSum, error) {
	sum := t.charges[key]
	if sum == nil {
		sum = &chargeSum{Charge: Charge{Month: key.month, Pool: key.pool, Currency: currency, FirstRow: t.place(r)}}
		t.charges[key] = sum
	}
	if sum.Currency != currency {
		const unnamed = "no named currency"
		return nil, fmt.Errorf("row %d is in %s, and %s in %s: the bill of pool %s for %s must be in one currency",
			r.Number, cmp.Or(currency, unnamed), sum.FirstRow, cmp.Or(sum.Currency, unnamed), key.pool, key.month)
	}
	sum.Amount, sum.Rows = sum.Amount.Add(amount), sum.Rows+1
	return sum, nil
}

// maxOmissions is how many are told apart.
const maxOmissions = 500

func (t *tally) omit(key omissionKey, amount decimal.Decimal, r tabular.Row) {
	if t.omissions[key] == nil && len(t.omissions) >= maxOmissions {
		key = omissionKey{reason: "various reasons", currency: key.currency}
	}
	sum := t.omissions[key]
	if sum == nil {
		sum = &Omission{Month: key.month, Reason: key.reason, What: key.what, Currency: key.currency, FirstRow: t.place(r)}
		t.omissions[key] = sum
	}
	sum.Amount, sum.Rows = sum.Amount.Add(amount), sum.Rows+1
}

func (t *tally) leaveUncounted(sku string, cost decimal.Decimal) {
	if sum, known := t.uncounted[sku]; known || len(t.uncounted) < maxOmissions {
		t.uncounted[sku] = sum.Add(cost)
	}
}

func (t *tally) bill() (*Bill, error) {
	b := &Bill{Rows: t.rows, Billed: t.billed, Charges: []Charge{}, LeftOut: []Omission{}}
	for _, sum := range t.charges {
		sum.Amount = sum.Amount.Round(2)
		if hours := sum.gpuSeconds.DivRound(secondsPerHour, 4); hours.IsPositive() {
			sum.GPUHours = &hours
		}
		b.Charges = append(b.Charges, sum.Charge)
	}
	slices.SortFunc(b.Charges, func(a, b Charge) int { return cmp.Or(cmp.Compare(a.Month, b.Month), cmp.Compare(a.Pool, b.Pool)) })
	for _, c := range b.Charges {
		if c.Amount.IsNegative() || c.Amount.GreaterThanOrEqual(maxNumber) {
			return nil, fmt.Errorf("pool %s comes to %s in %s, from %s on: a month's cost cannot be below zero or have more than 12 digits. Import a credit together with the bill that it reduces",
				c.Pool, c.Amount.StringFixed(2), c.Month, c.FirstRow)
		}
	}
	for _, sum := range t.omissions {
		b.LeftOut = append(b.LeftOut, *sum)
	}
	slices.SortFunc(b.LeftOut, func(a, b Omission) int {
		return cmp.Or(b.Amount.Abs().Cmp(a.Amount.Abs()), cmp.Compare(a.Month, b.Month), cmp.Compare(a.Reason, b.Reason), cmp.Compare(a.What, b.What), cmp.Compare(a.Currency, b.Currency))
	})
	b.Notes = t.notes(b.Charges)
	return b, nil
}

func (t *tally) notes(charges []Charge) []string {
	notes := []string{}
	var uncounted, withoutHours examples
	for i, c := range charges {
		start, _ := time.Parse(monthLayout, c.Month)
		if through, known := t.through[c.Month]; known && through.Before(start.AddDate(0, 1, -1)) && (i == 0 || charges[i-1].Month != c.Month) {
			notes = append(notes, fmt.Sprintf("The usage of %s ends on %s. An invoice is the whole month's cost: if more follows, import the full export again.",
				c.Month, through.UTC().Format(time.DateOnly)))
		}
		if row := t.charges[chargeKey{c.Month, c.Pool}].withoutHours; row != "" && c.GPUHours != nil {
			withoutHours.add(row)
		}
	}
	dearestFirst := func(a, b string) int { return cmp.Or(t.uncounted[b].Cmp(t.uncounted[a]), cmp.Compare(a, b)) }
	for _, sku := range slices.SortedFunc(maps.Keys(t.uncounted), dearestFirst) {
		uncounted.add(sku)
	}
	for _, note := range []struct {
		examples
		format string
	}{
		{withoutHours, "These rows have a cost and no hours, so their pool's GPU-hours may be too few: %s."},
		{uncounted, "These hours are not among the GPU-hours, because nothing says how many GPUs they had: %s. Add them to bills.gpus, with 0 for what has none."},
		{t.remarks, "Passed over as totals or remarks: %s."},
		{t.notUnicode, "Not UTF-8, and read as Windows-1252: %s. If names with accents do not match, use --encoding or bills.encoding."},
	} {
		if len(note.examples) > 0 {
			notes = append(notes, fmt.Sprintf(note.format, strings.Join(note.examples, ", ")))
		}
	}
	return notes
}

// examples are the first few different texts.
type examples []string

func (e *examples) add(text string) {
	const most = 10
	if len(*e) > most || slices.Contains(*e, text) {
		return
	}
	if len(*e) == most {
		text = "and more"
	}
	*e = append(*e, text)
}
