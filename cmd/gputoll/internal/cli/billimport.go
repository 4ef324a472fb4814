package cli

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/shopspring/decimal"
	"github.com/spf13/cobra"

	"github.com/gputoll/gputoll/costsvc/statement"
	"github.com/gputoll/gputoll/internal/bills"
)

// billImport is one run of `gputoll bill import`.
type billImport struct {
	options      bills.Options
	id, rate, by string
	yes, dryRun  bool
}

// importedBill is what the files come to, and what the books make of that.
type importedBill struct {
	*bills.Bill
	// Recorded is false after a dry run, and when all stood already.
	Recorded bool                `json:"recorded"`
	Receipts []statement.Receipt `json:"receipts"`
}

func (g *globals) billImportCommand() *cobra.Command {
	var i billImport
	cmd := &cobra.Command{
		Use: "import FILE...", Short: "Record invoices from a cloud's FOCUS export, or from a simple table", Args: cobra.MinimumNArgs(1),
		Long: "Add up a FOCUS export, or a table with the columns Month, Pool and Amount, to each pool's monthly cost, and record that.\n" +
			"It shows what it records and what it leaves out, and at a terminal it asks first. Importing twice changes nothing.\n" +
			"Name all parts of an export at once. A file is CSV, gzipped or not, of up to 4 GiB unpacked, or .xlsx.",
		Example: "  gputoll bill import --dry-run focus-2026-10.csv.gz\n  gputoll bill import bills.csv",
		RunE:    func(cmd *cobra.Command, paths []string) error { return i.run(g, cmd, paths) },
	}
	addByFlag(cmd, &i.by)
	flags := cmd.Flags()
	flags.BoolVar(&i.dryRun, "dry-run", false, "show what would be recorded, and record nothing")
	flags.BoolVarP(&i.yes, "yes", "y", false, "do not ask")
	flags.StringVar(&i.id, "id", "", "the invoice's `number`: it then counts beside the pools' other numbered invoices")
	flags.StringVar(&i.rate, "rate", "", "how much of the file's currency one unit of yours buys (default: the configured rate)")
	flags.StringVar(&i.options.Month, "month", "", "import only this `month`, which is also that of a file that names none")
	flags.StringVar(&i.options.Pool, "pool", "", "the `pool` of the rows that no column, rule or tag gives one")
	flags.StringVar(&i.options.Currency, "currency", "", "the currency of the rows that name none (default: the statement's)")
	flags.StringVar(&i.options.PoolTag, "tag", "", "the tag whose value is a pool's name (default: bills.pool_tag, or pool)")
	flags.StringVar(&i.options.Decimal, "decimal", "", "how to read 1.234: point or comma (default: bills.decimal)")
	flags.StringVar(&i.options.DateOrder, "date-order", "", "how to read 01/02/2026: dmy or mdy (default: bills.date_order)")
	flags.StringVar(&i.options.Encoding, "encoding", "", "that of a file which is not UTF-8, such as windows-1250 (default: bills.encoding)")
	return cmd
}

