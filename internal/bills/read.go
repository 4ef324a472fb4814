package bills

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/text/currency"

	"github.com/gputoll/gputoll/internal/tabular"
)

// Options are the configuration, and what is said of one import.
type Options struct {
	Config
	// Pools are the names of all pools.
	Pools []string
	// Month is that of a file which names none. Of any other file, only that month counts.
	Month string
	// Pool and Currency are for the rows that have none.
	Pool, Currency string
}

// File is a part of a bill.
type File struct {
	Name string
	tabular.File
}

// The charge categories that are told apart, in lower case.
const (
	usage    = "usage"
	purchase = "purchase"
	tax      = "tax"
)

// Read adds up the files, which are the parts of one bill. Its memory does not grow with the rows.
func Read(files []File, options Options) (*Bill, error) {
	if err := options.check(); err != nil {
		return nil, err
	}
	f, _ := options.format()
	t := newTally(len(files) > 1)
	for _, file := range files {
		if err := t.readFile(file, &options, f); err != nil {
			return nil, fmt.Errorf("%s: %w", file.Name, err)
		}
	}
	return t.bill()
}

func (o *Options) check() error {
	if _, err := time.Parse(monthLayout, o.Month); o.Month != "" && err != nil {
		return fmt.Errorf("--month: %q is not a month such as 2026-10", o.Month)
	}
	if o.Pool != "" && o.poolNamed(o.Pool) == "" {
		return fmt.Errorf("--pool: there is no pool named %q; the pools are: %s", o.Pool, strings.Join(o.Pools, ", "))
	}
	if _, err := currency.ParseISO(o.Currency); o.Currency != "" && err != nil {
		return fmt.Errorf("--currency: %q is not a currency such as USD", o.Currency)
	}
	o.Currency = strings.ToUpper(o.Currency)
	return o.Check(o.Pools)
}

func (t *tally) readFile(file File, options *Options, f format) error {
	s, err := openSheet(file, options, f)
	if err != nil {
		return err
	}
	t.file = file.Name
	before := t.rows
	for r, err := range s.Rows() {
		if err != nil {
			return err
		}
		if s.isRemark(r) {
			if r.Cell(s.amount).Text != "" {
				t.remarks.add(t.place(r))
			}
			continue
		}
		if err := t.readRow(s, r); err != nil {
			return err
		}
		t.rows++
	}
	if t.rows == before && !t.severalFiles {
		return errors.New("there are no rows below the headings")
	}
	if s.DefaultEncoding {
		t.notUnicode.add(file.Name)
	}
	return nil
}

func (t *tally) readRow(s *sheet, r tabular.Row) error {
	if err := s.checkWidth(r); err != nil {
		return err
	}
	month, err := s.monthOf(r)
	if err != nil {
		return err
	}
	billed, err := s.number(r.Cell(s.amount))
	if err != nil {
		return err
	}
	code, err := s.currencyOf(r, billed.Unit)
	if err != nil {
		return err
	}
	t.billed[code] = t.billed[code].Add(billed.Value)
	omit := func(reason, what string) { t.omit(omissionKey{month, reason, what, code}, billed.Value, r) }
	if s.options.Month != "" && month != s.options.Month {
		omit("another month", "")
		return nil
	}
	category := strings.ToLower(cmp.Or(text(r, s.category), usage))
	if end, ok := instant(text(r, s.chargeEnd)); ok && category == usage && end.After(t.through[month]) {
		t.through[month] = end
	}
	if category == tax && s.options.Tax != includeTax {
		omit("tax", "")
		return nil
	}
	pool, whyNot, err := s.poolOf(r)
	if err != nil {
		return err
	}
	if pool == "" {
		what := s.describe(r)
		if category != usage {
			what = strings.TrimSpace(fmt.Sprintf("%s (%.20s)", what, category))
		}
		omit(whyNot, what)
		return nil
	}

	cost := billed
	if s.options.Commitments != commitmentsAsDue && s.isCommitted(r, category, billed.Value) {
		if cost, err = s.number(r.Cell(s.effective)); err != nil {
			return err
		}
		if !cost.Value.Equal(billed.Value) {
			t.omit(omissionKey{month, "commitments: paid, less what was used", pool, code}, billed.Value.Sub(cost.Value), r)
		}
		if category == purchase && cost.Value.IsZero() { // alone it would make the month free
			return nil
		}
	}
	sum, err := t.count(chargeKey{month, pool}, code, cost.Value, r)
	if err != nil || (s.focus && (category != usage || text(r, s.class) != "")) { // a correction's hours are another month's
		return err
	}
	seconds, uncounted, err := s.gpuSeconds(r)
	switch {
	case seconds != nil:
		sum.gpuSeconds = sum.gpuSeconds.Add(*seconds)
	case uncounted:
		t.leaveUncounted(fmt.Sprintf("%.100q", cmp.Or(s.sku(r), pool)), cost.Value)
	case sum.withoutHours == "" && cost.Value.IsPositive() && max(s.gpuHours, s.hours) >= 0 && text(r, s.gpuHours)+text(r, s.hours) == "":
		sum.withoutHours = t.place(r)
	}
	return err
}