func (i *billImport) run(g *globals, cmd *cobra.Command, paths []string) error {
	client, cfg, err := g.client()
	if err != nil {
		return err
	}
	rates, err := client.Rates(cmd.Context(), "")
	if err != nil {
		return err
	}
	options := withFlags(cfg.Bills, i.options)
	for _, pool := range rates.Rates {
		options.Pools = append(options.Pools, pool.Pool)
	}
	bill, err := readBill(paths, options)
	if err != nil {
		return err
	}
	result := importedBill{Bill: bill, Receipts: []statement.Receipt{}}
	if len(bill.Charges) == 0 {
		return errors.Join(show(g, cmd, result, writeImportedBill),
			errors.New("no row counts for a pool: tag the resources with their pool's name, add bills.rules, or use --tag or --pool"))
	}
	invoices, err := i.invoices(bill, rates.Currency, paths)
	if err != nil {
		return err
	}
	submit := func(dryRun bool) error {
		answer, err := client.RecordInvoices(cmd.Context(), invoices, i.by, dryRun)
		if err == nil {
			result.Receipts, result.Recorded = answer.Receipts, !dryRun && changes(answer.Receipts)
		}
		return err
	}
	if g.json {
		if err := submit(i.dryRun); err != nil {
			return err
		}
		return show(g, cmd, result, nil)
	}
	if err := submit(true); err != nil {
		return err
	}
	if err := writeImportedBill(cmd.OutOrStdout(), result); err != nil {
		return err
	}
	outcome := "All of this is recorded already: nothing changed."
	switch {
	case !changes(result.Receipts):
	case i.dryRun:
		outcome = "This was a dry run: nothing is recorded."
	case !i.yes && isTerminal(cmd.InOrStdin()) && !confirm(cmd, "Record this?"):
		return errors.New("nothing is recorded")
	default:
		if err := submit(false); err != nil {
			return err
		}
		outcome = "Recorded."
	}
	_, err = fmt.Fprintln(cmd.OutOrStdout(), outcome)
	return err
}

func changes(receipts []statement.Receipt) bool {
	return slices.ContainsFunc(receipts, func(r statement.Receipt) bool { return !r.Unchanged })
}

func withFlags(c bills.Config, flags bills.Options) bills.Options {
	c.PoolTag, c.Decimal = cmp.Or(flags.PoolTag, c.PoolTag), cmp.Or(flags.Decimal, c.Decimal)
	c.DateOrder, c.Encoding = cmp.Or(flags.DateOrder, c.DateOrder), cmp.Or(flags.Encoding, c.Encoding)
	flags.Config = c
	return flags
}

func readBill(paths []string, options bills.Options) (*bills.Bill, error) {
	var files []bills.File
	seen := make(map[string]string)
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
			return nil, fmt.Errorf("%s is a folder or a pipe: name the files themselves", path)
		}
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		size, err := file.Seek(0, io.SeekEnd)
		if err != nil {
			return nil, err
		}
		if len(paths) > 1 { // a second download of a part would double the bill
			const enough = 16 << 20
			hash := sha256.New()
			if _, err := io.Copy(hash, io.NewSectionReader(file, 0, enough)); err != nil {
				return nil, err
			}
			key := fmt.Sprintf("%d %x", size, hash.Sum(nil))
			if other, twice := seen[key]; twice {
				return nil, fmt.Errorf("%s and %s have the same content: name only one of them", other, path)
			}
			seen[key] = path
		}
		files = append(files, bills.File{Name: path, File: io.NewSectionReader(file, 0, size)})
	}
	return bills.Read(files, options)
}

// invoices makes one for each month and currency.
func (i *billImport) invoices(bill *bills.Bill, ownCurrency string, paths []string) ([]statement.InvoiceRequest, error) {
	source := filepath.Base(paths[0])
	if len(paths) > 1 {
		source += fmt.Sprintf(" and %d more", len(paths)-1)
	}
	var invoices []statement.InvoiceRequest
	foreign := make(map[string]bool)
	for _, charge := range bill.Charges {
		month, err := statement.ParseMonth(charge.Month)
		if err != nil {
			return nil, err
		}
		invoice := statement.InvoiceRequest{Month: month, ID: i.id, Source: source, Currency: cmp.Or(charge.Currency, ownCurrency)}
		if invoice.Currency != ownCurrency {
			invoice.Rate, foreign[invoice.Currency] = i.rate, true
		}
		n := slices.IndexFunc(invoices, func(other statement.InvoiceRequest) bool {
			return other.Month == month && other.Currency == invoice.Currency
		})
		if n < 0 {
			if i.id != "" && len(invoices) > 0 && invoices[len(invoices)-1].Month == month {
				return nil, fmt.Errorf("--id names one invoice, and %s of %s is in another currency than the rest of %s: import each currency from its own file", charge.FirstRow, source, month)
			}
			n, invoices = len(invoices), append(invoices, invoice)
		}
		part := statement.InvoicePart{Pool: charge.Pool, Amount: charge.Amount.StringFixed(2)}
		if charge.GPUHours != nil {
			part.GPUHours = charge.GPUHours.String()
		}
		invoices[n].Pools = append(invoices[n].Pools, part)
	}
	if i.rate != "" && len(foreign) != 1 {
		return nil, fmt.Errorf("--rate is for a bill with one currency besides %s, and this has %d", ownCurrency, len(foreign))
	}
	return invoices, nil
}

func writeImportedBill(out io.Writer, b importedBill) error {
	r := &report{out: out}
	var totals []string
	for _, currency := range slices.Sorted(maps.Keys(b.Billed)) {
		totals = append(totals, inCurrency(currency, b.Billed[currency]))
	}
	r.line("Rows read: %s. They bill %s.", count(int64(b.Rows)), cmp.Or(strings.Join(totals, " and "), "nothing"))
	r.table("Invoices", importedInvoicesTable(b))
	r.table("Left out", omissionsTable(b.LeftOut))
	notes := slices.Clone(b.Notes)
	for _, receipt := range b.Receipts {
		for _, old := range receipt.Replaced {
			notes = append(notes, fmt.Sprintf("In %s this replaces %s.", receipt.Month, old.Describe(receipt.Currency)))
		}
		for _, other := range receipt.Beside {
			notes = append(notes, fmt.Sprintf("In %s this counts on top of %s.", receipt.Month, other.Describe(receipt.Currency)))
		}
		if receipt.Closed && !receipt.Unchanged {
			notes = append(notes, fmt.Sprintf("%s is closed: the difference stands as a correction in the next open month.", receipt.Month))
		}
	}
	r.list("Notes", notes)
	r.line("")
	return r.err
}

func inCurrency(currency string, amount decimal.Decimal) string {
	return strings.TrimSpace(currency + " " + amount.StringFixed(2))
}

func importedInvoicesTable(b importedBill) table {
	t := table{textColumns: 2}
	t.add("MONTH", "POOL", "ROWS", "BILLED", "RATE", "BOOKED", "GPU-HOURS", "PER GPU-HOUR")
	for _, receipt := range b.Receipts {
		for _, invoice := range receipt.Invoices {
			n := slices.IndexFunc(b.Charges, func(c bills.Charge) bool { return c.Month == receipt.Month.String() && c.Pool == invoice.Pool })
			if n < 0 {
				continue
			}
			charge, booked := b.Charges[n], invoice.Amount.Decimal()
			rate, hours, price := "-", "-", "-"
			if invoice.Rate != nil {
				rate = invoice.Rate.String()
			}
			if charge.GPUHours != nil {
				hours, price = charge.GPUHours.String(), booked.DivRound(*charge.GPUHours, 4).StringFixed(4)
			}
			t.add(charge.Month, charge.Pool, count(int64(charge.Rows)), inCurrency(cmp.Or(charge.Currency, receipt.Currency), charge.Amount),
				rate, inCurrency(receipt.Currency, booked), hours, price)
		}
	}
	return t
}

func omissionsTable(omissions []bills.Omission) table {
	const most = 25
	t := table{textColumns: 4}
	t.add("MONTH", "WHY", "WHAT", "FIRST IN", "ROWS", "AMOUNT")
	for _, o := range omissions[:min(len(omissions), most)] {
		t.add(o.Month, o.Reason, o.What, o.FirstRow, count(int64(o.Rows)), inCurrency(o.Currency, o.Amount))
	}
	rest := make(map[string]bills.Omission)
	for _, o := range omissions[min(len(omissions), most):] {
		rest[o.Currency] = bills.Omission{Rows: rest[o.Currency].Rows + o.Rows, Amount: rest[o.Currency].Amount.Add(o.Amount)}
	}
	for _, currency := range slices.Sorted(maps.Keys(rest)) {
		t.add("", "smaller amounts, which --json lists", "", "", count(int64(rest[currency].Rows)), inCurrency(currency, rest[currency].Amount))
	}
	return t
}
